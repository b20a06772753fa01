package definer

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
	"github.com/chrefresh/chrefresh/internal/chsql"
)

// start has team, with all rights on its own database, and reader, who may select from all.
func start(t *testing.T, c tb.Config, flags ...string) (s *tb.Stack, team *tb.Client) {
	c.Version = tb.Standalone()
	s = tb.Start(t, c, flags...)
	s.Exec("CREATE DATABASE team", "CREATE USER team, reader", "GRANT ALL ON team.* TO team", "GRANT TABLE ENGINE ON * TO team", "GRANT SELECT ON d.* TO team",
		"GRANT CREATE TEMPORARY TABLE ON *.* TO team", "GRANT SELECT ON *.* TO reader",
		"CREATE TABLE d.owned ORDER BY owner AS SELECT arrayJoin(['team', 'chrefresh', 'other']) AS owner")
	return s, s.As("team")
}

func TestCurrentUserIsTheDefinerOrRefused(t *testing.T) {
	s, team := start(t, tb.Config{})
	s.Exec("CREATE VIEW d.through AS SELECT * FROM d.owned", "CREATE TABLE d.merged AS d.owned ENGINE = Merge(d, '^own')",
		mv+"d.named TO d.owned AS SELECT '' AS owner FROM d.src", "CREATE FUNCTION is_me AS o -> o = user()",
		"CREATE VIEW d.mine AS SELECT * FROM d.owned WHERE owner = currentUser()", "CREATE TABLE d.aliased (owner String, me ALIAS currentUser()) ORDER BY owner")
	create(team, "team.own", "AS SELECT owner FROM d.owned WHERE is_me(owner)")
	team.Is("team", "SELECT owner FROM team.own")
	for _, source := range []string{"d.mine", "d.aliased"} {
		team.Exec(mv + "team.v" + once + "AS SELECT owner FROM " + source)
		require.Contains(t, team.Fails(730, "SYSTEM WAIT VIEW team.v"), source+" uses currentUser()")
		team.Exec("DROP VIEW team.v")
	}

	team.Exec(mv + "team.v" + once + "AS SELECT owner FROM (SELECT * FROM d.owned SETTINGS additional_table_filters = {'d.owned': 'owner = currentUser()'})")
	require.Contains(t, team.Fails(730, "SYSTEM WAIT VIEW team.v"), "a filter in the settings uses currentUser()")

	sources := []string{"(SELECT " + sealed("(SELECT min(owner) FROM d.owned)") + " AS owner)", "d.owned", "d.through", "d.merged", "merge(REGEXP('^d$'), '^owned')", "(SELECT toString(x) AS owner FROM d.src WHERE 'team' IN d.owned)"}
	for i, source := range sources {
		create(team, fmt.Sprint("team.v", i), "AS SELECT owner FROM "+source)
	}
	s.Exec("CREATE ROW POLICY others ON d.owned USING owner = currentUser() TO reader")
	team.Refresh("team.v1")
	s.Exec("CREATE ROLE staff", "GRANT staff TO team", "CREATE ROW POLICY p ON d.owned USING is_me(owner) TO staff")
	for i, source := range sources {
		assert.Contains(t, team.RefreshFails(fmt.Sprint("team.v", i)), "the row policy p of d.owned uses currentUser()", source)
	}
	s.Exec("CREATE ROW POLICY everything ON d.owned USING 1 TO team")
	team.Refresh("team.v1")
}

// sealed is an expression that the server hides wherever it shows the SQL around it.
func sealed(expression string) string { return chsql.Sealed("assumeNotNull(" + expression + ")") }

func TestWhatTheServerHidesIsNotTrusted(t *testing.T) {
	s, team := start(t, tb.Config{})
	create(team, "team.v", "AS SELECT x FROM d.src")
	team.Exec("ALTER TABLE team.v ADD COLUMN me String DEFAULT "+sealed("currentUser()"), "CREATE VIEW team.mine AS SELECT "+sealed("currentUser()")+" AS me",
		mv+"team.w"+once+"AS SELECT me FROM team.mine")
	require.Contains(t, team.RefreshFails("team.v"), "whose arguments the server hides")
	require.Contains(t, team.Fails(730, "SYSTEM WAIT VIEW team.w"), "hides the arguments of an encryption function in the view team.mine")

	create(team, "team.skips", ", skip_if_unchanged = 1, run_if = $$SELECT "+chsql.Sealed("'our secret'")+" != ''$$ AS SELECT 1 AS x")
	require.NotContains(t, team.Text("SHOW CREATE team.skips"), "our secret")

	// The old analyzer takes a column for the call that its name spells.
	s.Exec("CREATE TABLE d.t ORDER BY x AS SELECT toUInt8(1) AS x")
	create(team, "team.plain", "AS SELECT x, toTypeName(x) FROM d.t SETTINGS allow_experimental_analyzer = 0")
	team.Exec(mv + "team.typed" + once + "AS SELECT x, 'String' AS `toTypeName(x)` FROM d.t SETTINGS allow_experimental_analyzer = 0")
	team.Fails(730, "SYSTEM WAIT VIEW team.typed")
	team.Is("UInt8", "SELECT type FROM system.columns WHERE table = 'typed' AND name = 'x'")
}

func TestAClusterLendsNoRights(t *testing.T) {
	clusters := func(addr string) string {
		_, port, _ := strings.Cut(addr, ":")
		shard := "<shard><replica><host>127.0.0.1</host><port>" + port + "</port></replica></shard>"
		return "<remote_servers><secret><secret>s</secret>" + shard + "</secret><open>" + shard + "</open></remote_servers>"
	}
	shard := tb.StartServer(t, tb.Config{Version: tb.Standalone(), Users: []tb.User{tb.ServiceUser(t, tb.Standalone())}, ConfigXML: clusters(":1")})
	s, team := start(t, tb.Config{ConfigXML: clusters(shard.Addr)})
	there := tb.Connect(t, shard.Addr)
	there.Exec("CREATE DATABASE d", "CREATE TABLE d.owned ORDER BY owner AS SELECT arrayJoin(['team', 'chrefresh', 'far']) AS owner", "CREATE USER team")
	s.Exec("CREATE TABLE d.secret AS d.owned ENGINE = Distributed(secret, d, owned)", "CREATE TABLE d.open AS d.owned ENGINE = Distributed(open, d, owned)")

	create(team, "team.open", "AS SELECT owner FROM d.open")
	team.Is("3", "SELECT count() FROM team.open")
	team.Exec(mv + "team.secret" + once + "AS SELECT owner FROM d.secret")
	require.Contains(t, team.Fails(730, "SYSTEM WAIT VIEW team.secret"), "may lack the right to read d.owned on the shards")
	there.Exec("GRANT ALL ON team.* TO team", "GRANT SELECT ON d.* TO team")
	team.Refresh("team.secret")
	team.Is("3", "SELECT count() FROM team.secret")

	// The shards read a joined table too.
	const guests = "CREATE TABLE d.guests ORDER BY owner AS SELECT 'far' AS owner"
	s.Exec(guests, "GRANT REMOTE ON *.* TO team")
	there.Exec(guests)
	create(team, "team.joined", "AS SELECT owner FROM d.secret WHERE owner IN (SELECT owner FROM d.guests)")
	there.Exec("CREATE ROW POLICY g ON d.guests USING 0 TO team")
	require.Contains(t, team.RefreshFails("team.joined"), "d.guests has a row policy")

	there.Exec("CREATE ROW POLICY p ON d.owned USING owner = 'team' TO team")
	require.Contains(t, team.RefreshFails("team.secret"), "d.owned has a row policy")
	for _, source := range []string{
		"cluster(secret, merge('d', '^owned'))",
		"(SELECT * FROM d.owned SETTINGS allow_experimental_parallel_reading_from_replicas = 1, cluster_for_parallel_replicas = 'secret')",
	} {
		team.Exec(mv + "team.v" + once + "AS SELECT owner FROM " + source)
		require.Contains(t, team.Fails(730, "SYSTEM WAIT VIEW team.v"), "runs its part of the query as the account of chrefresh", source)
		team.Exec("DROP VIEW team.v")
	}
	team.Refresh("team.open")
	there.Exec("CREATE ROW POLICY q ON d.owned USING owner = currentUser() TO default")
	require.Contains(t, team.RefreshFails("team.open"), "the row policy q of d.owned uses currentUser()")
}

func TestAReaderOfEverythingGetsNoHiddenRows(t *testing.T) {
	s, team := start(t, tb.Config{})
	reader, gate := s.As("reader"), tb.NewGate(t)
	staged := func(role string) []string {
		return strings.Fields(s.Direct.Text("SELECT database || '.`' || name || '`' FROM system.tables WHERE database LIKE 'chrefresh%' AND name LIKE '%\\_" + role + "\\_%'"))
	}
	create(s.Client, "d.kept", ", keep_versions = 1 AS SELECT x FROM d.src")
	create(s.Client, "d.log", ", keep_versions = 1 ENGINE = Log AS SELECT x FROM d.src")
	s.Refresh("d.kept")
	s.Refresh("d.log")
	s.Direct.Await("2", tb.Staged)
	for range 2 {
		versions := append(staged("version"), staged("stage")...)
		require.Len(t, versions, 2)
		for _, version := range versions {
			reader.Fails(395, "SELECT x FROM "+version)
		}
		s.Proxy.Restart(t)
		s.Client = s.As("default")
		s.Await("2", "SELECT count() FROM system.view_refreshes")
		s.Exec("SYSTEM START VIEWS")
		reader, team = s.As("reader"), s.As("team")
	}
	s.Exec("SELECT chrefresh_rollback('d.kept')", "DROP VIEW d.log")
	reader.Is("6", "SELECT sum(x) FROM d.kept")

	// The subquery of publish_if holds the refresh while its rows are staged.
	s.Exec("CREATE ROW POLICY p ON d.v USING x = 2 TO reader",
		mv+"d.v"+once+", publish_if = $$(SELECT count() FROM "+gate.Table+") >= 0$$ AS SELECT x FROM d.src",
		mv+"d.web"+once+"EMPTY AS SELECT * FROM url('http://u:secret@127.0.0.1:1', CSV, 'x UInt8')")
	gate.AwaitReads(1)
	s.Direct.Await("1", "SELECT count() FROM system.tables WHERE database LIKE 'chrefresh%' AND total_rows = 3")
	reader.Is("2", "SELECT x FROM "+staged("stage")[0])
	require.NotEmpty(t, staged("query"))
	for _, query := range staged("query") {
		assert.Error(t, reader.Try("SELECT * FROM "+query))
	}
	holder := "SELECT text FROM " + staged("text")[0] + "(open = 1)"
	reader.Fails(6, holder)
	s.Exec("GRANT SELECT ON chrefresh.* TO team")
	team.Fails(6, mv+"team.v"+once+"AS "+holder)
	gate.Open()
	s.Exec("SYSTEM WAIT VIEW d.v", "DROP VIEW d.kept")
	s.Direct.Await("p", "SELECT short_name FROM system.row_policies")
}

func TestWithoutRowPoliciesOfItsOwnNothingIsStagedPastOne(t *testing.T) {
	s := tb.Start(t, tb.Config{Version: tb.Embedded, Users: []tb.User{
		{Name: "reader", Grants: []string{"SELECT ON *.*"}, XML: "<databases><d><open><filter>x = 2</filter></open></d></databases>"},
		{Name: "bi", Grants: []string{"SELECT ON d.*"}, XML: "<databases><d><safe><filter>x = 2</filter></safe></d></databases>"},
	}})
	create(s.Client, "d.safe", ", keep_versions = 1 AS SELECT x FROM d.src")
	s.Refresh("d.safe")
	s.Exec(mv + "d.open" + once + "AS SELECT x FROM d.src")
	require.Regexp(t, "past which reader could read.*CREATE ROW POLICY", s.Fails(730, "SYSTEM WAIT VIEW d.open"))
}

func TestTrustGoesByWhoWroteAnExpression(t *testing.T) {
	s, team := start(t, tb.Config{}, "--trusted-users=default")
	const peek = " String DEFAULT dictGet('d.secrets', 'v', x)"
	s.Exec("GRANT dictGet ON *.* TO team", "REVOKE dictGet ON d.* FROM team", "CREATE TABLE d.words ORDER BY k AS SELECT toUInt64(1) AS k, 'secret' AS v",
		"CREATE DICTIONARY d.secrets (k UInt64, v String) PRIMARY KEY k SOURCE(CLICKHOUSE(DB 'd' TABLE 'words')) LAYOUT(DIRECT())", "CREATE TABLE team.t (x UInt64) ORDER BY x")
	const query = "AS SELECT toUInt64(1) AS x"
	create(s.Client, "team.v", "(x UInt64, mine String DEFAULT currentUser()) "+query)
	create(s.Client, "team.a", "APPEND TO team.t "+query)
	create(s.Client, "d.v", query)
	team.Exec("ALTER TABLE team.v ADD COLUMN v"+peek, "ALTER TABLE team.t ADD COLUMN v"+peek)
	for _, name := range []string{"team.v", "team.a"} {
		require.Contains(t, s.RefreshFails(name), "team, who is not trusted, may have added it")
	}
	s.Fails(497, "ALTER TABLE team.v MODIFY QUERY SELECT toUInt64(2) AS x")
	s.Fails(497, mv+"team.w"+once+"TO team.t "+query)

	// Nobody else can alter this one.
	s.Exec("ALTER TABLE d.v ADD COLUMN v String DEFAULT currentUser()")
	s.Refresh("d.v")
	s.Is("chrefresh", "SELECT v FROM d.v")
}

func TestALostDefinerIsNamed(t *testing.T) {
	s, team := start(t, tb.Config{})
	create(team, "team.v", "AS SELECT x FROM d.src")
	if err := s.Try("DROP USER team"); err != nil {
		require.ErrorContains(t, err, "_of_team.v")
		s.Exec("ALTER USER team RENAME TO crew")
	}
	require.Contains(t, s.RefreshFails("team.v"), "The definer team no longer exists: it was dropped or renamed. Run ALTER TABLE team.v MODIFY DEFINER")
	s.Fails(192, "ALTER TABLE team.v MODIFY DEFINER = nobody")
	s.Exec("ALTER TABLE team.v MODIFY DEFINER = default")
	s.Refresh("team.v")
	s.Direct.Await("1", tb.Hidden)
	s.Exec("DROP USER IF EXISTS crew")
}
