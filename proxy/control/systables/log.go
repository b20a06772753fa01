package systables

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/proxy/control/access"
	"github.com/chrefresh/chrefresh/proxy/control/request"
	"github.com/chrefresh/chrefresh/store"
)

// maxLogRows is how many of the newest rows a user gets who may not read the
// log's own table.
const maxLogRows = 100_000

// refreshLog is system.view_refresh_log.
func refreshLog(ctx context.Context, r *request.Request) (substitute, error) {
	return logTable(ctx, r, r.Store.LogTable(), store.LogColumns(), "finish_time")
}

// controlLog is system.view_control_log.
func controlLog(ctx context.Context, r *request.Request) (substitute, error) {
	return logTable(ctx, r, r.Store.AuditTable(), store.AuditColumns(), "event_time")
}

func logTable(ctx context.Context, r *request.Request, stored chsql.Name, columns []chsql.Column, age string) (substitute, error) {
	if err := r.Leader.Flush(ctx); err != nil {
		return substitute{}, err
	}
	table, conn := stored.SQL(), r.Store.Conn()
	columns = conn.Dialect().Fit(columns)
	names, err := upstream.Rows[chsql.Name](ctx, conn, upstream.SQL("SELECT DISTINCT database, view FROM "+table))
	if err != nil {
		return substitute{}, err
	}
	visible, err := r.User.Reach(ctx, access.ShowTables, names)
	if err != nil {
		return substitute{}, err
	}
	seesAll := !slices.ContainsFunc(names, func(n chsql.Name) bool { return !visible.Has(n) })
	if readable, err := r.User.Has(ctx, access.OnTable(access.SelectRows, stored)); err != nil || readable && seesAll && conn.Has(upstream.Definers) {
		return substitute{query: "SELECT " + chsql.List(columns, columnName) + " FROM " + table + " FINAL"}, err
	}

	allowed := []string{"('', '')"}
	for _, name := range names {
		if visible.Has(name) {
			allowed = append(allowed, "("+chsql.Literal(name.Database)+", "+chsql.Literal(name.Table)+")")
		}
	}
	rows, err := conn.Text(ctx, upstream.Request{
		SQL: fmt.Sprintf("SELECT %s FROM %s FINAL WHERE (database, view) IN (%s) ORDER BY %s DESC LIMIT %d",
			chsql.List(columns, asText), table, strings.Join(allowed, ", "), age, maxLogRows),
	})
	return external("_chrefresh_"+stored.Table, columns, rows), err
}

// asText selects a column in the form that external takes.
func asText(c chsql.Column) string {
	value := columnName(c)
	if c.Type == "DateTime64(3)" {
		value = "toUnixTimestamp64Milli(" + value + ")"
	} else if strings.Contains(c.Type, "DateTime") {
		value = "toUInt32(" + value + ")"
	}
	return "ifNull(toString(" + value + "), '')"
}
