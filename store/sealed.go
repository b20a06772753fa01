package store

import (
	"context"

	"github.com/google/uuid"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
)

// SQL with a password is kept in a holder: a hidden view that gives it as a string, in a
// form that the server masks wherever it shows the view. Only the leader's account can read it.

// unsealing begins the id of a query that reads a holder. No user's query that we run has such an id.
const unsealing = "chrefresh unseals "

// Holder is the part of a CREATE VIEW after its name.
func (s *Store) Holder(text string) string {
	guard := chsql.Guard("hasColumnInTable(" + chsql.Literal(s.database) + ", 'account', currentUser()) AND startsWith(initialQueryID(), '" + unsealing + "')")
	// EXPLAIN would show the strings of a view without parameters.
	return "SQL SECURITY INVOKER AS SELECT " + chsql.Sealed(chsql.Literal(text)) + " AS text FROM numbers(" + guard + ") WHERE {open:UInt8}"
}

// Unseal reads a holder.
func (s *Store) Unseal(ctx context.Context, conn *upstream.Conn, holder string) (string, error) {
	if s.host != nil {
		s, conn = s.host, s.host.Conn()
	}
	return upstream.One[string](ctx, conn, upstream.Request{SQL: "SELECT text FROM " + s.Name(holder).SQL() + "(open = 1)", ID: unsealing + uuid.NewString()})
}

// nameAccount opens the holders to the account, which may differ from the last leader's. Its name
// is that of a column, since the server checks a guard before it has the result of a subquery.
func (s *Store) nameAccount(ctx context.Context, conn *upstream.Conn) error {
	if !conn.Has(upstream.Definers) {
		return nil
	}
	return conn.Exec(ctx, "CREATE OR REPLACE VIEW "+s.Name("account").SQL()+" AS SELECT 1 AS "+chsql.Identifier(conn.User()))
}
