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

func startTicking(t *testing.T) bed {
	t.Helper()
	b := start(t, tb.Config{})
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
	b := startTicking(t)
	updatable, update := lightweightUpdate("d.t", "current_price = 30 WHERE p = 1")
	b.Exec("CREATE TABLE d.t (p UInt8, current_price UInt8) PARTITION BY p ORDER BY tuple()"+updatable,
		"CREATE TABLE d.other AS d.t", "INSERT INTO d.t VALUES (1, 1), (2, 2), (3, 3)", "INSERT INTO d.other VALUES (1, 4), (2, 5), (3, 6)",
		"CREATE VIEW d.inner AS SELECT current_price AS x FROM d.t", "CREATE VIEW d.outer AS SELECT x FROM d.inner")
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
		"EXCHANGE TABLES d.t AND d.other",
		update,
		"CREATE OR REPLACE VIEW d.inner AS SELECT current_price + 1 AS x FROM d.t",
		"TRUNCATE TABLE d.t",
	} {
		b.Direct.Exec(change)
		require.True(t, b.refreshes("d.v"), change)
		b.same("SELECT n FROM d.v", query)
		require.False(t, b.refreshes("d.v"), change)
	}

	b.Exec("SYSTEM STOP MERGES d.t", "INSERT INTO d.t VALUES (1, 1)", "INSERT INTO d.t VALUES (1, 2)")
	require.True(t, b.refreshes("d.v"))
	b.Exec("SYSTEM START MERGES d.t", "OPTIMIZE TABLE d.t FINAL")
	require.False(t, b.refreshes("d.v"), "a merge")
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
	b := startTicking(t)
	b.create("d.whole", yearly+"ORDER BY x AS SELECT x FROM d.src")
	b.Exec("CREATE TABLE d.memory (x UInt64) ENGINE = Memory", "CREATE TABLE d.set (x UInt64) ENGINE = Set",
		"CREATE DICTIONARY d.dict (x UInt64, y UInt64) PRIMARY KEY x SOURCE(NULL()) LAYOUT(FLAT()) LIFETIME(0)",
		"CREATE VIEW d.recent AS SELECT x FROM d.src WHERE x < toUInt32(now())",
		"CREATE TABLE d.aged (t DateTime, x UInt64 ALIAS now() - t) ORDER BY t",
		"CREATE TABLE d.looked_up (k UInt64, x UInt64 ALIAS k IN d.set) ORDER BY k",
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
