package store

import (
	"context"
	"fmt"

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
