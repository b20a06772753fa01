package topology

import (
	"bytes"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/internal/chsql"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

func TestAViewsLifeOnAnOldServerWithItsOwnClient(t *testing.T) {
	s := tb.StartOld(t)
	run := func(sql string) string {
		t.Helper()
		out, err := tb.ClickHouseClient(t, s.Proxy.Addr, "", "--database=d", "--format=TSVRaw", "--query", sql)
		require.NoError(t, err, sql)
		return out
	}
	ours := func(statements ...string) {
		t.Helper()
		for _, sql := range statements {
			require.Equal(t, "Ok", run("SELECT chrefresh("+chsql.Literal(sql)+")"))
		}
	}
	ours(mv+"v"+yearly+"AS SELECT sum(x) AS n, count() FROM src COMMENT 'a total'", "SYSTEM WAIT VIEW v")
	require.Equal(t, "6\t3", run("SELECT * FROM v"))
	run("INSERT INTO src VALUES (4)")
	ours("SYSTEM REFRESH VIEW v", "SYSTEM WAIT VIEW v", "SYSTEM STOP VIEWS")
	require.Equal(t, "10\t4", run("SELECT * FROM v"))
	require.Equal(t, "v\tDisabled\t1\t['d.src']", run("SELECT view, status, written_rows, sources FROM system.view_refreshes"))
	require.Equal(t, "2", run("SELECT count() FROM system.view_refresh_log WHERE outcome = 'Success' AND finish_time >= start_time"))
	require.Equal(t, "default", run("SELECT user FROM system.view_control_log WHERE action = 'CREATE'"))

	ours("ALTER TABLE v MODIFY QUERY SELECT max(x) AS m FROM src, MODIFY REFRESH EVERY 50 YEAR")
	require.Equal(t, "10\t4", run("SELECT * FROM v"))
	run("RENAME TABLE v TO w")
	s.Proxy.Restart(t)
	ours("SYSTEM REFRESH VIEW w", "SYSTEM WAIT VIEW w")
	require.Equal(t, "4", run("SELECT * FROM w"))

	shown := run("SHOW CREATE TABLE w")
	require.Contains(t, shown, "REFRESH EVERY 50 YEAR")
	require.NotContains(t, shown, "_chrefresh_")
	run("DETACH TABLE w")
	require.Empty(t, run("SELECT view FROM system.view_refreshes"))
	run("ATTACH TABLE w")
	require.Equal(t, "w", run("SELECT view FROM system.view_refreshes"))
	run("DROP TABLE w")
	require.Empty(t, run("SELECT view FROM system.view_refreshes"))
	ours(shown, "SYSTEM WAIT VIEW w")
	require.Equal(t, shown, run("SHOW CREATE TABLE w"))
	ours("CREATE OR REPLACE MATERIALIZED VIEW w"+yearly+"ENGINE = Log AS SELECT 'new' AS s", "SYSTEM WAIT VIEW w")
	require.Equal(t, "new", run("SELECT * FROM w"))
	run("DROP DATABASE d")

	s.Is("0", "SELECT count() FROM system.view_refreshes")
	s.Direct.Await("0", tb.Staged)
	s.Direct.Await("0", tb.Hidden)
	s.Direct.Await("1", "SELECT count() FROM system.databases WHERE name LIKE 'chrefresh_stage%'")
	require.NotContains(t, s.Proxy.Log(t), `"level":"error"`)
	require.NotContains(t, s.Proxy.Log(t), `"level":"warn"`)
}

func TestEachEngineOnAnOldServer(t *testing.T) {
	s := tb.StartOld(t)
	for _, engine := range []string{"Memory", "TinyLog", "Join(ANY, LEFT, x)", "Set", "MergeTree(day, x, 8192)"} {
		s.Exec(mv+"d.e"+yearly+"ENGINE = "+engine+" AS SELECT x, toDate(1) AS day FROM d.src", "SYSTEM WAIT VIEW d.e")
		if engine != "Set" && !strings.HasPrefix(engine, "Join") {
			s.Is("3", "SELECT count() FROM d.e")
		}
		s.Exec("DROP VIEW d.e")
	}
	s.Direct.Await("0", tb.Staged)
}

func TestAnOldServerRunsAQueryAsItWasTyped(t *testing.T) {
	s := tb.StartOld(t)
	for i, query := range []string{
		"SELECT s.x AS x FROM src AS s -- the end", "SELECT a.x AS x FROM src AS a ANY INNER JOIN src AS b ON a.x = b.x",
		"WITH (1, 2, 3) AS l SELECT x FROM src WHERE x IN l", "SELECT x FROM merge(currentDatabase(), '^src$')", "SELECT -(-x) AS y FROM src",
	} {
		name := fmt.Sprint("v", i)
		s.Exec("USE d", mv+name+yearly+"SETTINGS publish_if = 'count() = (SELECT count() FROM src)' AS "+query, "SYSTEM WAIT VIEW "+name)
		s.Is("1\n2\n3", "SELECT * FROM d."+name)
	}
	out, err := exec.CommandContext(t.Context(), tb.Chrefresh(t), "export", "--upstream=clickhouse://default@"+s.Server.Addr).Output()
	require.NoError(t, err)
	other := tb.StartProxy(t, tb.StartOldServer(t))
	c := tb.Connect(t, other.Addr)
	c.Exec(strings.Split(strings.TrimSuffix(string(out), ";\n"), ";\n")...)
	c.Exec("INSERT INTO d.src SELECT 9")
	c.Refresh("d.v0")
	c.Is("9", "SELECT x FROM d.v0")
}

func TestChecksAndRefusalsOnAnOldServer(t *testing.T) {
	s := tb.StartOld(t)
	s.Exec("USE d", mv+"v"+yearly+"SETTINGS publish_if = 'count() >= (SELECT count() FROM d.v) AND max(x) IN (SELECT x FROM src)' AS SELECT x FROM src",
		"SYSTEM WAIT VIEW v", "TRUNCATE TABLE src")
	require.Contains(t, s.RefreshFails("d.v"), "publish_if is false")
	s.Is("3", "SELECT count() FROM d.v")

	for _, c := range [][2]string{
		{mv + "d.x" + yearly + "SETTINGS keep_versions = 1 AS SELECT 1 AS x", "keep_versions"},
		{mv + "d.x" + yearly + "AS SELECT * FROM remote('127.0.0.1:1', d.src, 'u', 'sesame')", "password"},
		{mv + "d.x" + yearly + "SETTINGS run_if = 'SELECT 1 FROM url(''http://u:sesame@127.0.0.1:1'', CSV, ''x UInt8'')' AS SELECT 1 AS x", "password"},
		{mv + "d.x" + yearly + "DEFINER = ann AS SELECT 1 AS x", "no definers"},
		{"CREATE OR REPLACE MATERIALIZED VIEW d.src" + yearly + "TO d.v AS SELECT 1 AS x", "create it again"},
		{"SELECT chrefresh_schedule('d.x', 'EVERY 1 DAY', 'INSERT INTO d.src VALUES (1)')", "SELECT"},
		{"SELECT chrefresh_schedule('d.x', 'EVERY 1 DAY', 'SELECT * FROM mysql(''127.0.0.1:1'', ''d'', ''t'', ''u'', ''sesame'')')", "password"},
	} {
		message := s.Fails(48, c[0])
		assert.Contains(t, message, c[1])
		assert.NotContains(t, message, "sesame")
	}
}

func TestOnlyTrustedUsersDefineViewsOnAnOldServer(t *testing.T) {
	s := tb.StartOld(t, "--trusted-users=bi")
	s.Exec("CREATE DATABASE secret", mv+"secret.v"+yearly+"AS SELECT 1 AS x", mv+"d.v"+yearly+"AS SELECT 1 AS x", "SYSTEM WAIT VIEW secret.v", "SYSTEM WAIT VIEW d.v")
	ann, bi := s.As("ann"), s.As("bi")
	for _, sql := range []string{
		mv + "d.w" + yearly + "AS SELECT x FROM d.src", "ALTER TABLE d.v MODIFY QUERY SELECT x FROM secret.v", "ALTER TABLE d.v MODIFY REFRESH EVERY 1 DAY",
		"SYSTEM REFRESH VIEW d.v", "SYSTEM STOP VIEW d.v", "SELECT chrefresh_schedule('d.j', 'EVERY 1 DAY', 'SELECT 1')",
	} {
		assert.Contains(t, ann.Fails(497, sql), "--trusted-users", sql)
		bi.Fails(164, sql)
	}
	ann.Exec("SYSTEM STOP VIEWS")
	ann.Is("d v Scheduled", "SELECT database, view, status FROM system.view_refreshes")
	ann.Is("d", "SELECT DISTINCT database FROM system.view_refresh_log")
	require.Contains(t, ann.Text("SHOW CREATE TABLE d.v"), "REFRESH")
	ann.Fails(497, "SHOW CREATE TABLE secret.v")
	require.Error(t, ann.Try("DROP TABLE secret.v"))
	bi.Fails(164, "DROP TABLE d.v")
	bi.Is("2", "SELECT count() FROM system.view_refreshes")

	s.Proxy.Restart(t, "--trusted-users=ann")
	s.As("ann").Exec(mv+"d.w"+yearly+"AS SELECT x FROM d.src", "SYSTEM WAIT VIEW d.w")
	s.Proxy.Restart(t)
	require.Contains(t, s.As("default").RefreshFails("d.w"), "no longer a trusted user")
}

func TestAnOldServerKeepsStrangersAndHalfResultsOut(t *testing.T) {
	s := tb.StartOld(t)
	s.Exec(mv+"d.v"+yearly+"AS SELECT x FROM d.src", "SYSTEM WAIT VIEW d.v")
	s.Direct.Exec("RENAME TABLE d.v TO d.aside", "CREATE TABLE d.v (x UInt64) ENGINE = Log")
	require.Contains(t, s.RefreshFails("d.v"), "Another table has taken the name")
	s.Direct.Exec("DROP TABLE d.v", "RENAME TABLE d.aside TO d.v")
	s.Refresh("d.v")
	s.Exec("CREATE TABLE d.copy AS d.v")
	require.Contains(t, s.Fails(36, "RENAME TABLE d.v TO d.tmp, d.copy TO d.v, d.tmp TO d.copy"), "is a copy of d.v")

	const filling = "query LIKE 'INSERT INTO `chrefresh_stage%sleep%'"
	s.Exec("ALTER TABLE d.v MODIFY QUERY SELECT number + sleep(0.05) AS x FROM system.numbers LIMIT 100000 SETTINGS max_block_size = 1",
		"ALTER TABLE d.v MODIFY REFRESH EVERY 100 YEAR SETTINGS max_retries = 0")
	for _, end := range []string{"SYSTEM CANCEL VIEW d.v", "KILL QUERY WHERE " + filling} {
		s.Exec("SYSTEM REFRESH VIEW d.v")
		s.Direct.Await("1", "SELECT count() FROM system.processes WHERE read_rows > 1 AND "+filling)
		s.Exec(end)
		s.Direct.Await("0", "SELECT count() FROM system.processes WHERE "+filling)
		s.Await("Scheduled", tb.State("d.v", "status"))
		s.Is("6", "SELECT sum(x) FROM d.v")
	}
}

func TestReadersOfAnOldServerSeeWholeResults(t *testing.T) {
	s := tb.StartOld(t)
	s.Exec(mv+"d.v"+yearly+"PARTITION BY n % 2 ORDER BY n AS SELECT number AS n, (SELECT rand()) AS run FROM numbers(100)", "SYSTEM WAIT VIEW d.v")
	var reader sync.WaitGroup
	done := make(chan struct{})
	reader.Go(func() {
		for {
			select {
			case <-done:
				return
			default:
				text, err := s.Direct.TryText("SELECT count(), uniqExact(run) FROM d.v")
				if !assert.NoError(t, err) || !assert.Equal(t, "100 1", text) {
					return
				}
			}
		}
	})
	defer reader.Wait()
	defer close(done)
	for range 30 {
		s.Refresh("d.v")
	}
}

func TestAnOldServersStoreIsKeptSmall(t *testing.T) {
	s := tb.StartOld(t, "--log-retention=1s")
	s.Exec(mv+"d.v"+yearly+"AS SELECT 1 AS x", "SYSTEM WAIT VIEW d.v")
	s.Is("1", "SELECT count() FROM system.view_refresh_log")
	s.Direct.Exec("INSERT INTO chrefresh.commands SELECT 1, 'old', '{}', now() - 200000",
		"INSERT INTO chrefresh.state SELECT 'view', 'gone', 1, 1, 'null', now() - 200000")
	s.Direct.Await("1", "SELECT max(expires) < now() FROM (SELECT expires FROM chrefresh.refresh_log UNION ALL SELECT expires FROM chrefresh.control_log)")
	s.Proxy.Restart(t) // a term begins with a sweep
	for _, rows := range []string{"refresh_log", "control_log", "commands", "state WHERE key = 'gone'"} {
		s.Direct.Await("0", "SELECT count() FROM chrefresh."+rows)
	}
	s.As("default").Refresh("d.v")
}

// The wire makes the current server answer as one from between the two does.
func TestAServerWithAtomicDatabasesButWithoutDefiners(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	s.Proxy.Restart(t, "--upstream=clickhouse://default@"+tb.Relay(t, tb.Listen(t), s.Server.Addr, func(to io.Writer, from io.Reader, _ bool) {
		for buffer := make([]byte, 1<<20); ; {
			n, err := from.Read(buffer)
			if _, failure := to.Write(bytes.ReplaceAll(buffer[:n], []byte("v DEFINER = u"), []byte("v DEFINER , u"))); err != nil || failure != nil {
				return
			}
		}
	}))
	c := s.As("default")
	c.Exec("CREATE TABLE d.t (x UInt64) ORDER BY x")
	for name, rest := range map[string]string{
		"d.whole":  "SETTINGS publish_if = 'count() = (SELECT count() FROM d.src)' AS SELECT x FROM d.src",
		"d.append": "APPEND TO d.t AS SELECT x FROM d.src WHERE refresh_time() > 0",
		"d.ranged": "SETTINGS range_column = 'ts', lookback = '1 DAY' ORDER BY ts AS SELECT x, refresh_to() - 1 AS ts FROM d.src",
	} {
		c.Exec(mv+name+yearly+rest, "SYSTEM WAIT VIEW "+name)
		c.Is("6", "SELECT sum(x) FROM "+name)
	}
	c.Exec("ALTER TABLE d.whole MODIFY QUERY SELECT -x AS y FROM d.src", "RENAME TABLE d.whole TO d.w")
	c.Refresh("d.w")
	c.Is("-6", "SELECT sum(y) FROM d.w")
	c.Exec("SYSTEM STOP VIEWS")
	c.Is("3", "SELECT count() FROM system.view_refreshes WHERE status = 'Disabled'")

	// Its views outlast the upgrade.
	s.Proxy.Restart(t, "--upstream=clickhouse://default@"+s.Server.Addr)
	for _, name := range []string{"d.w", "d.append", "d.ranged"} {
		s.As("default").Refresh(name)
	}
	s.Direct.Is("12", "SELECT sum(x) FROM d.t")
}
