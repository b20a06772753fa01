// Package systables owns what users read about views: the system tables and SHOW CREATE.
package systables

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy/control/request"
	"github.com/chrefresh/chrefresh/proxy/session"
)

// substitute is a subquery that stands for a system table. Without a query, the
// server's own table will do.
type substitute struct {
	query  string
	tables []session.Table
}

// Read sends our rows along with the query, and leaves the SQL and the output
// format to the server. Rows that the user may not see are never sent.
func Read(ctx context.Context, r *request.Request, s *parser.Read) (session.Reply, error) {
	sources := map[string]func(context.Context, *request.Request) (substitute, error){
		"view_refreshes": viewRefreshes, "view_refresh_log": refreshLog, "view_control_log": controlLog, "tables": tablesTable,
	}
	var reply session.Reply
	subqueries, made := map[chsql.Name]string{}, map[string]string{}
	for _, typed := range s.Tables() {
		name, err := r.User.Qualify(ctx, typed)
		if err != nil {
			return reply, err
		}
		if _, done := made[name.Table]; !done && name.Database == "system" {
			sub, err := sources[name.Table](ctx, r)
			if err != nil {
				return reply, err
			}
			made[name.Table], reply.Tables = sub.query, append(reply.Tables, sub.tables...)
		}
		if query := made[name.Table]; query != "" && name.Database == "system" {
			subqueries[typed] = query
		}
	}
	if len(subqueries) == 0 {
		return session.Reply{Forward: true}, nil
	}
	reply.Query = s.Rewrite(subqueries)
	return reply, nil
}

// external sends rows as text, and converts them back in the subquery. The empty
// text is NULL, and a time is the number of its units since 1970.
func external(name string, columns []chsql.Column, rows [][]string) substitute {
	table := session.Table{Name: name, Rows: rows}
	var selected []string
	for i, c := range columns {
		text := fmt.Sprintf("c%d", i)
		table.Columns = append(table.Columns, text)
		value := "CAST(" + text + " AS " + c.Type + ")"
		switch {
		case c.Type == "DateTime64(3)":
			value = "fromUnixTimestamp64Milli(toInt64(" + text + "))"
		case c.Type == "DateTime":
			value = "toDateTime(toUInt32(" + text + "))"
		case c.Type == "Nullable(DateTime)":
			value = "toDateTime(toUInt32OrNull(" + text + "))"
		case strings.HasPrefix(c.Type, "Nullable"):
			value = "CAST(nullIf(" + text + ", '') AS " + c.Type + ")"
		}
		selected = append(selected, value+" AS "+chsql.Identifier(c.Name))
	}
	return substitute{query: "SELECT " + strings.Join(selected, ", ") + " FROM " + name, tables: []session.Table{table}}
}

func timeText(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return strconv.FormatInt(min(max(0, t.Unix()), math.MaxUint32), 10)
}

func columnName(c chsql.Column) string { return chsql.Identifier(c.Name) }
