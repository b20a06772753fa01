// Package definer owns running a user's query as its definer would. For each use the query
// goes into a view of the definer's, in the staging database, which only one statement
// can read. What such a view cannot take over from a login is checked for, and refused.
package definer

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
)

// Login is what the definer would have, had they logged in when the attempt began.
type Login struct {
	work  *attempt.Work
	roles []string
	// profile has the settings that differ from their defaults, and those of the service account's.
	profile     map[string]string
	constraints map[string]upstream.Constraint
	// strays says that the definer has another default database, which is the current one inside their views.
	strays bool
}

// inside gives those of the settings that the server heeds inside a view.
func inside(conn *upstream.Conn, settings ...string) []string {
	return slices.DeleteFunc(settings, func(name string) bool {
		return conn.Has(upstream.QueryConstruction) && (name == "limit" || name == "offset")
	})
}

// cutting are the settings that would cut the profile's view off, and so cannot be read from it.
func (l *Login) cutting() []string {
	return inside(l.work.Conn, "limit", "offset", "max_rows_to_read", "max_bytes_to_read")
}

// unlimited is the clause that clears limits in a view.
func unlimited(settings []string) string {
	if len(settings) == 0 {
		return ""
	}
	return " SETTINGS " + chsql.List(settings, func(name string) string { return name + " = 0" })
}

// LogIn reads the definer's profile.
func LogIn(ctx context.Context, w *attempt.Work) (*Login, error) {
	l, d := &Login{work: w}, w.Plan.Definition
	if d.Body.Inline {
		return l, nil
	}
	// A view has its own read now and then, and so makes the view by which the server knows that the definer is in use.
	if a := w.Plan.State.Attempt; a.Trigger == view.ByRequest || a.Serial%16 == 1 {
		return l, l.logIn(ctx)
	}
	type loginOf struct {
		conn              *upstream.Conn
		definer, database string
	}
	shared, err := loop.Share(ctx, w.Looks, loginOf{w.Conn, d.Body.Definer, l.database()}, w.Began, func() (Login, error) { err := l.logIn(ctx); return *l, err })
	shared.work = w
	return &shared, err
}

func (l *Login) logIn(ctx context.Context) error {
	d := l.work.Plan.Definition
	err := loop.Steps(ctx, l.followAccount, l.read)
	if chsql.HasCode(err, chsql.UnknownTable) {
		err = loop.Steps(ctx, l.createProfileView, l.read)
	}
	if chsql.HasCode(err, chsql.UnknownUser) {
		remedy := "Run ALTER TABLE " + d.Name.String() + " MODIFY DEFINER = <user>"
		if d.IsJob() {
			remedy = "Schedule the job again"
		}
		err = chsql.Errorf(chsql.UnknownUser, "The definer %s no longer exists: it was dropped or renamed. %s", chsql.ShortIdentifier(d.Body.Definer), remedy)
	}
	return err
}

func (l *Login) createProfileView(ctx context.Context) error {
	w, d := l.work, l.work.Plan.Definition
	return w.Conn.Exec(ctx, "CREATE VIEW IF NOT EXISTS "+w.Store.Name(d.ProfileView()).SQL()+
		" (name String, value String, changed UInt8, locked UInt8, low String, high String, roles Array(String), home String) "+d.Body.Security()+
		" AS SELECT name, value, changed, readonly AS locked, ifNull(min, '') AS low, ifNull(max, '') AS high, enabledRoles() AS roles, currentDatabase() AS home FROM system.settings"+
		unlimited(l.cutting()))
}

// isCleared knows the settings that the server clears for a view or a subquery.
func isCleared(name string) bool {
	return slices.Contains([]string{"extremes", "max_result_rows", "max_result_bytes"}, name)
}

// followAccount probes the server again if the service account's profile has gained a setting, which would override the definer's.
func (l *Login) followAccount(ctx context.Context) error {
	conn, server := l.work.Conn, l.work.Conn.Server()
	changed, err := upstream.Rows[string](ctx, conn, upstream.Request{
		Database: l.database(), Settings: map[string]string{"log_queries": "0"}, SQL: "SELECT name FROM system.settings WHERE changed",
	})
	known := server.Overrides()
	if slices.ContainsFunc(changed, func(name string) bool {
		return server.MayOverride(name) && !isCleared(name) && !slices.Contains(known, name)
	}) {
		return conn.Probe(ctx)
	}
	return err
}

func (l *Login) read(ctx context.Context) error {
	type row struct {
		Name string
		upstream.Constraint
		Changed bool
		Roles   []string
		Home    string
	}
	w, server := l.work, l.work.Conn.Server()
	overrides := server.Overrides()
	r := upstream.Request{Database: l.database(), Settings: map[string]string{"log_queries": "0"}, SQL: fmt.Sprintf(
		"SELECT name, value, locked, low, high, changed, roles, home FROM %s WHERE changed OR locked OR low != '' OR high != '' OR name IN (%s)",
		w.Store.Name(w.Plan.Definition.ProfileView()).SQL(), chsql.List(slices.Concat(overrides, []string{"readonly"}), chsql.Literal))}
	rows, err := upstream.Rows[row](ctx, w.Conn, upstream.Lifted{Resets: overrides}.Onto(r))
	if chsql.HasCode(err, chsql.SettingConstraintViolation, chsql.Readonly) { // what is held for the account then holds for the definer
		rows, err = upstream.Rows[row](ctx, w.Conn, upstream.Lifted{Resets: slices.DeleteFunc(slices.Clone(overrides), server.IsConstrained)}.Onto(r))
	}
	l.profile, l.constraints = map[string]string{}, map[string]upstream.Constraint{}
	for _, row := range rows {
		if server.ProperName(row.Name) != row.Name {
			continue
		}
		l.constraints[row.Name], l.roles, l.strays = row.Constraint, row.Roles, row.Home != l.database()
		if (row.Changed || slices.Contains(overrides, row.Name)) && !isCleared(row.Name) && !slices.Contains(l.cutting(), row.Name) {
			l.profile[row.Name] = row.Value
		}
	}
	return err
}

// isUs reports whether the definer is the service account, or there is none.
func (l *Login) isUs() bool {
	definer := l.work.Plan.Definition.Body.Definer
	return definer == "" || definer == l.work.Conn.User()
}

// database is the current one while the definer's queries run.
func (l *Login) database() string { return l.work.Plan.Definition.Name.Database }

// under lays a query's own settings over the profile.
func (l *Login) under(own map[string]string) (values map[string]string, err error) {
	server := l.work.Conn.Server()
	values = map[string]string{}
	maps.Copy(values, l.profile)
	for _, typed := range slices.Sorted(maps.Keys(own)) {
		name, value := server.ProperName(typed), own[typed]
		// To a read-only user every setting is locked, and someone else has defined the view.
		if c, ok := l.constraints[name]; ok && l.constraints["readonly"].Value == "0" && !c.Allows(value) {
			return nil, chsql.Errorf(chsql.SettingConstraintViolation, "The profile of the definer %s forbids the query's setting %s = %s",
				chsql.ShortIdentifier(l.work.Plan.Definition.Body.Definer), typed, chsql.Literal(value))
		}
		if !slices.Contains(l.cutting(), name) {
			values[name] = value
		}
	}
	return values, nil
}
