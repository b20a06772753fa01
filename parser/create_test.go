package parser

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
)

func TestCreateWithEveryClause(t *testing.T) {
	got := mustParse[*CreateView](t, "\uFEFF-- nightly\r\ncreate or replace materialized view `my db`.\"v\"\r\n"+
		"uuid '00000000-0000-0000-0000-000000000001' on cluster '{cluster}'\r\n"+
		"refresh every 1 day offset 2 hour 30 minutes randomize for 1 minute depends on a, d.b\r\n"+
		" append (x Decimal(9, 2) default 1 comment 'a, b', `y z` String, index i x type minmax, primary key x,)\r\n"+
		"engine = ReplacingMergeTree(x, `y z`) order by (x) /* why */ settings index_granularity = 8\r\n"+
		"empty definer = 'ann' sql security definer as\r\n"+
		"with 1 as one select one as x -- one\r\nsettings max_threads = 1 comment 'it''s' ; -- done")
	assert.Equal(t, &CreateView{
		OrReplace: true, Name: name("my db", "v"), UUID: "00000000-0000-0000-0000-000000000001", Cluster: "{cluster}",
		Refresh: view.Clause{
			Schedule: view.Schedule{
				Kind: view.Every, Period: view.Interval{Seconds: 86400},
				Offset: view.Interval{Seconds: 9000}, Spread: view.Interval{Seconds: 60},
			},
			DependsOn: []chsql.Name{name("", "a"), name("d", "b")}, Append: true,
		},
		Table: Table{
			Elements: []Element{
				{"x", "x Decimal(9, 2) default 1 comment 'a, b'"}, {"y z", "`y z` String"},
				{"", "index i x type minmax"}, {"", "primary key x"},
			},
			Engine: "ReplacingMergeTree", EngineArgs: []string{"x", "`y z`"}, Comment: "it's",
			Storage: "engine = ReplacingMergeTree(x, `y z`) order by (x) /* why */ settings index_granularity = 8",
		},
		Empty: true, Security: Security{Definer: "ann", Mode: "DEFINER"},
		Query: "with 1 as one select one as x -- one\r\nsettings max_threads = 1",
	}, got)
}

func TestCreateAsDbtWritesIt(t *testing.T) {
	got := mustParse[*CreateView](t, `/* {"app": "dbt"} */
		create materialized view if not exists `+"`d`.`m_mv`"+`
		REFRESH EVERY 1 HOUR
		to `+"`d`.`m`"+`
		as
		select 1 -- last
	`)
	assert.Equal(t, &CreateView{
		IfNotExists: true, Name: name("d", "m_mv"), Refresh: everyHour(), To: name("d", "m"), Query: "select 1",
	}, got)
}

func storages() []string {
	return []string{
		"ENGINE Memory", "ENGINE = MergeTree() ORDER BY tuple()", "ORDER BY key", "ORDER BY empty", "ORDER BY comment",
		"ORDER BY interval", "ORDER BY date DESC", "PARTITION BY to ORDER BY (definer, sql) PRIMARY KEY definer",
		"PARTITION BY x % 10 ORDER BY t.1 SAMPLE BY intHash32(x)", "ORDER BY x::String || 'a'", "ORDER BY x IS NOT NULL",
		"PARTITION BY CASE WHEN x NOT IN (1, 2) THEN -1 ELSE x END ORDER BY a[1]", "ORDER BY j.a.:Int64",
		"ORDER BY x TTL d + INTERVAL 1 MONTH", "ORDER BY x TTL d + INTERVAL '1 day' DELETE WHERE x BETWEEN 1 AND 2",
		"ORDER BY x TTL d + INTERVAL n DAY TO VOLUME 'a', d TO DISK IF EXISTS 'b', d RECOMPRESS CODEC(ZSTD(9))",
		"ORDER BY (a, b) TTL d + INTERVAL x * 2 DAY GROUP BY a, b SET y = max(y), z = 1 SETTINGS a = -1, b = 'x'",
		"ENGINE = MergeTree ORDER BY x SETTINGS disk = disk(type = local, path = '/x/')",
	}
}

func TestStorageEndsWhereItsClausesDo(t *testing.T) {
	for _, storage := range storages() {
		for _, next := range []string{"", "EMPTY", "POPULATE", "COMMENT 'c'", "DEFINER = u", "SQL SECURITY NONE"} {
			got := mustParse[*CreateView](t, hourly+storage+" "+next+" AS (SELECT 1)")
			assert.Equal(t, storage, got.Table.Storage)
			assert.Equal(t, next == "EMPTY", got.Empty)
			assert.Equal(t, "(SELECT 1)", got.Query)
		}
	}
}

func TestQueryEndsBeforeTheStatementsOwnClauses(t *testing.T) {
	for _, query := range []string{
		"SELECT 1", "SELECT * FROM t ORDER BY format DESC", "SELECT format f", "SELECT a, format f", "SELECT comment",
		"SELECT 1 FROM format f", "SELECT t.format f", "SELECT x FROM t ORDER BY parallel WITH FILL", "FROM t SELECT *",
		"SELECT ';', $a$);$a$, ‘)’, x'29' AS “(”", "(SELECT 1) UNION ALL (SELECT 2)", "SELECT 1 SETTINGS a = 1",
		"SELECT 1 // )\n+ 1 # )\n+ 1 /* /* ) */ ) */ + 1", "SELECT 1 FROM t WHERE x LIKE format",
	} {
		for _, tail := range []string{"", ";;", " -- )", "\n FORMAT Native", " FORMAT TSV SETTINGS b = 2;", " COMMENT 'c'"} {
			assert.Equal(t, query, mustParse[*CreateView](t, hourly+"AS "+query+tail).Query, tail)
		}
	}
	assert.Equal(t, "SELECT * FROM ((SELECT 1) UNION ALL (SELECT 2)) SETTINGS a = 1",
		mustParse[*CreateView](t, hourly+"AS (SELECT 1) UNION ALL (SELECT 2) SETTINGS a = 1").Query)
}

func TestSecurity(t *testing.T) {
	for clause, want := range map[string]Security{
		"DEFINER = CURRENT_USER":        {},
		"DEFINER = `CURRENT_USER`":      {Definer: "CURRENT_USER"},
		"DEFINER u@'%'":                 {Definer: "u"},
		"sql security none definer=u@h": {Definer: "u@h", Mode: "NONE"},
		"SQL SECURITY INVOKER":          {Mode: "INVOKER"},
	} {
		assert.Equal(t, want, mustParse[*CreateView](t, hourly+clause+" AS SELECT 1").Security)
		assert.Equal(t, want, mustParse[*CreateView](t, "CREATE "+clause+" MATERIALIZED VIEW v REFRESH AFTER 1 S AS SELECT 1").Security)
		assert.Equal(t, &want, mustParse[*Alter](t, "ALTER TABLE v MODIFY "+clause).Security)
	}
}

func TestParametersAreFilledInAsText(t *testing.T) {
	got := mustParse[*CreateView](t, "CREATE MATERIALIZED VIEW {db:Identifier}.{t:Identifier} REFRESH EVERY {n:UInt8} HOUR "+
		"SETTINGS priority = {n:UInt8} ORDER BY {t:Identifier} AS SELECT{n:UInt8}, x{n:String}, { evil : String }, "+
		"'{n:UInt8}' FROM {db:Identifier}.t SETTINGS max_threads = {n:UInt64}")
	assert.Equal(t, name("my db", "a`b"), got.Name)
	assert.Equal(t, int64(5*3600), got.Refresh.Schedule.Period.Seconds)
	assert.Equal(t, new(int64(5)), got.Refresh.Settings.Priority)
	assert.Equal(t, "ORDER BY `a\\`b`", got.Table.Storage)
	assert.Equal(t, `SELECT CAST('5', 'UInt8'), x '5', '\') PARALLEL WITH DROP TABLE t --', '{n:UInt8}' `+
		"FROM `my db`.t SETTINGS max_threads = '5'", got.Query)
}

func TestAParameterAfterSettingsKeepsItsType(t *testing.T) {
	got := mustParse[*CreateView](t, hourly+"AS SELECT 1 SETTINGS a = 1 UNION ALL WITH {n:Int8} AS n SELECT n")
	assert.Equal(t, "SELECT 1 SETTINGS a = 1 UNION ALL WITH CAST('5', 'Int8') AS n SELECT n", got.Query)
}

func TestParseTable(t *testing.T) {
	got, err := ParseTable("CREATE TABLE d.t UUID '00000000-0000-0000-0000-000000000001'\n(\n    `n.a` Array(UInt8),\n" +
		"    PROJECTION p\n    (\n SELECT a, b ORDER BY a),\n CONSTRAINT c CHECK a > 0\n)\nENGINE = Join(ANY, LEFT, k)\nCOMMENT 'a\\'b'")
	require.NoError(t, err)
	assert.Equal(t, Table{
		Elements: []Element{
			{"n.a", "`n.a` Array(UInt8)"}, {"", "PROJECTION p\n    (\n SELECT a, b ORDER BY a)"}, {"", "CONSTRAINT c CHECK a > 0"},
		},
		Engine: "Join", EngineArgs: []string{"ANY", "LEFT", "k"}, Storage: "ENGINE = Join(ANY, LEFT, k)", Comment: "a'b",
	}, got)

	for sql, code := range map[string]chsql.Code{
		"CREATE VIEW v AS SELECT 1": 48, "CREATE TABLE t (x Int8) AS url('u')": 48,
		"": 62, "CREATE TABLE t (x Int8": 62, "CREATE TABLE t (x Int8) ENGINE = Log AS SELECT 1": 62,
	} {
		_, err := ParseTable(sql)
		assert.Equal(t, code, codeOf(err), sql)
	}
}
