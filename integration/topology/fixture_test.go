package topology

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

const (
	mv     = "CREATE MATERIALIZED VIEW "
	yearly = " REFRESH EVERY 100 YEAR "
)

const onCluster = " ON CLUSTER replicas"

func replicated(path string) string {
	return " ENGINE = ReplicatedMergeTree('/tables/" + path + "', '{replica}') "
}

// pair is two servers behind one proxy. Its own methods reach the proxy. The
// table d.src is replicated, with the rows 1, 2 and 3.
type pair struct {
	*tb.Client
	tb.Replicas
	t     *testing.T
	proxy *tb.Proxy
	a, b  *tb.Client
}

func startPair(t *testing.T, route func(keeper string) string, flags ...string) *pair {
	t.Helper()
	return startPairOf(t, tb.Config{Version: tb.LTS}, route, flags...)
}

func startPairOf(t *testing.T, c tb.Config, route func(keeper string) string, flags ...string) *pair {
	t.Helper()
	t.Parallel()
	p := &pair{Replicas: tb.StartReplicasWith(t, c, route), t: t}
	p.a, p.b = tb.Connect(t, p.A.Addr), tb.Connect(t, p.B.Addr)
	p.a.Exec("CREATE TABLE d.src"+onCluster+" (x UInt64)"+replicated("src")+"ORDER BY x", "INSERT INTO d.src SELECT number + 1 FROM numbers(3)")
	p.b.Await("3", "SELECT count() FROM d.src")
	p.proxy = p.startProxy(flags...)
	p.proxy.AwaitLog(t, `"leading"`)
	p.Client = tb.Connect(t, p.proxy.Addr)
	return p
}

func (p *pair) startProxy(flags ...string) *tb.Proxy {
	p.t.Helper()
	return tb.StartProxy(p.t, p.A, append([]string{
		"--upstream=clickhouse://default@" + p.A.Addr + "," + p.B.Addr, "--http-upstream=http://" + p.A.HTTPAddr + ",http://" + p.B.HTTPAddr,
	}, flags...)...)
}

func (p *pair) onBoth(want, sql string) {
	p.t.Helper()
	p.a.Await(want, sql)
	p.b.Await(want, sql)
}

// cutFirst is a route to the Keeper that fails for the first server while cut is set.
func cutFirst(t *testing.T, cut *atomic.Bool) func(keeper string) string {
	first := true
	return func(keeper string) string {
		if !first {
			return keeper
		}
		first = false
		return tb.Relay(t, tb.Listen(t), keeper, func(to io.Writer, from io.Reader, _ bool) {
			for buffer := make([]byte, 1<<16); ; {
				n, err := from.Read(buffer)
				if err != nil || cut.Load() {
					return
				}
				_, _ = to.Write(buffer[:n])
			}
		})
	}
}

func get(t *testing.T, url string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	return tb.Send(t, request)
}

func post(t *testing.T, addr, sql string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+addr, strings.NewReader(sql))
	require.NoError(t, err)
	return tb.Send(t, request)
}
