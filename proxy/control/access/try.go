package access

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
)

// A server without CHECK GRANT still checks a statement's rights before anything else.
// So the user's session is sent one that needs the right and cannot take effect. Where
// no statement needs that right alone, it needs a related one too, and the refusal says so.

func (u *User) asksByTrying() bool {
	return u.server.Has(upstream.Definers) && !u.server.Has(upstream.CheckGrant)
}

// trial is such a statement, with the errors that come only after the rights have passed.
type trial struct {
	sql    string
	passed []chsql.Code
}

func trialOf(r Right) trial {
	// Nobody can have defined this function.
	noQuery, noColumns := "SELECT chrefresh_checks_a_right_"+strings.ReplaceAll(uuid.NewString(), "-", "")+"()", " (x chrefresh_checks_a_right)"
	name, missing := r.subject.SQL(), []chsql.Code{chsql.UnknownTable, chsql.UnknownDatabase}
	fails := func(sql string, codes ...chsql.Code) trial { return trial{sql, append(codes, missing...)} }
	switch r.privileges {
	case ShowTables:
		return fails("EXISTS TABLE " + name)
	case ShowColumns:
		return fails("DESCRIBE TABLE " + name)
	case SelectRows:
		return fails("SELECT ignore(*) FROM " + name + " WHERE 0")
	case appendRows:
		return fails("CREATE MATERIALIZED VIEW "+name+" TO "+r.object+" AS "+noQuery, chsql.UnknownFunction)
	case replaceRows, DropTable:
		return fails("RENAME TABLE "+name+" TO "+name, chsql.TableAlreadyExists, chsql.NotImplemented, chsql.IncorrectQuery)
	case CreateView:
		return fails("CREATE VIEW "+name+" AS "+noQuery, chsql.UnknownFunction)
	case ReplaceView, DropView:
		return fails("CREATE OR REPLACE VIEW "+name+" AS "+noQuery, chsql.UnknownFunction)
	case ReplaceTable:
		return fails("CREATE OR REPLACE TABLE "+name+noColumns, chsql.UnknownType)
	case tableEngine:
		return fails("CREATE TABLE "+name+noColumns+" ENGINE = "+r.object, chsql.UnknownType)
	case DropDatabase:
		database := chsql.Identifier(r.subject.Database)
		return fails("RENAME DATABASE "+database+" TO "+database, chsql.DatabaseAlreadyExists)
	case ModifyRefresh: // only for a view of ours, which the server does not take for refreshable
		return fails("ALTER TABLE "+name+" MODIFY REFRESH EVERY 100 YEAR", chsql.NotImplemented)
	case ModifyQuery:
		return fails("ALTER TABLE "+name+" MODIFY QUERY "+noQuery, chsql.UnknownFunction, chsql.NotImplemented)
	case ModifySecurity:
		return fails("ALTER TABLE "+name+" (MODIFY SQL SECURITY INVOKER), (MODIFY QUERY "+noQuery+")", chsql.UnknownFunction, chsql.NotSupportedInView, chsql.NotImplemented)
	case ModifyComment, Backup: // the statement itself goes to the user's session
		return fails("EXISTS TABLE " + name)
	case SystemViews:
		return fails("SYSTEM START VIEW " + name)
	case setDefiner:
		return fails("CREATE VIEW "+name+" DEFINER = "+r.object+" AS "+noQuery, chsql.UnknownFunction)
	case noSecurity:
		return fails("CREATE VIEW "+name+" SQL SECURITY NONE AS "+noQuery, chsql.UnknownFunction)
	}
	panic("control: no trial for " + r.privileges)
}

// try gives the refusal of a right. One on many tables cannot be tried, and counts as refused.
func (u *User) try(ctx context.Context, r Right) error {
	if r.subject.Table == "" && r.privileges != DropDatabase {
		return r.denied()
	}
	if r.privileges == SystemViews { // it would start such a view
		if builtIn, err := u.server.IsBuiltIn(ctx, r.subject); err != nil || builtIn {
			return cmp.Or(err, r.denied())
		}
	}
	t := trialOf(r)
	switch _, err := u.Run(ctx, t.sql); {
	case chsql.HasCode(err, chsql.AccessDenied):
		return chsql.Errorf(chsql.AccessDenied, "%s. The server, which has no CHECK GRANT, says: %s", chsql.AsError(r.denied()).Message, chsql.AsError(err).Message)
	case !chsql.HasCode(err, t.passed...):
		return err
	}
	return nil
}

// tryTables is reach for the names of one database. The lists that the user gets of
// tables and columns spare most trials.
func (u *User) tryTables(ctx context.Context, privilege Privileges, names []chsql.Name, into map[chsql.Name]bool) error {
	database := "database = " + chsql.Literal(names[0].Database)
	listed, unlistable, err := u.listTables(ctx, names)
	if err != nil {
		return err
	}
	// Only a grant on the whole database reaches a name that nobody knows.
	wide, err := u.Has(ctx, OnTable(privilege, chsql.Name{Database: names[0].Database, Table: uuid.NewString()}))
	if err != nil {
		return err
	}
	sure := privilege == ShowTables
	if wide && privilege == ShowColumns { // unless a part of that grant is revoked
		count := "SELECT count() FROM system.columns WHERE " + database
		seen, err := u.Row(ctx, count)
		if err != nil {
			return err
		}
		all, err := upstream.One[uint64](ctx, u.server, upstream.SQL(count))
		if err != nil {
			return err
		}
		sure = seen[0] == fmt.Sprint(all)
	}
	for _, name := range slices.Compact(slices.SortedFunc(slices.Values(names), chsql.Name.Compare)) {
		if into[name] = sure && listed[name.Table]; !into[name] && (wide || listed[name.Table] || unlistable[name.Table]) {
			if into[name], err = u.Has(ctx, OnTable(privilege, name)); err != nil {
				return err
			}
		}
	}
	return nil
}
