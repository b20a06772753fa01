package request

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/store/message"
)

// onItsWay is how long DDL whose connection broke may take to show among the server's queries, for which the leader then waits.
const onItsWay = 250 * time.Millisecond

// Change runs DDL on the user's session while the leader holds the views that it
// concerns. The leader then looks at what it did. Without DDL it is one command.
// begun is false if the leader has certainly not taken the change on.
func (r *Request) Change(ctx context.Context, c message.Change, ddl ...string) (begun bool, err error) {
	if c.Anywhere && len(ddl) > 0 {
		if err := r.User.NeedToAwaitCluster(ctx); err != nil {
			return false, err
		}
	}
	if len(ddl) > 0 {
		return r.While(ctx, c, func(id string) error { return r.runDDL(ctx, &c, id, ddl) })
	}
	c.Anywhere = true
	return r.While(ctx, c, nil)
}

// While is Change for any work. The ids of its statements must begin with the one that it is given.
func (r *Request) While(ctx context.Context, c message.Change, work func(id string) error) (begun bool, err error) {
	c.ID, c.Instance = uuid.NewString(), r.Leader.Name()
	audit, err := r.audit(ctx, r.changed(&c))
	if err != nil {
		return false, err
	}
	if c.Server, err = r.Store.ServerName(ctx, r.Conn); err != nil {
		return false, err
	}
	defer r.Underway.add(c)()
	// A client that leaves must not leave the names locked.
	steady := context.WithoutCancel(ctx)
	if work == nil {
		err = r.Leader.Do(steady, message.Command{Apply: &c, Audit: audit})
		return !isRefusal(err), err
	}
	if err := r.Leader.Do(steady, message.Command{Begin: &c}); err != nil {
		return false, err
	}
	if err = work(c.ID); err != nil || r.Action == "" {
		audit = nil
	}
	if err != nil && (!chsql.IsException(err) || chsql.HasCode(err, chsql.NetworkError)) {
		loop.Pause(steady, onItsWay)
	}
	unended := r.Leader.Do(steady, message.Command{End: &message.End{Change: c.ID, Succeeded: err == nil}, Audit: audit})
	return true, cmp.Or(err, unended)
}

// runDDL stops at the first failure. The user's rights on a view's name do not reach
// its spare name, and the service account's do not reach a cluster.
func (r *Request) runDDL(ctx context.Context, c *message.Change, changeID string, ddl []string) error {
	s := r.User.Session
	if how := c.Define; how != nil && !how.Spare.IsZero() && how.Definition.Cluster == "" {
		s = OwnSession{r.Conn}
	}
	for i, sql := range ddl {
		id := changeID
		if i > 0 { // the server may not have let go of the last one's yet
			id += ":" + strconv.Itoa(i)
		}
		if _, err := s.Run(ctx, id, sql); err != nil {
			return err
		}
	}
	return nil
}

func isRefusal(err error) bool {
	return chsql.HasCode(err, chsql.CannotAssignAlter, chsql.BadArguments, chsql.TableAlreadyExists)
}

// OwnSession is the service account, as a client.
type OwnSession struct{ Conn *upstream.Conn }

// Run implements session.Session. Only DDL, which has no rows, comes with an id.
func (s OwnSession) Run(ctx context.Context, queryID, sql string) ([][]string, error) {
	if queryID != "" {
		return nil, s.Conn.Do(ctx, upstream.Request{SQL: sql, ID: queryID, Deadline: upstream.WhileRunning, Settings: s.Conn.Server().CopySettings()})
	}
	return s.Conn.Text(ctx, upstream.SQL(sql))
}
