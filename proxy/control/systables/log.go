package systables

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/proxy/control/access"
	"github.com/chrefresh/chrefresh/proxy/control/request"
	"github.com/chrefresh/chrefresh/proxy/session"
	"github.com/chrefresh/chrefresh/store"
)

// refreshLog is system.view_refresh_log.
func refreshLog(ctx context.Context, r *request.Request) (substitute, error) {
	return logTable(ctx, r, r.Store.LogTable(), "finish_time", store.LogColumns())
}

// controlLog is system.view_control_log.
func controlLog(ctx context.Context, r *request.Request) (substitute, error) {
	return logTable(ctx, r, r.Store.AuditTable(), "event_time", store.AuditColumns())
}

// subject is a view under one of the names that a log has for it.
type subject struct {
	ID   view.ID
	Name chsql.Name
}

// noID is that of the rows of the control log which an earlier release wrote. They go by their names.
const noID view.ID = "00000000-0000-0000-0000-000000000000"

// shownNames gives each view's rows its present name, or if it is gone its last. They do not pass
// to another view that has that name now. subjects are in the order of their last rows.
func shownNames(r *request.Request, subjects []subject) map[subject]chsql.Name {
	last, shown := map[view.ID]chsql.Name{}, map[subject]chsql.Name{}
	for _, s := range subjects {
		last[s.ID] = s.Name
	}
	for _, s := range subjects {
		name := last[s.ID]
		if record, ok := r.Catalog.Get(s.ID); ok {
			name = record.Definition.Name
		} else if s.ID == noID {
			name = s.Name
		} else if _, taken := r.Catalog.Named(name); taken {
			name.Table += " (dropped)"
		}
		shown[s] = name
	}
	return shown
}

func logTable(ctx context.Context, r *request.Request, stored chsql.Name, timeColumn string, columns []chsql.Column) (substitute, error) {
	if err := r.Leader.Flush(ctx); err != nil {
		return substitute{}, err
	}
	table, conn := stored.SQL(), r.Store.Conn()
	columns = conn.Dialect().Fit(columns)
	subjects, err := upstream.Rows[subject](ctx, conn, upstream.SQL("SELECT toString(id), database, view FROM "+table+" GROUP BY id, database, view ORDER BY max("+timeColumn+")"))
	if err != nil {
		return substitute{}, err
	}
	shown := shownNames(r, subjects)
	names := slices.Collect(maps.Values(shown))
	visible, err := r.User.Reach(ctx, access.ShowTables, names)
	if err != nil {
		return substitute{}, err
	}
	seesAll := !slices.ContainsFunc(names, func(n chsql.Name) bool { return !visible.Has(n) })
	onSameServer := r.Conn.Addr() == conn.Addr() // another replica may have yet to fetch the newest rows
	if readable, err := r.User.Has(ctx, access.OnTable(access.SelectRows, stored)); err != nil || readable && seesAll && onSameServer && conn.Has(upstream.Definers) {
		return readInPlace(stored, columns, shown), err
	}
	details, defined := slices.IndexFunc(columns, func(c chsql.Column) bool { return c.Name == "details" }), visible
	if details >= 0 {
		if defined, err = r.User.Reach(ctx, access.ShowColumns, names); err != nil {
			return substitute{}, err
		}
	}
	allowed := map[string]bool{"('', '')": true}
	for s, name := range shown {
		if visible.Has(name) {
			allowed["("+chsql.Literal(s.Name.Database)+", "+chsql.Literal(s.Name.Table)+")"] = true
		}
	}
	// The user's session cannot read the table, or not all of it, so the rows pass through us, a batch at a time.
	// The ARRAY JOIN cuts blocks to max_block_size, where FINAL alone gives whole granules.
	rows := upstream.Request{
		SQL: fmt.Sprintf("SELECT %s, toString(id) FROM %s FINAL ARRAY JOIN [0] AS _cut WHERE (database, view) IN (%s)",
			chsql.List(columns, asText), table, strings.Join(slices.Sorted(maps.Keys(allowed)), ", ")),
		Deadline: upstream.WhileRunning,
	}
	at := slices.IndexFunc(columns, func(c chsql.Column) bool { return c.Name == "database" })
	sub := external("_chrefresh_"+stored.Table, columns, nil)
	sub.tables[0].More = func(ctx context.Context, each func([][]string) error) error {
		var kept [][]string
		return conn.Stream(ctx, rows, func(batch [][]string) error {
			kept = kept[:0]
			for _, row := range batch {
				name, known := shown[subject{view.ID(row[len(columns)]), chsql.Name{Database: row[at], Table: row[at+1]}}]
				if row[at], row[at+1] = name.Database, name.Table; details >= 0 && !defined.Has(name) {
					row[details] = ""
				}
				if known && visible.Has(name) {
					kept = append(kept, row[:len(columns)])
				}
			}
			return each(kept)
		})
	}
	return sub, nil
}

// readInPlace is for a user who may read the store's table.
func readInPlace(stored chsql.Name, columns []chsql.Column, shown map[subject]chsql.Name) substitute {
	others := session.Table{Name: "_chrefresh_names_" + stored.Table, Columns: []string{"_id", "_database", "_view"}}
	for s, name := range shown {
		if name != s.Name {
			others.Rows = append(others.Rows, []string{string(s.ID), name.Database, name.Table})
		}
	}
	from := " FROM " + stored.SQL() + " AS log FINAL"
	if len(others.Rows) == 0 {
		return substitute{query: "SELECT " + chsql.List(columns, columnName) + from}
	}
	selected := chsql.List(columns, func(c chsql.Column) string {
		if c.Name != "database" && c.Name != "view" {
			return columnName(c)
		}
		return "if(ifNull(_id, '') = '', log." + c.Name + ", assumeNotNull(_" + c.Name + ")) AS " + c.Name
	})
	return substitute{query: "SELECT " + selected + from + " ANY LEFT JOIN " + others.Name + " ON toString(log.id) = _id", tables: []session.Table{others}}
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
