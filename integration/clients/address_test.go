package clients

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/testbed"
)

// startForwarding sends native clients to the server's PROXY port.
func startForwarding(t *testing.T, users ...testbed.User) setup {
	t.Helper()
	port := testbed.FreePort(t)
	return startWith(t, testbed.Config{
		Version: testbed.LTS, Users: users,
		ConfigXML: fmt.Sprintf("<tcp_with_proxy_port>%d</tcp_with_proxy_port><auth_use_forwarded_address>true</auth_use_forwarded_address>", port) + validating,
	}, fmt.Sprintf("--proxy-protocol-upstream=127.0.0.1:%d", port))
}

func dialerAt(ip string) *net.Dialer {
	return &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(ip)}}
}

func connectFrom(t *testing.T, addr, ip, user string) *testbed.Client {
	t.Helper()
	conn, err := clickhouse.Open(&clickhouse.Options{
		Addr: []string{addr}, Auth: clickhouse.Auth{Username: user},
		DialContext: func(ctx context.Context, addr string) (net.Conn, error) {
			return dialerAt(ip).DialContext(ctx, "tcp", addr)
		},
	})
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	c := testbed.Connect(t, addr)
	c.Conn = conn
	return c
}

// visit gives the status of the dashboard's first page, for a browser at ip.
func visit(t *testing.T, p *testbed.Proxy, ip, user string) int {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+p.AdminAddr, nil)
	require.NoError(t, err)
	request.SetBasicAuth(user, "")
	response, err := (&http.Transport{DialContext: dialerAt(ip).DialContext, DisableKeepAlives: true}).RoundTrip(request)
	require.NoError(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.NotContains(t, string(page), ip, "a refusal does not say that the address was the cause")
	return response.StatusCode
}

func useAView(c *testbed.Client) {
	c.Exec("CREATE MATERIALIZED VIEW d.v REFRESH EVERY 1 YEAR ENGINE = Memory AS SELECT sum(n) AS n FROM d.t", "SYSTEM WAIT VIEW d.v")
	c.Is("3 chrefresh", "SELECT n, scheduler FROM d.v, system.view_refreshes")
}

func TestTheServerLearnsTheClientsAddress(t *testing.T) {
	s := startForwarding(t)
	useAView(connectFrom(t, s.proxied.addr, "127.0.0.7", "default"))
	require.Equal(t, http.StatusOK, visit(t, s.proxy, "127.0.0.8", "default"))
	require.Equal(t, "v", lts(t, s.proxied, "SELECT view FROM system.view_refreshes"))
	s.admin.Exec("SYSTEM FLUSH LOGS")
	s.admin.Is("127.0.0.1\n127.0.0.7\n127.0.0.8", "SELECT DISTINCT replaceOne(toString(address), '::ffff:', '') AS ip FROM system.query_log ORDER BY ip")
}
