package jobs

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/internal/chsql"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

const (
	mv     = "CREATE MATERIALIZED VIEW "
	rarely = "EVERY 100 YEAR"
)

// start makes "default" the service account, which has the rights for any job.
func start(t *testing.T, users ...tb.User) *tb.Stack {
	t.Helper()
	s := tb.Start(t, tb.Config{Users: users})
	restart(t, s)
	s.Exec("CREATE TABLE d.out (x UInt64, note String) ORDER BY x")
	return s
}

func restart(t *testing.T, s *tb.Stack, flags ...string) {
	t.Helper()
	s.Proxy.Restart(t, append(flags, "--upstream=clickhouse://default@"+s.Server.Addr)...)
}

func schedule(name, clause, statement string) string {
	return "SELECT chrefresh_schedule(" + chsql.List([]string{name, clause, statement}, chsql.Literal) + ")"
}

func TestAJobRunsEachSlotOnce(t *testing.T) {
	s := start(t)
	s.Exec("USE d", schedule("j", "every 1 second", "insert into out select toUInt32(refresh_time()), @@RUNTIME@@; -- done"))
	s.Await("1", "SELECT count() > 0 FROM d.out")
	s.Exec("SYSTEM PAUSE VIEW j", "SYSTEM WAIT VIEW j")
	s.Await("1", "SELECT now() > max(x) + 2 FROM d.out")
	s.Exec(schedule("j", "EVERY 1 SECOND", "insert into out select toUInt32(refresh_time()), @@RUNTIME@@"))
	s.Is("Paused", tb.State("d.j", "status"))
	s.Exec("SYSTEM START VIEW j")
	s.Await("1", "SELECT count() > 3 FROM d.out")
	s.Exec("SELECT chrefresh_unschedule('j')")
	s.Is("1 1 1", "SELECT count() = max(x) - min(x) + 1, count() = uniqExact(x), min(toDateTime(note) = x) FROM d.out")
	s.Is("0", "SELECT count() FROM system.view_refreshes")
}

func TestAJobWaitsForItsFirstSlotAndIsNotRetried(t *testing.T) {
	s := start(t)
	s.Exec(schedule("d.later", rarely, "INSERT INTO d.out SELECT 1, ''"), "SYSTEM WAIT VIEW d.later",
		schedule("d.bad", "EVERY 1 SECOND SETTINGS suspend_on_error = 1", "SELECT throwIf(1, 'broken')"),
		schedule("d.single", "EVERY 1 SECOND SETTINGS once = 1", "CREATE TABLE d.made_@@YEAR@@ (x UInt8) ORDER BY x"))
	s.Await("Disabled 1", tb.State("d.bad", "status, match(reason, '^The job is stopped by suspend_on_error.*broken')"))
	s.Is("[Failed]", tb.History("d.bad", "outcome"))
	s.Await("Disabled", tb.State("d.single", "status"))
	s.Is("[Success]", tb.History("d.single", "outcome"))
	s.Is("0", "SELECT count() FROM d.out")
	s.Refresh("d.later")
	s.Is("1", "SELECT count() FROM d.out")
}

func TestAJobWithAWatermark(t *testing.T) {
	s := start(t)
	s.Exec(schedule("d.j", rarely+" SETTINGS start_from = '2020-01-01', max_step = '1 DAY', complete_until = 'toDate(''2020-01-04'')'",
		"INSERT INTO d.out SELECT refresh_to() - refresh_from(), toString(toDate(refresh_from()))"))
	s.Refresh("d.j")
	s.Is("86400 2020-01-01\n86400 2020-01-02\n86400 2020-01-03", "SELECT * FROM d.out ORDER BY note")
}

func TestRunIf(t *testing.T) {
	s := tb.Start(t, tb.Config{Users: []tb.User{{Name: "team", Grants: []string{"ALL ON team.*", "TABLE ENGINE ON *"}}}})
	s.Exec("CREATE DATABASE team", mv+"d.v REFRESH EVERY 1 SECOND SETTINGS run_if = 'SELECT count() > 3 FROM d.src' AS SELECT count() AS n FROM d.src")
	s.Await("The view skipped its last slot because run_if gave 0.", tb.State("d.v", "reason"))
	s.Is("0", "SELECT count() FROM d.v")
	s.Exec("INSERT INTO d.src SELECT 4")
	s.Await("4", "SELECT n FROM d.v")

	s.As("team").Fails(497, mv+"team.v REFRESH "+rarely+" SETTINGS run_if = 'SELECT count() FROM d.src' AS SELECT 1 AS x")
	require.Contains(t, s.Fails(36, mv+"d.w REFRESH "+rarely+" SETTINGS run_if = 'SELECT 1, 2' AS SELECT 1 AS x"), "one number")
}

func TestRefusals(t *testing.T) {
	s := start(t, tb.User{Name: "team", Grants: []string{"ALL ON *.*"}}, tb.User{Name: "ops", Grants: []string{"SYSTEM VIEWS, SHOW ON d.*"}})
	s.Exec(schedule("d.j", rarely, "SELECT 1"), mv+"d.v REFRESH "+rarely+" AS SELECT 1 AS x")
	for _, c := range []struct {
		code       int
		sql, cause string
	}{
		{36, schedule("d.k", rarely, "SELECT @@LASTDAY@@"), "@@LASTDAY@@"},
		{62, schedule("d.k", rarely, "DELETE d.src"), "Syntax error"},
		{62, schedule("d.k", rarely, "SELECT 1; DROP TABLE d.src"), "position"},
		{62, schedule("d.k", "SOMETIMES", "SELECT 1"), "EVERY"},
		{36, schedule("d.k", rarely+" APPEND", "SELECT 1"), "no rows of its own"},
		{48, schedule("d.k", rarely, "SYSTEM REFRESH VIEW d.v"), "DEPENDS ON"},
		{81, schedule("missing.k", rarely, "SELECT 1"), "missing"},
		{57, schedule("d.src", rarely, "SELECT 1"), "d.src"},
		{57, schedule("d.v", rarely, "SELECT 1"), "d.v"},
		{57, mv + "d.j REFRESH " + rarely + " AS SELECT 1 AS x", "job"},
		{57, "RENAME TABLE d.v TO d.j", "job"},
		{48, "ALTER TABLE d.j MODIFY REFRESH EVERY 1 DAY", "chrefresh_schedule"},
		{60, "DROP VIEW d.j", "d.j"},
		{36, "SELECT chrefresh_unschedule('d.v')", "d.v"},
	} {
		assert.Contains(t, s.Fails(c.code, c.sql), c.cause, c.sql)
	}
	s.As("team").Fails(497, schedule("d.k", rarely, "SELECT 1"))
	s.As("team").Fails(497, "SELECT chrefresh_unschedule('d.j')")
	s.Is("j\nv", "SELECT view FROM system.view_refreshes ORDER BY view")

	restart(t, s, "--trusted-users=ops")
	s.As("ops").Exec(schedule("d.k", rarely, "INSERT INTO d.out SELECT 1, currentUser()"))
	s.Refresh("d.k")
	s.Is("default", "SELECT note FROM d.out")
	restart(t, s)
	require.Contains(t, s.RefreshFails("d.k"), "no longer a trusted user")

	s.Exec("RENAME DATABASE d TO e")
	s.Is("[e e e]", "SELECT groupArray(database) FROM system.view_refreshes")
	s.Exec("DROP DATABASE e")
	s.Is("0", "SELECT count() FROM system.view_refreshes")
}

func TestAJobHoldsItsPlaceThroughItsMutation(t *testing.T) {
	s := start(t)
	s.Exec("SYSTEM STOP MERGES d.src",
		schedule("d.prune", rarely, "ALTER TABLE d.src DELETE WHERE x = 1 SETTINGS mutations_sync = 0"),
		schedule("d.count", "DEPENDS ON d.prune", "INSERT INTO d.out SELECT count(), '' FROM d.src"),
		"SYSTEM REFRESH VIEW d.prune")
	s.Await("1 0", "SELECT count(), (SELECT count() FROM system.processes WHERE query LIKE 'ALTER%') FROM system.mutations WHERE NOT is_done")
	s.Is("Running", tb.State("d.prune", "status"))
	s.Exec("SYSTEM START MERGES d.src")
	s.Await("2", "SELECT x FROM d.out")
}

func TestTheQueryLogSettlesAJobAfterACrash(t *testing.T) {
	s := start(t)
	s.Exec(schedule("d.j", rarely, "ALTER TABLE d.out UPDATE note = note || '!' WHERE 1"),
		"INSERT INTO d.out SELECT 1, 'a'", "SYSTEM STOP MERGES d.out", "SYSTEM REFRESH VIEW d.j")
	s.Await("1", "SELECT count() FROM system.mutations")
	s.Proxy.Kill()
	s.Direct.Exec("SYSTEM START MERGES d.out")
	restart(t, s)
	s.Await("[Success]", tb.History("d.j", "outcome"))
	s.Is("a!", "SELECT note FROM d.out")
}

func TestAJobOfUnknownOutcomeStops(t *testing.T) {
	s, gate := start(t), tb.NewGate(t)
	s.Exec(schedule("d.j", "EVERY 1 SECOND SETTINGS max_retries = 3", "INSERT INTO d.out SELECT x, '' FROM "+gate.Table))
	gate.AwaitReads(1)
	s.Server.Restart(t)
	client := s.As("default")
	client.Await("Disabled 1", tb.State("d.j", "status, reason LIKE '%unknown whether the statement ran%'"))
	reads, _ := gate.Counts()
	require.Equal(t, 1, reads)

	gate.Open()
	client.Exec("SYSTEM START VIEW d.j")
	client.Await("1", "SELECT count() > 0 FROM d.out")
	client.Is("1", "SELECT count() = uniqExact(scheduled_time) FROM system.view_refresh_log")
}

func TestCancelEndsAJobsStatement(t *testing.T) {
	s := start(t)
	const running = "SELECT count() FROM system.processes WHERE query_id LIKE 'job:%'"
	s.Exec(schedule("d.j", rarely, "SELECT sum(sleepEachRow(0.01)) FROM numbers(1000000000) SETTINGS max_block_size = 1"), "SYSTEM REFRESH VIEW d.j")
	s.Await("1", running)
	s.Exec("SYSTEM CANCEL VIEW d.j")
	require.Contains(t, s.Fails(730, "SYSTEM WAIT VIEW d.j"), "cancelled")
	s.Await("0", running)
}

func TestAJobsPasswordReachesNoTable(t *testing.T) {
	s := start(t)
	s.Exec(schedule("d.j", rarely, "INSERT INTO d.out SELECT 1, hex(encrypt('aes-128-ecb', 'a', 'sesame__sesame__'))"))
	s.Refresh("d.j")
	require.Contains(t, s.Text("SHOW CREATE d.j"), "[HIDDEN]")
	s.Exec(schedule("d.url", rarely, "SELECT * FROM url('http://ali:sesame@"+s.Server.HTTPAddr+"/nothing', CSV, 'x UInt64')"))
	s.RefreshFails("d.url")
	masksWhatTheServerKnows(t, s)
	s.Exec("SYSTEM FLUSH LOGS")
	for _, table := range []string{"chrefresh.state", "chrefresh.commands", "system.query_log", "system.tables WHERE database = 'chrefresh'", "system.view_refresh_log"} {
		s.Is("0", "SELECT countIf(position(toString(tuple(*)), 'ses' || 'ame__') > 0) FROM "+table)
	}
	s.Is("0", "SELECT countIf(position(query, 'ses' || 'ame') > 0) FROM system.query_log")
	s.Is("a", "SELECT decrypt('aes-128-ecb', unhex(note), 'sesame__sesame__') FROM d.out")
	require.NotContains(t, s.Proxy.Log(t), "sesame")
}

func TestAnErrorQuotesNoPassword(t *testing.T) {
	s := start(t)
	address := s.Server.HTTPAddr + "/nothing"
	s.Exec(schedule("d.token", rarely, "SELECT * FROM url('http://"+address+"?token=sesame', CSV, 'x UInt64')"),
		schedule("d.typo", rarely, "SELECT missing FROM d.src WHERE password = 'open''sesame'"),
		mv+"d.v REFRESH "+rarely+" SETTINGS max_retries = 0 EMPTY AS SELECT x FROM url('http://ali:sesame@"+address+"', CSV, 'x UInt64')")
	for name, cause := range map[string]string{"d.token": "404", "d.typo": "missing", "d.v": "[HIDDEN]@" + address} {
		message := s.RefreshFails(name)
		assert.Contains(t, message, cause)
		assert.NotContains(t, message, "sesame")
	}
	s.Is("3 0", "SELECT count(), countIf(exception LIKE '%sesame%') FROM system.view_refresh_log")
	s.Is("0", "SELECT count() FROM chrefresh.state WHERE value LIKE '%sesame%'")
	require.NotContains(t, s.Proxy.Log(t), "sesame")
}

func TestTheControlLog(t *testing.T) {
	s := start(t, tb.User{Name: "team", Grants: []string{"ALL ON team.*", "TABLE ENGINE ON *"}})
	s.Exec("CREATE DATABASE team", schedule("d.j", rarely, "SELECT 1"))
	team := s.As("team")
	team.Exec(mv+"team.v REFRESH "+rarely+" AS SELECT 1 AS x", "SYSTEM WAIT VIEW team.v", "ALTER TABLE team.v MODIFY COMMENT 'c'", "RENAME TABLE team.v TO team.w")
	team.Fails(497, "SYSTEM STOP VIEW d.j")
	s.Exec("SYSTEM STOP VIEWS", "DROP VIEW team.w", "SELECT chrefresh_unschedule('d.j')")
	const log = "SELECT user, view, action FROM system.view_control_log ORDER BY event_time, view"
	team.Is("team w CREATE\nteam w ALTER\nteam w RENAME\ndefault w STOP\ndefault w DROP", log)
	s.Is("[SCHEDULE STOP UNSCHEDULE]", "SELECT groupArray(action) FROM ("+log+") WHERE view = 'j'")
}
