package fresh

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

const (
	mv     = "CREATE MATERIALIZED VIEW "
	yearly = " REFRESH EVERY 100 YEAR "
	stored = " ENGINE = MergeTree ORDER BY tuple() "
)

func lag(value string) string { return yearly + "SETTINGS target_lag = " + value + stored }

func create(c *tb.Client, name, rest string) { c.Exec(mv+name+rest, "SYSTEM WAIT VIEW "+name) }

func runs(name string) string {
	return "SELECT count() FROM system.view_refresh_log WHERE view = '" + name + "'"
}

// awaitLook returns once the watcher has looked again, which a view that nobody else touches shows.
func awaitLook(s *tb.Stack) {
	s.Direct.Exec("INSERT INTO d.ticks SELECT 1")
	s.Await(s.Direct.Text("SELECT count() FROM d.ticks"), "SELECT n FROM d.ticker")
}

func startTicker(s *tb.Stack) {
	s.Direct.Exec("CREATE TABLE d.ticks (x UInt8)" + stored)
	create(s.Client, "d.ticker", lag("1")+"AS SELECT count() AS n FROM d.ticks")
}

func TestEachChangeArrivesAndNoOtherRefreshRuns(t *testing.T) { testChanges(t, tb.Chosen()) }

func testChanges(t *testing.T, v tb.Version) {
	s := tb.Start(t, tb.Config{Version: v})
	startTicker(s)
	s.Direct.Exec("CREATE TABLE d.e (k UInt8, x UInt64) ENGINE = MergeTree PARTITION BY k ORDER BY x", "CREATE TABLE d.twin AS d.e", "CREATE TABLE d.t (total UInt64)"+stored,
		"CREATE VIEW d.plain AS SELECT x FROM d.e", "INSERT INTO d.twin VALUES (1, 70), (2, 700)")
	create(s.Client, "d.a", yearly+"SETTINGS target_lag = 'Downstream' TO d.t AS SELECT sum(x) AS total FROM d.plain")
	s.Direct.Exec("CREATE VIEW d.through AS SELECT total FROM d.a")
	create(s.Client, "d.b", lag("'1 SECOND'")+"AS SELECT total FROM d.through")
	create(s.Client, "d.slow", yearly+stored+"AS SELECT total FROM d.t")
	s.Is("[d.a] NULL", tb.State("d.b", "reads_views, behind_since"))
	require.NotContains(t, s.Text("SHOW CREATE TABLE d.b"), "DEPENDS")
	for _, change := range [][2]string{
		{"INSERT INTO d.e VALUES (1, 1)", "1"},
		{"INSERT INTO d.e VALUES (1, 2), (2, 4)", "7"},
		{"ALTER TABLE d.e DELETE WHERE x = 2", "5"},
		{"ALTER TABLE d.e DROP PARTITION 2", "1"},
		{"EXCHANGE TABLES d.e AND d.twin", "770"},
		{"CREATE OR REPLACE VIEW d.plain AS SELECT x FROM d.src", "6"},
		{"INSERT INTO d.src VALUES (10)", "16"},
	} {
		s.Direct.Exec(change[0])
		s.Await(change[1], "SELECT total FROM d.b")
	}
	s.Is("Source", "SELECT argMax(trigger, finish_time) FROM system.view_refresh_log WHERE view = 'b'")
	awaitLook(s)
	s.Await("NULL", tb.State("d.b", "behind_since"))
	before := s.Text(runs("a")) + s.Text(runs("b"))
	s.Direct.Exec("OPTIMIZE TABLE d.src FINAL", "INSERT INTO d.e VALUES (1, 1)")
	s.Proxy.Stop()
	s.Proxy.Restart(t)
	s.Client = s.As("default")
	awaitLook(s)
	awaitLook(s)
	require.Equal(t, before, s.Text(runs("a"))+s.Text(runs("b")), "a merge, a table that it no longer reads and a restart are no changes")

	s.Is("1 The view is behind d.a, which has published since the view last read it.", tb.State("d.slow", "behind_since <= now(), reason"))
	s.Direct.Await("[d.a] 1", "SELECT reads_views, behind_since <= now() FROM chrefresh.view_refreshes WHERE view = 'slow'")
	s.Refresh("d.slow")
	s.Is("NULL ", tb.State("d.slow", "behind_since, reason"))

	s.Proxy.Kill()
	s.Direct.Exec("INSERT INTO d.src VALUES (100)")
	s.Proxy.Restart(t)
	s.Direct.Await("116", "SELECT total FROM d.b")
}

func TestWhatCannotBeWatchedOrKept(t *testing.T) {
	s := tb.Start(t, tb.Config{}, "--trusted-users=default")
	s.Direct.Exec("CREATE TABLE d.memory (x UInt8) ENGINE = Memory")
	create(s.Client, "d.blind", lag("1")+"AS SELECT count() AS n FROM d.memory")
	s.Direct.Exec("INSERT INTO d.memory VALUES (1)")
	s.Await("1", "SELECT n FROM d.blind")
	s.Is("NULL", tb.State("d.blind", "behind_since"))
	s.Exec("DROP VIEW d.blind")

	create(s.Client, "d.top", lag("'downstream'")+"EMPTY AS SELECT max(x) + sum(sleepEachRow(0.5)) AS x FROM d.src")
	create(s.Client, "d.foot", lag("0.5")+"EMPTY AS SELECT x FROM d.top")
	s.Direct.Exec("INSERT INTO d.src VALUES (9)")
	s.Await("1", tb.State("d.foot", "reason LIKE '%target_lag of 0.5 s: the slowest view of its chain is d.top, %'"))
	s.Await("9", "SELECT x FROM d.foot")
	s.Exec("SYSTEM STOP VIEW d.top", "INSERT INTO d.src VALUES (10)", "SYSTEM REFRESH VIEW d.foot")
	s.Await("1", tb.State("d.foot", "reason LIKE '%: d.top is stopped%'"))
	page, err := http.Get("http://" + s.Proxy.AdminAddr + "/metrics") //nolint:noctx // the test's timeout ends it
	require.NoError(t, err)
	defer page.Body.Close()
	metrics, err := io.ReadAll(page.Body)
	require.NoError(t, err)
	require.Contains(t, string(metrics), `chrefresh_view_misses_lag{database="d",view="foot"} 1`)
	require.Contains(t, string(metrics), `chrefresh_view_target_lag_seconds{database="d",view="foot"} 0.5`)

	for clause, code := range map[string]int{
		"target_lag = 0": 36, "target_lag = 'soon'": 27, "target_lag = '1 MONTH'": 36, "depends_on_any = 1": 36,
	} {
		require.Contains(t, s.Fails(code, mv+"d.v"+yearly+"SETTINGS "+clause+" AS SELECT 1 AS x"), strings.Fields(clause)[0])
	}
	s.Fails(36, "SELECT chrefresh_schedule('d.job', 'EVERY 1 DAY SETTINGS target_lag = 5', 'SELECT 1')")
}

func TestThePage(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	blocks := tb.Examples(t, "docs/freshness.md", "")
	s.Exec(append([]string{"CREATE DATABASE shop"}, blocks[0]...)...)
	s.Exec("SYSTEM WAIT VIEW shop.best", "INSERT INTO shop.orders VALUES (now(), 'tea', 3)")
	s.Await("tea 3", "SELECT * FROM shop.best")
	require.Contains(t, s.Text(blocks[1][0]), "[shop.daily]")
	s.Exec("INSERT INTO shop.orders VALUES (now(), 'tea', 4)")
	s.Is("Ok", blocks[1][1])
	s.Is("tea 7", "SELECT * FROM shop.best")
}
