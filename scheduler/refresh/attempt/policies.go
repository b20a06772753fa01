package attempt

import (
	"context"
	"fmt"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/store"
)

// RowPolicies gives those in some databases, and perhaps more. An attempt reads each database's once.
func (w *Work) RowPolicies(ctx context.Context, databases ...string) ([]upstream.RowPolicy, error) {
	t := w.Trail
	unread := slices.DeleteFunc(append(databases, w.Plan.Definition.Target().Database), func(name string) bool { return slices.Contains(t.policiesOf, name) })
	if unread = slices.Compact(slices.Sorted(slices.Values(unread))); len(unread) == 0 {
		return slices.Clone(t.policies), nil
	}
	type policiesIn struct {
		conn      *upstream.Conn
		databases string
	}
	more, err := loop.Share(ctx, w.Looks, policiesIn{w.Conn, chsql.List(unread, chsql.Literal)}, w.Began, func() ([]upstream.RowPolicy, error) { return w.Conn.RowPolicies(ctx, unread...) })
	if err != nil {
		return nil, err
	}
	t.policies, t.policiesOf = append(t.policies, more...), append(t.policiesOf, unread...)
	return slices.Clone(t.policies), nil
}

// TargetPolicies gives those on the target.
func (w *Work) TargetPolicies(ctx context.Context) ([]upstream.RowPolicy, error) {
	all, err := w.RowPolicies(ctx)
	return slices.DeleteFunc(all, func(p upstream.RowPolicy) bool { return !p.Covers(w.Plan.Definition.Target()) }), err
}

// Protect gives a new table in the staging database the target's row policies.
func (w *Work) Protect(ctx context.Context, table chsql.Name) error {
	policies := w.Plan.Policies
	if len(policies) == 0 {
		return nil
	}
	if slices.ContainsFunc(policies, func(p upstream.RowPolicy) bool {
		return parser.CheckQuery(p.Filter) != nil || parser.IsMasked(p.Filter)
	}) {
		policies = store.Closed()
	}
	return w.police(ctx, table, policies)
}

// Close keeps everyone from a kept version, which outlasts changes of the target's policies.
func (w *Work) Close(ctx context.Context, table chsql.Name) error {
	return w.police(ctx, table, store.Closed())
}

// police can do without policies if they would keep nobody from any row.
func (w *Work) police(ctx context.Context, table chsql.Name, policies []upstream.RowPolicy) error {
	refusal := w.Term.Police(ctx, w.Conn, policies, table.Table)
	if !chsql.HasCode(refusal, chsql.AccessDenied, chsql.NoAccessStorage, chsql.Readonly, chsql.QueryIsProhibited) {
		return refusal
	}
	reader, err := w.stagingReader(ctx)
	if reader == "" {
		return err
	}
	return chsql.Errorf(chsql.AccessDenied, "%s has a row policy, past which %s could read its rows in the database %s. To prevent that, chrefresh needs "+
		"CREATE ROW POLICY and DROP ROW POLICY there, on a server that takes them by SQL. The server says: %s",
		w.Plan.Definition.Target(), chsql.ShortIdentifier(reader), w.Term.Staging(), chsql.AsError(refusal).Message)
}

// stagingReader names a user or a role that may read the staging database, and may be held to a policy on the target.
func (w *Work) stagingReader(ctx context.Context) (string, error) {
	if len(w.Plan.Policies) == 0 {
		return "", nil
	}
	type reader struct {
		Name     string
		HasRoles bool // or is one
	}
	// Only newer servers say whether a grant is by prefix.
	readers, err := upstream.Rows[reader](ctx, w.Conn, upstream.SQL(fmt.Sprintf(
		"SELECT name, max(is_role) OR name IN (SELECT ifNull(user_name, '') FROM system.role_grants) FROM (SELECT assumeNotNull(ifNull(user_name, role_name)) AS name, "+
			"user_name IS NULL AS is_role, is_partial_revoke AS revokes, database, toString(tuple(0, COLUMNS('^is_wildcard$'))) AS wildcard FROM system.grants "+
			"WHERE toString(access_type) IN ('ALL', 'SELECT') AND table IS NULL AND startsWith(%s, ifNull(database, ''))) WHERE name != %s "+
			"GROUP BY name HAVING max(NOT revokes AND (database IS NULL OR wildcard != '(0,0)')) AND NOT max(revokes AND wildcard = '(0,1)') ORDER BY name",
		chsql.Literal(w.Term.Staging()), chsql.Literal(w.Conn.User()))))
	for _, r := range readers {
		if r.HasRoles || slices.ContainsFunc(w.Plan.Policies, func(p upstream.RowPolicy) bool { return p.Filter != "1" && p.HoldsFor(r.Name) }) {
			return r.Name, nil
		}
	}
	return "", err
}
