package parser

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

func TestTimeFunctions(t *testing.T) {
	const others = ", 'refresh_to()', refresh_to, t.refresh_to() -- refresh_to()"
	usesTime, usesRange := UsesTime("SELECT Refresh_Time( /**/ )" + others)
	assert.Equal(t, [2]bool{true, false}, [2]bool{usesTime, usesRange})
	assert.Equal(t, "SELECT toDateTime(toUInt32(7))"+others, Times{Slot: 7}.Fix("SELECT Refresh_Time( /**/ )"+others))

	const query = "SELECT 1 WHERE ts >= refresh_from() AND ts < refresh_to()"
	usesTime, usesRange = UsesTime(query)
	assert.Equal(t, [2]bool{false, true}, [2]bool{usesTime, usesRange})
	assert.Equal(t, "SELECT 1 WHERE ts >= toDateTime(toUInt32(0)) AND ts < toDateTime64(toUInt32(8), 0)", Times{From: -1, To: 8, HasFractions: true}.Fix(query))
	assert.Equal(t, "SELECT 1 WHERE ts >= toDateTime(toUInt32(0)) AND ts < toDateTime(toUInt32(8))", Times{From: -1, To: 8}.Fix(query))
}

func TestStatementSettings(t *testing.T) {
	assert.Equal(t, map[string]string{"a": "1", "b": "it's", "c": "0", "e": "-2"},
		StatementSettings("SELECT 1 SETTINGS z = 1 UNION ALL SELECT (SELECT 1 SETTINGS y = 1) SETTINGS a = True, b = 'it''s', c = 'false', d = DEFAULT, e = -2"))
	assert.Empty(t, StatementSettings("SELECT 1 SETTINGS z = 1 UNION ALL SELECT 2"))
}

func TestTheUsersName(t *testing.T) {
	const others = ", user, t.user(), 'user()', 1 AS current_user"
	assert.Equal(t, "SELECT  toString('o\\'b')"+others, FixUser("SELECT `currentUser`( )"+others, "o'b"))
	assert.False(t, CallsUser("SELECT 1"+others))
	assert.True(t, CallsUser("SELECT CURRENT_USER"))
}

func TestReaches(t *testing.T) {
	for sql, want := range map[string]Reach{
		"SELECT 1 FROM (SELECT 1 WHERE x IN d.t)":         {Name: chsql.Name{Database: "d", Table: "t"}},
		"SELECT globalIn(x, t)":                           {Name: chsql.Name{Table: "t"}},
		"SELECT 1 FROM above(m = 1)":                      {Name: chsql.Name{Table: "above"}},
		"SELECT 1 FROM merge(currentDatabase(), '^t')":    {Name: chsql.Name{Table: "^t"}, IsTablePattern: true},
		"SELECT 1 FROM merge(REGEXP('d'), lower('T'))":    {Name: chsql.Name{Database: "d"}, IsDatabasePattern: true, IsTablePattern: true},
		"SELECT 1 FROM remote('h', d.t, 'u', '[HIDDEN]')": {Name: chsql.Name{Database: "d", Table: "t"}, Remote: true},
		"`Distributed`('{c}', 'a.b', 't', rand())":        {Name: chsql.Name{Database: "a.b", Table: "t"}, Remote: true, IsCluster: true, Cluster: "{c}"},
		"CREATE TABLE x (a UInt8) AS cluster(c, 'd.t')":   {Name: chsql.Name{Database: "d", Table: "t"}, Remote: true, IsCluster: true, Cluster: "c"},
		"SELECT 1 FROM cluster(c, view(SELECT 1))":        {Remote: true, IsCluster: true, Cluster: "c"},
		"SELECT 1 FROM remote(c, d, t)":                   {Name: chsql.Name{Database: "d", Table: "t"}, Remote: true, IsCluster: true, Cluster: "c"},
		"SELECT 1 FROM cluster(c, merge('^t'), k)":        {Remote: true, IsCluster: true, Cluster: "c"},
		"SELECT 1 FROM s3Cluster('c', 'url')":             {Name: oneRow(), Remote: true, IsCluster: true, Cluster: "c"},
		"Buffer('d', 't', 1)":                             {Name: chsql.Name{Database: "d", Table: "t"}},
	} {
		found, ok := Reaches(sql)
		assert.True(t, ok)
		assert.Contains(t, found, want, sql)
	}
}

func TestQuerySettings(t *testing.T) {
	for query, want := range map[string]map[string]string{
		"SELECT settings FROM (SELECT 1 SETTINGS inner = 1)":                 {},
		"SELECT 1 settings max_memory_usage = '10G', `b` = -1":               {"max_memory_usage": "'10G'", "b": "-1"},
		"((SELECT 1 SETTINGS a = 1) UNION ALL (SELECT 2 SETTINGS b = true))": {"a": "1", "b": "true"},
		"SELECT 1 SETTINGS a = 1 UNION ALL SELECT 2 SETTINGS a = 2":          {"a": "2"},
	} {
		assert.Equal(t, want, QuerySettings(query), query)
	}
}

func TestSources(t *testing.T) {
	for _, c := range []struct {
		query, tables string
		complete      bool
	}{
		{"SELECT 1", "", true},
		{"SELECT * FROM a JOIN e.`b c` AS x USING k, a # FROM z\nWHERE s = $$'$$", "d.a, e.`b c`", true},
		{"WITH t AS (SELECT * FROM t), u AS (SELECT 1) SELECT * FROM t, u UNION ALL SELECT (SELECT 1 FROM e.u)", "d.t, e.u", true},
		{"SELECT extract(DAY FROM x) FROM a ARRAY JOIN y WHERE k IN e.b AND k IN (SELECT k FROM c)", "d.a, e.b, d.c", true},
		{"SELECT * FROM a WHERE ts < refresh_to()", "d.a", true},
		{"SELECT * FROM a WHERE k IN b", "d.a", false},
		{"SELECT * FROM a, numbers(3)", "d.a", false},
		{"SELECT dictGet('x', 'y', k) FROM a", "d.a", false},
		{"SELECT in(k, e.b) FROM a", "d.a", false},
		{"FROM a SELECT 1", "d.a", false},
		{"SELECT " + strings.Repeat("(", 100_000), "", false},
		{"SELECT " + strings.Repeat("NOT ", 200_000) + "1 FROM a", "d.a", false},
	} {
		tables, complete := Sources(c.query, "d")
		assert.Equal(t, c.tables, chsql.List(tables, chsql.Name.String), "%.80s", c.query)
		assert.Equal(t, c.complete, complete, "%.80s", c.query)
	}
}

func TestFunctions(t *testing.T) {
	assert.Equal(t, []string{"f", "g h", "sum", "arrayMap", "negate", "numbers"},
		Functions("SELECT f(f (1)), `g h`(), 'no()', * APPLY sum, arrayMap(negate, a), arrayMap(x -> x, a) FROM numbers(1) WHERE (a) IN (1)"))
}

func TestSplitSubqueries(t *testing.T) {
	mark := func(subquery string) string { return "<" + subquery + ">" }
	for expr, want := range map[string]string{
		"count() > 0 AND uniqExact(id) = count() -- all":           "count() > 0 AND uniqExact(id) = count()",
		"count() >= 0.9 * (select count() FROM (SELECT 1))":        "count() >= 0.9 * (<select count() FROM (SELECT 1)>)",
		"f((WITH 1 AS a SELECT a), x IN (FROM t SELECT 1))":        "f((<WITH 1 AS a SELECT a>), x IN (<FROM t SELECT 1>))",
		"x NOT IN ((SELECT 1) UNION ALL (SELECT 2))":               "x NOT IN (<(SELECT 1) UNION ALL (SELECT 2)>)",
		"max(ts) > now() - INTERVAL 1 DAY ? min(from) IS NULL : 0": "max(ts) > now() - INTERVAL 1 DAY ? min(from) IS NULL : 0",
		"count(*) FILTER (WHERE x) NOT BETWEEN 1 AND 2":            "count(*) FILTER (WHERE x) NOT BETWEEN 1 AND 2",
	} {
		got, err := SplitSubqueries(expr, mark)
		require.NoError(t, err, expr)
		assert.Equal(t, want, got)
	}
	for _, expr := range []string{
		"", "1, 2", "1 FROM t", "1 UNION ALL SELECT 2", "1 SETTINGS a = 1", "1) OR (1", "1;", "1 +", "SELECT 1", "1 AS x",
		"f(1, SELECT x FROM t)", "1 + FROM t", "1 /*", "1 FORMAT TSV",
	} {
		_, err := SplitSubqueries(expr, mark)
		assert.Equal(t, chsql.SyntaxError, codeOf(err), expr)
	}
}

func TestCheckQuery(t *testing.T) {
	for _, query := range []string{"SELECT ')' -- (", `SELECT '\'', "a""(", {p:Enum('(' = 1)}`, "SELECT a$b$"} {
		assert.NoError(t, CheckQuery(query), query)
	}
	for _, query := range []string{"", "SELECT 1;", "SELECT 1) (", "SELECT [(])", `SELECT '\'`, "SELECT 1 #(", "SELECT $a", "SELECT {p:A)(}"} {
		assert.Equal(t, chsql.SyntaxError, codeOf(CheckQuery(query)), query)
	}
}
