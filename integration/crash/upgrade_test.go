//go:build slow

package crash

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
	"github.com/chrefresh/chrefresh/internal/chsql"
)

// releases has one commit for each format that was released.
func releases() map[int]string { return map[int]string{1: "6dfae42"} }

// buildRelease builds a commit of this repository's history.
func buildRelease(t *testing.T, commit string) string {
	t.Helper()
	dir := t.TempDir()
	tb.Run(t, "git", "-C", tb.Root(), "archive", "-o", filepath.Join(dir, "source.tar"), commit)
	tb.Run(t, "tar", "-xf", filepath.Join(dir, "source.tar"), "-C", dir)
	tb.Run(t, "go", "-C", dir, "build", "-race", "-o", "chrefresh", "./cmd/chrefresh") // -race shares the build cache
	return filepath.Join(dir, "chrefresh")
}

func TestSlowUpgrades(t *testing.T) {
	t.Parallel()
	for format, commit := range releases() {
		release := buildRelease(t, commit)
		t.Run(fmt.Sprint("a store of format ", format), func(t *testing.T) { opensWhole(t, release) })
		t.Run(fmt.Sprint("an attempt that format ", format, " left"), func(t *testing.T) { finishesItsAttempts(t, release) })
		t.Run(fmt.Sprint("instances of format ", format), func(t *testing.T) { takesOverFromIt(t, release) })
	}
}

// startSource gives a server that every release runs on.
func startSource(t *testing.T) *tb.Server {
	t.Helper()
	server := tb.StartServer(t, tb.Config{Version: tb.Embedded})
	tb.Connect(t, server.Addr).Exec("CREATE DATABASE d", "CREATE TABLE d.src (ts DateTime, x UInt64) ORDER BY x", "INSERT INTO d.src SELECT now() - 60, 1")
	return server
}

func opensWhole(t *testing.T, release string) {
	server := startSource(t)
	old := tb.StartProxyFrom(t, release, server)
	c := tb.Connect(t, old.Addr)
	const masked = "SELECT length(encrypt('aes-128-ecb', 'a', '0123456789abcdef')) AS n"
	views := []string{"kept", "added", "ranged", "changed", "job"}
	c.Exec("CREATE TABLE d.t (x UInt64) ORDER BY x",
		mv+"d.kept"+yearly+"SETTINGS keep_versions = 2, concurrency_group = 'g', priority = 3, publish_if = 'count() <= (SELECT count() FROM d.src)', "+
			"run_if = 'SELECT 1' AS SELECT sum(x) AS x FROM d.src COMMENT 'a comment'",
		mv+"d.added"+yearly+"APPEND TO d.t AS SELECT sum(x) AS x FROM d.src",
		mv+"d.ranged"+yearly+"SETTINGS range_column = 'ts', lookback = '1 DAY' ORDER BY ts AS SELECT ts, x FROM d.src WHERE ts >= refresh_from() AND ts < refresh_to()",
		mv+"d.changed"+yearly+"AS SELECT 1 AS a",
		"SELECT chrefresh_schedule('d.job', 'EVERY 100 YEAR', 'INSERT INTO d.t SELECT length(encrypt(''aes-128-ecb'', ''a'', ''0123456789abcdef''))')")
	c.Exec("CREATE TABLE d.narrow ORDER BY x AS SELECT 1 AS k, 1 AS x", mv+"d.widened"+yearly+"AS SELECT k FROM d.narrow",
		mv+"d.masked"+yearly+"SETTINGS max_retries = 0 AS "+masked)
	for _, view := range append(views, "widened", "masked") {
		c.Exec("SYSTEM WAIT VIEW d." + view)
	}
	c.Exec("INSERT INTO d.src SELECT now() - 60, 2", "SYSTEM STOP VIEW d.changed", "ALTER TABLE d.changed MODIFY QUERY SELECT 2 AS a, 3 AS b")
	c.Refresh("d.kept")
	shown := func(c *tb.Client) (all []string) {
		for _, table := range []string{"view_refreshes", "view_refresh_log", "view_control_log"} {
			all = append(all, c.Text("SELECT formatRow('TSV', * EXCEPT (behind_since, refresh_key, reads_views, trigger, mode, lag_ms, details)) AS r FROM system."+table+" ORDER BY r")) // which are newer
		}
		for _, view := range views {
			all = append(all, c.Text("SHOW CREATE d."+view))
		}
		return all
	}
	before := shown(c)
	old.Stop()

	exported := tb.Run(t, tb.Chrefresh(t), "export", "--upstream=clickhouse://default@"+server.Addr)
	require.Contains(t, exported, "d.ranged")
	refusal, err := exec.CommandContext(t.Context(), tb.Chrefresh(t), "adopt", "--upstream=clickhouse://default@"+server.Addr, "d.any").CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(refusal), "upgraded only by chrefresh serve")

	proxy := tb.StartProxy(t, server)
	proxy.AwaitLog(t, "leading")
	proxy.Restart(t) // so that it reads what it has migrated
	c = tb.Connect(t, proxy.Addr)
	require.Equal(t, before, shown(c))
	// Nothing is left through which a reader of the store could run a query or get a password.
	c.Await("0", "SELECT count() FROM system.tables WHERE match(name, '^hidden_(query|check)')")
	c.Fails(6, "SELECT * FROM chrefresh."+c.Text("SELECT name FROM system.tables WHERE name LIKE 'hidden_statement%'")+"(open = 1)")

	c.Exec("SELECT chrefresh_rollback('d.kept')")
	c.Is("1", "SELECT x FROM d.kept")
	for _, view := range views {
		c.Refresh("d." + view)
	}
	c.Is("3 [1 3 16] 3 5", "SELECT (SELECT x FROM d.kept), (SELECT arraySort(groupArray(x)) FROM d.t), (SELECT sum(x) FROM d.ranged), (SELECT a + b FROM d.changed)")

	c.Exec("ALTER TABLE d.narrow MODIFY COLUMN k UInt64", "INSERT INTO d.narrow SELECT 1000, 2")
	c.Refresh("d.widened")
	c.Is("1000", "SELECT max(k) FROM d.widened")
	c.RefreshFails("d.masked")
	c.Is("16 1", "SELECT n, ("+tb.State("d.masked", "reason LIKE '%Give it again with its password%'")+") FROM d.masked")
	c.Exec("ALTER TABLE d.masked MODIFY QUERY " + masked)
	c.Refresh("d.masked")
}

func finishesItsAttempts(t *testing.T, release string) {
	server := startSource(t)
	direct := tb.Connect(t, server.Addr)
	for i, c := range []struct {
		view, cutAt string
		after       bool
	}{
		{"TO d.t", "EXCHANGE", false}, {"TO d.t", "EXCHANGE", true}, {"APPEND TO d.t", "MOVE PARTITION", false},
		{"APPEND TO d.fed", "INSERT INTO \\S+passage", true},
		{"SETTINGS range_column = 'ts', lookback = '1 DAY' TO d.t", "REPLACE PARTITION", false},
	} {
		direct.Exec("CREATE OR REPLACE TABLE d.t (ts DateTime, x UInt64) ORDER BY x", "DROP TABLE IF EXISTS d.v",
			"CREATE OR REPLACE TABLE d.fed AS d.t ENGINE = MergeTree ORDER BY x SETTINGS non_replicated_deduplication_window = 9",
			"CREATE MATERIALIZED VIEW IF NOT EXISTS d.eater ENGINE = Null AS SELECT x FROM d.fed")
		w, database := newWire(t, server), fmt.Sprint("--database=store", i)
		old := tb.StartProxyFrom(t, release, server, database, "--upstream=clickhouse://default@"+w.Addrs[0])
		client, query := tb.Connect(t, old.Addr), " EMPTY AS SELECT ts, x FROM d.src"
		if strings.Contains(c.view, "range") {
			query += " WHERE ts >= refresh_from() AND ts < refresh_to()"
		}
		client.Exec(mv + "d.v" + yearly + c.view + query)
		disarm := w.arm(regexp.MustCompile(c.cutAt).MatchString, c.after, old.Kill)
		require.Error(t, errors.Join(client.Try("SYSTEM REFRESH VIEW d.v"), client.Try("SYSTEM WAIT VIEW d.v")), c.view)
		require.NotEmpty(t, disarm())

		proxy := tb.StartProxy(t, server, database)
		client = tb.Connect(t, proxy.Addr)
		client.Await("1 1", "SELECT countIf(outcome = 'Success'), countIf(outcome != 'Success') <= 1 FROM system.view_refresh_log")
		client.Is("1", "SELECT sum(x) FROM d.v")
		client.Refresh("d.v") // it knows the table that it has published to
		proxy.Stop()
	}
}

func takesOverFromIt(t *testing.T, release string) {
	server := startSource(t)
	leader := tb.StartProxyFrom(t, release, server, "--lease=3s")
	tb.Connect(t, leader.Addr).Exec(mv+"d.v REFRESH EVERY 1 SECOND SETTINGS catch_up = 1 APPEND AS SELECT refresh_time() AS slot", "SYSTEM WAIT VIEW d.v")
	standby := tb.StartProxyFrom(t, release, server, "--lease=3s")
	tb.Connect(t, standby.Addr).Is("v", "SELECT view FROM system.view_refreshes")

	gate := tb.NewGate(t)
	tb.Connect(t, leader.Addr).Exec("CREATE TABLE d.t (x UInt64) ENGINE = Log",
		"SELECT chrefresh_schedule('d.job', 'EVERY 100 YEAR', "+chsql.Literal("INSERT INTO d.t SELECT x FROM "+gate.Table)+")", "SYSTEM REFRESH VIEW d.job")
	gate.AwaitReads(1)

	proxy := tb.StartProxy(t, server)
	tb.Connect(t, proxy.Addr).Await("1", "SELECT count() > "+tb.Connect(t, proxy.Addr).Text("SELECT count() FROM d.v")+" + 1 FROM d.v")
	require.NotContains(t, proxy.Log(t), "leading", "it would cut the job short")
	gate.Open()
	proxy.AwaitLog(t, "leading")
	tb.Connect(t, proxy.Addr).Is("7 [Success]", "SELECT x, ("+tb.History("d.job", "outcome")+") FROM d.t")
	for _, old := range []*tb.Proxy{leader, standby} {
		old.AwaitLog(t, "has format \\d+, and this chrefresh reads")
		tb.Connect(t, old.Addr).Is("1", "SELECT count() FROM d.src")
	}
	proxy.Stop() // which leaves the lead vacant
	tb.Connect(t, standby.Addr).Fails(48, "SYSTEM REFRESH VIEW d.v")
	proxy.Restart(t)
	c := tb.Connect(t, proxy.Addr)
	c.Await("1", "SELECT count() > "+c.Text("SELECT count() FROM d.v")+" + 1 FROM d.v")
	c.Is("1 1", "SELECT count() = uniqExact(slot), count() = max(slot) - min(slot) + 1 FROM d.v")
	require.NotContains(t, standby.Log(t), "leading")
}
