package refresh

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

// arriveLate adds a thousand events to each of three days in different months.
func (s *stack) arriveLate(database string) {
	s.builtIn.Exec("INSERT INTO " + database + ".events SELECT toDateTime(today() - [3, 40, 200][number % 3 + 1]) + number, number % 100, rand() % 1000000, 5 FROM numbers(3000)")
}

// automatic times a refresh, and checks what it did.
func (s *stack) automatic(view, did string) float64 {
	took := s.settled(func() float64 { return refreshTime(s.ours, view) })
	s.ours.Await(did, "SELECT argMax(if(outcome = 'Success', toString(mode), toString(outcome)), finish_time) FROM system.view_refresh_log WHERE concat(database, '.', view) = '"+view+"'")
	return took
}

func BenchmarkAutomatic(b *testing.B) {
	s := start(b)
	load(s.builtIn, "short", 1)
	full := func() float64 { return s.settled(func() float64 { return refreshTime(s.builtIn, "short.full") }) }
	figures := tb.NewFigures(b, "automatic", "roll-up", "built-in, full, ms", "three late days, ms", "times faster", "no change, ms", "times faster", "all changed ÷ built-in", "first refresh ÷ built-in")
	for _, r := range []rollUp{{"count, sum, uniqExact, quantile", report, "toYYYYMM(day)"}, {"sum", "sum(amount) AS revenue", "toYYYYMM(day)"}} {
		s.builtIn.Exec(create+"short.full"+yearly+r.definition("short", ""), "SYSTEM WAIT VIEW short.full")
		first := timed(func() {
			s.ours.Exec(create+"short.v"+yearly+"SETTINGS refresh_mode = 'incremental' "+r.definition("short", ""), "SYSTEM WAIT VIEW short.v")
		})
		var whole, short, idle, all []float64
		for range 5 {
			for range 3 {
				s.arriveLate("short")
				short = append(short, s.automatic("short.v", "Partial"))
				idle = append(idle, s.automatic("short.v", "Skipped"))
			}
			whole = append(whole, full())
		}
		const sum = "SELECT count(), sum(cityHash64(day, product, revenue)) FROM "
		s.builtIn.Is(s.builtIn.Text(sum+"short.full"), sum+"short.v")
		for range 5 {
			s.builtIn.Exec("ALTER TABLE short.events UPDATE amount = amount + 1 WHERE 1 SETTINGS mutations_sync = 2")
			all = append(all, s.automatic("short.v", "Full")/full())
		}
		s.builtIn.Is(s.builtIn.Text(sum+"short.full"), sum+"short.v")
		theirs, ours := tb.Median(whole), tb.Median(short)
		figures.Row("%s | %.0f | %.0f | %.1f | %.0f | %.1f | %.2f | %.1f", r.name, 1000*theirs, 1000*ours, theirs/ours,
			1000*tb.Median(idle), theirs/tb.Median(idle), tb.Median(all), first/theirs)
		if *profile {
			s.printStatements("short.v", func() { s.arriveLate("short") })
		}
		s.ours.Exec("DROP VIEW short.full SYNC", "DROP VIEW short.v")
	}
}

// printStatements shows where the time of one refresh goes. The first two settle what earlier changes have left.
func (s *stack) printStatements(view string, change func()) {
	var from string
	for range 3 {
		change()
		s.settled(func() float64 {
			from = s.builtIn.Text("SELECT toString(now64(6))")
			return refreshTime(s.ours, view)
		})
	}
	s.builtIn.Exec("SYSTEM FLUSH LOGS")
	fmt.Println(s.builtIn.Text("SELECT arrayStringConcat(groupArray(line), '\\n') FROM (SELECT concat(toString(query_duration_ms), ' ms, ', toString(read_rows), ' rows: ', left(query, 150)) AS line " +
		"FROM system.query_log WHERE type != 'QueryStart' AND user != currentUser() AND query_start_time_microseconds > '" + from + "' ORDER BY query_start_time_microseconds)"))
}

// BenchmarkShortLag times each insert until a reader of the view has it.
func BenchmarkShortLag(b *testing.B) {
	s, random := start(b), rand.New(rand.NewPCG(1, 1))
	s.ours.Exec("CREATE TABLE d.events (ts DateTime) ORDER BY ts", "INSERT INTO d.events SELECT now() - number FROM numbers(1000000)",
		create+"d.v"+yearly+"SETTINGS refresh_mode = 'incremental', target_lag = 1 ORDER BY day AS SELECT toDate(ts) AS day, count() AS n FROM d.events GROUP BY day", "SYSTEM WAIT VIEW d.v")
	var lags []float64
	for i := range 100 {
		time.Sleep(time.Duration(random.IntN(250)) * time.Millisecond)
		s.builtIn.Exec("INSERT INTO d.events SELECT now()")
		lags = append(lags, 1000*timed(func() { s.builtIn.Await(fmt.Sprint(1000001+i), "SELECT sum(n) FROM d.v") }))
	}
	slices.Sort(lags)
	tb.NewFigures(b, "short lag", "from a commit to the view's row", "median, ms", "99th percentile, ms", "most, ms").
		Row("`target_lag = 1` | %.0f | %.0f | %.0f", tb.Median(lags), lags[98], lags[99])
}
