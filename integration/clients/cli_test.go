package clients

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/testbed"
	"github.com/chrefresh/chrefresh/internal/chsql"
)

func commandLine(t *testing.T, e endpoint, statements []string) (results []string) {
	for _, sql := range statements {
		out, err := testbed.ClickHouseClient(t, e.addr, "", "--query", sql)
		if strings.HasPrefix(sql, "SELECT chrefresh(") {
			out = strings.TrimSuffix(out, "Ok")
		}
		if err != nil {
			out = "error " + strings.TrimPrefix(regexp.MustCompile(`Code: \d+|$`).FindString(err.Error()), "Code: ")
		}
		results = append(results, strings.ReplaceAll(out, "\t", " "))
	}
	return results
}

func wrapped(sql string) string { return "SELECT chrefresh(" + chsql.Literal(sql) + ")" }

func TestClickHouseClient(t *testing.T) {
	s := start(t)
	check(t, s, commandLine, wrapped)

	rows := strings.Repeat("7\tSYSTEM STOP VIEWS\n", 200_000)
	for _, compression := range []string{"0", "1"} {
		got := compare(t, s, func(e endpoint) (all []string) {
			for _, args := range [][]string{
				{"--query", "INSERT INTO d.sink FORMAT TSV"},
				{"--external", "--file=-", "--name=e", "--structure=n UInt64, s String", "--query", "SELECT sum(n) FROM e"},
				{"--multiquery", "--query", "USE d; SET max_threads = 1; INSERT INTO sink SELECT 1, 'a'; SELECT sum(n) FROM sink"},
			} {
				input := rows
				if args[0] == "--multiquery" {
					input = ""
				}
				out, err := testbed.ClickHouseClient(t, e.addr, input, append([]string{"--compression", compression}, args...)...)
				require.NoError(t, err)
				all = append(all, out)
			}
			return all
		})
		require.Equal(t, []string{"", "1400000", "1400001"}, got)
	}
}
