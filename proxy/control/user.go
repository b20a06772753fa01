package control

import (
	"context"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/proxy/session"
	"github.com/chrefresh/chrefresh/scheduler/trust"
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

// newUser does no I/O. server is the service account's connection to the session's server.
func newUser(s session.Session, server *upstream.Conn, policy *trust.Policy) *user {
	return &user{session: s, server: server, trust: policy}
}

// run sends a statement on the session.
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
		return nil, chsql.Errorf(chsql.BadArguments, "A setting of this session, such as offset, hides the results of chrefresh's own queries")
	}
	return rows[0], nil
}

// identify fills in the name, the database and readonly.
func (u *user) identify(ctx context.Context) error {
	if u.identified {
		return nil
	}
	id, query := u.server.Dialect().Identify()
	row, err := oneRow(u.session.Run(ctx, id, query))
	if err != nil {
		return err
	}
	u.name, u.database, u.readonly, u.identified = row[0], row[1], row[2] != "0", true
	return nil
}

// qualify puts a name without a database into the session's. Statements that are
// not ours come here too, so it asks only what the oldest server can answer.
func (u *user) qualify(ctx context.Context, name chsql.Name) (chsql.Name, error) {
	if name.Database == "" && !name.IsZero() && u.database == "" {
		row, err := u.row(ctx, "SELECT currentDatabase()")
		if err != nil {
			return name, err
		}
		u.database = row[0]
	}
	return name.In(u.database), nil
}

// qualifyAll is qualify for each.
func (u *user) qualifyAll(ctx context.Context, names []chsql.Name) (qualified []chsql.Name, err error) {
	for _, name := range names {
		if name, err = u.qualify(ctx, name); err != nil {
			return nil, err
		}
		qualified = append(qualified, name)
	}
	return qualified, nil
}

// needToAwaitCluster refuses a session in which ON CLUSTER returns before it is done.
func (u *user) needToAwaitCluster(ctx context.Context) error {
	row, err := u.row(ctx, "SELECT value FROM system.settings WHERE name = 'distributed_ddl_task_timeout'")
	if err != nil || row[0] != "0" {
		return err
	}
	return chsql.Errorf(chsql.BadArguments, "chrefresh must see what a statement ON CLUSTER did: set distributed_ddl_task_timeout above 0")
}
