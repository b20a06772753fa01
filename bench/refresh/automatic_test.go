package refresh

import (
	"fmt"
	"testing"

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
	load(s.builtIn)
	full := func() float64 { return s.settled(func() float64 { return refreshTime(s.builtIn, "short.full") }) }
	fmt.Println("| roll-up | built-in, ms | three late days, ms | times faster | no change, ms | times faster | ten years ÷ one | all changed ÷ built-in | first refresh ÷ built-in |")
	for _, r := range []rollUp{{"report", report, "toYYYYMM(day)"}, {"sum", "sum(amount) AS revenue", "toYYYYMM(day)"}} {
		s.builtIn.Exec(create+"short.full"+yearly+r.definition("short", ""), "SYSTEM WAIT VIEW short.full")
		var first float64
		for _, database := range []string{"long", "short"} {
			first = timed(func() {
				s.ours.Exec(create + database + ".v" + yearly + "SETTINGS refresh_mode = 'incremental' " + r.definition(database, "") + " SETTINGS max_partitions_per_insert_block = 0")
				for s.ours.Try("SYSTEM WAIT VIEW "+database+".v") != nil { // the first load can outlast the client's patience
					s.ours.Is("", tb.State(database+".v", "exception"))
				}
			})
		}
		var whole, short, long, idle, all []float64
		for range 5 {
			for range 3 {
				s.arriveLate("short")
				s.arriveLate("long")
				short, long = append(short, s.automatic("short.v", "Partial")), append(long, s.automatic("long.v", "Partial"))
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
		fmt.Printf("| %s | %.0f | %.0f | %.1f | %.0f | %.1f | %.2f | %.2f | %.1f |\n", r.name, 1000*theirs, 1000*ours, theirs/ours,
			1000*tb.Median(idle), theirs/tb.Median(idle), tb.Median(long)/ours, tb.Median(all), first/theirs)
		if *profile {
			s.printStatements("short.v", func() { s.arriveLate("short") })
		}
		s.ours.Exec("DROP VIEW short.full SYNC", "DROP VIEW short.v", "DROP VIEW long.v")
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
