package control

import (
	"context"
	"strings"

	"github.com/google/uuid"

	"github.com/chrefresh/chrefresh/internal/session"
	"github.com/chrefresh/chrefresh/internal/trust"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
)

// user asks the server about the client, on the client's own session.
type user struct {
	session session.Session
	server  *upstream.Conn
	trust   *trust.Policy

	identified     bool
	name, database string
	readonly       bool
}

func (u *user) run(ctx context.Context, sql string) ([][]string, error) {
	return u.session.Run(ctx, "", sql)
}

// row runs a query that gives one row.
func (u *user) row(ctx context.Context, sql string) ([]string, error) {
	return oneRow(u.run(ctx, sql))
}

func oneRow(rows [][]string, err error) ([]string, error) {
	if err != nil {
		return nil, err
	}
	if len(rows) != 1 || len(rows[0]) == 0 {
		return nil, view.Errorf(view.BadArguments, "A setting of this session, such as offset, hides the results of chrefresh's own queries")
	}
	return rows[0], nil
}

func (u *user) identify(ctx context.Context) error {
	if u.identified {
		return nil
	}
	id, query := "", "SELECT currentUser(), currentDatabase(), toString(getSetting('readonly'))"
	if u.server.Lacks().Atomic { // the query finds itself among those that run
		id = uuid.NewString()
		query = "SELECT user, currentDatabase(), (SELECT value FROM system.settings WHERE name = 'readonly') FROM system.processes WHERE " + upstream.QueryID(id)
	}
	row, err := oneRow(u.session.Run(ctx, id, query))
	if err != nil {
		return err
	}
	u.name, u.database, u.readonly, u.identified = row[0], row[1], row[2] != "0", true
	return nil
}

// qualify puts a name without a database into the session's. Statements that are
// not ours come here too, so it asks only what the oldest server can answer.
func (u *user) qualify(ctx context.Context, name view.Name) (view.Name, error) {
	if name.Database == "" && !name.IsZero() && u.database == "" {
		row, err := u.row(ctx, "SELECT currentDatabase()")
		if err != nil {
			return name, err
		}
		u.database = row[0]
	}
	return name.In(u.database), nil
}

func (u *user) qualifyAll(ctx context.Context, names []view.Name) (qualified []view.Name, err error) {
	for _, name := range names {
		if name, err = u.qualify(ctx, name); err != nil {
			return nil, err
		}
		qualified = append(qualified, name)
	}
	return qualified, nil
}

// has reports whether the user holds the privileges on an object, given as SQL.
func (u *user) has(ctx context.Context, privileges, object string) (bool, error) {
	if u.server.Lacks().Grants {
		return u.seemsToHave(ctx, privileges, object)
	}
	row, err := u.row(ctx, "CHECK GRANT "+privileges+" ON "+object)
	return err == nil && row[0] == "1", err
}

// seemsToHave is has for a server that cannot be asked. A trusted user may do all
// but break its read-only mode. Others may only see the tables that they can describe.
func (u *user) seemsToHave(ctx context.Context, privileges, object string) (bool, error) {
	if err := u.identify(ctx); err != nil {
		return false, err
	}
	shows := strings.HasPrefix(privileges, "SHOW")
	if trusted := u.trust.Trusts(u.name); trusted || !shows || strings.HasSuffix(object, "*") {
		return trusted && (shows || !u.readonly), nil
	}
	_, err := u.run(ctx, "DESCRIBE TABLE "+object)
	if view.IsException(err) {
		return false, nil
	}
	return err == nil, err
}

// need refuses, in the server's words, a user who lacks the privileges on a table.
func (u *user) need(ctx context.Context, privileges string, name view.Name) error {
	return u.needOn(ctx, privileges, name.SQL())
}

func (u *user) needOn(ctx context.Context, privileges, object string) error {
	if ok, err := u.has(ctx, privileges, object); ok || err != nil {
		return err
	}
	if err := u.identify(ctx); err != nil {
		return err
	}
	if u.readonly && !strings.HasPrefix(privileges, "SHOW") {
		return u.readonlyError()
	}
	if u.server.Lacks().Grants && !strings.HasPrefix(privileges, "SHOW") {
		return view.Errorf(view.AccessDenied, "%s: Not enough privileges. This server has no definers, so views run with the rights of "+
			"chrefresh's own account, and only the users in --trusted-users may define or control them", u.name)
	}
	return view.Errorf(view.AccessDenied, "%s: Not enough privileges. To execute this query, it's necessary to have the grant %s ON %s",
		u.name, privileges, object)
}

func (u *user) readonlyError() error {
	return view.Errorf(view.Readonly, "%s: Cannot execute query in readonly mode", u.name)
}

// needToWrite asks for what a view's refreshes do to its target.
func (u *user) needToWrite(ctx context.Context, d *view.Definition) error {
	if d.Overwrites() {
		return u.need(ctx, "SELECT, INSERT, CREATE TABLE, DROP TABLE", d.Target())
	}
	return u.need(ctx, "SELECT, INSERT", d.Target())
}

// needToActAs refuses a user who may not have SQL run with a definer's rights.
func (u *user) needToActAs(ctx context.Context, definer string) error {
	if err := u.identify(ctx); err != nil || definer == u.name {
		return err
	}
	if definer == "" {
		return u.needOn(ctx, "ALLOW SQL SECURITY NONE", "*.*")
	}
	return u.needOn(ctx, "SET DEFINER", view.Identifier(definer))
}
