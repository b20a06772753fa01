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
	figures := tb.NewFigures(b, "takeover", "the leader", "a standby leads after, s")
	for i, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL, syscall.SIGSTOP} {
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
		figures.Row("%s | %.2f", []string{"shuts down", "is killed", "freezes"}[i], longest.Seconds())
	}
}
