package control

import (
	"context"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
)

// privileges are spelled as in GRANT.
type privileges string

// The privileges that we ask for.
const (
	showTables     privileges = "SHOW TABLES"
	showColumns    privileges = "SHOW COLUMNS"
	selectRows     privileges = "SELECT"
	appendRows     privileges = "SELECT, INSERT"
	replaceRows    privileges = "SELECT, INSERT, CREATE TABLE, DROP TABLE"
	createView     privileges = "CREATE VIEW"
	replaceView    privileges = "CREATE VIEW, DROP VIEW"
	dropView       privileges = "DROP VIEW"
	replaceTable   privileges = "CREATE TABLE, DROP TABLE"
	dropTable      privileges = "DROP TABLE, DROP VIEW"
	dropDatabase   privileges = "DROP DATABASE"
	modifyRefresh  privileges = "ALTER VIEW MODIFY REFRESH"
	modifyQuery    privileges = "ALTER VIEW MODIFY QUERY"
	modifySecurity privileges = "ALTER VIEW MODIFY SQL SECURITY"
	modifyComment  privileges = "ALTER MODIFY COMMENT"
	systemViews    privileges = "SYSTEM VIEWS"
	tableEngine    privileges = "TABLE ENGINE"
	setDefiner     privileges = "SET DEFINER"
	noSecurity     privileges = "ALLOW SQL SECURITY NONE"
)

// right is what a user may hold.
type right struct {
	privileges privileges
	object     string // as SQL
	// subject is the table or database for whose sake it is asked, if there is one.
	subject chsql.Name
}

// onTable is a right on one table or view.
func onTable(p privileges, name chsql.Name) right { return right{p, name.SQL(), name} }

// onEngine is the right to use an engine for a table. Its name goes into SQL as it is.
func onEngine(engine string, table chsql.Name) right { return right{tableEngine, engine, table} }

// onDatabase is a right on a whole database.
func onDatabase(p privileges, database string) right {
	return right{p, chsql.Identifier(database) + ".*", chsql.Name{Database: database}}
}

func (r right) onlyShows() bool { return r.privileges == showTables || r.privileges == showColumns }

// has reports whether the user holds the right.
func (u *user) has(ctx context.Context, r right) (bool, error) {
	err := u.ask(ctx, r)
	if chsql.HasCode(err, chsql.AccessDenied, chsql.Readonly, chsql.QueryIsProhibited) {
		return false, nil
	}
	return err == nil, err
}

// need refuses, in the server's words, a user who lacks one of the rights.
func (u *user) need(ctx context.Context, rights ...right) error {
	for _, r := range rights {
		if refusal := u.ask(ctx, r); refusal != nil {
			return u.explain(ctx, r, refusal)
		}
	}
	return nil
}

func (u *user) explain(ctx context.Context, r right, refusal error) error {
	if !chsql.HasCode(refusal, chsql.AccessDenied) {
		return refusal
	}
	if err := u.identify(ctx); err != nil {
		return err
	}
	if u.readonly && !r.onlyShows() {
		return u.readonlyError()
	}
	return chsql.Errorf(chsql.AccessDenied, "%s: %s", u.name, chsql.AsError(refusal).Message)
}

// ask gives the refusal of a right, in the best way that the server has.
func (u *user) ask(ctx context.Context, r right) error {
	switch {
	case u.asksByTrying():
		return u.try(ctx, r)
	case !u.server.Has(upstream.CheckGrant):
		return u.guess(ctx, r)
	}
	row, err := u.row(ctx, "CHECK GRANT "+string(r.privileges)+" ON "+r.object)
	if err != nil || row[0] == "1" {
		return err
	}
	return r.denied()
}

func (r right) denied() error {
	return chsql.Errorf(chsql.AccessDenied, "Not enough privileges. To execute this query, it's necessary to have the grant %s ON %s", r.privileges, r.object)
}

// guess is for a server without definers. A trusted user may do all but break its
// read-only mode. Others may only see the tables that they can describe.
func (u *user) guess(ctx context.Context, r right) error {
	if err := u.identify(ctx); err != nil {
		return err
	}
	switch trusted := u.trust.Trusts(u.name); {
	case trusted && (r.onlyShows() || !u.readonly):
		return nil
	case !r.onlyShows():
		return chsql.Errorf(chsql.AccessDenied, "Not enough privileges. This server has no definers, so views run with the rights of "+
			"chrefresh's own account, and only the users in --trusted-users may define or control them")
	case r.subject.Table == "":
		return r.denied()
	}
	_, err := u.run(ctx, "DESCRIBE TABLE "+r.object)
	if chsql.IsException(err) {
		return r.denied()
	}
	return err
}

// readonlyError is the refusal that the server would give.
func (u *user) readonlyError() error {
	return chsql.Errorf(chsql.Readonly, "%s: Cannot execute query in readonly mode", u.name)
}

// needToWrite asks for what a view's refreshes do to its target.
func (u *user) needToWrite(ctx context.Context, d *view.Definition) error {
	if d.Overwrites() {
		return u.need(ctx, onTable(replaceRows, d.Target()))
	}
	return u.need(ctx, right{appendRows, d.Target().SQL(), d.Name})
}

// needToActAs refuses a user who may not have a view's SQL run with a definer's rights.
func (u *user) needToActAs(ctx context.Context, definer string, name chsql.Name) error {
	if err := u.identify(ctx); err != nil || definer == u.name {
		return err
	}
	if definer == "" {
		return u.need(ctx, right{noSecurity, "*.*", name})
	}
	return u.need(ctx, right{setDefiner, chsql.Identifier(definer), name})
}
