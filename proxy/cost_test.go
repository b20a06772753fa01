//go:build linux

package proxy_test

import (
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/testbed"
	"github.com/chrefresh/chrefresh/protocol"
	"github.com/chrefresh/chrefresh/proxy"
)

func writes(t *testing.T) (n int) {
	t.Helper()
	stats, err := os.ReadFile("/proc/self/io")
	require.NoError(t, err)
	_, value, _ := strings.Cut(string(stats), "syscw:")
	_, err = fmt.Sscan(value, &n)
	require.NoError(t, err)
	return n
}

// A real exchange is recorded and played back, so that the two ends cost nothing.
func TestAForwardedQueryCostsNoAllocationAndNoExtraWrite(t *testing.T) {
	server, _ := startServer(t)
	for _, isCompressed := range []bool{false, true} {
		var recorded tap
		format := protocol.Format{Revision: protocol.Newest, Compressed: isCompressed}
		w := open(t, testbed.Relay(t, testbed.Listen(t), server.Addr, recorded.pass)).logIn(format)
		w.send(ping())
		w.until(protocol.ServerPong)
		login, greeting := recorded.bytes()
		w.is("[[1]]", "SELECT 1")
		query, answer := recorded.bytes()
		query, answer = query[len(login):], answer[len(greeting):]

		l := testbed.Listen(t)
		client := dial(t, startProxy(t, server, proxy.Options{Upstream: l.Addr().String()}).addr)
		_, err := client.Write(login)
		require.NoError(t, err)
		upstream, err := l.Accept()
		require.NoError(t, err)
		defer upstream.Close()
		_, err = upstream.Write(greeting)
		require.NoError(t, err)
		buf := make([]byte, 1<<20)
		pass := func(to io.Writer, from io.Reader, b []byte) {
			if _, failed := to.Write(b); failed != nil {
				err = failed
			} else if _, failed := io.ReadFull(from, buf[:len(b)]); failed != nil {
				err = failed
			}
		}
		pass(io.Discard, upstream, login)
		pass(io.Discard, client, greeting)

		const runs = 1000
		before := writes(t)
		allocations := testing.AllocsPerRun(runs, func() {
			pass(client, upstream, query)
			pass(upstream, client, answer)
		})
		require.NoError(t, err)
		require.Equal(t, 4, (writes(t)-before)/runs, "one write by each end, and one by the proxy for each")
		// The race detector makes sync.Pool drop what it is given.
		if build, _ := debug.ReadBuildInfo(); !slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
			require.Zero(t, allocations)
		}
	}
}
