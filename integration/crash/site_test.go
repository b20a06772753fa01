package crash

import (
	"strings"
	"testing"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

// site is the servers on which faults are tried.
type site string

const (
	current  site = "current"
	lts      site = "lts"
	old      site = "old"      // one ClickHouse 18.16
	replicas site = "replicas" // two of those, as two upstreams
)

// ground is a started site. Its stack is on the first server.
type ground struct {
	*tb.Stack
	site    site
	servers []*tb.Server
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
	case replicas:
		t.Parallel()
		r := tb.StartReplicas(t, tb.Old, nil)
		g.servers = []*tb.Server{r.A, r.B}
		g.Stack = &tb.Stack{Server: r.A, Proxy: tb.StartProxy(t, r.A, g.flags([]string{r.A.Addr, r.B.Addr})...), Direct: tb.Connect(t, r.A.Addr)}
		g.Client = tb.Connect(t, g.Proxy.Addr)
		return g
	}
	g.servers = []*tb.Server{g.Server}
	return g
}

// flags lead a proxy to the servers by the addresses.
func (g ground) flags(addrs []string) []string {
	if g.site == current || g.site == lts {
		return []string{tb.Upstream(addrs[0])}
	}
	return []string{"--upstream=clickhouse://default@" + strings.Join(addrs, ","), "--http-listen=", "--http-upstream="}
}

// name is what follows CREATE TABLE or CREATE MATERIALIZED VIEW.
func (g ground) name(table string) string {
	if g.site == replicas {
		return "d." + table + " ON CLUSTER replicas"
	}
	return "d." + table
}

func (g ground) engine(table string) string {
	if g.site == replicas {
		return " ENGINE = ReplicatedMergeTree('/tables/" + table + "', '{replica}') "
	}
	return " ENGINE = MergeTree "
}

// awaitNoStage looks at every server.
func (g ground) awaitNoStage(t *testing.T) {
	t.Helper()
	for _, server := range g.servers {
		tb.Connect(t, server.Addr).Await("[]", strings.Replace(tb.Staged, "count()", "groupArray(name)", 1)+" AND name NOT LIKE '%ledger%'")
		tb.Connect(t, server.Addr).Await("1", "SELECT count() <= 1 FROM system.tables WHERE name LIKE '%ledger%'")
	}
}
