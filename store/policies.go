package store

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
)

// A row policy goes by a table's name, so none holds for the rows in the staging database. Each
// table there gets its own. One for the whole database would not do: the server looks a policy up
// under the name that a table has by then, so it would hit a view's readers during an EXCHANGE.

const policyPrefix = "chrefresh_"

// Closed is the policies that leave a table to the service account. The filter throws, or
// an account that was made anew would take the table for empty.
func Closed() []upstream.RowPolicy {
	return []upstream.RowPolicy{
		{Filter: "throwIf(1, 'Only the account of chrefresh may read this table')", Restrictive: true, ToAll: true},
		{Filter: "1", ToAll: true}, // some servers show nothing to whom no policy permits anything
	}
}

// Police gives tables in the staging database the policies, for all but the service account. They
// cover the next term's name too, which the database takes before anything else is done.
func (t *Term) Police(ctx context.Context, conn *upstream.Conn, policies []upstream.RowPolicy, tables ...string) error {
	t.policed.Store(true)
	// The account must neither miss a row nor evaluate a user's filter.
	service := conn.User()
	roles, err := upstream.One[[]string](ctx, conn, upstream.Quiet("SELECT enabledRoles()"))
	if err != nil {
		return err
	}
	create := func(name, rest string) string {
		return "CREATE ROW POLICY OR REPLACE " + chsql.List(tables, func(table string) string {
			return chsql.List([]uint64{t.Epoch(), t.Epoch() + 1}, func(epoch uint64) string {
				return policyPrefix + name + " ON " + chsql.Name{Database: t.store.staging(epoch), Table: table}.SQL()
			})
		}) + " " + rest
	}
	statements := []string{create("own", "USING 1 TO "+chsql.Identifier(service))}
	for i, p := range policies {
		kind, to := "PERMISSIVE", chsql.List(slices.DeleteFunc(slices.Clone(p.To), func(name string) bool { return name == service }), chsql.Identifier)
		if !p.ToAll && slices.ContainsFunc(p.To, func(name string) bool { return slices.Contains(roles, name) }) {
			return t.Police(ctx, conn, Closed(), tables...) // a role cannot be given one without the account
		}
		if p.Restrictive {
			kind = "RESTRICTIVE"
		}
		if p.ToAll {
			to = "ALL EXCEPT " + chsql.List(slices.Concat(p.ToExcept, []string{service}), chsql.Identifier)
		}
		if to != "" {
			statements = append(statements, create(number(i), fmt.Sprintf("AS %s USING (%s\n) TO %s", kind, p.Filter, to)))
		}
	}
	return conn.Exec(ctx, statements...)
}

// closeKept is for the tables that earlier terms have kept. A server that refuses does so
// at the views' next refreshes too, which say why where that matters.
func (t *Term) closeKept(ctx context.Context, records map[view.ID]*view.Record) error {
	var tables []string
	for _, record := range records {
		if record != nil {
			for _, k := range record.Storage.Kept() {
				if k.Server == "" {
					tables = append(tables, k.Table)
				}
			}
		}
	}
	return t.closeAll(ctx, t.conn, tables)
}

func (t *Term) closeAll(ctx context.Context, conn *upstream.Conn, tables []string) error {
	for chunk := range slices.Chunk(tables, 100) {
		if err := t.Police(ctx, conn, Closed(), chunk...); err != nil && !chsql.IsException(err) {
			return err
		}
	}
	return nil
}

// carryPolicies closes the tables that have any in an earlier staging database, under the name that it is about to get.
func (t *Term) carryPolicies(ctx context.Context, conn *upstream.Conn, from uint64) error {
	policies, err := conn.RowPolicies(ctx, t.store.staging(from))
	if chsql.IsLost(err) { // an account that may not list them has made none
		return err
	}
	tables := map[string]bool{}
	for _, p := range policies {
		tables[p.On.Table] = true
	}
	delete(tables, "")
	return t.closeAll(ctx, conn, slices.Sorted(maps.Keys(tables)))
}

// dropPolicies drops those of ours whose tables are gone. Unless it is to be thorough, it looks only if the term has made any.
func (t *Term) dropPolicies(ctx context.Context, conn *upstream.Conn, thorough bool) error {
	if !conn.Has(upstream.Definers) || !thorough && !t.policed.Load() {
		return nil
	}
	prefix := t.store.stagingPrefix()
	// A later leader has the tables, and its own policies.
	stale, err := upstream.Rows[upstream.RowPolicy](ctx, conn, upstream.Quiet(fmt.Sprintf(
		"%s WHERE startsWith(short_name, '%s') AND startsWith(database, %s) AND (SELECT count() FROM system.databases WHERE name = %s) AND "+
			"(toUInt64OrZero(substring(database, %d)) BETWEEN 1 AND %d OR table NOT IN (SELECT name FROM system.tables WHERE startsWith(database, %[3]s)))",
		upstream.SelectRowPolicies, policyPrefix, chsql.Literal(prefix), chsql.Literal(t.Staging()), len(prefix)+1, t.Epoch()-1)))
	if len(stale) == 0 {
		return err
	}
	return conn.Exec(ctx, "DROP ROW POLICY IF EXISTS "+chsql.List(stale, func(p upstream.RowPolicy) string { return chsql.Identifier(p.Name) + " ON " + p.On.SQL() }))
}
