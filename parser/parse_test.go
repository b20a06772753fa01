package parser

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
)

const (
	mv     = "CREATE MATERIALIZED VIEW v "
	hourly = mv + "REFRESH EVERY 1 HOUR "
)

func testParams() map[string]string {
	return map[string]string{
		"db": "my db", "t": "a`b", "s": `it's\ta\\`, "n": "5", "a": `['x\'y']`, "null": `\N`,
		"sys": "system", "vr": "view_refreshes", "evil": "') PARALLEL WITH DROP TABLE t --",
	}
}

func name(database, table string) chsql.Name { return chsql.Name{Database: database, Table: table} }

func everyHour() view.Clause {
	return view.Clause{Schedule: view.Schedule{Kind: view.Every, Period: view.Interval{Seconds: 3600}}}
}

func codeOf(err error) chsql.Code {
	if err == nil {
		return 0
	}
	return chsql.AsError(err).Code
}

func mustParse[T Statement](t *testing.T, sql string) T {
	t.Helper()
	statement, err := Parse(sql, testParams())
	require.NoError(t, err, sql)
	require.IsType(t, *new(T), statement, sql)
	require.True(t, MayBeOurs([]byte(sql)), sql)
	return statement.(T)
}

func notOurs() []string {
	return []string{
		"", ";", "-- nothing", "SELECT 1", "SELECT 'CREATE MATERIALIZED VIEW v REFRESH EVERY 1 HOUR'",
		"/* SYSTEM STOP VIEWS */ SELECT 1", "SELECT chrefresh FROM t", "SELECT 'unclosed",
		mv + "TO t AS SELECT refresh FROM s", mv + "TO refresh AS SELECT refresh after, 1 FROM s",
		mv + "(refresh Int8) ENGINE = MergeTree ORDER BY refresh AS SELECT 1 AS refresh",
		mv + "TO t AS SELECT 1 FROM a JOIN refresh depends ON a.x = depends.x",
		"CREATE MATERIALIZED VIEW refresh TO t AS SELECT 1", "CREATE MATERIALIZED VIEW d.refresh AS SELECT 1",
		mv + "ON CLUSTER refresh TO t AS SELECT 1", "EXPLAIN AST " + hourly + "AS SELECT 1",
		"CREATE TABLE t (x Int8) ENGINE = Memory", "CREATE OR REPLACE FUNCTION f AS x -> x",
		"SYSTEM STOP MERGES", "SYSTEM START MERGES d.t", "SYSTEM STOP TTL MERGES", "SYSTEM STOP LISTEN TCP",
		"SYSTEM WAIT LOADING PARTS t", "SYSTEM FLUSH LOGS", "SYSTEM RESUME VIEW v",
		"SYSTEM STOP DISTRIBUTED SENDS",
		"SHOW TABLES", "SHOW CREATE DATABASE d", "SHOW CREATE USER", "SHOW CREATE SETTINGS PROFILE p",
		"SHOW CREATE TEMPORARY TABLE t", "SHOW CREATE ROW POLICY p ON t", "SHOW CREATE TABLE",
		"DROP USER u", "DROP TEMPORARY TABLE t", "DROP TABLE", "DROP TABLE a.b.c", "DROP MATERIALIZED VIEW v",
		"DROP TABLE a; DROP TABLE b", "DROP TABLE {unset:Identifier}", "RENAME DICTIONARY a TO b",
		"ALTER TABLE t DELETE WHERE 1", "ALTER TABLE t DROP PARTITION 1", "TRUNCATE TABLE t", "EXISTS TABLE t", "ALTER USER u DEFAULT ROLE r",
		"ALTER TABLE t UPDATE s = 'MODIFY QUERY' WHERE 1", "ALTER DATABASE d MODIFY COMMENT 'x'",
		"INSERT INTO t VALUES ('PARALLEL WITH " + hourly + "')",
		"INSERT INTO t FORMAT TSV\n1 PARALLEL WITH " + hourly + "AS SELECT 1",
	}
}

func TestStatementsThatAreNotOurs(t *testing.T) {
	for _, sql := range notOurs() {
		statement, err := Parse(sql, testParams())
		assert.NoError(t, err, sql)
		assert.True(t, statement == nil, "%s gave %#v", sql, statement)
	}
}

func refusals() map[string]chsql.Code {
	return map[string]chsql.Code{
		"SELECT 1 PARALLEL WITH " + hourly + "AS SELECT 1":                                      48,
		"optimize table t parallel/**/with " + strings.ToLower(hourly) + "as select 1":          48,
		"DROP TABLE t PARALLEL WITH DROP TABLE u PARALLEL WITH " + hourly + "AS SELECT 1":       48,
		"INSERT INTO t SELECT format x FROM s PARALLEL WITH " + hourly + "AS SELECT 1":          48,
		"INSERT INTO t VALUES PARALLEL WITH " + hourly + "AS SELECT 1":                          48,
		"INSERT INTO t FORMAT CSV PARALLEL WITH " + hourly + "AS SELECT 1":                      48,
		"EXPLAIN SELECT 1 PARALLEL WITH " + hourly + "AS SELECT 1":                              48,
		"EXECUTE AS u " + hourly + "AS SELECT 1":                                                48,
		"EXECUTE AS u@'h' CREATE DEFINER = view MATERIALIZED VIEW v REFRESH DEPENDS ON w AS ()": 48,
		hourly + "AS SELECT 1 PARALLEL WITH DROP TABLE other.t":                                 48,
		hourly + "ENGINE = Log PARALLEL WITH DROP TABLE t":                                      48,
		"SYSTEM STOP VIEW v PARALLEL WITH SELECT 1":                                             48,

		hourly + "AS SELECT 1) UNION ALL (SELECT 2":         62,
		hourly + "AS SELECT 1; DROP TABLE t":                62,
		hourly + "AS SELECT (1]":                            62,
		hourly + "AS SELECT 1 /* /* */":                     62,
		hourly + "AS SELECT $x$":                            62,
		hourly + "(`a` Int8 DEFAULT $x$) AS SELECT 1":       62,
		hourly + "AS SELECT 1\x00":                          62,
		hourly + "AS DROP TABLE t":                          62,
		hourly + "AS SELECT":                                62,
		hourly + "AS other.t":                               62,
		hourly + "ENGINE = Log CLONE AS t AS SELECT 1":      62,
		hourly + "ORDER BY x TO t AS SELECT 1":              62,
		hourly + "ORDER BY x + AS t AS SELECT 1":            62,
		hourly + "(x Int8,, y Int8) AS SELECT 1":            62,
		hourly + "DEFINER = '' AS SELECT 1":                 62,
		hourly + "DEFINER =":                                62,
		mv + "TO t AS SELECT 1 FROM s REFRESH EVERY 1 HOUR": 62,

		hourly + "AS SELECT {unset:UInt8}":                                  456,
		"CREATE MATERIALIZED VIEW {unset:Identifier} REFRESH AFTER 1 S AS ": 456,
		"SYSTEM STOP VIEW {unset:Identifier}":                               456,
		"SELECT chrefresh({unset:String})":                                  456,

		"SELECT chrefresh()":         36,
		"SELECT chrefresh('a', 'b')": 36,
		"SELECT chrefresh('mysql(''h'', ''d'', ''t'', ''u'', ''p'')' || 'b')": 36,
		"SELECT chrefresh_rollback(d.v)":                                      36,
		"SELECT chrefresh_backfill('v', '')":                                  36,
		"SELECT chrefresh('a'), 1":                                            62,
		"SELECT chrefresh('a') FROM t":                                        62,
		"SELECT chrefresh('a'":                                                62,
		"(SELECT chrefresh('a'))":                                             62,
	}
}

func TestRefusals(t *testing.T) {
	for sql, code := range refusals() {
		statement, err := Parse(sql, testParams())
		assert.Equal(t, code, codeOf(err), "%s\n%v", sql, err)
		assert.True(t, statement == nil, sql)
		assert.True(t, MayBeOurs([]byte(sql)), sql)
	}
}

func TestSyntaxErrorSaysWhereAndWhat(t *testing.T) {
	_, err := Parse("CREATE MATERIALIZED VIEW `é`\r\nREFRESH /*é*/ EVERY 1 HUOR AS SELECT 1", nil)
	require.EqualError(t, err, "Code: 62. Syntax error at position 55 (line 2, column 23): "+
		"found HUOR, expected SECOND, MINUTE, HOUR, DAY, WEEK, MONTH, QUARTER or YEAR")
}

func TestErrorsNeverShowAString(t *testing.T) {
	for _, secret := range []string{"'hunter2'", `"hunter2"`, "$$hunter2$$", "'hunter2", "‘hunter2", "x'hunter2'", "/* hunter2"} {
		for _, form := range []string{
			mv + "REFRESH EVERY %", hourly + "% AS SELECT 1", hourly + "AS %", "SYSTEM STOP VIEWS %",
			hourly + "SETTINGS priority = % AS SELECT 1", hourly + "SETTINGS publish_if = $q$a %$q$ AS SELECT 1",
			hourly + "SETTINGS timeout = % AS SELECT 1", "SELECT chrefresh('a' %)",
		} {
			sql := strings.Replace(form, "%", secret, 1)
			_, err := Parse(sql, nil)
			require.Error(t, err, sql)
			assert.NotContains(t, err.Error(), "hunter2", sql)
		}
	}
}

func TestLimits(t *testing.T) {
	long := strings.Repeat("1,", maxSize/2) + "1"
	nested := func(n int) string { return strings.Repeat("(", n) + "1" + strings.Repeat(")", n) }
	var tags strings.Builder
	for i := range 100 {
		tags.WriteString(" $t" + strings.Repeat("a", i) + "$,")
	}
	for _, c := range []struct {
		sql  string
		code chsql.Code
	}{
		{hourly + "AS SELECT " + nested(maxDepth), 0},
		{hourly + "AS SELECT " + nested(maxDepth+1), chsql.TooDeepRecursion},
		{hourly + "AS SELECT " + long, chsql.SyntaxError},
		{hourly + "AS SELECT " + strings.Repeat("{big:String},", 3) + "1", chsql.SyntaxError},
		{"SELECT " + long + " PARALLEL WITH " + hourly + "AS SELECT 1", chsql.SyntaxError},
		{"SELECT " + tags.String() + "1 PARALLEL WITH " + hourly + "AS SELECT 1", chsql.SyntaxError},
		{"SELECT 1 FROM system.view_refreshes WHERE x IN (" + long + ")", chsql.SyntaxError},
		{"SELECT 1 FROM " + strings.Repeat("view_refreshes, ", maxReferences+1) + "t", chsql.BadArguments},
		{"SELECT " + long, 0},
		{"SELECT {column:Identifier}, 'view_refreshes', " + long, 0},
		{"INSERT INTO t VALUES (" + long + ", 'view_refreshes')", 0},
	} {
		_, err := Parse(c.sql, map[string]string{"big": long[:maxSize/2]})
		assert.Equal(t, c.code, codeOf(err), "%.80s\n%v", c.sql, err)
	}
}

func TestParseName(t *testing.T) {
	for text, want := range map[string]chsql.Name{
		"v": name("", "v"), "d . v": name("d", "v"), "`a.b`.\"c\"\"d\"": name("a.b", `c"d`), "d.1v": name("d", "1v"),
	} {
		got, err := ParseName(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got)
	}
	for _, text := range []string{"", "a.b.c", "a b", "a.", "``", "a;", "'a'"} {
		_, err := ParseName(text)
		assert.Equal(t, chsql.SyntaxError, codeOf(err), text)
	}
}
