package automatic

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

const wait = " SETTINGS mutations_sync = 2"

func TestEachChangeIsNoticed(t *testing.T) { testChanges(t, tb.AtLeast(tb.LTS)) }

func testChanges(t *testing.T, v tb.Version) {
	b := startBed(t, v)
	const child = "SELECT toStartOfMonth(day) AS month, sum(total) AS total FROM d.v GROUP BY month"
	b.Direct.Exec("CREATE TABLE d.t (day Date, n UInt64, total Int64) PARTITION BY toYYYYMM(day) ORDER BY day", "CREATE TABLE d.twin AS d.e")
	b.define("d.v", "TO d.t", daily)
	b.define("d.child", "ORDER BY month", child)
	for _, c := range [][3]string{
		{"INSERT INTO d.e " + events(9, 10, 3, 5), "Partial", "3 values of day"},
		{"OPTIMIZE TABLE d.e FINAL", "Skipped", ""},
		{"OPTIMIZE TABLE d.t FINAL", "Skipped", ""},
		{"ALTER TABLE d.e UPDATE unread = 1 WHERE 1" + wait, "Skipped", ""},
		{"ALTER TABLE d.e UPDATE amount = amount + 1 WHERE toDate(ts) = '2024-02-02'" + wait, "Partial", "1 value of day"},
		{"DELETE FROM d.e WHERE toDate(ts) = '2024-02-03'", "Partial", "1 value"},
		{"UPDATE d.e SET amount = 1000 WHERE toDate(ts) = '2024-03-03' SETTINGS allow_experimental_lightweight_update = 1", "Partial", "1 value"},
		{"OPTIMIZE TABLE d.e FINAL", "Skipped", ""},
		{"ALTER TABLE d.e DETACH PARTITION 202401", "Partial", "31 values"},
		{"ALTER TABLE d.e ATTACH PARTITION 202401", "Partial", "31 values"},
		{"INSERT INTO d.twin SELECT * FROM d.e WHERE toDate(ts) != '2024-01-05'; EXCHANGE TABLES d.e AND d.twin", "Partial", "1 value"},
		{"ALTER TABLE d.e REPLACE PARTITION 202401 FROM d.twin", "Partial", "1 value"},
		{"ALTER TABLE d.e DROP PARTITION 202403", "Partial", "30 values"},
		{"TRUNCATE TABLE d.e; DETACH TABLE d.e SYNC; ATTACH TABLE d.e; INSERT INTO d.e " + events(900, 0, 90, 7), "Partial", "90 values"},
		{"INSERT INTO d.t SELECT '2030-01-01', 1, 1", "Full", "another's write"},
		{"ALTER TABLE d.t UPDATE n = 0 WHERE day = '2024-01-01'" + wait, "Full", "another's write"},
		{"ALTER TABLE d.e MODIFY COLUMN amount Int32", "Full", "definition of a table"},
		{"SYSTEM STOP MERGES d.e; ALTER TABLE d.e DELETE WHERE tenant = 1 SETTINGS mutations_sync = 0", "Full", "has yet to finish"},
		{"SYSTEM START MERGES d.e; ALTER TABLE d.e DELETE WHERE 0" + wait, "Full", "could not tell"},
		{"ALTER TABLE d.e MODIFY TTL ts + INTERVAL 1 DAY WHERE amount = 500 SETTINGS mutations_sync = 2; SYSTEM STOP TTL MERGES d.e", "Full", "definition"},
		{"INSERT INTO d.e SELECT '2024-02-02 00:00:00', 1, 1, 500, '', 0", "Partial", "1 value"},
		{"SYSTEM START TTL MERGES d.e; OPTIMIZE TABLE d.e FINAL", "Partial", "1 value"},
	} {
		b.Direct.Exec(strings.Split(c[0], "; ")...)
		b.check("d.v", daily+" /* "+c[0]+" */", c[1], c[2])
		if c[1] != "Skipped" && c[2] != "has yet to finish" {
			b.drain("d.v")
		}
		if c[1] != "Full" {
			b.check("d.child", child, c[1], "")
		} else {
			b.Refresh("d.child")
		}
	}
	b.Direct.Exec("INSERT INTO d.e " + events(2, 10, 2, 9))
	b.Is("mode Partial\nkey day\nreason It computes what has changed: 2 values of day have changed", "SELECT chrefresh_explain('d.v') LIMIT 3")
	b.Proxy.Restart(t)
	b.team, b.Client = b.As("team"), b.As("default")
	b.check("d.v", daily, "Partial", "2 values")
	b.Exec("SELECT chrefresh_rebuild('d.v')", "SYSTEM WAIT VIEW d.v")
	did, _ := b.last("d.v")
	require.Equal(t, "Full", did)
	b.Exec("DROP VIEW d.v", "ALTER TABLE d.child MODIFY SETTING refresh_mode = 'full'", "ALTER TABLE d.child MODIFY QUERY SELECT today() AS month, 1 AS total")
	b.Refresh("d.child")
	b.Direct.Await("0", tb.Staged)
}

func TestASlidingWindowMovesWithoutAnyWrite(t *testing.T) {
	b := startBed(t, tb.AtLeast(tb.LTS), "--refresh-mode=auto")
	const recent = "SELECT toDate(ts) AS day, count() AS n FROM d.e WHERE ts >= now() - INTERVAL 90 DAY AND ts < now() GROUP BY day"
	b.team.Exec(mv+"d.v REFRESH EVERY 50 YEAR ORDER BY day AS "+recent, "SYSTEM WAIT VIEW d.v")
	b.Direct.Exec("INSERT INTO d.e (ts) SELECT arrayJoin([now() - INTERVAL 90 DAY + 4, now() + 4, now() - INTERVAL 9 DAY])")
	b.Refresh("d.v")
	b.Direct.Await("1", "SELECT now() > max(ts) FROM d.e")
	b.check("d.v", recent, "Partial", "2 values")
	b.check("d.v", recent, "Skipped", "")
}

func TestRightsAndWhatIsComputedAtEachRead(t *testing.T) {
	b := startBed(t, tb.Standalone())
	b.Direct.Exec("CREATE USER ann", "GRANT ALL ON d.* TO ann", "GRANT TABLE ENGINE ON * TO ann", "CREATE USER reader", "GRANT SELECT ON *.* TO reader")
	b.team = b.As("ann")
	b.define("d.v", "ORDER BY day", daily)
	b.Direct.Exec("CREATE ROW POLICY own ON d.e USING tenant = 1 TO ann", "CREATE ROW POLICY rest ON d.e USING 1 TO ALL EXCEPT ann")
	b.check("d.v", daily, "Full", "row policy")
	b.Direct.Exec("INSERT INTO d.e (ts, tenant) VALUES ('2024-01-02', 2)")
	b.check("d.v", daily, "Skipped", "")
	b.Direct.Exec("ALTER TABLE d.e UPDATE tenant = 1 WHERE ts = '2024-01-02'" + wait)
	b.check("d.v", daily, "Partial", "1 value")
	ledger := b.Direct.Text("SELECT database || '.`' || name || '`' FROM system.tables WHERE name LIKE '%ledger%' ORDER BY metadata_modification_time DESC LIMIT 1")
	b.As("reader").Fails(395, "SELECT key FROM "+ledger)

	b.Direct.Exec("ALTER ROW POLICY own ON d.e USING tenant IN (SELECT product FROM d.products)")
	b.check("d.v", daily, "Full", "depends on more than the row")
	b.Direct.Exec("DROP ROW POLICY own ON d.e", "DROP ROW POLICY rest ON d.e", "ALTER USER ann SETTINGS limit = 1000000")
	b.check("d.v", daily, "Full", "limit")
	b.Direct.Exec("ALTER USER ann SETTINGS max_rows_to_group_by = 1000, group_by_overflow_mode = 'any'")
	b.check("d.v", daily, "Full", "group_by_overflow_mode")
	b.Direct.Exec("ALTER USER ann SETTINGS NONE", "ALTER TABLE d.e ADD COLUMN luck UInt8 DEFAULT rand() % 1", "CREATE FUNCTION bonus AS (x) -> x + 1")
	const lucky = "SELECT toDate(ts) AS day, sum(bonus(luck)) AS n FROM d.e GROUP BY day"
	b.define("d.w", "ORDER BY day", lucky)
	b.check("d.w", lucky, "Full", "MATERIALIZE COLUMN")
	b.Direct.Exec("ALTER TABLE d.e MATERIALIZE COLUMN luck" + wait)
	b.Refresh("d.w")
	b.check("d.w", lucky, "Skipped", "")

	b.Direct.Exec("CREATE VIEW d.lent DEFINER = default SQL SECURITY DEFINER AS SELECT ts FROM d.f", "REVOKE SELECT ON d.f FROM ann")
	const lent = "SELECT toDate(ts) AS day, count() AS n FROM d.lent GROUP BY day"
	b.define("d.x", "ORDER BY day", lent)
	b.check("d.x", lent, "Skipped", "")
	b.Direct.Exec("INSERT INTO d.f " + events(1, 0, 1, 3))
	b.check("d.x", lent, "Full", "")

	b.Direct.Exec("CREATE TABLE d.r (k UInt8, x UInt8) ENGINE = ReplacingMergeTree ORDER BY k", "SYSTEM STOP MERGES d.r", "INSERT INTO d.r VALUES (1, 1)", "INSERT INTO d.r VALUES (1, 2)",
		"CREATE VIEW d.winners DEFINER = default SQL SECURITY DEFINER AS SELECT k, x FROM d.r FINAL")
	b.define("d.y", "ORDER BY k", "SELECT * FROM d.winners")
	older := b.Direct.Text("SELECT min(name) FROM system.parts WHERE table = 'r' AND active")
	b.Direct.Exec("ALTER TABLE d.r DETACH PART '"+older+"'", "ALTER TABLE d.r ATTACH PART '"+older+"'")
	b.check("d.y", "SELECT * FROM d.winners", "Full", "")

	b.Direct.Exec("CREATE TABLE d.refs (shown UInt8, ref String) ORDER BY shown", "INSERT INTO d.refs VALUES (1, '7')", "INSERT INTO d.refs VALUES (0, 'secret')")
	const parsed = "SELECT toUInt64(ref) AS k, count() AS n FROM d.refs WHERE shown = 1 GROUP BY k"
	b.define("d.z", "ORDER BY k", parsed)
	b.check("d.z", parsed, "Full", "must be computable")
	require.NotContains(t, b.Text("SELECT chrefresh_explain('d.z')")+b.Text("SELECT reason FROM system.view_refresh_log"), "secret")

	b.Direct.Exec("REVOKE SELECT ON d.e FROM ann")
	require.Contains(t, b.RefreshFails("d.w"), "Not enough privileges")
}

func TestWhatTheSettingGoesWith(t *testing.T) {
	b := startBed(t, tb.AtLeast(tb.LTS))
	b.Fails(36, mv+"d.v"+auto+"APPEND ORDER BY day AS "+daily)
	b.Fails(36, mv+"d.v REFRESH EVERY 1 DAY SETTINGS refresh_mode = 'fast' ORDER BY day AS "+daily)
	require.Contains(t, b.Fails(36, mv+"d.v"+strict+"ENGINE = SummingMergeTree ORDER BY n AS "+daily), "add the column to its ORDER BY")
	require.Contains(t, b.Fails(36, mv+"d.v"+strict+"(day Date32, n UInt64, total Int64) ORDER BY n AS "+daily), "make them the same")

	b.team.Exec(mv+"d.v"+strict+", keep_versions = 1, publish_if = 'count() = 90' ORDER BY day AS "+daily, "SYSTEM WAIT VIEW d.v")
	b.Fails(36, "ALTER TABLE d.v MODIFY QUERY "+daily+" LIMIT 1")
	b.Direct.Exec("INSERT INTO d.e " + events(1, 100, 1, 1))
	require.Contains(t, b.RefreshFails("d.v"), "publish_if")
	b.Direct.Exec("ALTER TABLE d.e DROP PARTITION 202404", "INSERT INTO d.e "+events(1, 1, 1, 1))
	b.check("d.v", daily, "Partial", "1 value")
	b.Exec("SELECT chrefresh_rollback('d.v')")
	b.check("d.v", daily, "Full", "")

	const states = "SELECT tenant, uniqState(product) AS u FROM d.latest FINAL GROUP BY tenant"
	b.define("d.states", "ENGINE = AggregatingMergeTree ORDER BY tenant", states)
	const merged = "SELECT tenant, uniqMerge(u) AS n FROM d.states GROUP BY tenant"
	b.define("d.merged", "ORDER BY tenant", merged)
	b.Direct.Exec("INSERT INTO d.latest (tenant, product) VALUES (2, 9)")
	b.Refresh("d.states")
	b.check("d.merged", merged, "Partial", "1 value")
}

func TestReplicatedTables(t *testing.T) {
	t.Parallel()
	r := tb.StartReplicas(t, tb.LTS, nil)
	proxy, other := tb.StartProxy(t, r.A), tb.Connect(t, r.B.Addr)
	c := tb.Connect(t, proxy.Addr)
	b := &bed{Stack: &tb.Stack{Client: c, Direct: tb.Connect(t, r.A.Addr)}, t: t, team: c}
	c.Exec("CREATE TABLE d.e ON CLUSTER replicas "+columns+" ENGINE = ReplicatedMergeTree('/e', '{replica}') PARTITION BY toYYYYMM(ts) ORDER BY ts", "INSERT INTO d.e "+events(900, 0, 90, 0))
	b.define("d.v", "ENGINE = ReplicatedMergeTree('/v', '{replica}') PARTITION BY toYYYYMM(day) ORDER BY day", daily)
	for _, change := range [][3]string{
		{"INSERT INTO d.e " + events(9, 10, 3, 5), "Partial", "3 values"},
		{"OPTIMIZE TABLE d.e FINAL", "Skipped", ""},
		{"DELETE FROM d.e WHERE toDate(ts) = '2024-02-03'", "Partial", "1 value"},
		{"ALTER TABLE d.e DROP PARTITION 202403", "Partial", "30 values"},
	} {
		other.Exec("SYSTEM SYNC REPLICA d.e", change[0])
		c.Exec("SYSTEM SYNC REPLICA d.e")
		c.Await("0", "SELECT count() FROM system.mutations WHERE NOT is_done")
		b.check("d.v", daily, change[1], change[2])
	}
	c.Exec("INSERT INTO d.v SELECT '2024-01-01', 1, 1")
	b.check("d.v", daily, "Full", "another's write")
}

func TestAnOldServerRunsInFull(t *testing.T) {
	s := tb.StartOld(t)
	s.Exec(mv+"d.v"+auto+"ENGINE = MergeTree ORDER BY x AS SELECT x FROM d.src", "SYSTEM WAIT VIEW d.v")
	s.Is("Full 1", "SELECT mode, reason LIKE '%24.8 or later' FROM system.view_refresh_log")
}
