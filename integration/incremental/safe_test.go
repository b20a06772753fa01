package incremental

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

func TestPublishIf(t *testing.T) {
	b := start(t, tb.Config{})
	b.Exec("USE d")
	b.create("d.v", yearly+"SETTINGS publish_if = 'count() > 0 AND uniqExact(x) = count() -- keys' (x UInt64) ORDER BY x AS SELECT x FROM d.src")
	b.create("d.steady", yearly+"SETTINGS publish_if = 'count() >= (SELECT count() FROM steady)' ORDER BY x AS SELECT x FROM d.src")
	b.create("d.each", yearly+"SETTINGS publish_if = 'x < 10 AND refresh_time() > 0' APPEND ENGINE = Log AS SELECT x FROM d.src")
	b.create("d.unknown", yearly+"SETTINGS publish_if = 'maxOrNull(x) > 0' ORDER BY x AS SELECT x FROM d.src")

	pair := "min(x), max(x)"
	if b.Server.Version.Before("25.5") { // which describes such a subquery as its first column
		pair = "(" + pair + ")"
	}
	for i, condition := range []string{
		"max(x) = (SELECT least((SELECT max(x) FROM src), (SELECT 9)))",
		"(min(x), max(x)) = (SELECT " + pair + " FROM src)",
		"(x, 1) IN (SELECT x, 1 FROM src) AND x NOT IN (SELECT toNullable(7))",
		"EXISTS (SELECT 1 FROM src) AND (SELECT x FROM src WHERE 0) IS NULL",
		"(SELECT refresh_time() + 1) > refresh_time()",
	} {
		b.create(fmt.Sprint("d.c", i), yearly+"SETTINGS publish_if = '"+condition+"' ENGINE = Memory AS SELECT x FROM d.src")
	}

	b.Exec("INSERT INTO d.src VALUES (3), (10)")
	require.Contains(t, b.RefreshFails("d.v"), "publish_if is false, so the old rows stay: count() > 0")
	b.RefreshFails("d.each")
	b.Refresh("d.steady")
	b.Exec("TRUNCATE TABLE d.src")
	for name, rows := range map[string]string{"d.v": "3", "d.steady": "5", "d.unknown": "3"} {
		require.Contains(t, b.RefreshFails(name), "publish_if is false")
		b.Is(rows, "SELECT count() FROM "+name)
	}
	b.Is("3", "SELECT count() FROM d.each")
	b.Exec("ALTER TABLE d.v RESET SETTING publish_if")
	b.Refresh("d.v")
	b.Is("0", "SELECT count() FROM d.v")

	// It sees the range's rows alone, and holds the watermark back with them.
	b.create("d.range", byDay+", publish_if = 'min(n) > 0 AND min(day) >= toDate(refresh_from())' ORDER BY k"+daily)
	b.Exec("INSERT INTO d.events VALUES ('2024-02-04 00:00:00', 0, -100)")
	b.clock("2024-02-05 00:00:00")
	b.RefreshFails("d.range")
	b.watermark("d.range", "2024-02-03 12:00:00")
	b.Is("52", "SELECT sum(n) FROM d.range")
	b.Exec("DELETE FROM d.events WHERE n < 0")
	b.Refresh("d.range")
	b.current("d.range")
	b.Direct.Await("0", tb.Staged)
}

func (b bed) rollback(name string) {
	b.t.Helper()
	b.Is("Ok", "SELECT chrefresh_rollback('"+name+"')")
	b.Is("Disabled", tb.State(name, "status"))
}

func TestRollbackOfAWholeResult(t *testing.T) {
	b := start(t, tb.Config{})
	const keep = yearly + "SETTINGS keep_versions = 2 "
	b.Exec("CREATE TABLE d.t (n UInt64) ORDER BY n")
	b.create("d.v", keep+"ORDER BY n AS SELECT count() AS n FROM d.src")
	b.create("d.to", keep+"TO d.t AS SELECT count() AS n FROM d.src")
	require.Contains(t, b.Fails(36, "SELECT chrefresh_rollback('d.v')"), "no earlier result")
	for range 3 {
		b.Exec("INSERT INTO d.src VALUES (0)")
		b.Refresh("d.v")
		b.Refresh("d.to")
	}
	b.Direct.Await("4", tb.Staged)
	b.Proxy.Restart(t)
	b.Await("2", "SELECT count() FROM system.view_refreshes")
	for _, name := range []string{"d.v", "d.to"} {
		for _, want := range []string{"5", "4"} {
			b.rollback(name)
			b.Is(want, "SELECT n FROM "+name)
		}
		b.Fails(36, "SELECT chrefresh_rollback('"+name+"')")
		b.Refresh(name)
		b.Is("6", "SELECT n FROM "+name)
	}

	b.Exec("ALTER TABLE d.v MODIFY QUERY SELECT count() AS n, 'new' AS m FROM d.src")
	b.Refresh("d.v")
	b.rollback("d.v")
	b.Is("6", "SELECT * FROM d.v")
	b.Refresh("d.v")
	b.Is("6 new", "SELECT * FROM d.v")

	b.Exec("DROP VIEW d.v", "ALTER TABLE d.to RESET SETTING keep_versions")
	b.Direct.Await("0", tb.Staged)
}

func TestRollbackOfARange(t *testing.T) {
	b := start(t, tb.Config{})
	const keep = byDay + ", keep_versions = 3 PARTITION BY toYYYYMM(day) ORDER BY k"
	b.create("d.v", keep+daily)
	b.create("d.child", " REFRESH DEPENDS ON d.v SETTINGS range_column = 'day' ORDER BY day"+
		" AS SELECT day, k, n FROM d.v WHERE day >= refresh_from() AND day < refresh_to()")
	b.Exec("INSERT INTO d.events VALUES ('2024-02-03 13:00:00', 0, 1000)")
	b.clock("2024-02-05 00:00:00")
	b.Refresh("d.v")
	b.Await("1064", "SELECT sum(n) FROM d.child")
	b.rollback("d.v")
	b.Is("52", "SELECT sum(n) FROM d.v")
	b.watermark("d.v", "2024-02-03 12:00:00")

	b.Exec("DELETE FROM d.events WHERE n = 1000", "SYSTEM START VIEW d.v")
	b.Refresh("d.v")
	b.current("d.v")
	b.Await("64", "SELECT sum(n) FROM d.child")

	// A result from before the view was replaced cannot be carried on range by range.
	b.Exec("CREATE OR REPLACE MATERIALIZED VIEW d.v"+byDay+", keep_versions = 3 ORDER BY day"+daily, "SYSTEM WAIT VIEW d.v")
	b.rollback("d.v")
	b.rollback("d.v")
	b.Is("52", "SELECT sum(n) FROM d.v")
	b.Refresh("d.v")
	b.current("d.v")

	// Nor does one from before a column was added stand in the way, be it of the
	// old table or, the second time, of the new.
	columns := "sum(n) AS n"
	for i, now := range []string{"2024-02-05 12:00:00", "2024-02-06 12:00:00"} {
		columns += fmt.Sprint(", 1 AS added", i)
		b.Exec("ALTER TABLE d.v MODIFY QUERY" + strings.NewReplacer(" AS SELECT", " SELECT", "sum(n) AS n", columns).Replace(daily))
		b.rollback("d.v")
		b.clock(now)
		b.Refresh("d.v")
		b.Refresh("d.v")
		b.current("d.v")
		b.Is("1", fmt.Sprintf("SELECT max(added%d) FROM d.v", i))
	}
}

func TestSettingsGiveNoRights(t *testing.T) {
	b := start(t, tb.Config{Users: []tb.User{
		{Name: "ann", Grants: []string{"ALL ON d.*", "TABLE ENGINE ON *"}, XML: "<databases><d><src><filter>x = 1</filter></src></d></databases>"},
		{Name: "bob", Grants: []string{"SELECT, ALTER VIEW MODIFY REFRESH, SYSTEM VIEWS ON d.*"}},
		{Name: "eve", Grants: []string{"SELECT ON d.*"}},
	}}, "--trusted-users=default")
	ann := bed{&tb.Stack{Client: b.As("ann"), Direct: b.Direct}, t}
	b.Exec("CREATE DATABASE secret", "CREATE TABLE secret.t (x UInt64, t DateTime) ORDER BY x", "INSERT INTO secret.t SELECT 1, '2024-02-02'",
		"CREATE DICTIONARY secret.dict (x UInt64, t DateTime DEFAULT 1706832000) PRIMARY KEY x SOURCE(NULL()) LAYOUT(FLAT()) LIFETIME(0)",
		"CREATE FUNCTION peek AS x -> dictGet('secret.dict', 't', toUInt64(x))")
	const lookUp = "dictGet(''secret.dict'', ''t'', toUInt64(1))"
	settings := func(setting string) string { return yearly + "SETTINGS range_column = 'day', " + setting + " " }
	for _, setting := range []string{
		"publish_if = 'count() > (SELECT count() FROM secret.t)'",
		"publish_if = 'max(k) IN (SELECT x FROM secret.t)'",
		"publish_if = 'max(k) IN secret.t'",
		"publish_if = 'in(max(k), secret.t)'",
		"publish_if = 'EXISTS (SELECT 1 FROM secret.t)'",
		"publish_if = '" + lookUp + " > 0'",
		"publish_if = '(SELECT " + lookUp + ") > 0'",
		"publish_if = 'peek(1) > 0'",
		"publish_if = '(SELECT peek(1)) > 0'",
		"publish_if = '(SELECT count() FROM chrefresh." + b.Text("SELECT min(name) FROM system.tables WHERE database = 'chrefresh'") + ") > 0'",
		"complete_until = 'SELECT max(t) FROM secret.t'",
		"complete_until = '" + lookUp + "'",
		"complete_until = 'peek(1)'",
	} {
		assert.Equal(t, 497, tb.Code(ann.Try(mv+"d.v"+settings(setting)+"ORDER BY k"+daily)), setting)
	}
	for _, setting := range []string{
		"publish_if = '1) FROM secret.t WHERE (1'", "complete_until = 'SELECT now()) UNION ALL (SELECT t FROM secret.t'",
	} {
		ann.Fails(62, mv+"d.v"+settings(setting)+"ORDER BY k"+daily)
	}

	// What the server does not analyse at CREATE, it must refuse at the refresh.
	for _, setting := range []string{
		"complete_until = 'SELECT now() WHERE 1 IN (SELECT x FROM secret.t)'",
		"publish_if = '(SELECT count() FROM d.v, secret.t) >= 0'", "complete_until = 'SELECT max(t) FROM d.v, secret.t'",
	} {
		if err := ann.Try(mv + "d.v" + settings(setting) + "ORDER BY k EMPTY" + daily); err != nil { // some versions do
			assert.Equal(t, 497, tb.Code(err), setting)
			continue
		}
		assert.Contains(t, ann.RefreshFails("d.v"), "Code: 497", setting)
		ann.Exec("DROP VIEW d.v")
	}

	// The definer's row policy holds, and a function that is changed later gains nothing.
	b.Exec("CREATE FUNCTION later AS x -> toDateTime('2024-02-01')")
	ann.create("d.v", settings("keep_versions = 1, publish_if = '(SELECT count() FROM d.src) = 1', complete_until = 'later(1)'")+"ORDER BY k"+daily)
	b.Exec("CREATE OR REPLACE FUNCTION later AS x -> peek(x)", "SYSTEM REFRESH VIEW d.v")
	_ = b.Try("SYSTEM WAIT VIEW d.v") // the server may keep the old body, or refuse the new
	b.watermark("d.v", "2024-02-01 00:00:00")

	// Another's view lends its definer to nobody, and keeps no trust when it changes hands.
	b.create("d.trusted", settings("keep_versions = 1, publish_if = 'empty(currentRoles())'")+"ORDER BY k"+daily)
	b.Refresh("d.trusted")
	bob, eve := b.As("bob"), b.As("eve")
	for _, setting := range []string{"publish_if = 'count() > 0'", "complete_until = 'now()'"} {
		require.Contains(t, bob.Fails(497, "ALTER TABLE d.trusted MODIFY"+settings(setting)), "SET DEFINER")
	}
	bob.Fails(497, "SELECT chrefresh_rollback('d.trusted')")
	eve.Fails(497, "SELECT chrefresh_backfill('d.trusted', '2024-01-01', '2024-02-01')")
	ann.Exec("ALTER TABLE d.trusted MODIFY SQL SECURITY DEFINER DEFINER = ann")
	require.Contains(t, ann.RefreshFails("d.trusted"), "the function currentRoles")
}

func TestADefaultThatIsSlippedInIsNotEvaluated(t *testing.T) {
	b := start(t, tb.Config{})
	gate, query := gated(t)
	b.create("d.v", byDay+" ORDER BY k"+query)
	b.Direct.Exec("CREATE TABLE d.other (k UInt8, word String) ENGINE = Join(ANY, LEFT, k)", "INSERT INTO d.other VALUES (0, 'secret')",
		"ALTER TABLE d.v ADD COLUMN note String DEFAULT 'plain'") // which the old parts compute when they are read
	gate.Close()
	b.Exec("SYSTEM REFRESH VIEW d.v")
	gate.AwaitReads(2)
	b.Exec("SYSTEM PAUSE VIEW d.v")
	b.Direct.Exec("ALTER TABLE d.v MODIFY COLUMN note String DEFAULT joinGet('d.other', 'word', k)")
	gate.Open()
	b.Await("Paused", tb.State("d.v", "status"))
	b.Direct.Exec("ALTER TABLE d.v MODIFY COLUMN note String DEFAULT 'plain'")
	b.Exec("SYSTEM START VIEW d.v", "SYSTEM WAIT VIEW d.v")
	b.Is("plain", "SELECT DISTINCT note FROM d.v")
}

func TestSettingsThatCannotWorkAreRefused(t *testing.T) {
	b := start(t, tb.Config{})
	const whole = " AS SELECT toDate(ts) AS day FROM d.events"
	for _, c := range []struct {
		code            int
		sql, cause, fix string
	}{
		{36, "priority = 1" + daily, "would replace all others", "add APPEND, or set range_column"},
		{36, "range_column = 'day'" + whole, "is for incremental views", "filter the source"},
		{36, "delay = 5 APPEND" + whole, "delay is for incremental views", "remove the setting"},
		{36, clocked + whole, "complete_until is for incremental views", "remove the setting"},
		{36, "range_column = 'day' APPEND" + daily, "APPEND only adds", "remove one"},
		{36, "lookback = 5 APPEND" + daily, "the same rows again", "delay"},
		{36, "range_column = 'day', max_step = '1 DAY'" + daily, "needs start_from", "set start_from"},
		{36, "range_column = 'day', align = '1 HOUR'" + daily, "split the days", "whole days"},
		{36, "range_column = 'day', align = '1 HOUR' (day DATE, k UInt8, n Int64)" + daily, "split the days", "whole days"},
		{8, "range_column = 'dya'" + daily, "dya is not a column", ""},
		{36, "range_column = 'k'" + daily, "has the type UInt8", "add a column"},
		{36, "range_column = 'day' (day String, k UInt8, n Int64)" + daily, "has the type String", "add a column"},
		{36, "range_column = 'days' AS SELECT [toDate(ts)] AS days FROM d.events WHERE" + inRange, "Array(Date)", "add a column"},
		{36, "range_column = 'day' ENGINE = Memory" + daily, "engine Memory", "use a MergeTree"},
		{36, "range_column = 'day', skip_if_unchanged = 1" + daily, "cannot skip a new range", "remove it"},
		{36, "keep_versions = 1 APPEND" + whole, "APPEND replaces none", "remove one"},
		{36, "range_column = 'day', complete_until = 'SELECT 1'" + daily, "complete_until", "one date or time"},
		{36, "range_column = 'day', complete_until = 'SELECT now(), now() + 1'" + daily, "complete_until", "one date or time"},
		{60, "range_column = 'day', complete_until = 'SELECT t FROM d.none'" + daily, "complete_until", "d.none"},
		{47, "publish_if = 'max(dya) > 0'" + whole, "publish_if", "dya"},
		{43, "publish_if = 'max(toString(day))' (day Date)" + whole, "publish_if", "String"},
		{62, "publish_if = 'count() >'" + whole, "publish_if", "expression"},
		{62, "publish_if = 'SELECT count() > 0'" + whole, "publish_if", "expression"},
	} {
		message := b.Fails(c.code, mv+"d.v"+yearly+"SETTINGS "+c.sql)
		assert.Contains(t, message, c.cause, c.sql)
		assert.Contains(t, message, c.fix, c.sql)
	}
	b.Is("0", "SELECT count() FROM system.view_refreshes")
	b.Direct.Await("0", tb.Hidden)

	b.create("d.v", byDay+daily)
	require.Contains(t, b.Fails(36, "ALTER TABLE d.v RESET SETTING range_column"), "add APPEND, or set range_column")
}
