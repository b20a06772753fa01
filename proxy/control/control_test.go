package control_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/fake"
	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/proxy/control"
	"github.com/chrefresh/chrefresh/proxy/session"
	"github.com/chrefresh/chrefresh/scheduler/trust"
	"github.com/chrefresh/chrefresh/store"
	"github.com/chrefresh/chrefresh/store/catalog"
	"github.com/chrefresh/chrefresh/store/message"
)

const (
	id     = "00000000-0000-0000-0000-000000000001"
	create = "CREATE MATERIALIZED VIEW w REFRESH EVERY 1 DAY AS SELECT 1 AS x"
)

// bed has the view d.v, and the user ann, who has every right unless a test says otherwise.
// It is the leader too, and notes each command on her session, to show their order.
type bed struct {
	t             *testing.T
	handler       *control.Handler
	service, user *fake.Server
	commands      []message.Command
	refusals      []error // for the next commands
	storeDown     error
}

func test(t *testing.T, title string, run func(*testing.T, *bed), lacks ...upstream.Feature) {
	t.Run(title, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			b := &bed{t: t, service: fake.New(t, lacks...), user: fake.New(t)}
			b.handler = &control.Handler{
				Store: store.New(upstream.Servers{b.service.Conn}, "chrefresh", time.Hour), Catalog: catalog.New(), Leader: b, Trust: trust.New("service", nil),
			}
			name := chsql.Name{Database: "d", Table: "v"}
			b.handler.Catalog.Reset([]view.Record{{Definition: &view.Definition{ID: id, Revision: 1, Name: name, Body: &view.Body{Definer: "ann", Columns: []string{"x"}}}}})
			b.service.Table(name, id, "(`x` UInt8) ENGINE = MergeTree ORDER BY x")
			b.service.On("system.databases", fake.Row("Atomic"))
			b.service.On("system.view_refreshes", fake.Row(0))
			b.user.On("currentDatabase", fake.Row("d"))
			b.user.On("currentUser", fake.Row("ann", "d", 0))
			b.user.On("CHECK GRANT", fake.Row(1))
			b.user.On("^DESCRIBE", fake.Row("x", "UInt8"))
			run(t, b)
		})
	})
}

func (b *bed) handle(sql string) (session.Reply, error) {
	return b.handler.Handle(b.t.Context(), b.user, session.Statement{Text: sql})
}

func (b *bed) ok(sql string) session.Reply {
	reply, err := b.handle(sql)
	require.NoError(b.t, err, sql)
	return reply
}

func (b *bed) fails(code chsql.Code, sql string) {
	_, err := b.handle(sql)
	require.True(b.t, chsql.HasCode(err, code), "%s: %v", sql, err)
}

func (*bed) Name() string                            { return "me" }
func (b *bed) Epoch(context.Context) (uint64, error) { return 1, b.storeDown }
func (b *bed) Sync(context.Context) error            { return b.storeDown }
func (*bed) TrySync(context.Context)                 {}
func (b *bed) Flush(context.Context) error           { return b.storeDown }
func (b *bed) Trouble() error                        { return b.storeDown }

func (b *bed) Do(ctx context.Context, c message.Command) (err error) {
	if b.commands = append(b.commands, c); len(b.refusals) > 0 {
		err, b.refusals = b.refusals[0], b.refusals[1:]
	}
	return errors.Join(err, b.user.Conn.Exec(ctx, "COMMAND"))
}

func (b *bed) Ask(ctx context.Context, c message.Command) ([]view.Fact, error) {
	return nil, b.Do(ctx, c)
}

func TestDefining(t *testing.T) {
	test(t, "the DDL runs on the user's session, between two commands", func(t *testing.T, b *bed) {
		b.ok(create)
		require.Equal(t, []string{"COMMAND", "CREATE TABLE `d`.`w`", "COMMAND"}, b.user.Sent("COMMAND|CREATE TABLE `\\S+"))
		require.Equal(t, "ann", b.commands[0].Begin.Define.Definition.Body.Definer)
		require.True(t, b.commands[1].End.Succeeded)
		require.Equal(t, "CREATE", b.commands[1].Audit.Action)
	})
	test(t, "DDL that fails still ends its change, and is not logged", func(t *testing.T, b *bed) {
		b.user.On("^CREATE TABLE", fake.Refuse(chsql.BadArguments))
		b.fails(chsql.BadArguments, create)
		require.Equal(t, message.Command{End: &message.End{Change: b.commands[0].Begin.ID}}, b.commands[1])
	})
	test(t, "DDL that lost its connection has time to arrive before the leader looks", func(t *testing.T, b *bed) {
		b.user.On("^CREATE TABLE", fake.Refuse(chsql.NetworkError))
		began := time.Now()
		b.user.On("COMMAND", fake.Row(), func(context.Context) ([][]any, error) { require.Positive(t, time.Since(began)); return nil, nil })
		b.fails(chsql.NetworkError, create)
		require.NotNil(t, b.commands[1].End)
	})
	test(t, "a conflict starts over, and leaves nothing behind", func(t *testing.T, b *bed) {
		b.refusals = []error{message.Conflict{}, message.Conflict{}}
		b.service.On("create_table_query.*hidden_trial", fake.Row("uuid", "View", "", "SELECT '[HIDDEN]' AS x", 0))
		b.ok(create)
		require.Len(t, b.service.Sent("CREATE VIEW.*hidden_text"), 3)
		require.Len(t, b.service.Sent("DROP.*hidden_text"), 2)
	})
	test(t, "the server's own error of that code does not", func(t *testing.T, b *bed) {
		b.refusals = []error{message.Conflict{}.Unwrap()}
		b.fails(chsql.CannotAssignAlter, create)
		require.Len(t, b.commands, 1)
	})
	for _, right := range []string{"CREATE VIEW", "SELECT, INSERT", "SET DEFINER"} {
		test(t, "nothing is made without "+right, func(t *testing.T, b *bed) {
			b.user.On("CHECK GRANT "+right, fake.Row(0))
			b.fails(chsql.AccessDenied, "CREATE MATERIALIZED VIEW w REFRESH EVERY 1 DAY DEFINER = bob AS SELECT 1 AS x")
			require.Empty(t, b.service.Sent("^CREATE"))
			require.Empty(t, b.commands)
		})
	}
	test(t, "no step runs after one that failed", func(t *testing.T, b *bed) {
		b.handler.Catalog.All()[0].Definition.To = chsql.Name{Database: "d", Table: "absent"}
		b.fails(chsql.BadArguments, "ALTER TABLE v MODIFY REFRESH EVERY 1 DAY SETTINGS host = 'nowhere', run_if = 'SELECT 1'")
		require.Empty(t, b.service.Sent("^CREATE"))
	})
	test(t, "a job needs a trusted user", func(t *testing.T, b *bed) {
		b.fails(chsql.AccessDenied, "SELECT chrefresh_schedule('j', 'EVERY 1 DAY', 'SELECT 1')")
		b.user.On("currentUser", fake.Row("service", "d", 0))
		b.ok("SELECT chrefresh_schedule('j', 'EVERY 1 DAY', 'SELECT 1')")
		require.True(t, b.commands[0].Apply.Define.Definition.IsJob())
	})
}

func TestMoving(t *testing.T) {
	test(t, "the server is told to drop a table", func(t *testing.T, b *bed) {
		b.ok("drop view v")
		require.Equal(t, []string{"drop TABLE v"}, b.user.Sent("^drop.*"))
		require.True(t, b.commands[0].Begin.Interrupt)
	})
	test(t, "who may not drop it aborts no refresh", func(t *testing.T, b *bed) {
		b.user.On("CHECK GRANT DROP", fake.Row(0))
		b.user.On("^DROP", fake.Refuse(chsql.AccessDenied))
		b.fails(chsql.AccessDenied, "DROP VIEW v")
		require.False(t, b.commands[0].Begin.Interrupt)
	})
	test(t, "other tables' statements pass while the store is down", func(t *testing.T, b *bed) {
		b.storeDown = chsql.Errorf(chsql.NetworkError, "down")
		for _, sql := range []string{"DROP TABLE t", "RENAME TABLE t TO u", "ALTER TABLE t MODIFY COMMENT ''", "SHOW CREATE t", "SELECT 1"} {
			require.True(t, b.ok(sql).Forward, sql)
		}
		b.fails(chsql.NetworkError, create)
	})
}

func TestControlling(t *testing.T) {
	test(t, "takes the right, and a view", func(t *testing.T, b *bed) {
		b.ok("SYSTEM STOP VIEW v")
		require.Equal(t, &message.Control{Verb: view.Stop, Views: []view.ID{id}}, b.commands[0].Control)
		b.fails(chsql.BadArguments, "SYSTEM STOP VIEW misspelt")
		b.user.On("CHECK GRANT SYSTEM", fake.Row(0))
		b.fails(chsql.AccessDenied, "SELECT chrefresh('SYSTEM STOP VIEW v')")
		require.Len(t, b.commands, 1)
	})
	test(t, "without CHECK GRANT a harmless statement tells", func(t *testing.T, b *bed) {
		b.user.On("SYSTEM START VIEW", fake.Refuse(chsql.AccessDenied), fake.Row())
		b.fails(chsql.AccessDenied, "SYSTEM STOP VIEW v")
		b.ok("SYSTEM STOP VIEW v")
		require.Empty(t, b.user.Sent("CHECK GRANT"))
	}, upstream.CheckGrant)
	test(t, "PAUSE does not reach a server that lacks it", func(t *testing.T, b *bed) {
		require.True(t, b.ok("SYSTEM STOP VIEWS").Forward)
		require.False(t, b.ok("SYSTEM PAUSE VIEWS").Forward)
	}, upstream.PauseView)
}

func TestReading(t *testing.T) {
	test(t, "rows that the user may not see are never sent", func(t *testing.T, b *bed) {
		require.Len(t, b.ok("SELECT * FROM system.view_refreshes").Tables[0].Rows, 1)
		b.user.On("CHECK GRANT", fake.Row(0))
		b.user.On("groupArray", fake.Row(""))
		reply := b.ok("SELECT * FROM system.view_refreshes")
		require.Empty(t, reply.Tables[0].Rows)
		require.NotContains(t, reply.Query, "FROM system.view_refreshes")
		b.fails(chsql.AccessDenied, "SHOW CREATE v")
	})
}
