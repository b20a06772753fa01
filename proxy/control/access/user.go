// Package access owns the user's session: who the user is, and which rights the server
// says they hold. It never decides on a right itself.
package access

import (
	"context"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/proxy/session"
	"github.com/chrefresh/chrefresh/scheduler/trust"
)

// User asks the server about the client, on the client's own session.
type User struct {
	Session session.Session
	server  *upstream.Conn
	trust   *trust.Policy

	identified     bool
	Name, Database string
	Readonly       bool
}

// NewUser does no I/O. server is the service account's connection to the session's server.
func NewUser(s session.Session, server *upstream.Conn, policy *trust.Policy) *User {
	return &User{Session: s, server: server, trust: policy}
}

// Run sends a statement on the session.
func (u *User) Run(ctx context.Context, sql string) ([][]string, error) {
	return u.Session.Run(ctx, "", sql)
}

// Row runs a query that gives one row.
func (u *User) Row(ctx context.Context, sql string) ([]string, error) {
	return oneRow(u.Run(ctx, sql))
}

func oneRow(rows [][]string, err error) ([]string, error) {
	if err != nil {
		return nil, err
	}
	if len(rows) != 1 || len(rows[0]) == 0 {
		return nil, chsql.Errorf(chsql.BadArguments, "A setting of this session, such as offset, hides the results of chrefresh's own queries")
	}
	return rows[0], nil
}

// Identify fills in the name, the database and readonly.
func (u *User) Identify(ctx context.Context) error {
	if u.identified {
		return nil
	}
	id, query := u.server.Dialect().Identify()
	row, err := oneRow(u.Session.Run(ctx, id, query))
	if err != nil {
		return err
	}
	u.Name, u.Database, u.Readonly, u.identified = row[0], row[1], row[2] != "0", true
	return nil
}

// Qualify puts a name without a database into the session's. Statements that are
// not ours come here too, so it asks only what the oldest server can answer.
func (u *User) Qualify(ctx context.Context, name chsql.Name) (chsql.Name, error) {
	if name.Database == "" && !name.IsZero() && u.Database == "" {
		row, err := u.Row(ctx, "SELECT currentDatabase()")
		if err != nil {
			return name, err
		}
		u.Database = row[0]
	}
	return name.In(u.Database), nil
}

// QualifyAll is qualify for each.
func (u *User) QualifyAll(ctx context.Context, names []chsql.Name) (qualified []chsql.Name, err error) {
	for _, name := range names {
		if name, err = u.Qualify(ctx, name); err != nil {
			return nil, err
		}
		qualified = append(qualified, name)
	}
	return qualified, nil
}

// NeedToAwaitCluster refuses a session in which ON CLUSTER returns before it is done.
func (u *User) NeedToAwaitCluster(ctx context.Context) error {
	row, err := u.Row(ctx, "SELECT value FROM system.settings WHERE name = 'distributed_ddl_task_timeout'")
	if err != nil || row[0] != "0" {
		return err
	}
	return chsql.Errorf(chsql.BadArguments, "chrefresh must see what a statement ON CLUSTER did: set distributed_ddl_task_timeout above 0")
}
