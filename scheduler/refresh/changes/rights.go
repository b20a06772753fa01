package changes

import (
	"context"
	"fmt"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
)

// policy is a row policy. One without a table is for its whole database.
type policy struct {
	On     chsql.Name
	Filter string
	ToAll  bool
	To     []string
	Text   string
}

type roleGrant struct{ To, Role, Text string }

func (f *fingerprint) readAs(user string) {
	if user != "" && !slices.Contains(f.readers, user) {
		f.readers = append(f.readers, user)
	}
}

// rights adds what decides which rows the readers get, if any.
func (f *fingerprint) rights(ctx context.Context) error {
	policies, err := readAccess[policy](ctx, f.conn, "SELECT database, table, ifNull(select_filter, ''), apply_to_all, apply_to_list, "+
		"toString((id, select_filter, is_restrictive, apply_to_all, apply_to_list, apply_to_except)) FROM system.row_policies ORDER BY id")
	if err != nil {
		return err
	}
	roles, err := readAccess[roleGrant](ctx, f.conn, "SELECT ifNull(user_name, ifNull(role_name, '')), granted_role_name, "+
		"toString((user_name, role_name, granted_role_name, granted_role_is_default)) AS text FROM system.role_grants ORDER BY text")
	if err != nil {
		return err
	}
	// A filter may read more tables and views, which have policies and definers of their own.
	for known := -1; known < len(f.seen); {
		known = len(f.seen)
		for i := 0; i < len(f.readers); i++ {
			for _, r := range roles {
				if r.To == f.readers[i] {
					fmt.Fprintln(f.sum, r.Text)
					f.readAs(r.Role)
				}
			}
		}
		for _, p := range policies {
			if err := f.policy(ctx, p); err != nil {
				return err
			}
		}
	}
	grants, err := readAccess[uint64](ctx, f.conn, "SELECT sum(sipHash64(toString(tuple(*)))) FROM system.grants "+
		"WHERE has(["+chsql.List(f.readers, chsql.Literal)+"], ifNull(user_name, ifNull(role_name, ''))) "+
		// The definer's own settings do not show these two.
		"UNION ALL SELECT sum(sipHash64(toString(tuple(*)))) FROM system.settings_profile_elements WHERE setting_name IN ('limit', 'offset') OR inherit_profile IS NOT NULL")
	slices.Sort(grants)
	fmt.Fprintln(f.sum, grants)
	return err
}

// policy counts one for others too, since a server may hide all rows from those who have none.
func (f *fingerprint) policy(ctx context.Context, p policy) error {
	onSource := f.seen[p.On]
	for name := range f.seen {
		onSource = onSource || p.On.Table == "" && p.On.Database == name.Database
	}
	if !onSource {
		return nil
	}
	fmt.Fprintln(f.sum, p.On, p.Text)
	if p.Filter != "" && (p.ToAll || f.isShard || slices.ContainsFunc(p.To, func(name string) bool { return slices.Contains(f.readers, name) })) {
		return f.query(ctx, "SELECT "+p.Filter)
	}
	return nil
}

func readAccess[T any](ctx context.Context, conn *upstream.Conn, sql string) ([]T, error) {
	rows, err := upstream.Rows[T](ctx, conn, upstream.SQL(sql))
	if chsql.HasCode(err, chsql.AccessDenied) {
		return nil, chsql.Errorf(chsql.AccessDenied, "To see row policies and grants, chrefresh needs GRANT SHOW USERS, SHOW ROLES, SHOW ROW POLICIES ON *.* TO %s",
			chsql.ShortIdentifier(conn.User()))
	}
	return rows, err
}
