package refresh

import (
	"flag"
	"fmt"
	"regexp"
	"testing"
	"time"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

//nolint:gochecknoglobals // flags
var (
	only    = flag.String("loads", "", "a pattern for the names of the work to measure")
	profile = flag.Bool("profile", false, "list the statements of an automatic refresh, with their times")
	chart   = flag.String("chart", "", "write the chart to this file")
)

const (
	create = "CREATE MATERIALIZED VIEW "
	yearly = " REFRESH EVERY 100 YEAR "
)

// result is the median time of the same work in both schedulers, in seconds.
type result struct {
	name          string
	builtIn, ours float64
	ratio         float64 // the median of each round's, which cancels the machine's drift
}

// settled measures once the merges and the cleaning up after earlier work are over.
func (s *stack) settled(measure func() float64) float64 {
	s.builtIn.Await("0", tb.Staged+" AND name NOT LIKE '%ledger%'")
	time.Sleep(50 * time.Millisecond)
	s.builtIn.Await("0", "SELECT count() FROM system.merges")
	return measure()
}

// compare takes turns, and swaps who goes first. A run may pay for what the one before
// it left behind, so each must follow the other as often as itself.
func (s *stack) compare(rounds int, builtIn, ours func() float64) (r result) {
	var theirs, mine, ratios []float64
	for round := range rounds {
		var a, b float64
		if round%2 == 0 {
			a, b = s.settled(builtIn), s.settled(ours)
		} else {
			b, a = s.settled(ours), s.settled(builtIn)
		}
		theirs, mine, ratios = append(theirs, a), append(mine, b), append(ratios, b/a)
	}
	return result{builtIn: tb.Median(theirs), ours: tb.Median(mine), ratio: tb.Median(ratios)}
}

// both makes the same view in both schedulers, and compares their refreshes.
func (s *stack) both(rounds int, definition string) result {
	s.builtIn.Exec(create+"d.theirs"+yearly+definition, "SYSTEM WAIT VIEW d.theirs")
	s.ours.Exec(create+"d.ours"+yearly+definition, "SYSTEM WAIT VIEW d.ours")
	defer s.ours.Exec("DROP VIEW d.theirs SYNC", "DROP VIEW d.ours SYNC")
	return s.compare(rounds,
		func() float64 { return refreshTime(s.builtIn, "d.theirs") },
		func() float64 { return refreshTime(s.ours, "d.ours") })
}

func (s *stack) full(b *testing.B) result {
	s.builtIn.Exec("CREATE TABLE d.big ORDER BY n AS SELECT number AS n, intHash32(number) AS v FROM numbers(30000000)", "OPTIMIZE TABLE d.big FINAL")
	defer s.builtIn.Exec("DROP TABLE d.big SYNC")
	before := tb.Kilobytes(b, s.proxy.PID(), "VmHWM")
	r := s.both(20, "ORDER BY n AS SELECT n, v FROM d.big")
	fmt.Printf("chrefresh's peak memory: %.0f MB before, %.0f MB after moving 30 million rows 21 times\n", before/1024, tb.Kilobytes(b, s.proxy.PID(), "VmHWM")/1024)
	return r
}

func (s *stack) trivial(*testing.B) result { return s.both(60, "ORDER BY x AS SELECT 1 AS x") }

// small keeps 200 views always due, and gives the time for each refresh. Every
// refresh adds a row to the server's query_log, which counts them for both alike.
func (s *stack) small(*testing.B) result {
	const window = 5 * time.Second
	s.builtIn.Exec("CREATE DATABASE theirs", "CREATE DATABASE ours")
	defer s.ours.Exec("DROP DATABASE theirs SYNC", "DROP DATABASE ours SYNC")
	for i := range 200 {
		const definition = " REFRESH AFTER 0 SECOND ORDER BY x EMPTY AS SELECT number AS x FROM numbers(100)"
		s.builtIn.Exec(fmt.Sprint(create, "theirs.v", i, definition), fmt.Sprint("SYSTEM STOP VIEW theirs.v", i))
		s.ours.Exec(fmt.Sprint(create, "ours.v", i, definition), fmt.Sprint("SYSTEM STOP VIEW ours.v", i))
	}
	run := func(c *tb.Client, database string) float64 {
		c.Exec("SYSTEM START VIEWS")
		if c == s.ours { // the statement has reached both kinds
			s.builtIn.Exec("SYSTEM STOP VIEWS")
		}
		time.Sleep(window / 2) // until dropping old results has reached its pace
		from := time.Now()
		time.Sleep(window)
		c.Exec("SYSTEM STOP VIEWS")
		s.builtIn.Exec("SYSTEM FLUSH LOGS")
		var count float64
		_, _ = fmt.Sscan(s.builtIn.Text(fmt.Sprintf("SELECT count() FROM system.query_log WHERE type = 'QueryFinish' AND query_kind = 'Insert' AND "+
			"startsWith(log_comment, 'refresh of %s.') AND toUnixTimestamp64Milli(event_time_microseconds) BETWEEN %d AND %d",
			database, from.UnixMilli(), from.Add(window).UnixMilli())), &count)
		return window.Seconds() / count
	}
	return s.compare(4, func() float64 { return run(s.builtIn, "theirs") }, func() float64 { return run(s.ours, "ours") })
}

func BenchmarkBesideTheBuiltIn(b *testing.B) {
	s := start(b)
	var results []result
	for _, work := range []struct {
		name    string
		measure func(*testing.B) result
	}{
		{"a trivial refresh", s.trivial},
		{"200 small views, each refresh", s.small},
		{"a full refresh of 30 million rows", s.full},
		{"three days of a year, by range_column", s.window},
	} {
		if regexp.MustCompile(*only).MatchString(work.name) {
			r := work.measure(b)
			r.name = work.name
			results = append(results, r)
		}
	}
	fmt.Println("\n| work | built-in, ms | chrefresh, ms | our time ÷ the built-in's |\n|---|--:|--:|--:|")
	for _, r := range results {
		fmt.Printf("| %s | %.1f | %.1f | %.2f |\n", r.name, 1000*r.builtIn, 1000*r.ours, r.ratio)
	}
	if *chart != "" {
		draw(b, *chart, results)
	}
}
