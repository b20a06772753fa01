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

// refreshLog is system.view_refresh_log.
func refreshLog(ctx context.Context, r *request.Request) (substitute, error) {
	return logTable(ctx, r, r.Store.LogTable(), store.LogColumns())
}

// controlLog is system.view_control_log.
func controlLog(ctx context.Context, r *request.Request) (substitute, error) {
	return logTable(ctx, r, r.Store.AuditTable(), store.AuditColumns())
}

func logTable(ctx context.Context, r *request.Request, stored chsql.Name, columns []chsql.Column) (substitute, error) {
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
	// The user's session cannot read the table, so the rows pass through us, a batch at a time.
	// The ARRAY JOIN cuts blocks to max_block_size, where FINAL alone gives whole granules.
	rows := upstream.Request{
		SQL:      fmt.Sprintf("SELECT %s FROM %s FINAL ARRAY JOIN [0] AS _cut WHERE (database, view) IN (%s)", chsql.List(columns, asText), table, strings.Join(allowed, ", ")),
		Deadline: upstream.WhileRunning,
	}
	sub := external("_chrefresh_"+stored.Table, columns, nil)
	sub.tables[0].More = func(ctx context.Context, each func([][]string) error) error { return conn.Stream(ctx, rows, each) }
	return sub, nil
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
