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
	bound, usesTime, usesRange := BindTime("SELECT Refresh_Time( /**/ )" + others)
	assert.Equal(t, "SELECT toDateTime({chrefresh_time:UInt32})"+others, bound)
	assert.True(t, usesTime)
	assert.False(t, usesRange)

	const query = "SELECT 1 WHERE ts >= refresh_from() AND ts < refresh_to()"
	bound, usesTime, usesRange = BindTime(query)
	assert.Equal(t, "SELECT 1 WHERE ts >= toDateTime({chrefresh_from:UInt32}) AND ts < toDateTime64({chrefresh_to:UInt32}, 0)", bound)
	assert.False(t, usesTime)
	assert.True(t, usesRange)
	assert.Equal(t, query, UnbindTime(bound))
	assert.Equal(t, "SELECT 1 WHERE ts >= toDateTime(toUInt32(0)) AND ts < toDateTime(toUInt32(8))", FixTime(query, 7, -1, 8))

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
