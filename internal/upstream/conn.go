// Package upstream owns the service account's connections to ClickHouse, and
// what we ask there about the server and its tables.
package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync/atomic"

	"github.com/google/uuid"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
)

// Executor is the edge toward one server. It gives the server's exceptions as
// *chsql.Error, and a connection that fails as *chsql.Lost.
type Executor interface {
	// Do sends exactly the settings that it is given, in place of the request's.
	Do(ctx context.Context, r Request, settings map[string]any) error
	// Query is Do with a result. One that was cut off has no rows.
	Query(ctx context.Context, r Request, settings map[string]any) ([][]any, error)
	Ping(ctx context.Context) error
	Close() error
}

// Conn is a pool of connections to one server, with what is known of that server.
type Conn struct {
	addr, user string
	open       func() (Executor, error)
	pool       Executor
	peers      *peers
	server     atomic.Pointer[Server]
	uptime     atomic.Pointer[uptime]
}

// New makes a Conn. Each call of open must log in anew.
func New(addr, user string, open func() (Executor, error)) (*Conn, error) {
	pool, err := open()
	if err != nil {
		return nil, err
	}
	c := &Conn{addr: addr, user: user, open: open, pool: pool, peers: &peers{known: map[string]*peer{}}}
	c.server.Store(&Server{})
	c.uptime.Store(newUptime(0))
	return c, nil
}

// Addr is the server's host:port, as it was configured.
func (c *Conn) Addr() string { return c.addr }

// User is the account's name.
func (c *Conn) User() string { return c.user }

// Close closes the pool.
func (c *Conn) Close() error { return c.pool.Close() }

// Request is a statement with what goes along with it.
type Request struct {
	SQL string
	ID  string
	// Settings are fitted to what the server has and the account's profile allows.
	Settings map[string]string
	// Needs are the settings that must hold as they are.
	Needs []Need
	// Database is the current database, where unqualified names matter.
	Database string
	Deadline Deadline
	// HangUp ends the wait for the statement by closing its connection, and never by
	// cancelling it, which without LoggedCancel ends an INSERT halfway and logs a success.
	HangUp bool
	// Before comes before each try to send it.
	Before func(context.Context) error
	// Progress is told of each increment.
	Progress func(view.Progress)
	// Log is told of each line that send_logs_level asks for.
	Log func(source, text string)

	each func(batch [][]string) error // takes the rows in the place of the caller: see Stream
}

// SQL is the request for a statement alone.
func SQL(text string) Request { return Request{SQL: text} }

// Quiet is SQL for a look that reads little, and comes too often for the server's log.
func Quiet(text string) Request {
	return Request{SQL: text, Settings: map[string]string{"max_threads": "1", "log_queries": "0"}}
}

// Exec runs statements that have no result, up to the first that fails.
func (c *Conn) Exec(ctx context.Context, statements ...string) error {
	for _, sql := range statements {
		if err := c.Do(ctx, SQL(sql)); err != nil {
			return err
		}
	}
	return nil
}

// Do is Exec with options.
func (c *Conn) Do(ctx context.Context, r Request) error { return c.send(ctx, r, c.pool.Do) }

func (c *Conn) query(ctx context.Context, r Request) (rows [][]any, err error) {
	settings := map[string]string{"max_result_rows": "0", "max_result_bytes": "0"}
	maps.Copy(settings, r.Settings)
	r.Settings = settings
	err = c.send(ctx, r, func(ctx context.Context, r Request, settings map[string]any) error {
		rows, err = c.pool.Query(ctx, r, settings)
		return err
	})
	return rows, err
}

// Ping reports whether the server answers the service account.
func (c *Conn) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return c.explain(ctx, c.pool.Ping(ctx))
}

type sender func(context.Context, Request, map[string]any) error

// send runs a request under the settings that the profile allows. If a setting is
// refused, the profile may have changed, and the statement has not begun.
func (c *Conn) send(ctx context.Context, r Request, run sender) error {
	if r.Deadline == WhileRunning && r.ID == "" {
		r.ID = uuid.NewString()
	}
	before := c.Server()
	settings, err := before.fit(r)
	if err == nil {
		err = c.sendOnce(ctx, r, settings, run)
	}
	if before.Host == "" || !chsql.HasCode(err, chsql.SettingConstraintViolation, chsql.Readonly) {
		return err
	}
	if failure := c.Probe(ctx); failure != nil {
		return errors.Join(err, failure)
	}
	refitted, unmet := c.Server().fit(r)
	if unmet != nil || maps.Equal(refitted, settings) {
		return cmp.Or(unmet, err)
	}
	return c.sendOnce(ctx, r, refitted, run)
}

func (c *Conn) sendOnce(ctx context.Context, r Request, settings map[string]string, run sender) error {
	ctx, cancel := c.bound(ctx, r)
	defer cancel()
	return c.explain(ctx, c.whenAdmitted(ctx, r, func() error { return run(ctx, r, c.Dialect().wire(settings)) }))
}

// explain says why a statement was given up, where the driver says only that it was.
func (c *Conn) explain(ctx context.Context, err error) error {
	switch {
	case !chsql.IsLost(err):
	case !c.IsUp():
		return &chsql.Lost{Cause: fmt.Errorf("the upstream %s is down", c.addr)}
	case errors.Is(context.Cause(ctx), context.DeadlineExceeded):
		return &chsql.Lost{Cause: fmt.Errorf("the upstream %s gave no answer in time", c.addr)}
	}
	return err
}
