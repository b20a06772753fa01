package versions

import (
	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

// userFeatures are about the rights of a user who is not trusted.
func userFeatures() []feature {
	onlyTrusted := func(s site) {
		require.Contains(s.t, s.As("ann").Fails(497, mv+"d.v"+yearly+"AS SELECT x FROM d.src"), "--trusted-users")
	}
	return []feature{
		{name: "ordinary users' views", works: func(s site) {
			ann := s.As("ann")
			s.Exec("CREATE TABLE d.half ORDER BY x AS SELECT x FROM d.src")
			// Each hidden view is held to her row policy, with the time functions too.
			create(ann, "d.v", "SETTINGS publish_if = 'sum(x) = (SELECT sum(x) FROM d.half WHERE refresh_time() > 0)' AS SELECT x FROM d.half WHERE refresh_time() > 0")
			ann.Is("4", "SELECT sum(x) FROM d.v")
			ann.Fails(497, mv+"d.w"+yearly+"AS SELECT key FROM chrefresh.state")
			ann.Fails(497, mv+"d.w"+yearly+"DEFINER = default AS SELECT 1 AS x")

			s.Exec("CREATE TABLE d.checked (x UInt64, note String DEFAULT 'none', CONSTRAINT small CHECK x < 4) ENGINE = Memory")
			create(ann, "d.a", "APPEND TO d.checked AS SELECT x FROM d.src")
			s.Exec("INSERT INTO d.src SELECT 4")
			require.Contains(s.t, ann.RefreshFails("d.a"), "small")
			ann.Is("6 3", "SELECT sum(x), countIf(note = 'none') FROM d.checked")

			ann.Exec(replace+"d.a"+yearly+"TO d.t AS SELECT x FROM d.half", "SYSTEM WAIT VIEW d.a", "ALTER TABLE d.a MODIFY REFRESH EVERY 50 YEAR")
			ann.Is("a\nv", "SELECT view FROM system.view_refreshes ORDER BY view")
			ann.Exec("DROP VIEW d.a")
		}, without: onlyTrusted},
		{name: "an ordinary user's APPEND that feeds materialized views", works: func(s site) { appendAndFeed(s, s.As("ann")) }, without: func(s site) {
			if s.Server.Version == tb.Old {
				onlyTrusted(s)
				return
			}
			ann := s.As("ann")
			ann.Exec(mv+"d.fed ENGINE = Log AS SELECT x FROM d.t", mv+"d.v"+yearly+"APPEND TO d.t EMPTY AS SELECT x FROM d.src")
			require.Contains(s.t, ann.RefreshFails("d.v"), "--trusted-users")
			s.Is("0", "SELECT count() FROM d.t")
		}},
		{name: "passwords in queries", works: func(s site) {
			s.Exec(withPassword)
			require.Contains(s.t, s.Text("SHOW CREATE TABLE d.v"), "[HIDDEN]")
			s.Direct.Is("0", "SELECT count() FROM chrefresh.state WHERE value LIKE '%sesame%'")
		}, without: func(s site) { require.NotContains(s.t, s.Fails(48, withPassword), "sesame") }},
	}
}

const withPassword = mv + "d.v" + yearly + "EMPTY AS SELECT hex(encrypt('aes-128-ecb', toString(x), 'sesame-012345678')) AS h FROM d.src"
