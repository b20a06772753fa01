package versions

import (
	"fmt"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

// viewFeatures are the kinds of view, and their settings.
func viewFeatures() []feature {
	return []feature{
		{name: "replacing views", works: func(s site) {
			for i, table := range []string{"", "ENGINE = MergeTree", "PARTITION BY x", "ORDER BY x", "ENGINE = Memory", "(x UInt32) ENGINE = Log"} {
				create(s.Client, fmt.Sprint("d.v", i), table+" AS SELECT x FROM d.src")
				s.Refresh(fmt.Sprint("d.v", i))
				s.Is("6", fmt.Sprint("SELECT sum(x) FROM d.v", i))
			}
		}},
		{name: "TO", works: func(s site) {
			create(s.Client, "d.v", "TO d.t AS SELECT x FROM d.src")
			s.Refresh("d.v")
			s.Is("6 3", "SELECT sum(x), countIf(note = 'none') FROM d.t")
			s.Is("6", "SELECT sum(x) FROM d.v")
		}},
		{name: "APPEND", works: func(s site) {
			s.Exec("CREATE TABLE d.log (x UInt64, note String DEFAULT 'none') ENGINE = Log")
			for _, table := range []string{"t", "log"} {
				create(s.Client, "d.to_"+table, "APPEND TO d."+table+" AS SELECT x FROM d.src")
				s.Refresh("d.to_" + table)
				s.Is("12 6", "SELECT sum(x), countIf(note = 'none') FROM d."+table)
			}
		}},
		{name: "APPEND that feeds materialized views", works: func(s site) { appendAndFeed(s, s.Client) }},
		{name: "ranges and backfills", works: func(s site) {
			for name, rest := range map[string]string{
				"d.daily": "'day' PARTITION BY day ORDER BY day AS SELECT toDate(ts) AS day, sum(n) AS n" + inRange + " GROUP BY day",
				"d.whole": "'ts' ORDER BY ts AS SELECT ts, n" + inRange,
			} {
				create(s.Client, name, "SETTINGS lookback = '3 DAY', range_column = "+rest)
			}
			s.Exec("ALTER TABLE d.events DELETE WHERE n IN (2, 8)", "INSERT INTO d.events SELECT now() - 7200, 100")
			s.Await("0", "SELECT count() FROM system.mutations WHERE NOT is_done")
			for _, name := range []string{"d.daily", "d.whole"} {
				s.Refresh(name)
				s.Is("153", "SELECT sum(n) FROM "+name) // the 8 lies before the range
				s.Exec("SELECT chrefresh_backfill('"+name+"', '"+s.Text("SELECT toString(today() - 9)")+"', '"+s.Text("SELECT toString(today() - 6)")+"')", "SYSTEM WAIT VIEW "+name)
				s.Is("145", "SELECT sum(n) FROM "+name)
			}
		}},
		{name: "unique_key", works: func(s site) {
			create(s.Client, "d.v", "SETTINGS lookback = '1 DAY', unique_key = 'a, b', delete_if = 'v = 200' PARTITION BY v % 2 ORDER BY a "+
				"AS SELECT n % 2 AS a, toString(n % 5) AS b, max(n) AS v"+inRange+" GROUP BY a, b")
			s.Exec("INSERT INTO d.events SELECT now() - 60, arrayJoin([13, 200])")
			s.Refresh("d.v")
			s.Is("9 55", "SELECT count(), sum(v) FROM d.v")
		}},
		{name: "target_lag and reads_views", works: func(s site) {
			s.Exec("CREATE VIEW d.plain AS SELECT x FROM d.src")
			create(s.Client, "d.p", "SETTINGS target_lag = 'downstream' TO d.t AS SELECT x FROM d.plain")
			create(s.Client, "d.v", "SETTINGS target_lag = 1 AS SELECT sum(x) AS n FROM d.p")
			s.Exec("INSERT INTO d.src SELECT 4")
			s.Await("10", "SELECT n FROM d.v")
			s.Await("[d.p] NULL", tb.State("d.v", "reads_views, behind_since"))
		}},
		{name: "index_templates", works: func(s site) {
			create(s.Client, "d.v", "SETTINGS index_templates = '?: minmax' AS SELECT x FROM d.src")
			s.Is("x", "SELECT expr FROM system.data_skipping_indices WHERE database = 'd'")
		}, without: func(s site) {
			require.ErrorContains(s.t, s.Try(mv+"d.v"+yearly+"SETTINGS index_templates = '?: minmax' AS SELECT x FROM d.src"), "index_templates")
		}},
		{name: "complete_until", works: func(s site) {
			s.Exec("CREATE TABLE d.mark (at DateTime) ENGINE = Log", "INSERT INTO d.mark SELECT toDateTime('2020-01-03 00:00:00')",
				mv+"d.v"+yearly+"SETTINGS start_from = '2020-01-01', max_step = '1 DAY', complete_until = 'SELECT max(at) FROM d.mark' APPEND "+
					"AS SELECT refresh_from() AS a, refresh_to() AS b")
			s.Await("2020-01-03 00:00:00", tb.State("d.v", "watermark"))
			s.Is("2020-01-01 00:00:00 2020-01-02 00:00:00\n2020-01-02 00:00:00 2020-01-03 00:00:00", "SELECT * FROM d.v ORDER BY a")
		}},
		{name: "run_if", works: func(s site) {
			s.Exec(mv + "d.v REFRESH EVERY 1 SECOND SETTINGS run_if = 'SELECT count() FROM d.t WHERE refresh_time() > 0' AS SELECT x FROM d.src")
			s.Await("1", tb.State("d.v", "reason LIKE '%run_if%'"))
			s.Is("0", "SELECT count() FROM d.v")
			s.Exec("INSERT INTO d.t (x) SELECT 1")
			s.Await("3", "SELECT count() FROM d.v")
		}},
		{name: "publish_if", works: func(s site) {
			create(s.Client, "d.v", "SETTINGS publish_if = 'count() >= (SELECT count() FROM d.v) AND max(x) IN (SELECT x FROM d.src)' AS SELECT x FROM d.src")
			s.Exec("TRUNCATE TABLE d.src", "INSERT INTO d.src SELECT 9")
			require.Contains(s.t, s.RefreshFails("d.v"), "publish_if is false")
			s.Is("6", "SELECT sum(x) FROM d.v")
		}},
		{name: "skip_if_unchanged", works: func(s site) {
			s.Exec(mv+"d.fed ENGINE = MergeTree ORDER BY x POPULATE AS SELECT x FROM d.src",
				mv+"d.v REFRESH EVERY 1 SECOND SETTINGS skip_if_unchanged = 1 AS SELECT sum(abs(x)) AS n, trim(toString(max(x))) AS s FROM d.fed",
				mv+"d.random REFRESH EVERY 1 SECOND SETTINGS skip_if_unchanged = 1 AS SELECT rand() AS r FROM d.src")
			s.Await("1 1", "SELECT countIf(view = 'v' AND outcome = 'Skipped' AND reason LIKE '%changed%') > 0, countIf(view = 'random') > 1 FROM system.view_refresh_log")
			s.Exec("INSERT INTO d.src SELECT 4")
			s.Await("10", "SELECT n FROM d.v")
			s.Is("0", "SELECT count() FROM system.view_refresh_log WHERE view = 'random' AND (outcome != 'Success' OR reason != '')")
		}, without: func(s site) {
			s.Exec(mv + "d.always REFRESH EVERY 1 SECOND SETTINGS skip_if_unchanged = 1 AS SELECT x FROM d.src")
			s.Await("1 0", "SELECT count() > 1, countIf(outcome != 'Success') FROM system.view_refresh_log WHERE view = 'always'")
		}},
		{name: "refresh_mode", works: func(s site) {
			refreshesAs(s, "Partial 1 value of x has changed")
		}, without: func(s site) {
			refreshesAs(s, "Full the view was defined on a server that cannot")
		}},
		{name: "keep_versions", works: func(s site) {
			create(s.Client, "d.whole", "SETTINGS keep_versions = 1 AS SELECT sum(n) AS n FROM d.events")
			create(s.Client, "d.ranged", "SETTINGS keep_versions = 1, range_column = 'ts', lookback = '1 DAY' ORDER BY ts AS SELECT ts, n"+inRange)
			s.Exec("INSERT INTO d.events SELECT now() - 60, 100")
			for _, name := range []string{"d.whole", "d.ranged"} {
				s.Refresh(name)
				s.Is("155", "SELECT sum(n) FROM "+name)
				s.Exec("SELECT chrefresh_rollback('" + name + "')")
				s.Is("55", "SELECT sum(n) FROM "+name)
			}
		}, without: func(s site) { s.Fails(48, mv+"d.v"+yearly+"SETTINGS keep_versions = 1 AS SELECT 1 AS x") }},
		{name: "DEPENDS ON", works: func(s site) {
			create(s.Client, "d.p", "AS SELECT x FROM d.src")
			s.Exec(mv+"d.v REFRESH DEPENDS ON d.p AS SELECT sum(x) AS n FROM d.p", "INSERT INTO d.src SELECT 4", "SYSTEM REFRESH VIEW d.p")
			s.Await("10", "SELECT n FROM d.v")
		}},
		{name: "jobs", works: func(s site) {
			c := s.service()
			c.Exec("SELECT chrefresh_schedule('d.add', 'EVERY 1 SECOND SETTINGS once = 1, run_if = ''SELECT count() FROM d.src''', "+
				"'INSERT INTO d.events SELECT refresh_time(), 100')", "SELECT chrefresh_schedule('d.prune', 'EVERY 100 YEAR', 'ALTER TABLE d.events DELETE WHERE n < 100')")
			c.Await("155", "SELECT sum(n) FROM d.events")
			s.Refresh("d.prune")
			c.Is("100", "SELECT sum(n) FROM d.events")
		}},
	}
}

func appendAndFeed(s site, c *tb.Client) {
	s.Exec(mv + "d.fed ENGINE = Log AS SELECT x, note FROM d.t")
	create(c, "d.v", "APPEND TO d.t AS SELECT x FROM d.src")
	c.Refresh("d.v")
	s.Is("12 6", "SELECT sum(x), countIf(note = 'none') FROM d.fed")
}

// refreshesAs checks how the log begins for an automatic view after an insert.
func refreshesAs(s site, want string) {
	create(s.Client, "d.v", "SETTINGS refresh_mode = 'auto' AS SELECT x, count() AS n FROM d.src GROUP BY x")
	s.Exec("INSERT INTO d.src SELECT 2")
	s.Refresh("d.v")
	s.Is("4", "SELECT sum(n) FROM d.v")
	require.Contains(s.t, s.Text("SELECT mode, reason FROM system.view_refresh_log WHERE view = 'v' ORDER BY finish_time DESC LIMIT 1"), want)
}
