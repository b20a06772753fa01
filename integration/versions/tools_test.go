package versions

import (
	"net/http"
	"strings"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

const replicas = "Replicated tables, ON CLUSTER and several upstreams"

// toolFeatures are what surrounds the SQL.
func toolFeatures() []feature {
	return []feature{
		{name: "HTTP and the dashboard", works: func(s site) {
			for _, sql := range []string{mv + "d.totals" + yearly + "AS SELECT sum(x) AS n FROM d.src", "SYSTEM WAIT VIEW d.totals"} {
				web(s.t, http.MethodPost, s.Proxy.HTTPAddr, sql)
			}
			require.Equal(s.t, "totals\tScheduled", web(s.t, http.MethodPost, s.Proxy.HTTPAddr, "SELECT view, status FROM system.view_refreshes"))
			require.Contains(s.t, web(s.t, http.MethodGet, s.Proxy.AdminAddr, ""), "totals")
			require.Contains(s.t, web(s.t, http.MethodGet, s.Proxy.AdminAddr+"/view?database=d&view=totals", ""), "Success")
			require.Equal(s.t, "ok", web(s.t, http.MethodGet, s.Proxy.AdminAddr+"/readyz", ""))
		}},
		{name: "standbys", works: func(s site) {
			var flags []string
			if s.Server.Version != tb.Old {
				flags = append(flags, tb.Upstream(s.Server.Addr))
			}
			standby := tb.StartProxy(s.t, s.Server, flags...)
			c := tb.Connect(s.t, standby.Addr)
			create(c, "d.v", "APPEND AS SELECT x FROM d.src")
			s.Proxy.Stop()
			c.Refresh("d.v")
			c.Is("12", "SELECT sum(x) FROM d.v")
			standby.Stop()
			s.Proxy.Restart(s.t)
		}},
		{name: "chrefresh export", works: func(s site) {
			s.Exec(mv+"d.p"+yearly+"TO d.t AS SELECT x FROM d.src COMMENT 'c'", mv+"d.v REFRESH DEPENDS ON d.p AS SELECT sum(x) AS n FROM d.p")
			exported, err := s.command("export")
			require.NoError(s.t, err, exported)
			s.Exec("DROP DATABASE d")
			s.Exec(strings.Split(strings.TrimSuffix(exported, ";\n"), ";\n")...)
			s.Exec("INSERT INTO d.src SELECT 7", "SYSTEM REFRESH VIEW d.p")
			s.Await("7", "SELECT n FROM d.v")
		}},
		{name: "chrefresh adopt, and views beside the built-in's", works: func(s site) {
			s.builtIn("d.own", "ENGINE = MergeTree ORDER BY x AS SELECT x FROM d.src")
			s.builtIn("d.to", "TO d.t AS SELECT x, 'n' AS note FROM d.src")
			s.Is("clickhouse 1", tb.State("d.own", "scheduler, last_success_duration_ms IS NOT NULL"))
			require.Contains(s.t, s.Fails(36, mv+"d.v"+yearly+"TO d.t AS SELECT x FROM d.src"), "already the target")
			out, err := s.command("adopt", "d.own", "d.to")
			require.NoError(s.t, err, out)
			s.Exec("INSERT INTO d.src SELECT 4")
			for _, name := range []string{"d.own", "d.to"} {
				s.Is("chrefresh Scheduled", tb.State(name, "scheduler, status"))
				require.Contains(s.t, s.Text("SHOW CREATE TABLE "+name), "EVERY 1 YEAR")
				s.Is("6", "SELECT sum(x) FROM "+name)
				s.Refresh(name)
				s.Is("10", "SELECT sum(x) FROM "+name)
			}
		}, without: func(s site) { s.Direct.Fails(62, mv+"d.v"+yearly+"ENGINE = Log AS SELECT x FROM d.src") }},
		{name: replicas, works: func(s site) {
			const on, engine = " ON CLUSTER replicas", " ENGINE = ReplicatedMergeTree('/tables/%', '{replica}') ORDER BY x"
			table := func(name string) string { return strings.Replace(engine, "%", name, 1) }
			r := tb.StartReplicas(s.t, s.Server.Version, nil)
			proxy := tb.StartProxy(s.t, r.A, "--upstream=clickhouse://default@"+r.A.Addr+","+r.B.Addr, "--http-listen=", "--http-upstream=")
			c := tb.Connect(s.t, proxy.Addr)
			c.Exec("CREATE TABLE d.t" + on + " (x UInt64)" + table("t"))
			for name, rest := range map[string]string{"d.own": table("own"), "d.added": "APPEND" + table("added"), "d.to": "TO d.t"} {
				c.Exec(mv+name+on+yearly+rest+" AS SELECT toUInt64(7) AS x", "SYSTEM WAIT VIEW "+name)
				c.Refresh(name)
			}
			c.Exec(replace+"d.to"+on+yearly+"TO d.t AS SELECT toUInt64(8) AS x", "SYSTEM WAIT VIEW d.to")
			tb.Connect(s.t, r.B.Addr).Await("7 14 8", "SELECT (SELECT sum(x) FROM d.own), (SELECT sum(x) FROM d.added), (SELECT sum(x) FROM d.to)")
			r.A.Kill()
			c = tb.Connect(s.t, proxy.Addr)
			c.Await("Ok", "SELECT chrefresh('SYSTEM REFRESH VIEW d.added')")
			c.Await("1", "SELECT sum(x) >= 21 FROM d.added")
		}},
	}
}
