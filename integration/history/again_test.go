package history

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

func TestDefiningAgainKeepsHistory(t *testing.T) {
	b := start(t, tb.Config{})
	b.define("d.a", byDay+daily)
	b.define("d.child", " REFRESH EVERY 100 YEAR DEPENDS ON d.a SETTINGS range_column = 'day' ORDER BY day AS SELECT day, n FROM d.a WHERE day >= toDate(refresh_from()) AND day <= toDate(refresh_to())")
	b.define("d.snapshots", rarely+"APPEND ORDER BY n AS SELECT count() AS n FROM d.events")
	b.define("d.copy", rarely+"APPEND ORDER BY ts"+copied)
	b.Refresh("d.snapshots")
	b.Exec("SYSTEM STOP VIEW d.snapshots")
	b.expire()

	states := "SELECT view, uuid, status, watermark, last_refresh_time FROM system.view_refreshes ORDER BY view"
	before := b.Text(states)
	b.define("d.a", strings.ToLower(byDay)+" order by day as -- again\nselect toDate(ts) as day,\r\n sum(v) as n from d.events where"+inRange+"group by day")
	b.define("d.snapshots", rarely+"APPEND ORDER BY n AS SELECT count() AS n FROM d.events")
	b.Exec(strings.Replace(b.Text("SHOW CREATE d.copy"), "CREATE", "CREATE OR REPLACE", 1))
	b.Is(before, states)
	b.has("10 10", "n", "d.a")
	b.has("2 20", "n", "d.snapshots")

	failure := b.defineFails("d.a", byDay+times("2"))
	for _, part := range []string{"begins at 2024-01-08", "begin at 2024-01-01", "start_from = '2024-01-08'", "'discard'"} {
		require.Contains(t, failure, part)
	}
	require.Contains(t, b.RefreshFails("d.a"), "begins at 2024-01-08")
	require.Contains(t, b.Text(tb.State("d.a", "reason")), "keeps its old rows")
	b.has("10 10", "n", "d.a")
	b.define("d.a", byDay+daily)
	b.Is("", tb.State("d.a", "reason"))

	b.defineFails("d.a", byDay+" PARTITION BY toYYYYMM(day)"+strings.Replace(times("2"), " AS n", " AS n, count() AS events", 1))
	b.Exec("ALTER TABLE d.a MODIFY SETTING start_from = '2024-01-08'", "SYSTEM WAIT VIEW d.a", "SYSTEM WAIT VIEW d.child")
	b.has("10 13", "n", "d.a")
	b.has("10 3", "events", "d.a")
	b.has("10 13", "n", "d.child")
	b.Is("toYYYYMM(day)", "SELECT partition_key FROM system.tables WHERE name = 'a'")

	require.Contains(t, b.defineFails("d.a", byDay+", start_from = '2024-01-08'"+strings.Replace(daily, " AS n", " AS total", 1)), "lose their column n")
	require.Contains(t, b.defineFails("d.a", byDay+", align = '1 MONTH'"+times("4")), "begins at 2024-01-08")
	require.Contains(t, b.defineFails("d.a", rarely+" ORDER BY day AS SELECT toDate(ts) AS day, sum(v) AS n FROM d.events GROUP BY day"), "'discard'")
	b.defineFails("d.a", byDay+times("3"))
	b.Exec("SELECT chrefresh_rebuild('d.a', 'discard')", "SYSTEM WAIT VIEW d.a", "SYSTEM WAIT VIEW d.child")
	b.has("3 9", "n", "d.a")
	b.has("3 9", "n", "d.child")

	b.define("d.copy", rarely+"APPEND ORDER BY ts AS SELECT ts, toUInt64(v) AS v, 5 AS w FROM d.events WHERE"+inRange)
	b.define("d.copy", rarely+"APPEND PARTITION BY toDate(ts) ORDER BY v AS SELECT ts, 5 AS w, v FROM d.events WHERE"+inRange)
	b.define("d.snapshots", rarely+"APPEND ENGINE = Log AS SELECT count() AS n FROM d.events")
	b.addEvent()
	b.Refresh("d.copy")
	b.Is("11 11 5 UInt64 v", "SELECT count(), sum(v), sum(w), any(toTypeName(v)), (SELECT sorting_key FROM system.tables WHERE name = 'copy') FROM d.copy")
	b.Is("2 Log Disabled", "SELECT count(), (SELECT engine FROM system.tables WHERE name = 'snapshots'), ("+tb.State("d.snapshots", "status")+") FROM d.snapshots")
	require.Contains(t, b.Fails(36, replace+"d.copy"+rarely+"APPEND (ts DateTime, v UInt32) ORDER BY ts"+copied), "column w")
	b.Fails(48, replace+"d.copy"+rarely+"APPEND TO d.events"+copied)
	b.Fails(36, "SELECT chrefresh_rebuild('d.copy')")
	b.Exec("SELECT chrefresh_rebuild('d.copy', 'discard')", "SYSTEM WAIT VIEW d.copy")
	b.has("4 20", "w", "d.copy")
	b.Direct.Await("0", tb.Staged)
}

func TestARebuildIsUnseenAndOutlivesARestart(t *testing.T) {
	b, gate := start(t, tb.Config{}), tb.NewGate(t)
	clause := byDay + ", start_from = '2024-01-01', complete_until = 'toDateTime(''2024-01-11'')', keep_versions = 1"
	b.define("d.a", clause+" PARTITION BY day"+daily)
	b.Exec(replace + "d.a" + clause + ", max_step = '3 DAY' PARTITION BY day" + strings.Replace(times("any(x)"), "d.events", "d.events, "+gate.Table+" AS gate", 1))
	for step := 1; step <= 4; step++ {
		reads, _ := gate.Counts()
		if step == 3 {
			require.Contains(t, b.Text(tb.State("d.a", "reason")), "has reached 2024-01-07")
			b.Direct.Exec("INSERT INTO d.a VALUES ('2023-01-01', 100)")
			b.Proxy.Restart(t)
			b.Client = tb.Connect(t, b.Proxy.Addr)
			gate.AwaitReads(reads + 1)
			reads++
		}
		gate.AwaitReads(max(1, reads))
		b.Direct.Is("10", "SELECT sum(n) FROM d.a WHERE day >= '2024-01-01'")
		if gate.Pass(); step < 4 {
			gate.AwaitReads(max(1, reads) + 1)
		}
	}
	b.Exec("SYSTEM WAIT VIEW d.a")
	b.has("11 170", "n", "d.a")
	b.Is("4 Range", "SELECT count(), any(mode) FROM system.view_refresh_log WHERE trigger = 'Rebuild' AND outcome = 'Success'")
	b.Exec("SELECT chrefresh_rollback('d.a')")
	b.has("11 110", "n", "d.a")
	b.Direct.Await("0", tb.Staged)
}

func TestRowsThatWereThereFirst(t *testing.T) {
	b := start(t, tb.Config{Version: tb.AtLeast("25.5")})
	b.Direct.Exec(
		"CREATE TABLE d.a ORDER BY day AS SELECT toDate(ts) AS day, sum(v) AS n FROM d.events GROUP BY day",
		"CREATE TABLE d.copy ORDER BY ts AS SELECT * FROM d.events", "CREATE TABLE d.whole ENGINE = Memory AS SELECT 7 AS x",
		"CREATE MATERIALIZED VIEW d.theirs REFRESH EVERY 1 YEAR APPEND ORDER BY n AS SELECT count() AS n FROM d.events", "SYSTEM WAIT VIEW d.theirs")
	b.expire()
	b.define("d.whole", rarely+"ORDER BY x EMPTY AS SELECT x FROM d.src")
	b.has("1 7", "x", "d.whole")
	b.Refresh("d.whole")
	b.has("3 6", "x", "d.whole")

	b.define("d.theirs", rarely+"APPEND ORDER BY n AS SELECT count() AS n FROM d.events")
	b.has("2 13", "n", "d.theirs")
	b.Is("chrefresh", tb.State("d.theirs", "scheduler"))

	require.Contains(t, b.defineFails("d.a", byDay+daily), "begins at 2024-01-08")
	require.Contains(t, b.defineFails("d.copy", rarely+"APPEND ORDER BY ts"+copied), "chrefresh_set_watermark")
	b.Fails(36, "SELECT chrefresh_set_watermark('d.copy', now() + 3600)")
	b.Exec("SELECT chrefresh_set_watermark('d.a', toDate('2024-01-01') + 9)", "SELECT chrefresh_set_watermark('d.copy', toDateTime('2024-01-11 09:00:00', 'Asia/Tokyo'))")
	b.Is("2024-01-11 00:00:00", tb.State("d.copy", "watermark"))
	facts := b.Text("SELECT chrefresh_explain('d.a')")
	for _, fact := range []string{"mode Range", "key day", "range_from 2024-01-10 00:00:00", "ts >= toDateTime(toUInt32(1704844800))"} {
		require.Contains(t, facts, fact)
	}
	b.addEvent()
	b.Refresh("d.a")
	b.Refresh("d.copy")
	b.has("11 11", "n", "d.a")
	b.has("11 11", "v", "d.copy")

	b.Is("4 1970-01-01 00:00:00", "SELECT count(), REFRESH_FROM() FROM d.events WHERE"+inRange)
	var count uint64
	ctx := clickhouse.Context(t.Context(), clickhouse.WithParameters(clickhouse.Parameters{"refresh_from": "2024-01-09", "refresh_to": "2024-01-10 13:00:00"}))
	require.NoError(t, b.Conn.QueryRow(ctx, "SELECT count() FROM d.events WHERE"+inRange+"AND ts < {refresh_to:DateTime}").Scan(&count))
	require.EqualValues(t, 2, count)
	b.Exec("DESCRIBE (SELECT refresh_time() AS t)", "EXPLAIN SELECT refresh_to()", "CREATE TABLE d.filled ORDER BY ts"+copied)
	b.Exec("CREATE MATERIALIZED VIEW d.filler"+rarely+"APPEND TO d.filled"+copied, "SYSTEM WAIT VIEW d.filler", "INSERT INTO d.filled"+strings.TrimPrefix(copied, " AS"))
	b.has("4 4", "v", "d.filled")
	b.Fails(46, "CREATE VIEW d.stored AS SELECT refresh_time() AS t")
}

func TestAlteringAndItsTraces(t *testing.T) {
	b := start(t, tb.Config{Users: []tb.User{{Name: "lister", Grants: []string{"SHOW TABLES ON d.*"}}}}, "--trusted-users=default")
	b.define("d.a", byDay+", refresh_retries = 0, publish_if = 'count() >= 0', concurrency_group = 'g'"+daily)
	b.define("d.child", " REFRESH EVERY 100 YEAR SETTINGS priority = 1 DEPENDS ON d.a AS SELECT 1 AS x")
	b.Exec("ALTER TABLE d.a MODIFY REFRESH EVERY 2 YEAR", "ALTER TABLE d.a MODIFY SETTING priority = 3, merge_with_ttl_timeout = 5, RESET SETTING concurrency_group")
	shown := b.Text("SHOW CREATE d.a")
	require.Contains(t, shown, "EVERY 2 YEAR SETTINGS range_column = 'day', publish_if = 'count() >= 0', priority = 3\n")
	require.Contains(t, shown, "merge_with_ttl_timeout = 5")

	query := "ALTER TABLE d.a MODIFY QUERY SELECT toDate(ts) AS day, %s AS n FROM d.events WHERE" + inRange + "GROUP BY day"
	require.Contains(t, b.Fails(386, fmt.Sprintf(query, "sum(v) / 4")), "could lose")
	b.Exec(fmt.Sprintf(query, "toInt128(sum(v)) - 5"), "SELECT chrefresh_backfill('d.a', toDate('2024-01-10'), toDate('2024-01-10') + 2)", "SYSTEM WAIT VIEW d.a")
	b.has("10 5", "toInt64(n)", "d.a")

	b.Exec("RENAME TABLE d.a TO d.b")
	b.define("d.a", rarely+"AS SELECT 1 AS x")
	require.Contains(t, b.Text("SHOW CREATE d.child"), "DEPENDS ON d.b")
	b.Exec("DROP VIEW d.a")
	b.define("d.a", rarely+"AS SELECT 2 AS x")
	for _, user := range []string{"default", "lister"} {
		c := b.As(user)
		c.Is("a Full Schedule\na (dropped) Full Schedule\nb Range Backfill\nb Range Schedule",
			"SELECT DISTINCT view, mode, trigger FROM system.view_refresh_log WHERE view != 'child' ORDER BY ALL")
		c.Is("[CREATE OR REPLACE ALTER ALTER ALTER BACKFILL RENAME]", "SELECT groupArray(action) FROM (SELECT action FROM system.view_control_log WHERE view = 'b' ORDER BY event_time)")
	}
	details := "SELECT arrayStringConcat(groupArray(details)) FROM system.view_control_log WHERE view = 'b'"
	for _, part := range []string{"old clause: REFRESH EVERY 100 YEAR", "new clause: REFRESH EVERY 2 YEAR", "new query: SELECT", "from 2024-01-10 00:00:00 UTC to"} {
		require.Contains(t, b.Text(details), part)
	}
	b.As("lister").Is("", details)
	b.As("lister").Fails(497, "SELECT chrefresh_explain('d.b')")

	b.Exec("CREATE TABLE d.days (day Date) ENGINE = Memory", "SELECT chrefresh_schedule('d.job', 'EVERY 1 YEAR', 'INSERT INTO d.days SELECT @@TODAY@@')",
		"SELECT chrefresh_backfill('d.job', '2021-06-01', '2024-01-01')", "SYSTEM WAIT VIEW d.job")
	b.Is("2022\n2023", "SELECT toYear(day) FROM d.days ORDER BY day")
}
