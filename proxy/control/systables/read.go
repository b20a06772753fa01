// Package systables owns what users read about views: the system tables and SHOW CREATE.
package systables

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/chrefresh/chrefresh/internal/upstream"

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

// reading is one statement's Read on its way.
type reading struct {
	r      *request.Request
	read   *parser.Read
	made   map[chsql.Name]string // the queries of the substitutes
	tables []session.Table
}

// Read sends our rows along with the query, and leaves the SQL and the output
// format to the server. Rows that the user may not see are never sent.
func Read(ctx context.Context, r *request.Request, s *parser.Read) (session.Reply, error) {
	g := &reading{r: r, read: s, made: map[chsql.Name]string{}}
	standIns := map[parser.Place]string{}
	for _, place := range s.Places() {
		text, err := g.standIn(ctx, place)
		if err != nil {
			return session.Reply{}, err
		} else if text != "" {
			standIns[place] = text
		}
	}
	if len(standIns) == 0 {
		return session.Reply{Forward: true}, nil
	}
	return session.Reply{Query: s.Rewrite(standIns), Tables: g.tables}, nil
}

// standIn gives "" if the server's own table will do.
func (g *reading) standIn(ctx context.Context, place parser.Place) (string, error) {
	name, err := g.r.User.Qualify(ctx, place.Name)
	switch isOwn := name.Database == "system" && parser.IsOwnTable(name.Table); {
	case chsql.IsException(err) && !parser.IsOwnTable(name.Table): // it may well be a table of the user's
		return "", nil
	case err != nil:
		return "", err
	case isOwn && (place.Stored || place.Fixed || place.Before != ""):
		return g.mirrorFor(ctx, place)
	case place.Before != "" && name == system("tables") && !place.Stored:
		return g.remoteTables(ctx)
	case place.Before != "":
		return "", nil
	}
	query, err := g.query(ctx, name)
	if query == "" {
		return "", err
	}
	return "(" + query + ")", err
}

func system(table string) chsql.Name { return chsql.Name{Database: "system", Table: table} }

func (g *reading) query(ctx context.Context, name chsql.Name) (string, error) {
	if query, done := g.made[name]; done {
		return query, nil
	}
	sub, err := g.substitute(ctx, name)
	if err == nil && sub.query != "" {
		sub.query, err = g.filtered(ctx, name, sub.query)
	}
	g.made[name], g.tables = sub.query, append(g.tables, sub.tables...)
	return sub.query, err
}

func (g *reading) substitute(ctx context.Context, name chsql.Name) (substitute, error) {
	switch name {
	case system("view_refreshes"):
		return viewRefreshes(ctx, g.r)
	case system("view_refresh_log"):
		return refreshLog(ctx, g.r)
	case system("view_control_log"):
		return controlLog(ctx, g.r)
	}
	switch {
	case !g.r.Conn.Has(upstream.Definers): // nor has it the SQL for the rest
	case name == system("tables"):
		return g.tablesTable(ctx)
	case name == system("columns"):
		return g.columnsTable(), nil
	case strings.EqualFold(name.Database, "information_schema"):
		return g.informationSchema(ctx, name)
	}
	return substitute{}, nil
}

// filtered applies additional_table_filters, which the server does only for tables.
func (g *reading) filtered(ctx context.Context, name chsql.Name, query string) (string, error) {
	if !g.r.Conn.Has(upstream.Definers) {
		return query, nil
	}
	const setting = "additional_table_filters"
	ask := fmt.Sprintf("WITH CAST(getSetting('%s') AS Map(String, String)) AS m SELECT m[%s] || if(currentDatabase() = %s AND NOT mapContains(m, %[2]s), m[%[4]s], ''), toString(getSetting('readonly'))",
		setting, chsql.Literal(name.Database+"."+name.Table), chsql.Literal(name.Database), chsql.Literal(name.Table))
	if typed := g.read.Setting(setting); typed != "" {
		ask += " SETTINGS " + setting + " = " + typed
	}
	row, err := g.r.User.Row(ctx, ask)
	if err != nil || row[0] == "" {
		return query, err
	}
	inner := " SETTINGS " + setting + " = {}" // the table inside may lack the filter's columns
	if row[len(row)-1] == "1" {
		inner = ""
	}
	return "SELECT * FROM (" + query + ") WHERE (" + row[0] + "\n)" + inner, chsql.Within(setting, parser.CheckQuery(row[0]))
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
