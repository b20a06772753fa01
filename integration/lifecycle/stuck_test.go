package lifecycle

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

// stuckCase is something done to the view @.v, which holds the row 1, while its
// refresh hangs on a source that will give the row 7. @ is a database of its own.
type stuckCase struct {
	name  string
	while []string // these return while the source is still held
	then  []string // these come once the source has answered and nothing runs
	table string
	want  string
}

const recreate = "CREATE TABLE @.v (x UInt64) ORDER BY x"

func stuckCases() []stuckCase {

	return []stuckCase{
		{name: "or_replace", while: []string{replace + "@.v" + rarely + "EMPTY AS SELECT 2 AS x"}, want: "[1]"},
		{name: "modify_query", while: []string{"ALTER TABLE @.v MODIFY QUERY SELECT toUInt64(2) AS x", "SYSTEM WAIT VIEW @.v"}, want: "[2]"},
		{name: "several", while: []string{
			"ALTER TABLE @.v (MODIFY COMMENT 'c'), (MODIFY QUERY SELECT toUInt64(2) AS x), (MODIFY REFRESH AFTER 9 YEAR)", "SYSTEM WAIT VIEW @.v",
		}, want: "[2]"},
		{name: "modify_refresh", while: []string{"ALTER TABLE @.v MODIFY REFRESH AFTER 9 YEAR"}, want: "[7]"},
		{name: "modify_comment", while: []string{"ALTER TABLE @.v MODIFY COMMENT 'c'", "SHOW CREATE @.v"},
			table: "(SELECT comment AS x FROM system.tables WHERE database = '@' AND name = 'v' UNION ALL SELECT toString(x) FROM @.v)", want: "[7 c]"},
		{name: "modify_definer", while: []string{"ALTER TABLE @.v MODIFY SQL SECURITY DEFINER DEFINER = sourceless"},
			table: "@.holder", want: "[1]"},
		{name: "rename", while: []string{"RENAME TABLE @.v TO @.w", recreate}, table: "(SELECT x FROM @.v UNION ALL SELECT x * 100 FROM @.w)", want: "[700]"},
		{name: "exchange", while: []string{"CREATE TABLE @.w ORDER BY x AS SELECT toUInt64(3) AS x", "EXCHANGE TABLES @.v AND @.w"},
			table: "(SELECT x FROM @.v UNION ALL SELECT x * 100 FROM @.w)", want: "[3 700]"},
		{name: "truncate", while: []string{"TRUNCATE TABLE @.v"}, want: "[7]"},
		{name: "stop", while: []string{"SYSTEM STOP VIEW @.v"}, want: "[1]"},
		{name: "detach", while: []string{"SYSTEM PAUSE VIEW @.v", "DETACH TABLE @.v SYNC"}, then: []string{"ATTACH TABLE @.v"}, want: "[1]"},
		{name: "drop_view", while: []string{"DROP VIEW @.v SYNC", recreate}, want: "[]"},
		{name: "drop_table", while: []string{"DROP TABLE @.v", mv + "@.v" + rarely + "EMPTY AS SELECT 2 AS x"}, want: "[]"},
		{name: "drop_database", while: []string{"DROP DATABASE @", "CREATE DATABASE @", recreate}, want: "[]"},
	}
}

func TestStatementsDuringAStuckRefresh(t *testing.T) {
	t.Parallel()
	for _, kind := range []struct{ name, target, holder, query string }{
		{"own table", "", "@.v", "SELECT x FROM %s"},
		{"TO table and subquery", "TO @.t", "@.t", "SELECT x FROM @.src WHERE x IN (SELECT x FROM %s)"},
	} {
		t.Run(kind.name, func(t *testing.T) {
			s := tb.Start(t, tb.Config{Users: []tb.User{{Name: "sourceless", Grants: []string{"SELECT, INSERT ON *.*"}}}})
			gate, cases := tb.NewGate(t), stuckCases()
			if kind.target == "" { // with TO, the old name of the table would fail the refresh
				cases = append(cases, stuckCase{
					name: "rename_database", while: []string{"RENAME DATABASE @ TO @_2", "CREATE DATABASE @", recreate},
					table: "(SELECT x FROM @.v UNION ALL SELECT x * 100 FROM @_2.v)", want: "[700]",
				})
			}
			in := func(c stuckCase, sql string) string {
				return strings.ReplaceAll(strings.ReplaceAll(sql, "@.holder", kind.holder), "@", "db_"+c.name)
			}
			for i, c := range cases {
				for _, sql := range []string{
					"CREATE DATABASE @", "CREATE TABLE @.t (x UInt64) ORDER BY x", "CREATE TABLE @.src ENGINE = Log AS SELECT toUInt64(7) AS x",
					mv + "@.v" + rarely + kind.target + " EMPTY AS " + fmt.Sprintf(kind.query, gate.Table),
					"INSERT INTO @.v SELECT 1", "SYSTEM REFRESH VIEW @.v",
				} {
					s.Exec(in(c, sql))
				}
				gate.AwaitReads(i + 1)
			}
			for _, c := range cases {
				for _, sql := range c.while {
					began := time.Now()
					s.Exec(in(c, sql))
					t.Logf("%4d ms  %.70s", time.Since(began).Milliseconds(), sql)
				}
			}
			gate.Open()
			s.Await("0", "SELECT count() FROM system.view_refreshes WHERE status IN ('Running', 'Queued')")
			s.Direct.Await("0", "SELECT count() FROM system.processes WHERE query LIKE 'INSERT%_query_%'")
			s.Direct.Await("0", tb.Staged)
			for _, c := range cases {
				for _, sql := range c.then {
					s.Exec(in(c, sql))
				}
				if c.table == "" {
					c.table = "@.v"
				}
				require.Equal(t, c.want, s.Text(rows(in(c, c.table))), c.name)
			}
			s.Is("0", "SELECT count() FROM (SELECT x FROM db_drop_view.t UNION ALL SELECT x FROM db_drop_table.t) WHERE x = 7")
		})
	}
}

// The server refuses to detach a database while a query reads from it.
func TestDetachingTheDatabaseThatARefreshReads(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	s.Exec(mv + "d.v" + rarely + "AS SELECT sum(x) AS x FROM system.numbers, d.src WHERE sleepEachRow(0.03) + number > 0 SETTINGS max_block_size = 1")
	for range 3 {
		s.Await("Running 1", tb.State("d.v", "status, read_rows > 3"))
		s.Exec("DETACH DATABASE d")
		s.Is("[]", views)
		s.Exec("ATTACH DATABASE d")
	}
}
