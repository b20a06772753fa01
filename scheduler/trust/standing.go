package trust

import (
	"context"
	"fmt"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
)

// Standing is Table for a view's table as the server has it now, which others may have altered.
func (p *Policy) Standing(ctx context.Context, conn *upstream.Conn, d *view.Definition, table parser.Table) error {
	if err := parser.CheckEngine(table); err != nil {
		return err
	}
	return p.Expressions(ctx, conn, d, table)
}

// Expressions is Standing for a table that is not copied, and so may have any engine. A trusted
// definer vouches for what the definition has. The rest may be anyone's who can alter the table.
func (p *Policy) Expressions(ctx context.Context, conn *upstream.Conn, d *view.Definition, table parser.Table) error {
	refusal := parser.CheckTable(table)
	if refusal == nil || !p.Trusts(d.Body.Definer) {
		return refusal
	}
	if defined, unreadable := parser.ParseShape(d.Body.Table); unreadable == nil {
		refusal = parser.CheckTable(table.Beyond(defined))
	}
	if refusal == nil || !conn.Has(upstream.Definers) { // which has no rights to gain
		return nil
	}
	writers, err := p.lesserWriters(ctx, conn, d.Target())
	if err != nil || len(writers) == 0 {
		return chsql.Within("chrefresh's look at who may alter the view's table", err)
	}
	return chsql.Errorf(chsql.AccessDenied, "%s. The view's definition lacks that, and %s, who is not trusted, may have added it to %s",
		chsql.AsError(refusal).Message, chsql.ShortIdentifier(writers[0]), d.Target())
}

// lesserWriters names the users and roles that may alter or replace a table, are not trusted, and may not read
// everything anyway. Some servers do not mark a grant by prefix, so each grant is taken for one.
func (p *Policy) lesserWriters(ctx context.Context, conn *upstream.Conn, table chsql.Name) ([]string, error) {
	type row struct {
		Name   string
		IsUser bool
	}
	rows, err := upstream.Rows[row](ctx, conn, upstream.SQL(fmt.Sprintf(
		"WITH toString(access_type) AS privilege, database IS NULL AND NOT is_partial_revoke AS everywhere "+
			"SELECT assumeNotNull(ifNull(user_name, role_name)) AS name, user_name IS NOT NULL AS is_user FROM system.grants GROUP BY name, is_user HAVING "+
			"max(splitByChar(' ', privilege)[1] IN ('ALL', 'ALTER', 'CREATE') AND NOT is_partial_revoke AND startsWith(%s, ifNull(database, '')) AND startsWith(%s, ifNull(table, '')) "+
			"AND privilege NOT IN (SELECT toString(p.privilege) FROM system.privileges AS p WHERE ifNull(toString(level), 'TABLE') NOT IN ('DATABASE', 'TABLE', 'COLUMN') "+
			"AND toString(p.privilege) NOT IN ('ALL', 'ALTER', 'CREATE'))) "+
			"AND NOT (max(everywhere AND privilege IN ('ALL', 'SELECT')) AND max(everywhere AND privilege IN ('ALL', 'dictGet')) "+
			"AND NOT max(is_partial_revoke AND privilege IN ('ALL', 'SELECT', 'dictGet'))) ORDER BY name",
		chsql.Literal(table.Database), chsql.Literal(table.Table))))
	var names []string
	for _, r := range slices.DeleteFunc(rows, func(r row) bool { return r.IsUser && p.Trusts(r.Name) }) {
		names = append(names, r.Name)
	}
	return names, err
}
