package parser

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
)

func commands() map[string]Statement {
	v, dv := name("", "v"), name("d", "v")
	return map[string]Statement{
		"system refresh view d.v;":                  &System{Verb: view.Refresh, Name: dv},
		"SYSTEM WAIT VIEW {db:Identifier}.`v`":      &System{Verb: view.Wait, Name: name("my db", "v")},
		"SYSTEM /* all */ STOP VIEWS":               &System{Verb: view.Stop},
		"SYSTEM PAUSE VIEW views":                   &System{Verb: view.Pause, Name: name("", "views")},
		"SYSTEM CANCEL d.v":                         &System{Verb: view.Cancel, Name: dv, Bare: true},
		"SYSTEM REFRESH VIEWS":                      &System{Verb: view.Refresh, Name: name("", "VIEWS"), Bare: true},
		"SYSTEM START ALL BACKGROUND":               &System{Verb: view.Start, Bare: true},
		"show create v":                             &ShowCreate{Name: v},
		"SHOW VIEW v":                               &ShowCreate{Name: v},
		"SHOW CREATE user.v":                        &ShowCreate{Name: name("user", "v")},
		"SHOW CREATE TABLE d.v FORMAT TSV;":         &ShowCreate{Name: dv, Tail: "FORMAT TSV"},
		"SHOW CREATE v SETTINGS a = 1 FORMAT JSON":  &ShowCreate{Name: v, Tail: "SETTINGS a = 1 FORMAT JSON"},
		"select CHREFRESH('SYSTEM STOP VIEW `v`');": &Call{Function: "chrefresh", Args: texts("SYSTEM STOP VIEW `v`")},
		`SELECT chrefresh($q$'a\n'$q$) AS ok`:       &Call{Function: "chrefresh", Args: texts(`'a\n'`), Alias: "ok"},
		"SELECT chrefresh_rollback({s:String}) r\n FORMAT Native": &Call{
			Function: "chrefresh_rollback", Args: texts("it's\ta\\"), Alias: "r", Tail: "FORMAT Native",
		},
		`SELECT chrefresh_backfill('d.v', 'a\'''', {n:Date})`: &Call{Function: "chrefresh_backfill", Args: texts("d.v", "a''", "5")},

		"alter table d.v on cluster c modify refresh every 1 hour FORMAT Native": &Alter{Name: dv, Cluster: "c", Refresh: new(everyHour()), KeepsSettings: true},
		"ALTER TABLE v MODIFY QUERY SELECT a, modify comment, comment column FROM t, u SETTINGS a = 1, b = 2": &Alter{
			Name: v, Query: new("SELECT a, modify comment, comment column FROM t, u SETTINGS a = 1, b = 2"),
		},
		"ALTER TABLE v MODIFY QUERY SELECT a, b FROM t WHERE 1, MODIFY COMMENT 'c', MODIFY REFRESH EVERY 1 HOUR": &Alter{
			Name: v, Query: new("SELECT a, b FROM t WHERE 1"), Comment: new("c"), Refresh: new(everyHour()), KeepsSettings: true,
		},
		"ALTER TABLE v (MODIFY QUERY SELECT 1, (2)), (DROP COLUMN x), (MODIFY COMMENT '') SETTINGS a = 1": &Alter{
			Name: v, Query: new("SELECT 1, (2)"), Comment: new(""), Others: []string{"DROP COLUMN x"}, Reshapes: true,
		},
		"ALTER TABLE v UPDATE a = 1, b = 2 WHERE 1, MODIFY COMMENT 'c', ADD COLUMN x Int8 COMMENT 'x'": &Alter{
			Name: v, Comment: new("c"), Others: []string{"UPDATE a = 1, b = 2 WHERE 1", "ADD COLUMN x Int8 COMMENT 'x'"}, Reshapes: true,
		},
		"ALTER TABLE v MODIFY COLUMN comment String": &Reshape{Name: v},
		"alter table d.v delete where 1, remove ttl": &Reshape{Name: dv},
		"SELECT chrefresh_backfill('v', today() - 1, now()) LIMIT 1001": &Call{
			Function: "chrefresh_backfill", Args: []Argument{{Text: "v"}, {"today() - 1", true}, {"now()", true}}, Limit: "LIMIT 1001",
		},
		"SELECT chrefresh_restore() LIMIT 5, 0": &Call{Function: "chrefresh_restore", Limit: "LIMIT 5, 0", NoRows: true},
		"ALTER TABLE v MODIFY SETTING priority = 1, index_granularity = 2, RESET SETTING cron": &Alter{
			Name: v, Settings: []string{"priority = 1", "cron = DEFAULT"}, Others: []string{"MODIFY SETTING index_granularity = 2"}, Reshapes: true,
		},
		"undrop table d.v":              &Undrop{Name: dv, Text: "undrop table d.v"},
		"exists view d.v FORMAT TSV":    &ExistsView{Name: dv, Tail: "FORMAT TSV"},
		"TRUNCATE DATABASE IF EXISTS d": &Move{Verb: "DROP", Databases: []string{"d"}, Text: "TRUNCATE DATABASE IF EXISTS d", AsTable: "TRUNCATE DATABASE IF EXISTS d"},
	}
}

func texts(values ...string) (args []Argument) {
	for _, value := range values {
		args = append(args, Argument{Text: value})
	}
	return args
}

func TestCommands(t *testing.T) {
	for sql, want := range commands() {
		got, err := Parse(sql, testParams())
		assert.NoError(t, err, sql)
		assert.Equal(t, want, got, sql)
		assert.True(t, MayBeOurs([]byte(sql)), sql)
	}
}

func TestAlterKeepsItsErrorForTheCaller(t *testing.T) {
	for actions, code := range map[string]chsql.Code{
		"MODIFY REFRESH EVERY 0 HOUR":                           36,
		"MODIFY REFRESH EVERY 1 HOUR SETTINGS all_replicas = 1": 48,
		"MODIFY QUERY SELECT 1 PARALLEL WITH DROP TABLE t":      48,
		"MODIFY QUERY SELECT 1) UNION ALL (SELECT 2":            62,
		"(MODIFY QUERY SELECT 1":                                62,
		"MODIFY QUERY SELECT {unset:UInt8}":                     456,
		"MODIFY QUERY SELECT 1, MODIFY QUERY SELECT 2":          36,
		"MODIFY COMMENT 'a' FORMAT TSV, DROP COLUMN x":          62,
	} {
		got := mustParse[*Alter](t, "ALTER TABLE v "+actions)
		assert.Equal(t, name("", "v"), got.Name)
		assert.Equal(t, code, codeOf(got.Err), actions)
	}
}

func moves() map[string]Move {
	a, b := name("", "a"), name("d", "b")
	return map[string]Move{
		"DROP TABLE IF EXISTS a, d.b ON CLUSTER c SYNC FORMAT Native": {Verb: "DROP", Cluster: "c", Names: []chsql.Name{a, b}},
		"drop view {t:Identifier} no delay;": {
			Verb: "DROP", Names: []chsql.Name{name("", "a`b")}, OfView: true,
			Text: "drop view `a\\`b` no delay", AsTable: "drop TABLE `a\\`b` no delay",
		},
		"DROP TABLE a PARALLEL WITH DROP VIEW d.b": {
			Verb: "DROP", Names: []chsql.Name{a, b}, OfView: true, AsTable: "DROP TABLE a PARALLEL WITH DROP TABLE d.b",
			Synced: "DROP TABLE a \nSYNC  PARALLEL WITH DROP TABLE d.b\nSYNC ",
		},
		"DROP DATABASE IF EXISTS d SETTINGS a = 1":     {Verb: "DROP", Databases: []string{"d"}, Synced: "DROP DATABASE IF EXISTS d \nSYNC  SETTINGS a = 1"},
		"DETACH VIEW a PERMANENTLY":                    {Verb: "DETACH", Names: []chsql.Name{a}, OfView: true, AsTable: "DETACH TABLE a PERMANENTLY"},
		"ATTACH TABLE IF NOT EXISTS d.b":               {Verb: "ATTACH", Names: []chsql.Name{b}},
		"RENAME a TO d.b, IF EXISTS d.b TO a":          {Verb: "RENAME", Names: []chsql.Name{a, b, b, a}},
		"RENAME DATABASE d TO e":                       {Verb: "RENAME", Databases: []string{"d", "e"}},
		"EXCHANGE TABLES a AND d.b ON CLUSTER c":       {Verb: "EXCHANGE", Cluster: "c", Names: []chsql.Name{a, b}},
		"REPLACE TABLE a (x Int8) ENGINE = Log":        {Verb: "REPLACE", Names: []chsql.Name{a}},
		"CREATE OR REPLACE TABLE a AS SELECT {n:Int8}": {Verb: "REPLACE", Names: []chsql.Name{a}, Text: "CREATE OR REPLACE TABLE a AS SELECT CAST('5', 'Int8')"},
		"CREATE OR REPLACE VIEW a AS SELECT {n:Int8}": {
			Verb: "REPLACE", Names: []chsql.Name{a}, OfView: true, AsTable: "CREATE OR REPLACE TABLE a AS SELECT {n:Int8}",
		},
		"CREATE OR REPLACE MATERIALIZED VIEW a TO t AS SELECT 1": {
			Verb: "REPLACE", Names: []chsql.Name{a}, OfView: true, AsTable: "CREATE OR REPLACE TABLE a TO t AS SELECT 1",
		},
	}
}

func TestMoves(t *testing.T) {
	for sql, want := range moves() {
		want.Text = cmp.Or(want.Text, sql)
		want.AsTable = cmp.Or(want.AsTable, want.Text)
		assert.Equal(t, &want, mustParse[*Move](t, sql))
	}
}

func TestReplacingATableCanBeAReadToo(t *testing.T) {
	got := mustParse[*Move](t, "CREATE OR REPLACE TABLE t ENGINE = Log AS SELECT * FROM system.view_refreshes")
	require.NotNil(t, got.Read)
	assert.Equal(t, []Place{{Name: name("system", "view_refreshes")}}, got.Read.Places())
	assert.True(t, mustParse[*Move](t, "CREATE OR REPLACE VIEW t AS SELECT * FROM system.view_refreshes").Read.Places()[0].Stored)
}
