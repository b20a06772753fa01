// Package trust owns the line between users and the service account. A view's
// query runs with its definer's rights, but the service account evaluates the
// expressions of its table and of publish_if. This package says which of those
// it may evaluate for whom.
package trust

import (
	"context"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/parser"
)

// Policy knows who may act with the service account's rights.
type Policy struct {
	users []string
}

// New trusts the users, beside the service account itself.
func New(service string, users []string) *Policy {
	return &Policy{users: append([]string{service}, users...)}
}

// Trusts reports whether the definer may act as the service account. The empty
// definer of SQL SECURITY NONE has every right already.
func (p *Policy) Trusts(definer string) bool {
	return definer == "" || slices.Contains(p.users, definer)
}

// Table refuses a table that we must not copy and fill, if whoever wrote it may act as the definer.
func (p *Policy) Table(definer string, table parser.Table) error {
	if err := parser.CheckEngine(table); err != nil || p.Trusts(definer) {
		return err
	}
	return parser.CheckTable(table)
}

// Functions refuses SQL that calls a function made with CREATE FUNCTION on a server, whose
// body could be anything. The server expands those in the tables that it shows.
func (p *Policy) Functions(ctx context.Context, conn *upstream.Conn, definer, sql string) error {
	if p.Trusts(definer) {
		return nil
	}
	found, err := conn.HasFunction(ctx, parser.Functions(sql), "origin = 'SQLUserDefined'")
	if err != nil || !found {
		return err
	}
	return chsql.Errorf(chsql.AccessDenied, "Not enough privileges: only a trusted user may call a user-defined function "+
		"in a view's table or in publish_if, since chrefresh evaluates those with its own rights")
}
