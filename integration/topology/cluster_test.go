package topology

import (
	"fmt"
	"strings"
	"testing"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

// cluster has a proxy before its first shard. Its own methods reach the proxy.
type cluster struct {
	*tb.Client
	tb.Cluster
	t     *testing.T
	proxy *tb.Proxy
	// database has the tables. It is d, or the Replicated database r.
	database string
}

func startCluster(t *testing.T, l tb.Layout, database string, flags ...string) *cluster {
	t.Helper()
	t.Parallel()
	c := &cluster{Cluster: tb.StartCluster(t, l), t: t, database: database}
	if database == "r" {
		tb.Join(t, c.Servers()...)
	}
	c.proxy = tb.StartProxy(t, c.Shards[0][0], append(c.Flags(), flags...)...)
	c.proxy.AwaitLog(t, `"leading"`)
	c.Client = tb.Connect(t, c.proxy.Addr)
	c.Exec("USE " + database)
	return c
}

func (c *cluster) on(shard, replica int) *tb.Client {
	return tb.Connect(c.t, c.Shards[shard][replica].Addr)
}

// distributed makes a Distributed table, and behind it one whose name ends in _local.
func (c *cluster) distributed(name, columns, clauses, key string) {
	c.t.Helper()
	where, engine, cluster := " ON CLUSTER main ", "MergeTree", "main"
	if len(c.Shards[0]) > 1 {
		engine = "ReplicatedMergeTree"
	}
	if c.database == "r" {
		where, engine, cluster = " ", "ReplicatedMergeTree", "r"
	}
	name = c.database + "." + name
	c.on(0, 0).Exec("CREATE TABLE "+name+"_local"+where+"("+columns+") ENGINE = "+engine+" "+clauses,
		fmt.Sprintf("CREATE TABLE %s%sAS %[1]s_local ENGINE = Distributed(%[3]s, %s_local, %s)", name, where, cluster, strings.Replace(name, ".", ", ", 1), key))
}

// insert returns once every replica has the rows.
func (c *cluster) insert(table, query string) {
	c.t.Helper()
	c.Exec("INSERT INTO " + table + " SETTINGS distributed_foreground_insert = 1 " + query)
	c.sync(table + "_local")
}

func (c *cluster) sync(table string) {
	c.t.Helper()
	for _, s := range c.Servers() {
		if len(c.Shards[0]) > 1 {
			tb.Connect(c.t, s.Addr).Exec("SYSTEM SYNC REPLICA " + c.database + "." + table + " LIGHTWEIGHT")
		}
	}
}

// shardsHave waits for a query's result on each replica of each shard.
func (c *cluster) shardsHave(sql string, want ...string) {
	c.t.Helper()
	for i, shard := range c.Shards {
		for j := range shard {
			c.on(i, j).Await(want[min(i, len(want)-1)], sql)
		}
	}
}

// isClean waits for all that attempts have made to go.
func (c *cluster) isClean() {
	c.t.Helper()
	c.shardsHave("SELECT groupArray(name) FROM system.tables WHERE (database LIKE 'chrefresh%stage%' OR name LIKE '%chrefresh%') AND name NOT LIKE 'state%'", "[]")
}

func (c *cluster) last(view, columns string) string {
	c.t.Helper()
	return c.Text("SELECT " + columns + " FROM system.view_refresh_log WHERE view = '" + view + "' ORDER BY finish_time DESC LIMIT 1")
}
