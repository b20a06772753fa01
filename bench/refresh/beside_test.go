package refresh

import (
	"flag"
	"fmt"
	"regexp"
	"strings"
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
	// floor is the time of the fewest statements that would do the work, without any check or store.
	floor float64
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

func (s *stack) big() {
	s.builtIn.Exec("CREATE TABLE IF NOT EXISTS d.big ORDER BY n AS SELECT number AS n, intHash32(number) AS v FROM numbers(30000000)", "OPTIMIZE TABLE d.big FINAL SETTINGS optimize_skip_merged_partitions = 1")
}

func (s *stack) reading(*testing.B) result {
	s.big()
	return s.both(6, "ORDER BY k AS SELECT v % 1000 AS k, uniqExact(n % 1000000) AS users FROM d.big GROUP BY k")
}

func (s *stack) writing(*testing.B) result {
	s.big()
	defer s.builtIn.Exec("DROP TABLE d.big SYNC")
	return s.both(4, "ORDER BY n AS SELECT n, v FROM d.big")
}

func (s *stack) trivial(*testing.B) result {
	r := s.both(40, "ORDER BY x AS SELECT 1 AS x")
	s.builtIn.Exec("CREATE TABLE d.target (x UInt8) ORDER BY x")
	r.floor = median(40, func() {
		s.builtIn.Exec("CREATE TABLE d.stage AS d.target", "INSERT INTO d.stage SELECT 1", "EXCHANGE TABLES d.stage AND d.target", "DROP TABLE d.stage")
	})
	return r
}

func median(rounds int, work func()) float64 {
	times := make([]float64, rounds)
	for i := range times {
		times[i] = timed(work)
	}
	return tb.Median(times)
}

// small keeps 200 views always due, and gives the time for each refresh. Every
// refresh adds a row to the server's query_log, which counts them for both alike.
func (s *stack) small(*testing.B) result {
	const window = 3 * time.Second
	s.builtIn.Exec("CREATE DATABASE theirs", "CREATE DATABASE ours")
	defer s.ours.Exec("DROP DATABASE theirs SYNC", "DROP DATABASE ours SYNC")
	definition := " REFRESH AFTER 0 SECOND ORDER BY x EMPTY AS SELECT number AS x FROM numbers(100)"
	if tb.Chosen().Before(tb.Embedded) { // whose shortest period keeps either from taking under 5 ms
		definition = strings.Replace(definition, "AFTER 0", "AFTER 1", 1)
	}
	for i := range 200 {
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
	return s.compare(2, func() float64 { return run(s.builtIn, "theirs") }, func() float64 { return run(s.ours, "ours") })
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
		{"a full refresh of 30 million rows", s.reading},
		{"the same, writing them all", s.writing},
		{"three days of a year, sum", s.window("short", 1, plainSum)},
		{"the same with uniqExact", s.window("short", 1, report)},
		{"the same of ten years", s.window("long", 10, report)},
	} {
		if regexp.MustCompile(*only).MatchString(work.name) {
			r := work.measure(b)
			r.name = work.name
			results = append(results, r)
		}
	}
	figures := tb.NewFigures(b, "beside the built-in on "+string(tb.Chosen()), "work on "+string(tb.Chosen()), "built-in, ms", "chrefresh, ms", "our time ÷ the built-in's", "floor, ms")
	for _, r := range results {
		floor := ""
		if r.floor > 0 {
			floor = fmt.Sprintf("%.1f", 1000*r.floor)
		}
		figures.Row("%s | %.1f | %.1f | %.3g | %s", r.name, 1000*r.builtIn, 1000*r.ours, r.ratio, floor)
	}
	if *chart != "" {
		draw(b, *chart, results)
	}
}
