package bench

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/testbed"
)

// route is one way to the server. pid is that of the relay on it, if there is one.
type route struct {
	addr, httpAddr string
	pid            int
}

func throughProxy(b *testing.B, server *testbed.Server) route {
	p := testbed.StartProxyFrom(b, testbed.Release(b), server)
	testbed.Connect(b, p.Addr).Await("0", "SELECT count() FROM system.view_refreshes") // it has started up
	return route{p.Addr, p.HTTPAddr, p.PID()}
}

const haproxyConfig = `
defaults
	mode tcp
	timeout connect 10s
	timeout client 1h
	timeout server 1h
listen native
	bind %s
	server clickhouse %s
listen web
	mode http
	http-reuse always
	bind %s
	server clickhouse %s
`

func throughHaproxy(b *testing.B, server *testbed.Server) route {
	r := route{addr: testbed.FreeAddr(b), httpAddr: testbed.FreeAddr(b)}
	config := filepath.Join(b.TempDir(), "haproxy.cfg")
	require.NoError(b, os.WriteFile(config, fmt.Appendf(nil, haproxyConfig, r.addr, server.Addr, r.httpAddr, server.HTTPAddr), 0o600))
	cmd := exec.CommandContext(b.Context(), "haproxy", "-db", "-f", config)
	require.NoError(b, cmd.Start())
	b.Cleanup(func() { _ = cmd.Wait() })
	r.pid = cmd.Process.Pid
	require.Eventually(b, func() bool {
		conn, err := new(net.Dialer).DialContext(b.Context(), "tcp", r.httpAddr)
		return err == nil && conn.Close() == nil
	}, testbed.Timeout, 10*time.Millisecond)
	return r
}

// cpu is the time that the relay's threads have run.
func (r route) cpu(b *testing.B) (total time.Duration) {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", r.pid))
	require.NoError(b, err)
	for _, path := range threads {
		var ran time.Duration
		if stat, err := os.ReadFile(path); err == nil { // or else the thread has ended
			_, err = fmt.Sscan(string(stat), &ran)
			require.NoError(b, err)
		}
		total += ran
	}
	return total
}
