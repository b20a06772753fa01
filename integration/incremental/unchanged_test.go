package incremental

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

// A request is never skipped, so these views follow one that the test refreshes.
const follower = " REFRESH DEPENDS ON d.tick SETTINGS skip_if_unchanged = 1 ENGINE = Memory AS "

func startTicking(t *testing.T, c tb.Config) bed {
	t.Helper()
	b := start(t, c)
	b.create("d.tick", yearly+"ENGINE = Memory AS SELECT 1 AS x")
	b.Await("1", "SELECT uptime() > 0") // in its first second, a server may as well have restarted
	return b
}

// refreshes reports whether a view publishes when its next turn comes.
func (b bed) refreshes(name string) bool {
	b.t.Helper()
	table := "SELECT uuid FROM system.tables WHERE database || '.' || name = '" + name + "'"
	before := b.Direct.Text(table)
	b.Refresh("d.tick")
	// A wait may be for an earlier turn, as for the one that a restart has cut short.
	b.Await("WaitingForDependencies", tb.State(name, "status"))
	b.Exec("SYSTEM WAIT VIEW " + name)
	return b.Direct.Text(table) != before
}

func TestSkipIfUnchangedNoticesEachChange(t *testing.T) {
	b := startTicking(t, tb.Config{})
	updatable, update := lightweightUpdate("d.t", "current_price = 30 WHERE p = 1")
	b.Exec("CREATE TABLE d.t (p UInt8, current_price UInt8) PARTITION BY p ORDER BY tuple()"+updatable,
		"CREATE TABLE d.other AS d.t", "INSERT INTO d.t VALUES (1, 1), (2, 2), (3, 3)", "INSERT INTO d.other VALUES (1, 4), (2, 5), (3, 6)",
		"CREATE VIEW d.inner AS SELECT current_price AS x FROM d.t", "CREATE VIEW d.outer AS SELECT x FROM d.inner")
	b.Exec("SYSTEM STOP MERGES d.src") // one in the second of a look costs a refresh
	const query = "SELECT sum(x) AS n FROM d.outer WHERE x NOT IN (SELECT x + 100 FROM d.src)"
	b.create("d.v", follower+query)
	require.False(t, b.refreshes("d.v"))
	b.Await("[ no source table changed]", tb.History("d.v", "reason"))

	for _, change := range []string{
		"INSERT INTO d.t VALUES (1, 10)",
		"INSERT INTO d.src VALUES (4)",
		"ALTER TABLE d.t UPDATE current_price = 20 WHERE p = 2 SETTINGS mutations_sync = 1",
		"DELETE FROM d.t WHERE current_price = 10",
		"ALTER TABLE d.t DETACH PARTITION 3",
		"ALTER TABLE d.t ATTACH PARTITION 3",
		"ALTER TABLE d.t REPLACE PARTITION 3 FROM d.other",
		"ALTER TABLE d.t DROP PARTITION 2",
		update, // whose patch would outlive TRUNCATE, and go at any time
		"EXCHANGE TABLES d.t AND d.other",
		"CREATE OR REPLACE VIEW d.inner AS SELECT current_price + 1 AS x FROM d.t",
		"TRUNCATE TABLE d.t",
	} {
		b.Direct.Exec(change)
		require.True(t, b.refreshes("d.v"), change)
		b.same("SELECT n FROM d.v", query)
		require.False(t, b.refreshes("d.v"), change)
	}

	// The partition is a new one: a merge with an empty part, which TRUNCATE may leave for a while, would look like a write.
	b.Exec("SYSTEM STOP MERGES d.t", "INSERT INTO d.t VALUES (9, 1)", "INSERT INTO d.t VALUES (9, 2)")
	require.True(t, b.refreshes("d.v"))
	nextSecond(b.Client) // parts are told apart by the second
	b.Exec("SYSTEM START MERGES d.t", "OPTIMIZE TABLE d.t FINAL")
	require.False(t, b.refreshes("d.v"), "a merge")
	b.Direct.Exec("DETACH TABLE d.t SYNC", "ATTACH TABLE d.t") // which forgets when the merged parts were active
	require.False(t, b.refreshes("d.v"), "a merge whose parts are gone")
	b.Proxy.Restart(t)
	b.Await("2", "SELECT count() FROM system.view_refreshes")
	require.False(t, b.refreshes("d.v"), "our restart")

	b.Exec("SYSTEM STOP MERGES d.t", "ALTER TABLE d.t UPDATE current_price = 9 WHERE 1 SETTINGS mutations_sync = 0")
	require.True(t, b.refreshes("d.v"), "an unfinished mutation")
	b.Exec("SYSTEM START MERGES d.t", "ALTER TABLE d.t DELETE WHERE 0 SETTINGS mutations_sync = 1")
	require.True(t, b.refreshes("d.v"))
	b.Is("20", "SELECT n FROM d.v")

	b.Exec("ALTER TABLE d.v MODIFY QUERY SELECT sum(x) + 1 AS n FROM d.outer")
	require.True(t, b.refreshes("d.v"), "a new query")
	b.Exec("TRUNCATE TABLE d.v")
	b.Refresh("d.v")
	b.Is("21", "SELECT n FROM d.v")

	nextSecond(b.Client) // restarts are told apart by the second
	b.Server.Restart(t)
	b.Direct.Await("1", "SELECT 1")
	b.Await("2", "SELECT count() FROM system.view_refreshes")
	require.True(t, b.refreshes("d.v"), "the server's restart")
}

func TestSkipIfUnchangedRefreshesInDoubt(t *testing.T) {
	b := startTicking(t, tb.Config{})
	b.create("d.whole", yearly+"ORDER BY x AS SELECT x FROM d.src")
	b.Exec("CREATE TABLE d.memory (x UInt64) ENGINE = Memory", "CREATE TABLE d.set (x UInt64) ENGINE = Set",
		"CREATE DICTIONARY d.dict (x UInt64, y UInt64) PRIMARY KEY x SOURCE(NULL()) LAYOUT(FLAT()) LIFETIME(0)",
		"CREATE VIEW d.recent AS SELECT x FROM d.src WHERE x < toUInt32(now())",
		"CREATE TABLE d.aged (t DateTime, x UInt64 ALIAS now() - t) ORDER BY t",
		"CREATE TABLE d.looked_up (k UInt64, x UInt64 ALIAS k IN d.set) ORDER BY k",
		"INSERT INTO d.aged VALUES (0)", "INSERT INTO d.looked_up VALUES (0)",
		"CREATE FUNCTION noise AS x -> x + rand()", mv+"d.fed ORDER BY x AS SELECT x FROM d.src")
	for i, c := range []struct {
		query   string
		refresh bool
	}{
		{"x, now() AS t FROM d.src", true},
		{"x, CURRENT_DATE AS t FROM d.src", true},
		{"x, refresh_time() AS t FROM d.src", true},
		{"x, generateUUIDv4() AS u FROM d.src", true},
		{"noise(x) AS x FROM d.src", true},
		{"x, timeSlot(now64()) AS t FROM d.src", true},
		{"dictGet('d.dict', 'y', x) AS y FROM d.src", true},
		{"x FROM d.src WHERE x IN d.set", true},
		{"x FROM merge('d', '^src$')", true},
		{"x FROM d.memory", true},
		{"x FROM d.dict", true},
		{"x FROM d.recent", true},
		{"x FROM d.aged", true},
		{"x FROM d.looked_up", true},
		{"count() AS n FROM system.tables", true},
		{"x FROM d.fed", false},
		{"x FROM d.whole", false},
		{"uniqExactIf(x, x > 1) AS n, quantile(0.5)(x) AS q, toStartOfHour(toDateTime(max(x))) AS t FROM d.src", false},
		{"arrayJoin([x, 1]) AS y, CAST(x AS Nullable(String)) AS s, row_number() OVER (ORDER BY x) AS r FROM d.src", false},
		{"* FROM (WITH c AS (SELECT x FROM d.src) SELECT c.x AS x FROM c JOIN d.events AS e ON e.k = c.x UNION ALL SELECT 1)", false},
	} {
		name := fmt.Sprint("d.v", i)
		if b.Server.Version.Before(tb.Embedded) {
			c.query = strings.ReplaceAll(c.query, "CURRENT_DATE", "CURRENT_DATE()")
		}
		b.create(name, follower+"SELECT "+c.query)
		assert.Equal(t, c.refresh, b.refreshes(name), c.query)
		b.Exec("DROP VIEW " + name)
	}
}

func TestSkipIfUnchangedGoesByHashesAndRights(t *testing.T) { testHashesAndRights(t, tb.Standalone()) }

func testHashesAndRights(t *testing.T, version tb.Version) {
	b := startTicking(t, tb.Config{Version: version})
	b.Direct.Exec("CREATE USER al", "CREATE USER bo", "CREATE ROLE outer_role, inner_role", "GRANT inner_role TO outer_role",
		"GRANT outer_role TO al", "GRANT ALL ON d.* TO inner_role, bo",
		"CREATE TABLE d.t (x UInt64, at DateTime DEFAULT now()) ORDER BY x", "INSERT INTO d.t (x) VALUES (1)",
		"CREATE VIEW d.bos DEFINER = bo SQL SECURITY DEFINER AS SELECT x FROM d.src")
	b.create("d.v", " REFRESH DEPENDS ON d.tick SETTINGS skip_if_unchanged = 1, max_retries = 0 ORDER BY n DEFINER = al AS "+
		"SELECT sum(x) AS n, 'now, today' AS now FROM (SELECT x FROM d.t UNION ALL SELECT x FROM d.bos)")
	require.False(t, b.refreshes("d.v"))

	// Without an empty part in its place, the name of the truncated part comes again.
	const parts = "SELECT groupArray(name) FROM system.parts WHERE database = 'd' AND table = 't'"
	b.Direct.Exec("TRUNCATE TABLE d.t", "DETACH TABLE d.t SYNC", "ATTACH TABLE d.t")
	b.Direct.Await("[]", parts)
	b.Direct.Exec("DETACH TABLE d.t SYNC", "ATTACH TABLE d.t", "INSERT INTO d.t (x) VALUES (100)")
	b.Direct.Is("[all_1_1_0]", parts)
	require.True(t, b.refreshes("d.v"))
	b.Is("106", "SELECT n FROM d.v")

	for _, c := range []struct {
		change  string
		refresh bool
	}{
		{"CREATE ROW POLICY p ON d.t USING x < 100 TO inner_role", true},
		{"ALTER ROW POLICY p ON d.t USING x IN (SELECT n FROM d.events)", true},
		{"INSERT INTO d.events VALUES (0, 0, 100)", true},
		{"CREATE ROW POLICY q ON d.* USING 1 TO bo", true},
		{"REVOKE INSERT ON d.src FROM bo", true},
		{"REVOKE outer_role FROM al; GRANT inner_role TO al", true},
		{"ALTER TABLE d.t ADD COLUMN y UInt8 DEFAULT 1", true},
		{"ALTER TABLE d.v ADD COLUMN y UInt8 DEFAULT 1", true},
		{"CREATE USER cy; GRANT outer_role TO cy; CREATE ROW POLICY r ON default.* USING rand() TO ALL", false},
	} {
		b.Direct.Exec(strings.Split(c.change, ";")...)
		require.Equal(t, c.refresh, b.refreshes("d.v"), c.change)
		require.False(t, b.refreshes("d.v"), c.change)
	}
	b.Direct.Exec("ALTER TABLE d.t MODIFY COLUMN y DEFAULT rand()")
	require.True(t, b.refreshes("d.v"))
	require.True(t, b.refreshes("d.v"), "a default that is computed when it is read")
	b.Direct.Exec("ALTER TABLE d.t MODIFY COLUMN y DEFAULT 1")
	require.True(t, b.refreshes("d.v"))

	b.Direct.Exec("REVOKE SELECT ON d.t FROM inner_role")
	b.Refresh("d.tick")
	b.Await("1", tb.State("d.v", "exception LIKE 'Code: 497.%'"))

	b.Direct.Exec("GRANT SELECT ON d.t TO inner_role", "CREATE USER blind", "GRANT CURRENT GRANTS ON *.* TO blind",
		"REVOKE SHOW USERS, SHOW ROLES ON *.* FROM blind", "REVOKE SELECT ON system.grants FROM blind")
	b.Proxy.Restart(t, "--upstream=clickhouse://blind@"+b.Server.Addr)
	b.Await("2", "SELECT count() FROM system.view_refreshes")
	require.True(t, b.refreshes("d.v"))
	require.True(t, b.refreshes("d.v"))
	assert.Contains(t, b.Text(tb.State("d.v", "reason")), "GRANT SHOW USERS, SHOW ROLES, SHOW ROW POLICIES ON *.* TO blind")
}
