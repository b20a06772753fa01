package parser

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

func tableOf(t *testing.T, definition string) Table {
	t.Helper()
	return mustParse[*CreateView](t, hourly+definition+" AS SELECT 1").Table
}

func TestGuardRefusesExpressions(t *testing.T) {
	for expr, cause := range map[string]string{
		"dictGet('o.d', 'a', x)": "dictGet", "DICTHAS /**/ ('d', x)": "DICTHAS", "`joinGet`('j', 'a', x)": "joinGet",
		`"\x66ile"('f')`: "file", "“file”('f')": "file", "lower(getMacro('m'))": "getMacro", "@@version": "variable",
		"hasColumnInTable('d', 't', 'c')": "hasColumnInTable", "generateSerialID('s')": "generateSerialID",
		"tuple(* APPLY file)": "file", "tuple(COLUMNS('a') APPLY(file))": "file",
		"arrayMap(file, a)": "file", "arrayMap((`file`) AS f, a)": "file",
		"functionOfTomorrow(x)": "functionOfTomorrow", "TODATE(x)": "TODATE", "lengthIf(x)": "lengthIf", "flameGraphState(x)": "flameGraph",
		"assignCentroid(v, 'o.d')": "assignCentroid", "arrayPartialSort(file, 1, a)": "file", "engine = file('f')": "file",
		"(SELECT 1)": "subquery", "x = (WITH 1 AS a select a)": "subquery", "(EXPLAIN AST SHOW TABLES)": "subquery",
		"x IN t": "IN", "x GLOBAL NOT IN o.t": "IN", "x in ((`t`))": "IN", "x IN (+t)": "IN", "x IN (t AS u)": "IN",
		"in(x, t)": "IN", "`notIn`(x, (o.t))": "IN", "globalNullInIgnoreSet(x, t)": "IN", "x IN merge('o', 't')": "IN",
		"x IN true.t": "IN", "x IN ('t' AS a, 1) OR x IN a": "IN",
	} {
		err := CheckExpression(expr)
		assert.Equal(t, chsql.AccessDenied, codeOf(err), expr)
		assert.ErrorContains(t, err, cause, expr)
		for _, definition := range []string{
			"(c UInt8 DEFAULT " + expr + ")", "(c UInt8, CONSTRAINT k CHECK " + expr + ")", "(INDEX i " + expr + " TYPE minmax)",
			"(PROJECTION p (SELECT " + expr + " ORDER BY c))", "ORDER BY c TTL d WHERE (" + expr + ")", "ENGINE = Join(" + expr + ")",
		} {
			assert.Equal(t, chsql.AccessDenied, codeOf(CheckTable(tableOf(t, definition))), definition)
		}
	}
}

func TestGuardRefusesTables(t *testing.T) {
	for _, definition := range []string{
		"ORDER BY x SETTINGS disk = disk(type = local, path = '/')", "ORDER BY x SETTINGS disk = 'other', table_disk = 1",
		"(PROJECTION p (SELECT x FROM o.t))", "(PROJECTION p (SELECT x UNION ALL SELECT y))",
	} {
		assert.Equal(t, chsql.AccessDenied, codeOf(CheckTable(tableOf(t, definition))), definition)
	}
}

func TestGuardPassesOrdinaryTables(t *testing.T) {
	for _, definition := range []string{
		"(file Nullable(String), dictionary_id UInt8 DEFAULT length(file), `select` UInt8, user Tuple(file String)) ORDER BY (file, user)",
		"(`from` Date, `to` Date, table_disk UInt8) ORDER BY (from, to, table_disk) SETTINGS disk = 'fast'",
		"(c String COMMENT 'dictGet(x)' CODEC(ZSTD), INDEX file (c) TYPE set(0), PROJECTION dict (SELECT c, count() GROUP BY c))",
		"(c UInt8 DEFAULT x IN (1, 2) OR x NOT IN ('a') OR x IN [1] OR notIn(x, (1, 2)) OR d IN (toDate('2026-01-01')))",
		"(c String DEFAULT arrayStringConcat(file, ',') || arrayMap(file -> file, a)[1] || arraySort(dict_ids)[1])",
		"(CONSTRAINT c CHECK refresh_time() > refresh_from() AND NOT EXISTS (1) AND x = ANY (1))",
		"(c Array(String) DEFAULT arrayMap((file, b) -> b, x, y) || arrayPartialSort(n, x) || arrayMap(negate, x))",
		"(a varchar(9) CODEC(Delta(4), zstd(3)), b CHAR VARYING(3), c AggregateFunction(quantilesIfState(0.5), UInt8) TTL (d), " +
			"e Nested(f Decimal(9, 2)) SETTINGS (min_compress_block_size = 1), g UInt8 MATERIALIZED (SUMIf(a, b)) STATISTICS(tdigest), " +
			"INDEX i a TYPE text(tokenizer = ngrams(3)), INDEX j a TYPE bloom_filter(0.1), CONSTRAINT k CHECK (a) AND NOT (b), " +
			"PRIMARY KEY (a), FOREIGN KEY (a) REFERENCES o.t (b)) ENGINE = ReplacingMergeTree(g) PARTITION BY (a) " +
			"TTL DATE_ADD(DAY, 1, d) + INTERVAL (1) DAY DELETE WHERE (CASE WHEN (a) THEN (1) ELSE (SUBSTRING(a FROM (1) FOR (2))) END)",
	} {
		assert.NoError(t, CheckTable(tableOf(t, definition)), definition)
	}
}

func TestCheckEngine(t *testing.T) {
	for _, definition := range []string{
		"", "ENGINE = `Memory`", "ENGINE = ReplacingMergeTree(v)", "ENGINE = EmbeddedRocksDB(60)", "ENGINE = EmbeddedRocksDB(0, '')",
	} {
		assert.NoError(t, CheckEngine(tableOf(t, definition)), definition)
	}
	for definition, named := range map[string]string{
		"ENGINE = Buffer(o, t, 1)": "Buffer", "ENGINE = FileLog": "FileLog",
		"ENGINE = EmbeddedRocksDB(0, '/x')": "EmbeddedRocksDB with a directory",
	} {
		err := CheckEngine(tableOf(t, definition))
		assert.Equal(t, chsql.NotImplemented, codeOf(err), definition)
		assert.ErrorContains(t, err, "engine "+named+" ")
		assert.ErrorContains(t, err, "StripeLog, Memory")
	}
	assert.Equal(t, chsql.NoCloud(), CheckEngine(tableOf(t, "ENGINE = SharedMergeTree")))
}

func TestLocalLeavesOnlyTheReplicationOut(t *testing.T) {
	for storage, want := range map[string]string{
		"ENGINE = ReplicatedMergeTree('/a', '{replica}') ORDER BY x SETTINGS a = 1": "ENGINE = MergeTree() ORDER BY x SETTINGS a = 1",
		"engine ReplicatedReplacingMergeTree('/a, b)', 'r', v) order by x":          "ENGINE = ReplacingMergeTree(v) order by x",
		"ENGINE = ReplicatedSummingMergeTree((a, b)) ORDER BY x":                    "ENGINE = SummingMergeTree((a, b)) ORDER BY x",
		"ENGINE = ReplicatedGraphiteMergeTree('rules') ORDER BY x":                  "ENGINE = GraphiteMergeTree('rules') ORDER BY x",
		"ENGINE = ReplicatedMergeTree ORDER BY x":                                   "ENGINE = MergeTree() ORDER BY x",
		"ENGINE = ReplicatedMergeTree('/a', 'r', day, x, 8192)":                     "ENGINE = MergeTree(day, x, 8192) ",
		"ENGINE = Join(ANY, LEFT, x)":                                               "ENGINE = Join(ANY, LEFT, x)",
	} {
		table, err := ParseTable("CREATE TABLE t (x UInt8) " + storage)
		require.NoError(t, err)
		assert.Equal(t, want, table.Local().Storage)
		assert.NoError(t, CheckEngine(table))
	}
}
