package views

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

// startWithUsers gives a stack and the user team, who has all rights on the
// database team, and in d may read and write d.shared and read the odd rows of d.half.
func startWithUsers(t *testing.T) (s *tb.Stack, team *tb.Client) {
	t.Helper()
	s = tb.Start(t, tb.Config{
		ProfilesXML: "<small><max_memory_usage>30000000</max_memory_usage><max_rows_to_read>50000000</max_rows_to_read>" +
			"<constraints><max_memory_usage><max>30000000</max></max_memory_usage></constraints></small>",
		Users: []tb.User{
			{
				Name: "team", Profile: "small",
				Grants: []string{
					"ALL ON team.*", "TABLE ENGINE ON *", "SELECT ON d.half", "SELECT, INSERT, CREATE TABLE, DROP TABLE ON d.shared",
				},
				XML: "<databases><d><half><filter>x % 2 = 1</filter></half></d></databases>",
			},
			{Name: "bi", Profile: "readonly", Grants: []string{"ALL ON d.*"}},
			{Name: "guest", Grants: []string{"SHOW TABLES ON d.shown"}},
		},
	})
	s.Exec("CREATE DATABASE team", "CREATE TABLE d.half ORDER BY x AS SELECT x FROM d.src", "CREATE TABLE d.shared (x UInt64) ORDER BY x",
		"CREATE TABLE d.words ORDER BY k AS SELECT toUInt64(1) AS k, 'secret' AS v",
		"CREATE DICTIONARY d.secrets (k UInt64, v String) PRIMARY KEY k SOURCE(CLICKHOUSE(DB 'd' TABLE 'words')) LAYOUT(DIRECT())")
	return s, s.As("team")
}

func TestARefreshHasItsDefinersRights(t *testing.T) {
	s, team := startWithUsers(t)
	team.Exec(mv+"team.v"+yearly+"AS SELECT sum(x) AS n FROM d.half", "SYSTEM WAIT VIEW team.v")
	team.Is("4", "SELECT n FROM team.v")

	// Named as definer by somebody else, too.
	s.Exec(mv + "d.borrowed" + yearly + "DEFINER = team SQL SECURITY DEFINER AS SELECT x FROM d.src")
	require.Contains(t, s.Fails(730, "SYSTEM WAIT VIEW d.borrowed"), "team: Not enough privileges")
}

func TestARefreshHasItsDefinersLimits(t *testing.T) {
	s, team := startWithUsers(t)
	const hungry = "SETTINGS max_retries = 0 AS SELECT length(groupArray(number)) AS n FROM numbers(20000000)"
	team.Exec(mv+"team.memory"+yearly+hungry, mv+"team.rows"+yearly+"AS SELECT sum(number) AS n FROM numbers(60000000)")
	require.Contains(t, team.Fails(730, "SYSTEM WAIT VIEW team.memory"), "Code: 241")
	require.Contains(t, team.Fails(730, "SYSTEM WAIT VIEW team.rows"), "Code: 158")

	team.Fails(452, mv+"team.raised"+yearly+hungry+" SETTINGS max_memory_usage = 9000000000")
	team.Fails(452, "ALTER TABLE team.memory MODIFY QUERY SELECT 1 AS n SETTINGS max_memory_usage = 9000000000")
	s.Exec(mv + "d.lowered" + yearly + hungry + " SETTINGS max_memory_usage = 10000000")
	require.Contains(t, s.Fails(730, "SYSTEM WAIT VIEW d.lowered"), "Code: 241")
}

func TestAUserCreatesOnlyWhatTheServerWouldAllow(t *testing.T) {
	s, team := startWithUsers(t)
	for sql, grant := range map[string]string{
		"team.v" + yearly + "AS SELECT x FROM d.src":                       "SELECT",
		"team.v" + yearly + "AS SELECT dictGet('d.secrets', 'v', 1) AS v":  "dictGet",
		"d.v" + yearly + "AS SELECT 1 AS x":                                "CREATE VIEW",
		"team.v" + yearly + "TO d.half AS SELECT 1 AS x":                   "INSERT",
		"team.v" + yearly + "APPEND TO d.src AS SELECT 1 AS x":             "INSERT",
		"team.v" + yearly + "DEFINER = default AS SELECT 1 AS x":           "SET DEFINER",
		"team.v" + yearly + "SQL SECURITY NONE AS SELECT 1 AS x":           "ALLOW SQL SECURITY NONE",
		"team.v" + yearly + "TO chrefresh.state AS SELECT 'lease' AS kind": "INSERT",
	} {
		assert.Contains(t, team.Fails(497, mv+sql), grant)
	}
	team.Fails(397, mv+"team.v"+yearly+"SQL SECURITY INVOKER AS SELECT 1 AS x")
	s.As("bi").Fails(164, mv+"d.v"+yearly+"AS SELECT 1 AS x")
	s.Is("0", "SELECT count() FROM system.view_refreshes")
	s.Direct.Await("0", tb.Hidden)
}

func TestAUserControlsAndSeesOnlyTheirOwn(t *testing.T) {
	s, team := startWithUsers(t)
	s.Exec(mv+"d.private"+yearly+"SETTINGS max_retries = 0 AS SELECT throwIf(x, 'private words') AS x FROM d.src",
		mv+"d.shown"+yearly+"AS SELECT x FROM d.src", "SYSTEM WAIT VIEW d.shown")
	s.Fails(730, "SYSTEM WAIT VIEW d.private")
	team.Exec(mv+"team.v"+yearly+"AS SELECT 1 AS x", "SYSTEM WAIT VIEW team.v")
	s.Exec(mv + "team.child REFRESH DEPENDS ON d.private AS SELECT 1 AS x")

	bi, guest := s.As("bi"), s.As("guest")
	for _, verb := range []string{"REFRESH", "WAIT", "STOP", "START", "CANCEL", "PAUSE"} {
		require.Contains(t, team.Fails(497, "SYSTEM "+verb+" VIEW d.private"), "SYSTEM VIEWS")
		team.Fails(497, "SYSTEM "+verb+" VIEW d.missing")
		bi.Fails(164, "SYSTEM "+verb+" VIEW d.private")
	}
	for _, sql := range []string{
		"DROP VIEW d.private", "SHOW CREATE d.private", "RENAME TABLE d.private TO team.mine", "DETACH TABLE d.private",
		"ALTER TABLE d.private MODIFY REFRESH EVERY 1 SECOND", "ALTER TABLE d.private MODIFY QUERY SELECT 1 AS x",
		"CREATE OR REPLACE MATERIALIZED VIEW d.private" + yearly + "AS SELECT 1 AS x", "SELECT chrefresh('SYSTEM STOP VIEW d.private')",
	} {
		team.Fails(497, sql)
	}
	bi.Exec("SYSTEM STOP VIEWS")
	team.Exec("SYSTEM PAUSE VIEWS")
	s.Is("child\nv", "SELECT view FROM system.view_refreshes WHERE status != 'Scheduled' ORDER BY view")
	team.Exec("SYSTEM START VIEWS")

	team.Is("child\nv", "SELECT view FROM system.view_refreshes ORDER BY view")
	team.Is("v", "SELECT view FROM system.view_refresh_log")
	team.Is("The view waits for d.private.", tb.State("team.child", "reason"))
	bi.Is("private\nshown", "SELECT view FROM system.view_refreshes ORDER BY view")
	guest.Is("shown []", "SELECT view, sources FROM system.view_refreshes")
	guest.Is("shown Success 3", "SELECT view, outcome, written_rows FROM system.view_refresh_log")
	require.NotContains(t, team.Text("EXPLAIN QUERY TREE SELECT * FROM system.view_refreshes"), "private words")
	learnsNothingOfHiddenParents(t, s, team, guest)
}

func TestTheHiddenViewIsOutOfReach(t *testing.T) {
	s, team := startWithUsers(t)
	team.Exec(mv+"team.v"+yearly+"AS SELECT 1 AS x", "SYSTEM WAIT VIEW team.v")
	hidden := "chrefresh." + s.Text("SELECT '`' || name || '`' FROM system.tables WHERE database = 'chrefresh' AND name LIKE 'hidden_profile%'")
	team.Fails(497, "CREATE OR REPLACE VIEW "+hidden+" SQL SECURITY INVOKER AS SELECT x FROM d.src")
	team.Fails(497, "ALTER TABLE "+hidden+" MODIFY SQL SECURITY INVOKER")
	team.Is("v", "SHOW TABLES FROM team")
}

func TestAnotherUsersViewLendsNoRights(t *testing.T) {
	s, team := startWithUsers(t)
	s.Exec(mv+"team.theirs"+yearly+"AS SELECT 'public' AS v", "SYSTEM WAIT VIEW team.theirs")
	require.Contains(t, team.Fails(497, "ALTER TABLE team.theirs MODIFY QUERY SELECT 'mine' AS v"), "SET DEFINER")
	team.Refresh("team.theirs")
	team.Is("public", "SELECT v FROM team.theirs")
}

func TestTheQueryCannotLeaveItsParentheses(t *testing.T) {
	s, team := startWithUsers(t)
	for _, query := range []string{
		"SELECT 1 AS x PARALLEL WITH DROP TABLE d.src", "SELECT 1 AS x) PARALLEL WITH DROP TABLE d.src --",
		"SELECT 1 AS x) PARALLEL WITH CREATE TABLE d.made ENGINE = Log AS (SELECT 1", "SELECT 1 AS x; DROP TABLE d.src",
		"SELECT 1 AS x /* ) PARALLEL WITH DROP TABLE d.src", "SELECT $a$($a$ AS x) PARALLEL WITH DROP TABLE d.src PARALLEL WITH (SELECT ')'",
	} {
		assert.Contains(t, []int{48, 62}, tb.Code(team.Try(mv+"team.v"+yearly+"AS "+query)), query)
	}
	s.Is("1 0", "SELECT countIf(name = 'src'), countIf(name = 'made') FROM system.tables WHERE database = 'd'")
}

func TestNoSourceIsFetchedWithOurRights(t *testing.T) {
	s, team := startWithUsers(t)
	var fetched atomic.Bool
	source := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { fetched.Store(true) }))
	defer source.Close()
	// Here the service account could fetch it.
	s.Proxy.Restart(t, "--upstream=clickhouse://default@"+s.Server.Addr)
	url := "url('" + source.URL + "', CSV)"
	for _, query := range []string{"SELECT * FROM " + url, "SELECT (SELECT count() FROM " + url + ") AS n, refresh_time() AS t"} {
		if err := team.Try(mv + "team.v" + yearly + "AS " + query); err == nil {
			team.Fails(730, "SYSTEM WAIT VIEW team.v")
		} else {
			require.Equal(t, 497, tb.Code(err))
		}
	}
	require.False(t, fetched.Load())
}

func TestATablesExpressionsLendNoRights(t *testing.T) {
	s, team := startWithUsers(t)
	s.Exec("CREATE FUNCTION peek AS k -> dictGet('d.secrets', 'v', k)")
	for _, table := range []string{
		"(x UInt64, v String DEFAULT dictGet('d.secrets', 'v', x))", "(x UInt64, v String MATERIALIZED `dictGetString`('d.secrets', 'v', x))",
		"(x UInt64, v String DEFAULT peek(x))", "(x UInt64, v String DEFAULT file('a'))", "(x UInt64, v String DEFAULT joinGet('d.j', 'v', x))",
		"(x UInt64, CONSTRAINT c CHECK x IN d.src)", "(x UInt64, CONSTRAINT c CHECK x IN (SELECT x FROM d.src))",
	} {
		team.Fails(497, mv+"team.v"+yearly+table+" ORDER BY x AS SELECT 1 AS x")
	}
	for _, engine := range []string{"Buffer(d, src, 1, 0, 0, 0, 0, 0, 0)", "File(CSV, 'a')", "EmbeddedRocksDB(0, 'dir') PRIMARY KEY x", "Merge(d, 'src')"} {
		team.Fails(48, mv+"team.v"+yearly+"ENGINE = "+engine+" AS SELECT 1 AS x")
	}

	// The table is checked at every refresh, since its owner can alter it past us.
	team.Exec(mv+"team.v"+yearly+"AS SELECT toUInt64(1) AS x", "SYSTEM WAIT VIEW team.v",
		"CREATE TABLE team.t (x UInt64) ORDER BY x", mv+"team.a"+yearly+"APPEND TO team.t EMPTY AS SELECT toUInt64(1) AS x")
	s.Direct.Exec("ALTER TABLE team.v ADD COLUMN v String DEFAULT peek(x)", "ALTER TABLE team.t ADD COLUMN v String DEFAULT peek(x)")
	require.Contains(t, team.RefreshFails("team.v"), "only a trusted user")
	require.Regexp(t, "team: Not enough privileges|only a trusted user", team.RefreshFails("team.a"))
	s.Is("0", "SELECT count() FROM team.t")
}

func TestATrustedUserMayHaveSuchExpressions(t *testing.T) {
	s, team := startWithUsers(t)
	s.Proxy.Restart(t, "--upstream=clickhouse://default@"+s.Server.Addr, "--trusted-users=other, team")
	team.Exec(mv+"team.v"+yearly+"(x UInt64, v String DEFAULT currentUser()) ORDER BY x AS SELECT 1 AS x", "SYSTEM WAIT VIEW team.v")
	team.Is("default", "SELECT v FROM team.v")
}

func TestStagedRowsAreOutOfReach(t *testing.T) {
	s, team := startWithUsers(t)
	gate := tb.NewGate(t)
	s.Exec(mv + "team.v" + yearly + "AS SELECT x FROM " + gate.Table)
	gate.AwaitReads(1)
	team.Is("v", "SELECT name FROM system.tables WHERE database NOT IN ('system', 'd') AND database NOT ILIKE 'information_schema'")
	stage := s.Text("SELECT database || '.`' || name || '`' FROM system.tables WHERE database LIKE 'chrefresh_stage%' AND name LIKE '%\\_stage\\_%'")
	team.Fails(497, "SELECT * FROM "+stage)
}

func TestARevokedGrantEndsTheWrites(t *testing.T) {
	s, team := startWithUsers(t)
	team.Exec(mv+"team.v"+yearly+"TO d.shared AS SELECT 1 AS x", "SYSTEM WAIT VIEW team.v",
		mv+"team.a"+yearly+"APPEND TO d.shared AS SELECT 2 AS x", "SYSTEM WAIT VIEW team.a")
	s.Server.Revoke("SELECT, INSERT, CREATE TABLE, DROP TABLE ON d.shared")
	s.Server.Restart(t)
	team = s.As("team")
	for _, view := range []string{"team.v", "team.a"} {
		require.Regexp(t, `INSERT(\(x\))? ON d.shared`, team.RefreshFails(view))
	}
	s.As("default").Is("3", "SELECT sum(x) FROM d.shared")
}
