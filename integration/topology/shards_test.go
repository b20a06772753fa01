package topology

import (
	"syscall"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

func TestRowsLandWhereTheDistributedTableWouldPutThem(t *testing.T) {
	c := startCluster(t, tb.Layout{Config: tb.Config{Version: "24.8"}, Shards: 3, Replicas: 1, Weights: []int{2, 0, 5}}, "d")
	for name, key := range map[string]string{"small": "toInt8(x)", "wide": "x", "hashed": "cityHash64(s)"} {
		const columns, rows = "x Int64, s String DEFAULT toString(x)", "SELECT toInt64(number) - 500 AS x FROM numbers(1000)"
		c.distributed(name, columns, "ORDER BY x", key)
		c.insert(name, "SELECT x, toString(x) FROM ("+rows+")")
		look := "SELECT count(), sum(cityHash64(x, s)) FROM d." + name + "_local"
		want := []string{c.on(0, 0).Text(look), "0 0", c.on(2, 0).Text(look)}
		c.on(1, 0).Exec("INSERT INTO d." + name + "_local (x) SELECT 7")
		c.Exec(mv+"v_"+name+yearly+"TO "+name+" AS "+rows, "SYSTEM WAIT VIEW v_"+name)
		c.shardsHave(look, want...)
		c.Exec("DROP VIEW v_" + name)
	}
	testEachKindOnShards(c)
}

func TestEachKindOfViewOnShardsWithReplicas(t *testing.T) {
	testEachKindOnShards(startCluster(t, tb.Layout{Shards: 2, Replicas: 2}, "d"))
}

func testEachKindOnShards(c *cluster) {
	t := c.t
	c.distributed("events", "ts DateTime, user UInt64, n UInt64", "ORDER BY ts", "user")
	c.insert("events", "SELECT now() - (number + 1) * 86400, number, 1 FROM numbers(14)")
	equals := func(table, query string) {
		t.Helper()
		c.sync(table + "_local")
		c.Is(c.Text("SELECT * FROM ("+query+") ORDER BY ALL"), "SELECT * FROM "+table+" ORDER BY ALL")
	}
	const (
		inRange = " FROM events WHERE ts >= refresh_from() AND ts < refresh_to()"
		daily   = "SELECT toDate(ts) AS day, sum(n) AS n"
		byUser  = "SELECT user, sum(n) AS n FROM events GROUP BY user"
	)
	c.distributed("whole", "day Date, n UInt64", "PARTITION BY toYYYYMM(day) ORDER BY day", "rand()")
	c.distributed("added", "user UInt64", "ORDER BY user", "user")
	c.distributed("ranged", "day Date, n UInt64", "PARTITION BY toYear(day) ORDER BY day", "rand()")
	c.distributed("keyed", "user UInt64, n UInt64", "ORDER BY user", "rand()")
	c.distributed("users", "user UInt64, n UInt64", "ORDER BY user", "user")
	views := []string{"v_whole", "v_added", "v_ranged", "v_keyed", "v_users"}
	for i, rest := range []string{
		"SETTINGS refresh_mode = 'auto', keep_versions = 1, publish_if = 'count() >= 14' TO whole AS " + daily + " FROM events GROUP BY day",
		"APPEND TO added AS SELECT user FROM events",
		"SETTINGS range_column = 'day', lookback = '5 DAY' TO ranged AS " + daily + inRange + " GROUP BY day",
		"SETTINGS unique_key = 'user', delete_if = 'n > 100', lookback = '30 DAY' TO keyed AS SELECT user, sum(n) AS n" + inRange + " GROUP BY user",
		"SETTINGS refresh_mode = 'incremental' TO users AS " + byUser,
	} {
		c.Exec(mv+views[i]+yearly+rest, "SYSTEM WAIT VIEW "+views[i])
	}
	c.insert("events", "SELECT now() - 2 * 86400, arrayJoin([1, 2]) AS user, if(user = 1, 5, 500)")
	before := c.Text("SELECT * FROM whole ORDER BY ALL")
	for _, view := range views {
		c.Refresh(view)
	}
	equals("whole", daily+" FROM events GROUP BY day")
	equals("added", "SELECT user FROM events UNION ALL SELECT number FROM numbers(14)")
	equals("ranged", daily+" FROM events GROUP BY day")
	equals("keyed", byUser+" HAVING n <= 100")
	equals("users", byUser)
	require.Equal(t, "Success Partial", c.last("v_users", "outcome, mode"))
	c.Refresh("v_users")
	require.Equal(t, "Skipped", c.last("v_users", "outcome"))

	c.Exec("SELECT chrefresh_rollback('v_whole')")
	c.sync("whole_local")
	c.Is(before, "SELECT * FROM whole ORDER BY ALL")

	c.Exec("ALTER TABLE v_ranged MODIFY SETTING max_step = '7 DAY', start_from = '"+c.Text("SELECT toString(today() - 20)")+"'", "SELECT chrefresh_rebuild('v_ranged')", "SYSTEM WAIT VIEW v_ranged")
	equals("ranged", daily+" FROM events GROUP BY day")

	// A group with rows on two shards must not come twice.
	require.Contains(t, c.Text("SELECT chrefresh_explain('v_users')"), "runs the query on its own rows")
	c.Exec("ALTER TABLE v_users MODIFY SETTING refresh_mode = 'auto'")
	c.on(0, 0).Exec("INSERT INTO " + c.database + ".events_local SELECT now() - 3600, number, 1 FROM numbers(14)")
	c.sync("events_local")
	c.Refresh("v_users")
	equals("users", byUser)
	require.Contains(t, c.last("v_users", "reason"), "rows that belong to another")

	for _, view := range views {
		c.Exec("DROP VIEW " + view)
	}
	c.isClean()
	c.shardsHave("SELECT count() FROM system.tables WHERE name LIKE 'hidden%'", "0")
	require.NotContains(t, c.proxy.Log(t), `"level":"error"`)
}

func TestChangesOnAnyShardAreNoticedAndNoRightIsLent(t *testing.T) {
	c := startCluster(t, tb.Layout{Shards: 2, Replicas: 1}, "d")
	c.distributed("events", "user UInt64, n UInt64", "ORDER BY user", "user")
	c.distributed("users", "user UInt64, n UInt64", "ORDER BY user", "user")
	c.insert("events", "SELECT number, 1 FROM numbers(10)")
	const total = " AS SELECT sum(n) AS n FROM events"
	c.Exec(mv+"lagging"+yearly+"SETTINGS target_lag = 1"+total, mv+"skipping REFRESH EVERY 1 SECOND SETTINGS skip_if_unchanged = 1"+total,
		mv+"automatic REFRESH EVERY 1 SECOND SETTINGS refresh_mode = 'auto'"+total)
	c.Await("2", "SELECT uniqExact(view) FROM system.view_refresh_log WHERE outcome = 'Skipped'")
	c.Is("1", "SELECT count() FROM system.view_refresh_log WHERE view = 'lagging'")
	c.on(1, 0).Exec("INSERT INTO d.events_local SELECT 1, 100")
	for _, view := range []string{"lagging", "skipping", "automatic"} {
		c.Await("110", "SELECT n FROM "+view)
		c.Exec("DROP VIEW " + view)
	}

	c.Exec("CREATE USER ann ON CLUSTER main", "GRANT ON CLUSTER main CREATE VIEW, SYSTEM VIEWS, SELECT ON d.* TO ann", "GRANT ON CLUSTER main ALL ON d.users TO ann")
	ann := tb.ConnectAs(t, c.proxy.Addr, clickhouse.Auth{Username: "ann"})
	const byUser = mv + "d.v" + yearly + "SETTINGS max_retries = 0 TO d.users AS SELECT user, sum(n) AS n FROM d.events GROUP BY user"
	assert.Contains(t, ann.Fails(497, byUser), "users_local")
	c.Exec("GRANT ALL ON d.users_local TO ann", "CREATE ROW POLICY few ON CLUSTER main ON d.events_local USING user < 4 TO ann",
		"CREATE ROW POLICY own ON CLUSTER main ON d.users_local USING user = 0 TO ALL EXCEPT default")
	ann.Exec(byUser)
	assert.Contains(t, ann.Fails(730, "SYSTEM WAIT VIEW d.v"), "On shard 2")
	c.on(1, 0).Exec("GRANT ALL ON d.users_local TO ann")
	ann.Refresh("d.v")
	c.shardsHave("SELECT groupArray(user) FROM d.users_local", "[0 2]", "[1 3]")

	// The query has moved no rows, and no password was logged for one that does.
	c.Exec("ALTER TABLE v MODIFY QUERY SELECT number AS user, toUInt64(1) AS n FROM numbers(4)")
	const fetches = "SELECT count() FROM system.query_log WHERE type = 'QueryFinish' AND query LIKE 'INSERT%remote(%'"
	c.on(1, 0).Exec("SYSTEM FLUSH LOGS")
	c.on(1, 0).Is("0", fetches)
	c.Refresh("v")
	c.on(1, 0).Exec("SYSTEM FLUSH LOGS")
	c.on(1, 0).Is("1", fetches)
	c.on(1, 0).Is("0", "SELECT count() FROM system.query_log WHERE position(query, concat('service-', 'secret')) > 0")
	c.on(1, 0).Is("1", "SELECT count() > 0 FROM system.query_log WHERE query LIKE 'CREATE ROW POLICY%chrefresh_shard%user = 0%'")

	c.Exec("CREATE TABLE other ON CLUSTER main AS users_local", "CREATE OR REPLACE TABLE users AS other ENGINE = Distributed(main, d, other, user)")
	assert.Contains(t, c.RefreshFails("v"), "now leads to d.other")
}

func TestTheManualOnShards(t *testing.T) {
	c := startCluster(t, tb.Layout{Shards: 2, Replicas: 1}, "d")
	c.database = "shop"
	c.Exec("CREATE DATABASE shop ON CLUSTER main")
	c.distributed("orders", "ts DateTime, product String, amount UInt64", "ORDER BY ts", "cityHash64(product)")
	c.insert("shop.orders", "SELECT now(), toString(number % 10), 1 FROM numbers(100)")
	c.Exec(append(tb.Examples(t, "docs/clusters.md", "## Replicated databases")[0], "SYSTEM WAIT VIEW reports.totals")...)
	c.shardsHave("SELECT sum(amount) FROM reports.totals", "100")
	c.Exec(append(tb.Examples(t, "docs/clusters.md", "## Shards")[0], "SYSTEM WAIT VIEW shop.daily_view")...)
	c.Is("10 100 day", "SELECT count(), sum(amount), ("+tb.State("shop.daily_view", "refresh_key")+") FROM shop.daily")
}

func TestAShardNeedsOneReplica(t *testing.T) {
	c := startCluster(t, tb.Layout{Shards: 2, Replicas: 2}, "d", "--lease=4s")
	c.distributed("t", "x UInt64, slot DateTime64(6)", "ORDER BY x", "x")
	c.Exec(mv+"v ON CLUSTER main"+yearly+"SETTINGS max_retries = 0 TO t AS SELECT number AS x, now64(6) AS slot FROM numbers(10)", "SYSTEM WAIT VIEW v")
	c.shardsHave("SELECT count() FROM d.t_local", "5")
	c.shardsHave("SELECT count() FROM system.replicas WHERE queue_size > merges_in_queue OR log_pointer <= log_max_index AND log_max_index > 0", "0")

	// What an earlier term has left goes from a replica on which no refresh runs.
	const staging = "FROM system.databases WHERE name LIKE 'chrefresh_shard%stage%'"
	c.on(1, 1).Await("1", "SELECT count() "+staging)
	c.on(1, 1).Exec("CREATE TABLE " + c.on(1, 1).Text("SELECT name "+staging) + ".left (x UInt8) ENGINE = Log")
	c.proxy.Restart(t)
	c.Client = tb.Connect(t, c.proxy.Addr)
	c.Exec("USE d")
	c.Refresh("v")
	c.isClean()
	c.sync("t_local")

	const slot = "SELECT toString(max(slot)) FROM d.t_local"
	first := c.on(0, 1).Text(slot)
	c.Shards[0][1].Kill()
	require.NoError(t, syscall.Kill(c.Shards[1][0].PID(), syscall.SIGSTOP))
	c.Refresh("v")
	second := c.on(0, 0).Text(slot)
	require.NotEqual(t, first, second)
	c.on(1, 1).Is(second, slot)

	c.Shards[1][1].Kill()
	assert.Contains(t, c.RefreshFails("v"), "No replica of shard 2")
	assert.Contains(t, c.Text(tb.State("d.v", "reason")), "shard 2")
	c.on(0, 0).Is(second, slot)
}
