package clients

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/testbed"
)

// validating makes the server compare each Query with the Hello.
const validating = "<validate_tcp_client_information>true</validate_tcp_client_information>"

// ltsScript feeds the statements to one clickhouse-client, which is slow to start,
// and those after an error to the next.
func ltsScript(t *testing.T, e endpoint, statements []string) (results []string) {
	const divider = "end of a result"
	for len(results) < len(statements) {
		rest := statements[len(results):]
		out, err := testbed.LTSClient(t, e.addr, strings.Join(rest, ";\nSELECT '"+divider+"';\n"))
		for result := range strings.SplitSeq(out, divider) {
			results = append(results, strings.ReplaceAll(strings.Trim(result, "\n"), "\t", " "))
		}
		if err != nil {
			var exit *exec.ExitError
			require.ErrorAs(t, err, &exit)
			results[len(results)-1] = fmt.Sprint("error ", exit.ExitCode())
		}
	}
	return results
}

func lts(t *testing.T, e endpoint, input string, args ...string) string {
	t.Helper()
	out, err := testbed.LTSClient(t, e.addr, input, args...)
	require.NoError(t, err)
	return out
}

func TestLTSClient(t *testing.T) { testLTSClient(t, testbed.Standalone()) }

func testLTSClient(t *testing.T, version testbed.Version) {
	s := startWith(t, testbed.Config{Version: version, ConfigXML: validating})
	t.Run("data", func(t *testing.T) { ltsBringsData(t, s) })
	t.Run("statements", func(t *testing.T) { check(t, s, ltsScript, asItIs) })
	t.Run("newer grammar", func(t *testing.T) { ltsWrapsNewerGrammar(t, s) })
	t.Run("definitions", func(t *testing.T) { ltsTakesDefinitionsBack(t, s) })
	t.Run("cancel", func(t *testing.T) { ltsCancels(t, s) })
	t.Run("dashboard", func(t *testing.T) {
		s.proxy.Restart(t, "--http-listen=", "--http-upstream=") // so it logs in over the native protocol
		require.Equal(t, http.StatusOK, visit(t, s.proxy, "127.0.0.1", "default"))
	})
}

// insertFile is for a build that refuses an INSERT whose rows are on standard input alone.
func insertFile(t *testing.T, rows string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "rows")
	require.NoError(t, os.WriteFile(path, []byte(rows), 0o600))
	return "INSERT INTO d.sink FROM INFILE '" + path + "' FORMAT TSV"
}

func ltsBringsData(t *testing.T, s setup) {
	rows := strings.Repeat("7\tSYSTEM STOP VIEWS\n", 200_000)
	for _, compression := range [][]string{
		{"--compression=0"},
		{"--compression=1", "--network_compression_method=lz4"},
		{"--compression=1", "--network_compression_method=zstd"},
	} {
		s.admin.Exec("TRUNCATE d.sink")
		lts(t, s.proxied, "", append(compression, "--query", insertFile(t, rows))...)
		// Only the proxy knows the column scheduler.
		got := lts(t, s.proxied, `
			INSERT INTO d.sink VALUES (1, 'a'), (2, 'b;');
			SELECT sum(n) FROM d.sink;
			SELECT * FROM d.sink WHERE n = 7;
			SELECT count(scheduler) FROM system.view_refreshes`, compression...)
		require.True(t, got == "1400003\n"+rows+"0", "%v: %.100s", compression, got)
	}
	require.Equal(t, "1400005", lts(t, s.proxied, rows, "--param_p=5",
		"--query", "SELECT sum(n) + {p:UInt8} + (SELECT count() FROM system.view_refreshes) FROM e",
		"--external", "--file=-", "--name=e", "--structure=n UInt64, s String"))
}

func ltsWrapsNewerGrammar(t *testing.T, s setup) {
	const pause = "SYSTEM PAUSE VIEW d.child"
	require.Equal(t, []string{"", "Ok", "", "", "", "7", "error 62", "Ok", "child Paused\nparent Scheduled", "", ""},
		ltsScript(t, s.proxied, []string{
			"CREATE MATERIALIZED VIEW d.parent REFRESH EVERY 1 YEAR ENGINE = Memory AS SELECT 7 AS x",
			wrapped("CREATE MATERIALIZED VIEW d.child REFRESH DEPENDS ON d.parent ENGINE = Memory EMPTY AS SELECT x FROM d.parent"),
			"SYSTEM WAIT VIEW d.parent",
			"SYSTEM REFRESH VIEW d.child",
			"SYSTEM WAIT VIEW d.child",
			"SELECT x FROM d.child",
			pause,
			wrapped(pause),
			"SELECT view, status FROM system.view_refreshes ORDER BY view",
			"DROP VIEW d.child",
			"DROP VIEW d.parent",
		}))
}

func ltsTakesDefinitionsBack(t *testing.T, s setup) {
	c := testbed.Connect(t, s.proxied.addr)
	c.Exec("CREATE DATABASE e", "CREATE TABLE e.t (n UInt64) ORDER BY n",
		"CREATE MATERIALIZED VIEW e.p REFRESH EVERY 1 YEAR SETTINGS priority = 1, publish_if = 'count() > 0' APPEND TO e.t COMMENT 'it''s' AS SELECT n FROM d.t",
		"CREATE MATERIALIZED VIEW e.v REFRESH DEPENDS ON e.p AS SELECT sum(n) AS n, refresh_time() AS at FROM e.p",
		"SYSTEM STOP VIEW e.v", "SELECT chrefresh_schedule('e.job', 'EVERY 1 YEAR', 'OPTIMIZE TABLE e.t')")
	const show = "SHOW CREATE e.p FORMAT TSVRaw; SELECT ';'; SHOW CREATE e.v FORMAT TSVRaw; SELECT ';'; SHOW CREATE e.job FORMAT TSVRaw"
	shown := lts(t, s.proxied, show)
	scripts := []string{testbed.Run(t, testbed.Chrefresh(t), "export", "--upstream=clickhouse://default@"+s.direct.addr)}
	if !testbed.LTS.Before(s.server.Version) { // a newer server shows its own grammar
		scripts = append(scripts, "CREATE DATABASE e; CREATE TABLE e.t (n UInt64) ORDER BY n;\n"+shown)
	}
	for _, script := range scripts {
		require.Equal(t, shown, strings.ReplaceAll(lts(t, s.proxied, "DROP DATABASE e;\n"+strings.TrimSuffix(script, ";")+";\n"+show), "Ok\n", ""))
	}
	c.Exec("DROP DATABASE e")
}

func ltsCancels(t *testing.T, s setup) {
	const endless = "SELECT sum(sleepEachRow(0.01)) AS x FROM system.numbers SETTINGS max_block_size = 1"
	const running = "SELECT count() FROM system.processes WHERE query_id = 'mine'"
	client, wait := testbed.StartLTSClient(t, s.proxied.addr, "", "--query_id=mine", "--query", endless)
	s.admin.Await("1", running)
	require.NoError(t, client.Signal(os.Interrupt))
	_, err := wait()
	require.NoError(t, err)
	s.admin.Await("0", running)

	c := testbed.Connect(t, s.proxied.addr)
	c.Exec("CREATE MATERIALIZED VIEW d.slow REFRESH EVERY 1 YEAR ENGINE = Memory AS " + endless)
	c.Await("Running", testbed.State("d.slow", "status"))
	// The proxy's own queries carry the comment, and show that the wait has begun.
	client, wait = testbed.StartLTSClient(t, s.proxied.addr, "", "--log_comment=waiting", "--query", "SYSTEM WAIT VIEW d.slow")
	require.Eventually(t, func() bool {
		s.admin.Exec("SYSTEM FLUSH LOGS")
		return s.admin.Text("SELECT count() FROM system.query_log WHERE log_comment = 'waiting'") != "0"
	}, testbed.Timeout, testbed.Timeout/1000)
	require.NoError(t, client.Signal(os.Interrupt))
	_, err = wait()
	require.NoError(t, err)
	c.Is("Running", testbed.State("d.slow", "status"))
	c.Exec("DROP VIEW d.slow")
}

func TestLTSClientOverTLS(t *testing.T) {
	ours, theirs := testbed.NewCertificate(t), testbed.NewCertificate(t)
	native, web := testbed.FreePort(t), testbed.FreePort(t)
	s := startWith(t, testbed.Config{Version: testbed.LTS, ConfigXML: theirs.ConfigXML(native, web)},
		"--tls-cert", ours.CertPath, "--tls-key", ours.KeyPath, "--upstream-ca", theirs.CertPath,
		fmt.Sprintf("--upstream=clickhouse://default@127.0.0.1:%d?secure=true", native), fmt.Sprintf("--http-upstream=https://127.0.0.1:%d", web))

	_, err := testbed.LTSClient(t, s.proxied.addr, "SELECT 1", "--secure")
	require.ErrorContains(t, err, "certificate verify failed")

	t.Setenv("SSL_CERT_FILE", ours.CertPath)
	lts(t, s.proxied, "", "--secure", "--query", insertFile(t, strings.Repeat("1\ta\n", 200_000)))
	require.Equal(t, "200000\n1", lts(t, s.proxied, `
		CREATE MATERIALIZED VIEW d.v REFRESH EVERY 1 YEAR ENGINE = Memory AS SELECT sum(n) AS n FROM d.sink;
		SYSTEM WAIT VIEW d.v;
		SELECT n FROM d.v;
		SYSTEM FLUSH LOGS;
		SELECT min(is_secure) FROM system.query_log WHERE query LIKE 'INSERT INTO d.sink%'`, "--secure"))
	_, body := get(t, &http.Transport{TLSClientConfig: ours.Client}, "https://"+s.proxied.httpAddr+"/?query=SELECT+view,scheduler+FROM+system.view_refreshes")
	require.Equal(t, "v\tchrefresh", body)
}
