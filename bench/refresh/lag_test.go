package refresh

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

//nolint:gochecknoglobals // flags
var (
	chains    = flag.Int("chains", 200, "how many chains of five views BenchmarkLags makes")
	changeGap = flag.Duration("gap", 500*time.Millisecond, "the mean time between two changes of any of their sources")
)

func BenchmarkLags(b *testing.B) {
	s, lags := start(b), []int{10, 30, 60, 120, 300}
	var creators sync.WaitGroup
	const clients = 4
	for first := range clients {
		c := tb.Connect(b, s.proxy.Addr)
		creators.Go(func() {
			for chain := first; chain < *chains; chain += clients {
				c.Exec(fmt.Sprintf("CREATE TABLE d.c%d_0 (n UInt64) ORDER BY n", chain))
				for link := 1; link <= 5; link++ {
					c.Exec(fmt.Sprintf("CREATE MATERIALIZED VIEW d.c%d_%d REFRESH EVERY 100 YEAR SETTINGS target_lag = %d ORDER BY n AS SELECT max(n) AS n FROM d.c%[1]d_%[4]d",
						chain, link, lags[chain%len(lags)], link-1))
				}
				c.Exec(fmt.Sprintf("SYSTEM WAIT VIEW d.c%d_5", chain))
			}
		})
	}
	creators.Wait()

	random, sent := rand.New(rand.NewPCG(1, 1)), map[int][]time.Time{}
	for end := time.Now().Add(2 * time.Minute); time.Now().Before(end); {
		time.Sleep(time.Duration(random.ExpFloat64() * float64(*changeGap)))
		chain := random.IntN(*chains)
		sent[chain] = append(sent[chain], time.Now())
		s.builtIn.Exec(fmt.Sprintf("INSERT INTO d.c%d_0 SELECT %d", chain, len(sent[chain])))
	}
	var shares []float64
	for chain, times := range sent {
		for s.builtIn.Text(fmt.Sprintf("SELECT n FROM d.c%d_5", chain)) != fmt.Sprint(len(times)) {
			time.Sleep(time.Second)
		}
	}
	for chain, times := range sent {
		for _, at := range times {
			shares = append(shares, arrival(b, s, chain, at).Sub(at).Seconds()/float64(lags[chain%len(lags)]))
		}
	}
	slices.Sort(shares)
	inTime, _ := slices.BinarySearch(shares, 1)
	figures := tb.NewFigures(b, "lags", fmt.Sprint(5**chains, " views"), "measured")
	figures.Row("changes in their last view within its lag | %d of %d", inTime, len(shares))
	figures.Row("the share of the lag that they took: median, most | %.2f, %.2f", tb.Median(shares), slices.Max(shares))

	time.Sleep(20 * time.Second) // for the last tables to be dropped
	withQueries, withCPU := idle(b, s)
	for chain := range *chains {
		for link := 1; link <= 5; link++ {
			s.ours.Exec(fmt.Sprintf("ALTER TABLE d.c%d_%d MODIFY QUERY SELECT toUInt64(0) AS n", chain, link))
		}
	}
	withoutQueries, withoutCPU := idle(b, s)
	figures.Row("the server's queries a second when idle, and with nothing to watch | %.1f, %.1f", withQueries, withoutQueries)
	figures.Row("its share of a core then | %.1f%%, %.1f%%", withCPU, withoutCPU)
}

// arrival is when the last view has ended the first refresh that must have a change: each link's began after the one before ended.
func arrival(b *testing.B, s *stack, chain int, at time.Time) time.Time {
	for link := 1; link <= 5; link++ {
		var end int64
		_, err := fmt.Sscan(s.builtIn.Text(fmt.Sprintf("SELECT toUnixTimestamp64Milli(min(finish_time)) FROM chrefresh.refresh_log WHERE database = 'd' AND view = 'c%d_%d' "+
			"AND outcome = 'Success' AND toUnixTimestamp64Milli(start_time) >= %d", chain, link, at.UnixMilli())), &end)
		if err != nil {
			b.Fatal(err)
		}
		if at = time.UnixMilli(end); end == 0 { // a refresh that was running has read it, so the last one is a bound
			_, _ = fmt.Sscan(s.builtIn.Text(fmt.Sprintf("SELECT toUnixTimestamp64Milli(max(finish_time)) FROM chrefresh.refresh_log WHERE view = 'c%d_5'", chain)), &end)
			return time.UnixMilli(end)
		}
	}
	return at
}

// idle gives the server's queries a second, and its share of a core in percent.
func idle(b *testing.B, s *stack) (queries, percent float64) {
	count := func() (n float64) {
		_, _ = fmt.Sscan(s.builtIn.Text("SELECT value FROM system.events WHERE event = 'InitialQuery'"), &n)
		return n
	}
	const span = 30 * time.Second
	before, busy := count(), tb.CPU(b, s.server.PID())
	time.Sleep(span)
	return (count() - before) / span.Seconds(), 100 * (tb.CPU(b, s.server.PID()) - busy).Seconds() / span.Seconds()
}
