package control

import (
	"cmp"
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
)

// A server without CHECK GRANT still checks a statement's rights before anything else.
// So the user's session is sent one that needs the right and cannot take effect. Where
// no statement needs that right alone, it needs a related one too, and the refusal says so.

func (u *user) asksByTrying() bool {
	return u.server.Has(upstream.Definers) && !u.server.Has(upstream.CheckGrant)
}

// trial is such a statement, with the errors that come only after the rights have passed.
type trial struct {
	sql    string
	passed []view.Code
}

func trialOf(r right) trial {
	// Nobody can have defined this function.
	noQuery, noColumns := "SELECT "+view.Identifier("chrefresh checks a right "+uuid.NewString())+"()", " (x chrefresh_checks_a_right)"
	name, missing := r.subject.SQL(), []view.Code{view.UnknownTable, view.UnknownDatabase}
	fails := func(sql string, codes ...view.Code) trial { return trial{sql, append(codes, missing...)} }
	switch r.privileges {
	case showTables:
		return fails("EXISTS TABLE " + name)
	case showColumns:
		return fails("DESCRIBE TABLE " + name)
	case selectRows:
		return fails("SELECT ignore(*) FROM " + name + " WHERE 0")
	case appendRows:
		return fails("CREATE MATERIALIZED VIEW "+name+" TO "+r.object+" AS "+noQuery, view.UnknownFunction)
	case replaceRows, dropTable:
		return fails("RENAME TABLE "+name+" TO "+name, view.TableAlreadyExists)
	case createView:
		return fails("CREATE VIEW "+name+" AS "+noQuery, view.UnknownFunction)
	case replaceView, dropView:
		return fails("CREATE OR REPLACE VIEW "+name+" AS "+noQuery, view.UnknownFunction)
	case replaceTable:
		return fails("CREATE OR REPLACE TABLE "+name+noColumns, view.UnknownType)
	case tableEngine:
		return fails("CREATE TABLE "+name+noColumns+" ENGINE = "+r.object, view.UnknownType)
	case dropDatabase:
		database := view.Identifier(r.subject.Database)
		return fails("RENAME DATABASE "+database+" TO "+database, view.DatabaseAlreadyExists)
	case modifyRefresh: // only for a view of ours, which the server does not take for refreshable
		return fails("ALTER TABLE "+name+" MODIFY REFRESH EVERY 100 YEAR", view.NotImplemented)
	case modifyQuery:
		return fails("ALTER TABLE "+name+" MODIFY QUERY "+noQuery, view.UnknownFunction)
	case modifySecurity:
		return fails("ALTER TABLE "+name+" (MODIFY SQL SECURITY INVOKER), (MODIFY QUERY "+noQuery+")", view.UnknownFunction, view.NotSupportedInView)
	case modifyComment: // the statement itself goes to the user's session
		return fails("EXISTS TABLE " + name)
	case systemViews:
		return fails("SYSTEM START VIEW " + name)
	case setDefiner:
		return fails("CREATE VIEW "+name+" DEFINER = "+r.object+" AS "+noQuery, view.UnknownFunction)
	case noSecurity:
		return fails("CREATE VIEW "+name+" SQL SECURITY NONE AS "+noQuery, view.UnknownFunction)
	}
	panic("control: no trial for " + r.privileges)
}

// try gives the refusal of a right. One on many tables cannot be tried, and counts as refused.
func (u *user) try(ctx context.Context, r right) error {
	if r.subject.Table == "" && r.privileges != dropDatabase {
		return r.denied()
	}
	if r.privileges == systemViews { // it would start such a view
		if builtIn, err := u.server.IsBuiltIn(ctx, r.subject); err != nil || builtIn {
			return cmp.Or(err, r.denied())
		}
	}
	t := trialOf(r)
	switch _, err := u.run(ctx, t.sql); {
	case view.HasCode(err, view.AccessDenied):
		return view.Errorf(view.AccessDenied, "%s. The server, which has no CHECK GRANT, says: %s", view.AsError(r.denied()).Message, view.AsError(err).Message)
	case !view.HasCode(err, t.passed...):
		return err
	}
	return nil
}

// tryTables is reach for the names of one database. The lists that the user gets of
// tables and columns spare most trials.
func (u *user) tryTables(ctx context.Context, privilege privileges, names []view.Name, into map[view.Name]bool) error {
	database := "database = " + view.Literal(names[0].Database)
	listed, err := u.list(ctx, "system.tables WHERE "+database)
	if err != nil {
		return err
	}
	// Only a grant on the whole database reaches a name that nobody knows.
	wide, err := u.has(ctx, onTable(privilege, view.Name{Database: names[0].Database, Table: uuid.NewString()}))
	if err != nil {
		return err
	}
	sure := privilege == showTables
	if wide && privilege == showColumns { // unless a part of that grant is revoked
		count := "SELECT count() FROM system.columns WHERE " + database
		seen, err := u.row(ctx, count)
		if err != nil {
			return err
		}
		all, err := u.server.Value(ctx, upstream.Request{SQL: count})
		if err != nil {
			return err
		}
		sure = seen[0] == all
	}
	for _, name := range slices.Compact(slices.SortedFunc(slices.Values(names), view.Name.Compare)) {
		if into[name] = sure && listed[name.Table]; !into[name] && (wide || listed[name.Table]) {
			if into[name], err = u.has(ctx, onTable(privilege, name)); err != nil {
				return err
			}
		}
	}
	return nil
}
