package store

import (
	"context"
	"fmt"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
)

func toFormat2(kind string, value object) {
	switch kind {
	case leaseKind:
		value["epoch"] = fmt.Sprint(value["epoch"])
	case definitionKind:
		addAlignUnit(part(value, "refresh", "settings"))
		// A query now runs from its text. The hidden views that had it are swept away.
		if body := part(value, "body"); body != nil {
			if delete(body, "limits"); body["job"] == nil {
				delete(body, "query")
			}
			body["checks"] = object{"database": part(body, "checks")["database"]}
		}
	case changeKind:
		if how := part(value, "define"); how != nil {
			how["new_uuid"] = how["witness"]
			toFormat2(definitionKind, part(how, "definition"))
		}
	case recordKind:
		if state := part(value, "state"); state != nil {
			state["read"] = state["confirmed"]
		}
		// An intent now says itself what used to follow from its method.
		if intent := part(value, "storage", "intent"); intent != nil {
			intent["needs_server"] = intent["method"] == "insert" || intent["method"] == "statement"
			if intent["method"] == "exchange" {
				intent["target"] = intent["uuid"]
			}
		}
	}
}

// closeHolders makes the views in which format 1 kept jobs' passwords into holders, which others cannot read.
func (s *Store) closeHolders(ctx context.Context, conn *upstream.Conn) error {
	names, err := upstream.Rows[string](ctx, conn, upstream.SQL("SELECT table FROM system.columns WHERE database = "+chsql.Literal(s.database)+
		" AND startsWith(table, 'hidden_statement_') AND name = 'statement'"))
	for _, name := range names {
		var text string
		holder := s.Name(name).SQL()
		if err == nil { // its definer may be gone
			err = conn.Exec(ctx, "ALTER TABLE "+holder+" MODIFY SQL SECURITY INVOKER")
		}
		if err == nil {
			text, err = upstream.One[string](ctx, conn, upstream.SQL("SELECT statement FROM "+holder))
		}
		if err == nil {
			err = conn.Exec(ctx, "CREATE OR REPLACE VIEW "+holder+" "+s.Holder(text))
		}
	}
	return err
}

// widenLogs adds the columns that the logs of format 1 lack. Its programs name theirs, and so can go on writing.
func (s *Store) widenLogs(ctx context.Context, conn *upstream.Conn) error {
	for table, wanted := range map[chsql.Name][]chsql.Column{s.LogTable(): logTableColumns(), s.AuditTable(): auditTableColumns()} {
		columns, err := conn.Columns(ctx, table)
		_, present := upstream.Plain(columns)
		missing := slices.DeleteFunc(wanted, func(c chsql.Column) bool { return slices.Contains(present, c.Name) })
		if err == nil && len(missing) > 0 { // if another instance is first, this fails, and is tried again
			err = conn.Exec(ctx, "ALTER TABLE "+table.SQL()+" "+chsql.List(missing, func(c chsql.Column) string { return "ADD COLUMN " + c.SQL() }))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
