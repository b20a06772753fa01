package clients

import (
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/testbed"
)

// get gives the status 0 if nothing answers.
func get(t *testing.T, transport http.RoundTripper, url string) (status int, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, strings.TrimSpace(string(text))
}

func TestTLSFlags(t *testing.T) {
	server := testbed.StartServer(t, testbed.Config{})
	ours, theirs := testbed.NewCertificate(t), testbed.NewCertificate(t)
	p := testbed.StartProxy(t, server, "--tls-cert", ours.CertPath, "--tls-key", ours.KeyPath,
		"--upstream=clickhouse://default@"+theirs.Before(t, server.Addr)+"?secure=true",
		"--http-upstream=https://"+theirs.Before(t, server.HTTPAddr))
	conn, err := clickhouse.Open(&clickhouse.Options{Addr: []string{p.Addr}, TLS: ours.Client})
	require.NoError(t, err)
	defer conn.Close()
	c := testbed.Connect(t, p.Addr)
	c.Conn = conn
	views := func() string {
		_, body := get(t, &http.Transport{TLSClientConfig: ours.Client}, "https://"+p.HTTPAddr+"/?query=SELECT+view+FROM+system.view_refreshes")
		return body
	}
	require.Contains(t, c.Fails(210, "SELECT 1"), "certificate")
	require.Contains(t, views(), "certificate")

	p.Restart(t, "--upstream-ca", theirs.CertPath)
	c.Exec("CREATE DATABASE d", "CREATE MATERIALIZED VIEW d.v REFRESH EVERY 1 YEAR ENGINE = Memory AS SELECT 7", "SYSTEM WAIT VIEW d.v")
	c.Is("7", "SELECT * FROM d.v")
	require.Equal(t, "v", views())
}

func TestSigtermLetsAnInsertEnd(t *testing.T) {
	server := testbed.StartServer(t, testbed.Config{})
	p := testbed.StartProxy(t, server, "--drain-timeout", "1h")
	c := testbed.Connect(t, p.Addr)
	c.Exec("CREATE DATABASE d", "CREATE TABLE d.t (n UInt8) ENGINE = Memory")
	await := func(status int, url string) {
		require.Eventually(t, func() bool {
			got, _ := get(t, http.DefaultTransport, url)
			return got == status
		}, testbed.Timeout, 10*time.Millisecond, url)
	}
	await(http.StatusOK, "http://"+p.AdminAddr+"/readyz")
	batch, err := c.Conn.PrepareBatch(t.Context(), "INSERT INTO d.t")
	require.NoError(t, err)

	p.Signal(t, syscall.SIGTERM)
	await(http.StatusServiceUnavailable, "http://"+p.AdminAddr+"/readyz")
	await(0, "http://"+p.HTTPAddr+"/ping")
	require.NoError(t, batch.Append(uint8(7)))
	require.NoError(t, batch.Send())
	await(0, "http://"+p.AdminAddr+"/healthz")
	testbed.Connect(t, server.Addr).Is("7", "SELECT n FROM d.t")
}
