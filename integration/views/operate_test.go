package views

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

func get(t *testing.T, p *tb.Proxy, path string) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+p.AdminAddr+path, nil)
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(body)
}

func TestTheProxyOutlivesItsUpstream(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	s.Exec(mv+"d.v REFRESH EVERY 1 SECOND AS SELECT sum(x) AS n FROM d.src", "SYSTEM WAIT VIEW d.v")
	status, _ := get(t, s.Proxy, "/readyz")
	require.Equal(t, http.StatusOK, status)
	_, metrics := get(t, s.Proxy, "/metrics")
	require.Contains(t, metrics, "\nchrefresh_views 1\n")
	require.Contains(t, metrics, "\nchrefresh_leader 1\n")
	require.Regexp(t, `\nchrefresh_attempts_total\{outcome="success"\} [1-9]`, metrics)

	s.Server.Kill()
	require.Contains(t, s.As("default").Fails(210, "SELECT 1"), "ClickHouse")
	status, _ = get(t, s.Proxy, "/readyz")
	require.Equal(t, http.StatusServiceUnavailable, status)
	status, _ = get(t, s.Proxy, "/healthz")
	require.Equal(t, http.StatusOK, status)

	s.Server.Restart(t)
	client := s.As("default")
	client.Exec("INSERT INTO d.src SELECT 4")
	client.Await("10", "SELECT n FROM d.v")
	require.NotContains(t, s.Proxy.Log(t), tb.ServicePassword)
}

func TestForwardingDoesNotNeedTheStore(t *testing.T) {
	s := tb.Start(t, tb.Config{Version: tb.AtLeast("25.5")}, "--database=elsewhere") // the service account has no rights there, but on 24.8
	s.Exec("CREATE TABLE d.t (x UInt8) ORDER BY x", "ALTER TABLE d.t MODIFY COMMENT 'c'", "RENAME TABLE d.t TO d.u", "DROP TABLE d.u")
	require.Contains(t, s.Text("SHOW CREATE d.src"), "CREATE TABLE")
	require.Contains(t, s.Fails(210, mv+"d.v"+yearly+"AS SELECT 1 AS x"), "CREATE DATABASE ON elsewhere")
}

func TestThePasswordCanComeFromAFile(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	file := filepath.Join(t.TempDir(), "password")
	require.NoError(t, os.WriteFile(file, []byte(tb.ServicePassword+"\r\n"), 0o600))
	s.Proxy.Restart(t, "--upstream=clickhouse://chrefresh@"+s.Server.Addr, "--password-file="+file)
	s.Exec(mv+"d.v"+yearly+"AS SELECT 1 AS x", "SYSTEM WAIT VIEW d.v")
}

func TestTheCommandLine(t *testing.T) {
	t.Parallel()
	run := func(env string, args ...string) (string, error) {
		cmd := exec.CommandContext(t.Context(), tb.Chrefresh(t), args...)
		cmd.Env = append(os.Environ(), env, "GORACE=atexit_sleep_ms=0")
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	out, err := run("CHREFRESH_COUNT=3", "next", "refresh every 1 day offset 150 minute settings timezone = 'Europe/Berlin'", "--after", "2026-03-28 00:00:00")
	require.NoError(t, err)
	require.Equal(t, "2026-03-28 01:30:00\n2026-03-29 01:00:00\n2026-03-30 00:30:00\n", out)

	const good = "CHREFRESH_UPSTREAM=clickhouse://u:sesame@127.0.0.1:1"
	for _, c := range []struct {
		env, cause string
		args       []string
	}{
		{good, "positive", []string{"next", "EVERY 0 SECOND"}},
		{good, "--after", []string{"next", "EVERY 1 DAY", "--after", "soon"}},
		{"A=", "upstream", []string{"serve"}},
		{"CHREFRESH_UPSTREAM=clickhouse://u:sesame#@127.0.0.1:1", "percent-encoded", []string{"serve"}},
		{"CHREFRESH_UPSTREAM=clickhouse://u:sesame%zz@127.0.0.1:1", "percent-encoded", []string{"serve"}},
		{good + "?dial_timeout=sesame", "parameter", []string{"serve"}},
		{good + ",127.0.0.1:1", "twice", []string{"serve"}},
		{"A=", "only in host", []string{"serve", "--upstream=clickhouse://u:sesame@127.0.0.1:1", "--upstream=clickhouse://v:sesame@127.0.0.1:2"}},
		{good + ",127.0.0.1:2", "for each server", []string{"serve", "--http-listen", "127.0.0.1:0", "--http-upstream", "http://127.0.0.1:1"}},
		{good + ",127.0.0.1:2", "for each server", []string{"serve", "--proxy-protocol-upstream", "127.0.0.1:1"}},
		{good, "go together", []string{"serve", "--http-listen", "127.0.0.1:0"}},
		{good, "no credentials", []string{"serve", "--http-listen", "127.0.0.1:0", "--http-upstream", "http://u:sesame@127.0.0.1:1"}},
		{good, "above zero", []string{"serve", "--max-concurrency", "0"}},
		{good, "--listen", []string{"serve", "--listen", tb.Listen(t).Addr().String()}},
	} {
		out, err := run(c.env, c.args...)
		assert.Error(t, err, c.args)
		assert.Contains(t, out, c.cause)
		assert.NotContains(t, out, "sesame")
	}
}
