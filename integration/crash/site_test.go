package crash

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

// site is the servers on which faults are tried.
type site string

const (
	current     site = "current"
	lts         site = "lts"
	old         site = "old"          // one ClickHouse 18.16
	oldReplicas site = "old-replicas" // two of those, as two upstreams
	replicas    site = "replicas"     // two of the LTS
	database    site = "database"     // two shards of those, on which d is a Replicated database
	shards      site = "shards"       // two shards of those, with Distributed tables
	plainShards site = "plain-shards" // the same without replicas
)

func (s site) isCluster() bool { return s != current && s != lts && s != old }

func (s site) isDistributed() bool { return s == shards || s == plainShards }

// ground is a started site. Its stack is on the first server.
type ground struct {
	*tb.Stack
	site site
	// servers are the upstreams, and all has those of other shards too.
	servers, all []*tb.Server
	keeper       *tb.Keeper
}

func (s site) start(t *testing.T) ground {
	t.Helper()
	g := ground{site: s}
	switch s {
	case current:
		g.Stack = tb.Start(t, tb.Config{})
	case lts:
		g.Stack = tb.Start(t, tb.Config{Version: tb.LTS})
	case old:
		g.Stack = tb.StartOld(t)
	default:
		t.Parallel()
		g.startCluster(t)
		return g
	}
	g.servers, g.all = []*tb.Server{g.Server}, []*tb.Server{g.Server}
	return g
}

func (g *ground) startCluster(t *testing.T) {
	t.Helper()
	if g.site == oldReplicas {
		r := tb.StartReplicas(t, tb.Old, nil)
		g.servers, g.all = []*tb.Server{r.A, r.B}, []*tb.Server{r.A, r.B}
	} else {
		layout, ok := map[site]tb.Layout{replicas: {Shards: 1, Replicas: 2}, database: {Shards: 2, Replicas: 2}, shards: {Shards: 2, Replicas: 2}, plainShards: {Shards: 2, Replicas: 1}}[g.site]
		require.True(t, ok, "there is no site %s", g.site)
		c := tb.StartCluster(t, layout)
		g.servers, g.all, g.keeper = c.Shards[0], c.Servers(), c.Keeper
	}
	var addrs []string
	for _, server := range g.servers {
		addrs = append(addrs, server.Addr)
	}
	for _, server := range g.all {
		if g.site == database {
			tb.Connect(t, server.Addr).Exec("DROP DATABASE d", "CREATE DATABASE d ENGINE = Replicated('/databases/d', '{shard}', '{replica}')")
		}
	}
	first := g.servers[0]
	g.Stack = &tb.Stack{Server: first, Proxy: tb.StartProxy(t, first, g.flags(addrs)...), Direct: tb.Connect(t, first.Addr)}
	g.Client = tb.Connect(t, g.Proxy.Addr)
}

// flags lead a proxy to the servers by the addresses.
func (g ground) flags(addrs []string) []string {
	upstream := tb.Upstream(strings.Join(addrs, ","))
	if g.site == old || g.site == oldReplicas {
		upstream = "--upstream=clickhouse://default@" + strings.Join(addrs, ",")
	}
	return []string{upstream, "--http-listen=", "--http-upstream="}
}

// name is what follows CREATE TABLE or CREATE MATERIALIZED VIEW.
func (g ground) name(table string) string {
	return "d." + table + map[site]string{oldReplicas: " ON CLUSTER replicas", replicas: " ON CLUSTER replicas", shards: " ON CLUSTER main", plainShards: " ON CLUSTER main"}[g.site]
}

func (g ground) engine(table string) string {
	switch g.site {
	case database:
		return " ENGINE = ReplicatedMergeTree "
	case oldReplicas, replicas, shards:
		return " ENGINE = ReplicatedMergeTree('/tables/{shard}/" + table + "', '{replica}') "
	}
	return " ENGINE = MergeTree "
}

// table gives the statements for one that has the rows of all shards.
func (g ground) table(name, columns, clauses, key string) []string {
	if !g.site.isDistributed() {
		return []string{"CREATE TABLE " + g.name(name) + " (" + columns + ")" + g.engine(name) + clauses}
	}
	return []string{
		"CREATE TABLE " + g.name(name+"_local") + " (" + columns + ")" + g.engine(name) + clauses,
		"CREATE TABLE " + g.name(name) + " AS d." + name + "_local ENGINE = Distributed(main, d, " + name + "_local, " + key + ")",
	}
}

// awaitNoStage looks at every server.
func (g ground) awaitNoStage(t *testing.T) {
	t.Helper()
	for _, server := range g.all {
		direct := tb.Connect(t, server.Addr)
		// A server that recovers its replica of a database sets tables aside by itself, and those are its operator's.
		direct.Await("[]", "SELECT groupArray(database || '.' || name) FROM system.tables WHERE (database LIKE 'chrefresh%stage%' OR name LIKE '%double%') "+
			"AND name NOT LIKE 'state%' AND name NOT LIKE '%ledger%' AND database NOT LIKE '%broken%tables'")
		direct.Await("1", "SELECT count() <= 1 FROM system.tables WHERE name LIKE '%ledger%'")
	}
}
