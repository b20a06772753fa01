package access

import (
	"context"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
)

// Reach is the part of some names on which a user holds a privilege.
type Reach struct {
	All       bool
	databases map[string]bool
	tables    map[chsql.Name]bool
}

// Has reports whether the name is within reach.
func (r Reach) Has(name chsql.Name) bool {
	return r.All || r.databases[name.Database] || r.tables[name]
}

// Filter keeps the views that are.
func (r Reach) Filter(records []view.Record) []view.Record {
	return slices.DeleteFunc(records, func(v view.Record) bool { return !r.Has(v.Definition.Name) })
}

// Reach asks from the top down, so that the usual grants cost a query or two
// however many views there are.
func (u *User) Reach(ctx context.Context, privilege Privileges, names []chsql.Name) (r Reach, err error) {
	if r.All, err = u.Has(ctx, Right{privileges: privilege, object: "*.*"}); r.All || err != nil || len(names) == 0 {
		return r, err
	}
	r.databases, r.tables = map[string]bool{}, map[chsql.Name]bool{}
	byDatabase := map[string][]chsql.Name{}
	for _, name := range names {
		byDatabase[name.Database] = append(byDatabase[name.Database], name)
	}
	databases, err := u.list(ctx, "system.databases")
	if err != nil {
		return r, err
	}
	for database := range databases {
		if len(byDatabase[database]) == 0 {
			continue
		}
		if u.asksByTrying() {
			err = u.tryTables(ctx, privilege, byDatabase[database], r.tables)
		} else if r.databases[database], err = u.Has(ctx, OnDatabase(privilege, database)); err == nil && !r.databases[database] {
			err = u.reachTables(ctx, privilege, byDatabase[database], r.tables)
		}
		if err != nil {
			return r, err
		}
	}
	return r, nil
}

func (u *User) reachTables(ctx context.Context, privilege Privileges, names []chsql.Name, into map[chsql.Name]bool) error {
	listed, unlistable, err := u.listTables(ctx, names)
	for _, name := range names {
		if into[name] = listed[name.Table]; err == nil && (into[name] && privilege != ShowTables || unlistable[name.Table]) {
			into[name], err = u.Has(ctx, OnTable(privilege, name))
		}
	}
	return err
}

// listTables gives the tables that the user sees in the names' database, and those of the names that no
// table has. A job's is one, and may be granted all the same.
func (u *User) listTables(ctx context.Context, names []chsql.Name) (listed, unlistable map[string]bool, err error) {
	from := "system.tables WHERE database = " + chsql.Literal(names[0].Database)
	if listed, err = u.list(ctx, from); err != nil {
		return nil, nil, err
	}
	unlistable = map[string]bool{}
	for _, name := range names {
		if !listed[name.Table] {
			unlistable[name.Table] = true
		}
	}
	if len(unlistable) == 0 {
		return listed, nil, nil
	}
	tables, err := upstream.Rows[string](ctx, u.server, upstream.Quiet("SELECT name FROM "+from))
	for _, table := range tables {
		delete(unlistable, table)
	}
	return listed, unlistable, err
}

// list gives the name column of a system table. It comes as one row, which a
// session's limit on result rows leaves whole.
func (u *User) list(ctx context.Context, from string) (map[string]bool, error) {
	row, err := u.Row(ctx, "SELECT arrayStringConcat(groupArray(hex(name)), ' ') FROM "+from)
	if err != nil {
		return nil, err
	}
	set := map[string]bool{}
	for digits := range strings.FieldsSeq(row[0]) {
		name, err := hex.DecodeString(digits)
		if err != nil {
			return nil, err
		}
		set[string(name)] = true
	}
	return set, nil
}
