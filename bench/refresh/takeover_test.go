package refresh

import (
	"slices"
	"syscall"
	"testing"
	"time"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

// BenchmarkTakeover gives the longest time from a leader's end to its successor's
// first stored lease, with the default flags.
func BenchmarkTakeover(b *testing.B) {
	const (
		rounds = 5
		leader = "SELECT JSONExtractString(argMax(value, version), 'instance') FROM chrefresh.state WHERE kind = 'lease'"
	)
	server := tb.StartServer(b, tb.Config{})
	direct, binary := tb.Connect(b, server.Addr), tb.Release(b)
	names := []string{"first", "second"}
	first := tb.StartProxyFrom(b, binary, server, "--instance=first")
	direct.Await(names[0], leader)
	proxies := []*tb.Proxy{first, tb.StartProxyFrom(b, binary, server, "--instance=second")}
	for unit, signal := range map[string]syscall.Signal{"s/shutdown": syscall.SIGTERM, "s/kill": syscall.SIGKILL, "s/freeze": syscall.SIGSTOP} {
		var longest time.Duration
		for round := range rounds {
			time.Sleep(time.Duration(round+1) * 450 * time.Millisecond) // to meet each phase of the heartbeat
			start := time.Now()
			proxies[0].Signal(b, signal)
			direct.Await(names[1], leader)
			longest = max(longest, time.Since(start))
			proxies[0].Restart(b)
			slices.Reverse(proxies)
			slices.Reverse(names)
		}
		b.ReportMetric(longest.Seconds(), unit)
	}
}
