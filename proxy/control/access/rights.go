package access

import (
	"context"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
)

// Privileges are spelled as in GRANT.
type Privileges string

// The privileges that we ask for.
const (
	ShowTables     Privileges = "SHOW TABLES"
	ShowColumns    Privileges = "SHOW COLUMNS"
	SelectRows     Privileges = "SELECT"
	appendRows     Privileges = "SELECT, INSERT"
	replaceRows    Privileges = "SELECT, INSERT, CREATE TABLE, DROP TABLE"
	CreateView     Privileges = "CREATE VIEW"
	ReplaceView    Privileges = "CREATE VIEW, DROP VIEW"
	DropView       Privileges = "DROP VIEW"
	ReplaceTable   Privileges = "CREATE TABLE, DROP TABLE"
	DropTable      Privileges = "DROP TABLE, DROP VIEW"
	DropDatabase   Privileges = "DROP DATABASE"
	ModifyRefresh  Privileges = "ALTER VIEW MODIFY REFRESH"
	ModifyQuery    Privileges = "ALTER VIEW MODIFY QUERY"
	ModifySecurity Privileges = "ALTER VIEW MODIFY SQL SECURITY"
	ModifyComment  Privileges = "ALTER MODIFY COMMENT"
	SystemViews    Privileges = "SYSTEM VIEWS"
	Backup         Privileges = "BACKUP"
	tableEngine    Privileges = "TABLE ENGINE"
	setDefiner     Privileges = "SET DEFINER"
	noSecurity     Privileges = "ALLOW SQL SECURITY NONE"
)

// Right is what a user may hold.
type Right struct {
	privileges Privileges
	object     string // as SQL
	// subject is the table or database for whose sake it is asked, if there is one.
	subject chsql.Name
}

// OnTable is a right on one table or view.
func OnTable(p Privileges, name chsql.Name) Right { return Right{p, name.SQL(), name} }

// OnEngine is the right to use an engine for a table. Its name goes into SQL as it is.
func OnEngine(engine string, table chsql.Name) Right { return Right{tableEngine, engine, table} }

// OnDatabase is a right on a whole database.
func OnDatabase(p Privileges, database string) Right {
	return Right{p, chsql.Identifier(database) + ".*", chsql.Name{Database: database}}
}

func (r Right) onlyShows() bool { return r.privileges == ShowTables || r.privileges == ShowColumns }

// Has reports whether the user holds the right.
func (u *User) Has(ctx context.Context, r Right) (bool, error) {
	err := u.ask(ctx, r)
	if chsql.HasCode(err, chsql.AccessDenied, chsql.Readonly, chsql.QueryIsProhibited) {
		return false, nil
	}
	return err == nil, err
}

// Need refuses, in the server's words, a user who lacks one of the rights.
func (u *User) Need(ctx context.Context, rights ...Right) error {
	for _, r := range rights {
		if refusal := u.ask(ctx, r); refusal != nil {
			return u.explain(ctx, r, refusal)
		}
	}
	return nil
}

func (u *User) explain(ctx context.Context, r Right, refusal error) error {
	if !chsql.HasCode(refusal, chsql.AccessDenied) {
		return refusal
	}
	if err := u.Identify(ctx); err != nil {
		return err
	}
	if u.Readonly && !r.onlyShows() {
		return u.ReadonlyError()
	}
	return chsql.Errorf(chsql.AccessDenied, "%s: %s", u.Name, chsql.AsError(refusal).Message)
}

// ask gives the refusal of a right, in the best way that the server has.
func (u *User) ask(ctx context.Context, r Right) error {
	switch {
	case u.asksByTrying():
		return u.try(ctx, r)
	case !u.server.Has(upstream.CheckGrant):
		return u.guess(ctx, r)
	}
	row, err := u.Row(ctx, "CHECK GRANT "+string(r.privileges)+" ON "+r.object)
	if err != nil || row[0] == "1" {
		return err
	}
	return r.denied()
}

func (r Right) denied() error {
	return chsql.Errorf(chsql.AccessDenied, "Not enough privileges. To execute this query, it's necessary to have the grant %s ON %s", r.privileges, r.object)
}

// guess is for a server without definers. A trusted user may do all but break its
// read-only mode. Others may only see the tables that they can describe.
func (u *User) guess(ctx context.Context, r Right) error {
	if err := u.Identify(ctx); err != nil {
		return err
	}
	switch trusted := u.trust.Trusts(u.Name); {
	case trusted && (r.onlyShows() || !u.Readonly):
		return nil
	case !r.onlyShows():
		return chsql.Errorf(chsql.AccessDenied, "Not enough privileges. This server has no definers, so views run with the rights of "+
			"chrefresh's own account, and only the users in --trusted-users may define or control them")
	case r.subject.Table == "":
		return r.denied()
	}
	_, err := u.Run(ctx, "DESCRIBE TABLE "+r.object)
	if chsql.IsException(err) {
		return r.denied()
	}
	return err
}

// ReadonlyError is the refusal that the server would give.
func (u *User) ReadonlyError() error {
	return chsql.Errorf(chsql.Readonly, "%s: Cannot execute query in readonly mode", u.Name)
}

// NeedToWrite asks for what a view's refreshes do to its target.
func (u *User) NeedToWrite(ctx context.Context, d *view.Definition) error {
	if d.Overwrites() {
		return u.NeedToReplace(ctx, d)
	}
	return u.needOnRows(ctx, d, func(table chsql.Name) Right { return Right{appendRows, table.SQL(), d.Name} })
}

// needOnRows also asks about the table behind a Distributed one.
func (u *User) needOnRows(ctx context.Context, d *view.Definition, on func(chsql.Name) Right) error {
	if err := u.Need(ctx, on(d.Target())); err != nil || d.Behind.IsZero() {
		return err
	}
	return u.Need(ctx, on(d.Behind))
}

// NeedToReplace asks for what replacing all rows of a view's target takes.
func (u *User) NeedToReplace(ctx context.Context, d *view.Definition) error {
	return u.needOnRows(ctx, d, func(table chsql.Name) Right { return OnTable(replaceRows, table) })
}

// NeedToActAs refuses a user who may not have a view's SQL run with a definer's rights.
func (u *User) NeedToActAs(ctx context.Context, definer string, name chsql.Name) error {
	if err := u.Identify(ctx); err != nil || definer == u.Name {
		return err
	}
	if definer == "" {
		return u.Need(ctx, Right{noSecurity, "*.*", name})
	}
	return u.Need(ctx, Right{setDefiner, chsql.Identifier(definer), name})
}
