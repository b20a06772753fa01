package topology

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

// readWhole has every server read r.v, whose runs have 100 rows, until the returned function is called.
func readWhole(t *testing.T, servers []*tb.Server) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var readers sync.WaitGroup
	for _, s := range servers {
		client := tb.Connect(t, s.Addr)
		readers.Go(func() {
			for ctx.Err() == nil {
				if text, err := client.TryText("SELECT count(), uniqExact(run) FROM r.v"); !assert.NoError(t, err) || !assert.Equal(t, "100 1", text) {
					return
				}
			}
		})
	}
	return func() { cancel(); readers.Wait() }
}

func TestEveryStatementInAReplicatedDatabase(t *testing.T) {
	for name, l := range map[string]tb.Layout{"one shard": {Config: tb.Config{Version: "24.8"}, Shards: 1, Replicas: 2}, "two": {Shards: 2, Replicas: 2}} {
		t.Run(name, func(t *testing.T) { testDatabase(startCluster(t, l, "d")) })
	}
}

func testDatabase(c *cluster) {
	t, servers := c.t, c.Servers()
	early := servers[:max(2, len(servers)-1)]
	tb.Join(t, early...)
	c.database = "r"
	const runs = " AS SELECT number AS n, (SELECT rand()) AS run FROM numbers(100)"
	c.Exec("USE r", mv+"v"+yearly+"SETTINGS keep_versions = 1 PARTITION BY n % 3 ORDER BY n"+runs, "SYSTEM WAIT VIEW v")
	stop := readWhole(t, early)
	for range 3 {
		c.Refresh("v")
	}
	stop()
	tb.Join(t, servers[len(early):]...)
	c.shardsHave("SELECT count() FROM r.v", "100")

	c.Exec("ALTER TABLE v MODIFY QUERY SELECT number AS n, rand() AS run, 1 AS added FROM numbers(7), MODIFY COMMENT 'seven'", "RENAME TABLE v TO w")
	c.Refresh("w")
	c.shardsHave("SELECT sum(added) FROM r.w", "7")
	c.Exec("SELECT chrefresh_rollback('w')")
	c.shardsHave("SELECT count(), sum(added) FROM r.w", "100 0")
	shown := c.Text("SHOW CREATE TABLE w")
	c.Exec("DROP VIEW w", shown, "SYSTEM WAIT VIEW w", "DETACH TABLE w PERMANENTLY")
	c.Is("0", "SELECT count() FROM system.view_refreshes")
	c.Exec("ATTACH TABLE w")
	c.Refresh("w")
	c.shardsHave("SELECT sum(added) FROM r.w", "7")

	// Each shard has what the query gives there.
	c.Exec("CREATE TABLE src (ts DateTime, n UInt64) ENGINE = ReplicatedMergeTree ORDER BY ts", "CREATE TABLE t (n UInt64) ENGINE = ReplicatedMergeTree ORDER BY n", "CREATE USER ann ON CLUSTER main",
		"GRANT ON CLUSTER main ALL ON r.* TO ann")
	add := func() {
		for i := range c.Shards {
			c.on(i, 0).Exec("INSERT INTO r.src SETTINGS insert_deduplicate = 0 SELECT now() - 7200, " + []string{"1", "10"}[i])
		}
	}
	add()
	const inRange = " FROM src WHERE ts >= refresh_from() AND ts < refresh_to() GROUP BY hour"
	views := map[string]string{
		"plain":     "TO t AS SELECT sum(n) AS n FROM src",
		"automatic": "SETTINGS refresh_mode = 'incremental', index_templates = 'n: minmax' PARTITION BY toYear(hour) ORDER BY hour AS SELECT toStartOfHour(ts) AS hour, sum(n) AS n FROM src GROUP BY hour",
		"ranged":    "SETTINGS range_column = 'hour', align = '1 HOUR', lookback = '1 DAY' ORDER BY hour AS SELECT toStartOfHour(ts) AS hour, sum(n) AS n" + inRange,
		"keyed":     "SETTINGS unique_key = 'hour', lookback = '1 DAY' ORDER BY hour AS SELECT toStartOfDay(toDateTime(0 * n)) AS hour, sum(src.n) AS total" + inRange,
		"added":     "APPEND ORDER BY n AS SELECT max(n) AS n FROM src",
	}
	for name, rest := range views {
		c.Exec(mv+name+yearly+rest, "SYSTEM WAIT VIEW "+name)
	}
	add()
	c.Exec("CREATE OR REPLACE MATERIALIZED VIEW plain"+yearly+"TO t DEFINER = ann AS SELECT sum(n) AS n FROM src COMMENT 'again'", "ALTER TABLE plain MODIFY DEFINER = default")
	for name := range views {
		c.Refresh(name)
		c.shardsHave("SELECT sum(COLUMNS('^(n|total)$')) FROM r."+name, "2", "20")
	}
	require.Equal(t, "Partial", c.last("automatic", "mode"))

	assert.Contains(t, c.Fails(48, mv+"x"+yearly+"ENGINE = MergeTree ORDER BY n"+runs), "ReplicatedMergeTree")
	c.Fails(80, mv+"r.x ON CLUSTER main"+yearly+"ORDER BY n"+runs)
	c.Exec("CREATE TABLE r.after (x UInt8) ENGINE = Null") // which all servers answer only if no entry is stuck
	c.Exec("DROP DATABASE r ON CLUSTER main SYNC")
	c.Is("0", "SELECT count() FROM system.view_refreshes")
	c.isClean()
	require.NotContains(t, c.proxy.Log(t), `"level":"error"`)
}

func TestEachKindOfViewOnTheShardsOfAReplicatedDatabase(t *testing.T) {
	testEachKindOnShards(startCluster(t, tb.Layout{Shards: 2, Replicas: 1}, "r"))
}

func TestCloudIsRefusedByName(t *testing.T) {
	s := tb.Start(t, tb.Config{Version: tb.LTS, DefaultProfileXML: "<cloud_mode>1</cloud_mode>"})
	require.Contains(t, s.Fails(48, mv+"d.v"+yearly+"AS SELECT 1 AS x"), "ClickHouse Cloud")
	s.Is("1", "SELECT 1")
}
