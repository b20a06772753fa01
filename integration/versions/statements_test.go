package versions

import (
	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

// statementFeatures are the statements about views.
func statementFeatures() []feature {
	return []feature{
		{name: "CREATE OR REPLACE", works: func(s site) {
			create(s.Client, "d.own", "AS SELECT x FROM d.src")
			create(s.Client, "d.to", "TO d.t AS SELECT x FROM d.src")
			for name, rest := range map[string]string{"d.own": "ENGINE = Log", "d.to": "TO d.t"} {
				s.Exec(replace+name+yearly+rest+" AS SELECT x * 10 AS x FROM d.src", "SYSTEM WAIT VIEW "+name)
				s.Is("60", "SELECT sum(x) FROM "+name)
			}
			s.Is("events\nown\nsrc\nt\nto", "SHOW TABLES FROM d")
		}},
		{name: "CREATE OR REPLACE with another TO", works: func(s site) {
			s.Exec("CREATE TABLE d.u (y UInt64) ORDER BY y", "CREATE TABLE d.v (z UInt8) ORDER BY z")
			for _, rest := range []string{"TO d.t AS SELECT x", "TO d.u COMMENT 'c' AS SELECT x AS y", "AS SELECT x AS z", "TO d.t AS SELECT x"} {
				s.Exec(replace+"d.v"+yearly+rest+" FROM d.src", "SYSTEM WAIT VIEW d.v")
				s.Is("1\n2\n3", "SELECT * FROM d.v ORDER BY 1")
				s.Is("events\nsrc\nt\nu\nv", "SHOW TABLES FROM d")
			}
		}, without: func(s site) {
			create(s.Client, "d.v", "AS SELECT x FROM d.src")
			require.Contains(s.t, s.Fails(48, replace+"d.v"+yearly+"TO d.t AS SELECT 1 AS x"), "Drop d.v")
		}},
		{name: "ALTER", works: func(s site) {
			create(s.Client, "d.v", "AS SELECT x FROM d.src")
			s.Exec("ALTER TABLE d.v MODIFY QUERY SELECT max(x) AS m FROM d.src, MODIFY REFRESH EVERY 50 YEAR", "ALTER TABLE d.v MODIFY COMMENT 'new'")
			s.Refresh("d.v")
			s.Is("3", "SELECT m FROM d.v")
			require.Regexp(s.t, `(?s)EVERY 50 YEAR.*COMMENT 'new'`, s.Text("SHOW CREATE TABLE d.v"))
		}},
		{name: "RENAME, DETACH and DROP", works: func(s site) {
			const views = "SELECT view FROM system.view_refreshes"
			create(s.Client, "d.v", "AS SELECT x FROM d.src")
			s.Exec("RENAME TABLE d.v TO d.w", "DETACH TABLE d.w")
			s.Is("", views)
			s.Exec("ATTACH TABLE d.w")
			s.Refresh("d.w")
			s.Is("w", views)
			s.Exec("DROP VIEW d.w")
			s.Is("", views)
		}},
		{name: "SHOW CREATE", works: func(s site) {
			for _, rest := range []string{
				yearly + "SETTINGS priority = 1 APPEND TO d.t AS SELECT x FROM d.src UNION ALL SELECT toUInt64(refresh_time()) AS x COMMENT 'it''s'",
				" REFRESH DEPENDS ON d.p ORDER BY x AS SELECT x FROM d.src COMMENT 'c'",
			} {
				s.Exec(mv + "d.v" + rest)
				shown := s.Text("SHOW CREATE TABLE d.v")
				require.Regexp(s.t, `(?s)REFRESH.*(priority = 1 APPEND.*refresh_time\(\)|DEPENDS ON d.p)`, shown)
				s.Exec("DROP VIEW d.v", shown)
				s.Is(shown, "SHOW CREATE TABLE d.v")
				s.Exec("DROP VIEW d.v")
			}
		}},
		{name: "SYSTEM statements", works: func(s site) {
			create(s.Client, "d.v", "AS SELECT x FROM d.src")
			for _, step := range [][2]string{{"STOP", "Disabled"}, {"START", "Scheduled"}, {"PAUSE", "Paused"}, {"START", "Scheduled"}} {
				s.Exec("SYSTEM "+step[0]+" VIEW d.v", "SYSTEM "+step[0]+" VIEWS")
				s.Is(step[1], tb.State("d.v", "status"))
			}
			s.Exec("ALTER TABLE d.v MODIFY QUERY SELECT number + sleep(0.01) AS x FROM system.numbers SETTINGS max_block_size = 1", "SYSTEM REFRESH VIEW d.v")
			const filling = "SELECT count() FROM system.processes WHERE query LIKE 'INSERT INTO `chrefresh_stage%' AND query NOT LIKE '%`state_%' AND read_rows > 0"
			s.Direct.Await("1", filling)
			s.Exec("SYSTEM CANCEL VIEW d.v")
			s.Fails(730, "SYSTEM WAIT VIEW d.v")
			s.Direct.Await("0", filling)
			s.Is("6", "SELECT sum(x) FROM d.v")
		}},
		{name: "system.view_refreshes and the two logs", works: func(s site) {
			create(s.Client, "d.logged", "AS SELECT x FROM d.src")
			s.Is("Scheduled 3 [d.src] chrefresh", tb.State("d.logged", "status, written_rows, sources, scheduler"))
			s.Is("Success 3", "SELECT outcome, written_rows FROM system.view_refresh_log WHERE view = 'logged'")
			s.Is("default", "SELECT user FROM system.view_control_log WHERE view = 'logged' AND action = 'CREATE'")
		}},
		{name: "definitions in system.tables, for dbt", works: func(s site) {
			create(s.Client, "d.v", "AS SELECT x FROM d.src")
			s.Is("MaterializedView 1 SELECT x FROM d.src",
				"SELECT engine, create_table_query LIKE '%REFRESH EVERY 100 YEAR%', as_select FROM system.tables WHERE database = 'd' AND name = 'v'")
		}, without: func(s site) {
			create(s.Client, "d.v", "AS SELECT x FROM d.src")
			s.Is("MergeTree 0", "SELECT engine, create_table_query LIKE '%REFRESH EVERY%' FROM system.tables WHERE database = 'd' AND name = 'v'")
		}},
	}
}
