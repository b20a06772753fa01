package topology

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

func TestARefreshIsComputedOnceAndReachesEveryReplica(t *testing.T) {
	for _, v := range []tb.Version{tb.LTS, tb.Old} {
		t.Run(string(v), func(t *testing.T) { testLife(t, startPairOf(t, tb.Config{Version: v}, nil)) })
	}
}

func testLife(t *testing.T, p *pair) {
	gate := tb.NewGate(t)
	gate.Open()
	p.Exec(mv+"d.v"+onCluster+yearly+replicated("{shard}/v")+"PARTITION BY x ORDER BY x AS SELECT x FROM d.src UNION ALL SELECT x FROM "+gate.Table,
		"SYSTEM WAIT VIEW d.v")
	p.onBoth("13", "SELECT sum(x) FROM d.v")
	reads, _ := gate.Counts()
	require.Equal(t, 1, reads)

	p.Exec("ALTER TABLE d.v MODIFY QUERY SELECT x, 1 AS added FROM d.src WHERE x > 2")
	p.Refresh("d.v")
	p.onBoth("3 1", "SELECT x, added FROM d.v")

	require.Contains(t, p.Fails(36, "RENAME TABLE d.v TO d.w"), "ON CLUSTER")
	p.Exec("RENAME TABLE d.v TO d.w" + onCluster)
	const same = "CREATE OR REPLACE MATERIALIZED VIEW d.w" + onCluster + yearly
	p.Exec(same+replicated("v")+"PARTITION BY x ORDER BY x AS SELECT x * 10 AS x, 2 AS added FROM d.src", "SYSTEM WAIT VIEW d.w")
	p.onBoth("60 2", "SELECT sum(x), max(added) FROM d.w")
	require.Contains(t, p.Fails(48, same+replicated("v")+"ORDER BY x AS SELECT x, 2 AS added FROM d.src"), "Drop d.w")

	shown := p.Text("SHOW CREATE TABLE d.w")
	require.Contains(t, p.Fails(36, "DROP TABLE d.w"), "ON CLUSTER")
	p.Exec("DROP VIEW d.w" + onCluster)
	p.onBoth("src", "SHOW TABLES FROM d")
	p.Exec(shown, "SYSTEM WAIT VIEW d.w")
	p.onBoth("60", "SELECT sum(x) FROM d.w")
	p.Exec("DROP DATABASE d" + onCluster)
	p.Is("0", "SELECT count() FROM system.view_refreshes")
	p.onBoth("0", tb.Staged)
	p.onBoth("0", tb.Hidden)
	require.NotContains(t, p.proxy.Log(t), `"level":"error"`)
}

func TestEveryReplicaLosesThePartitionsThatARefreshEmpties(t *testing.T) {
	p := startPairOf(t, tb.Config{Version: tb.Old}, nil)
	// A DROP waits for the leading replica, which is the first to be made.
	table := "CREATE TABLE d.t (x UInt64)" + replicated("t") + "PARTITION BY x ORDER BY x"
	p.a.Exec(table)
	p.a.Await("1", "SELECT is_leader FROM system.replicas WHERE table = 't'")
	p.b.Exec(table)
	p.Exec(mv+"d.v"+yearly+"TO d.t AS SELECT number AS x FROM numbers(4)", "SYSTEM WAIT VIEW d.v")
	p.onBoth("6", "SELECT sum(x) FROM d.t")
	p.b.Exec("SYSTEM STOP REPLICATION QUEUES d.t") // so that it gets them all at once
	p.Exec("ALTER TABLE d.v MODIFY QUERY SELECT toUInt64(0) AS x")
	p.Refresh("d.v")
	p.b.Exec("SYSTEM START REPLICATION QUEUES d.t")
	p.onBoth("0", "SELECT x FROM d.t")
}

func TestEachWayToPublishToReplicas(t *testing.T) {
	p := startPair(t, nil)
	onB := "SETTINGS host = '" + p.B.Addr + "'"
	p.a.Exec("CREATE TABLE d.t"+onCluster+" (x UInt64)"+replicated("t")+"ORDER BY x",
		"CREATE TABLE d.shard ON CLUSTER shards (x UInt64) ENGINE = MergeTree ORDER BY x",
		"CREATE TABLE d.shards ON CLUSTER shards (x UInt64) ENGINE = Distributed(shards, d, shard)",
		"CREATE TABLE d.events"+onCluster+" (ts DateTime, n UInt64)"+replicated("events")+"ORDER BY ts",
		"INSERT INTO d.events SELECT now() - 3600 - number * 86400, number FROM numbers(10)", "INSERT INTO d.shard SELECT 100")
	p.b.Exec("INSERT INTO d.shard SELECT 20")

	p.Exec(mv+"d.to"+yearly+onB+" TO d.t AS SELECT sum(x) AS x FROM d.shards", "SYSTEM WAIT VIEW d.to")
	p.onBoth("120", "SELECT x FROM d.t")
	p.Is(p.B.Addr, "SELECT host FROM system.view_refresh_log WHERE view = 'to'")
	p.Exec("ALTER TABLE d.to MODIFY QUERY SELECT x FROM d.shard")
	p.Refresh("d.to")
	p.onBoth("20", "SELECT x FROM d.t")
	p.Exec("ALTER TABLE d.to MODIFY QUERY SELECT x FROM d.shard WHERE 0")
	p.Refresh("d.to")
	p.onBoth("0", "SELECT count() FROM d.t")

	// A slot that equals the last is no repeat.
	p.Exec(mv+"d.append"+onCluster+yearly+"APPEND"+replicated("append")+"ORDER BY x AS SELECT x FROM d.src", "SYSTEM WAIT VIEW d.append")
	p.Refresh("d.append")
	p.onBoth("6", "SELECT count() FROM d.append")

	p.Exec(mv+"d.ranged"+onCluster+yearly+"SETTINGS range_column = 'ts', lookback = '3 DAY'"+replicated("ranged")+
		"PARTITION BY toYear(ts) ORDER BY ts AS SELECT ts, n FROM d.events WHERE ts >= refresh_from() AND ts < refresh_to()", "SYSTEM WAIT VIEW d.ranged")
	p.a.Exec("INSERT INTO d.events SELECT now() - 7200, 100")
	// The partition is rebuilt only once it has what was written to the other replica.
	p.a.Exec("SYSTEM STOP FETCHES d.ranged")
	p.b.Exec("INSERT INTO d.ranged SELECT now() - 5 * 86400, 1000")
	require.Contains(t, p.RefreshFails("d.ranged"), "lacks rows that another replica has")
	p.a.Exec("SYSTEM START FETCHES d.ranged")
	p.b.Exec("INSERT INTO d.ranged SELECT now() - 5 * 86400, 0") // which wakes the fetching
	p.onBoth("1045", "SELECT sum(n) FROM d.ranged")
	p.Refresh("d.ranged")
	p.onBoth("1145", "SELECT sum(n) FROM d.ranged")

	// A version stays on the server that made it, and goes back to all.
	p.Exec(mv+"d.kept"+onCluster+yearly+onB+", keep_versions = 1"+replicated("kept")+"PARTITION BY x ORDER BY x AS SELECT x FROM d.src", "SYSTEM WAIT VIEW d.kept",
		"ALTER TABLE d.kept MODIFY QUERY SELECT x * 10 AS x, 1 AS added FROM d.src")
	p.Refresh("d.kept")
	p.onBoth("60", "SELECT sum(x) FROM d.kept")
	p.Exec("SELECT chrefresh_rollback('d.kept')")
	p.onBoth("6 0", "SELECT sum(x), sum(added) FROM d.kept")

	p.Exec("SELECT chrefresh_schedule('d.job', 'EVERY 100 YEAR SETTINGS host = ''" + p.B.Addr + "''', 'INSERT INTO d.shard SELECT 1')")
	p.Refresh("d.job")
	p.b.Is("21", "SELECT sum(x) FROM d.shard")
	p.onBoth("0", tb.Staged)

	p.a.Exec("CREATE TABLE d.apart" + onCluster + " (x UInt64) ENGINE = ReplicatedMergeTree('/tables/{replica}/apart', 'only') ORDER BY x")
	for _, c := range []struct {
		code        int
		view, cause string
	}{
		{48, " ON CLUSTER shards" + yearly + replicated("x") + "ORDER BY x", "2 shards"},
		{48, yearly + "APPEND TO d.shards", "no sharding key"},
		{48, yearly + "TO d.shard", "ReplicatedMergeTree"},
		{48, onCluster + yearly + "ENGINE = Log", "ReplicatedMergeTree"},
		{48, yearly + replicated("x") + "ORDER BY x", "needs ON CLUSTER"},
		{48, onCluster + yearly + replicated("{replica}/x") + "ORDER BY x", "a table of its own"},
		{48, yearly + "TO d.apart", "another shard"},
		{48, onCluster + yearly + "TO d.apart", "1 replicas"},
		{36, yearly + "SETTINGS host = 'elsewhere' APPEND TO d.t", p.B.Addr},
		{36, yearly + "SETTINGS host = '127.0.0.1' APPEND TO d.t", "names 2"},
		{701, " ON CLUSTER nowhere" + yearly + "APPEND TO d.t", "nowhere"},
	} {
		assert.Contains(t, p.Fails(c.code, mv+"d.x"+c.view+" AS SELECT x FROM d.src"), c.cause)
	}
	for _, mode := range []string{"never_throw", "null_status_on_timeout", "throw_only_active", "none"} {
		p.Exec("SET distributed_ddl_output_mode = '"+mode+"'", mv+"d.x"+onCluster+yearly+replicated("x")+"ORDER BY x EMPTY AS SELECT x FROM d.src", "DROP VIEW d.x"+onCluster)
	}
	p.Exec("SET distributed_ddl_task_timeout = 0")
	p.Fails(36, mv+"d.x"+onCluster+yearly+"APPEND TO d.t AS SELECT x FROM d.src")
	p.onBoth("0", "EXISTS TABLE d.x")
}

func TestARefreshReadsWhatWasWrittenToAnotherReplica(t *testing.T) {
	p := startPairOf(t, tb.Config{Version: "24.8"}, nil)
	p.a.Exec("CREATE TABLE d.t" + onCluster + " (x UInt64)" + replicated("t") + "ORDER BY x")
	p.Exec(mv+"d.up"+onCluster+yearly+"SETTINGS host = '"+p.B.Addr+"' APPEND TO d.t EMPTY AS SELECT x FROM d.src",
		"CREATE VIEW d.plain AS SELECT x FROM d.up",
		mv+"d.down"+onCluster+yearly+"SETTINGS host = '"+p.A.Addr+"' APPEND"+replicated("down")+"ORDER BY n EMPTY AS SELECT count() AS n FROM d.plain")
	p.a.Exec("SYSTEM STOP FETCHES d.t")
	p.Refresh("d.up")
	require.Contains(t, p.RefreshFails("d.down"), "The replica of d.t on "+p.A.Addr+" lacks rows")
	p.a.Exec("SYSTEM START FETCHES d.t")
	p.Refresh("d.up")
	p.a.Await("6", "SELECT count() FROM d.t")
	p.Refresh("d.up")
	p.Refresh("d.down")
	p.a.Is("9", "SELECT n FROM d.down")
}

func TestTheManual(t *testing.T) {
	p := startPairOf(t, tb.Config{Version: tb.Old}, nil)
	p.a.Exec("CREATE DATABASE shop"+onCluster, "CREATE TABLE shop.orders"+onCluster+" (product String, amount UInt32)"+replicated("orders")+"ORDER BY product",
		"INSERT INTO shop.orders SELECT 'tea', 3")
	p.Exec(append(tb.Examples(t, "docs/clusters.md", "## Replicated tables")[0], "SYSTEM WAIT VIEW shop.totals")...)
	p.onBoth("tea 3", "SELECT * FROM shop.totals")

	alone := tb.StartProxy(t, p.A, "--database=alone")
	_, err := tb.ClickHouseClient(t, alone.Addr, strings.Join(tb.Examples(t, "docs/versions.md", "## Old servers")[0], ";\n"), "--multiquery")
	require.NoError(t, err)
	p.a.Is("1", "SELECT n FROM shop.count")
}

func TestOneUpstreamServesAReplicatedTableToo(t *testing.T) {
	t.Parallel()
	r := tb.StartReplicas(t, tb.LTS, nil)
	proxy := tb.StartProxy(t, r.A)
	c := tb.Connect(t, proxy.Addr)
	c.Exec(mv+"d.v"+onCluster+yearly+replicated("v")+"ORDER BY x AS SELECT 7 AS x", "SYSTEM WAIT VIEW d.v")
	tb.Connect(t, r.B.Addr).Await("7", "SELECT x FROM d.v")

	// Its store is not replicated, so a second upstream would see none of it.
	proxy.Restart(t, fmt.Sprintf("--upstream=clickhouse://default@%s,%s", r.A.Addr, r.B.Addr), "--http-listen=", "--http-upstream=")
	proxy.AwaitLog(t, "was made for one upstream")
	c = tb.Connect(t, proxy.Addr)
	require.Contains(t, c.Fails(48, "SYSTEM REFRESH VIEW d.v"), "chrefresh export")
	c.Is("7", "SELECT x FROM d.v")
}

func TestATableInAnAuxiliaryKeeperIsWaitedFor(t *testing.T) {
	other := strings.NewReplacer("<zookeeper>", "<auxiliary_zookeepers><other>", "</zookeeper>", "</other></auxiliary_zookeepers>").Replace(tb.KeeperXML(tb.StartKeeper(t).Addr))
	p := startPairOf(t, tb.Config{Version: tb.LTS, ConfigXML: other}, nil)
	p.a.Exec("CREATE TABLE d.t"+onCluster+" (x UInt64) ENGINE = ReplicatedMergeTree('other:/t', '{replica}') ORDER BY x", "SYSTEM STOP FETCHES d.t")
	p.b.Exec("INSERT INTO d.t SELECT 7")
	p.Exec(mv + "d.v" + onCluster + yearly + "APPEND" + replicated("v") + "ORDER BY x EMPTY AS SELECT x FROM d.t")
	require.Contains(t, p.RefreshFails("d.v"), "lacks rows")
	p.a.Exec("SYSTEM START FETCHES d.t")
	p.Refresh("d.v")
	p.onBoth("7", "SELECT x FROM d.v")
}
