// Package upstream owns the service account's connections to ClickHouse, and
// what we ask there about the server and its tables.
package upstream

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
)

// Conn is a pool of connections to one server. Its exceptions come back from it as
// *view.Error; after any other error a statement may or may not have run.
type Conn struct {
	options clickhouse.Options
	pool    clickhouse.Conn
	server  atomic.Pointer[Server]
	uptime  atomic.Pointer[uptime]
}

// Open makes the pool. It connects at its first statement.
func Open(options clickhouse.Options) (*Conn, error) {
	options.MaxOpenConns, options.MaxIdleConns = 4096, 32
	options.DialTimeout = 5 * time.Second
	// The driver applies this to a whole statement, and a refresh may take days.
	options.ReadTimeout = 365 * 24 * time.Hour
	options.ClientInfo.Products = []struct{ Name, Version string }{{Name: "chrefresh", Version: "1"}}
	pool, err := clickhouse.Open(&options)
	if err != nil {
		return nil, err
	}
	c := &Conn{options: options, pool: pool}
	c.server.Store(&Server{})
	c.uptime.Store(newUptime(0))
	return c, nil
}

// Addr is the server's host:port, as it was configured.
func (c *Conn) Addr() string { return c.options.Addr[0] }

// User is the account's name.
func (c *Conn) User() string { return cmp.Or(c.options.Auth.Username, "default") }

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
	// RunsOn ends the wait for the statement by closing its connection, and never by
	// cancelling it, which without LoggedCancel ends an INSERT halfway and logs a success.
	RunsOn bool
	// Progress is told of each increment.
	Progress func(view.Progress)
}

// Exec runs a statement that has no result.
func (c *Conn) Exec(ctx context.Context, sql string) error { return c.Do(ctx, Request{SQL: sql}) }

// Do is Exec with options.
func (c *Conn) Do(ctx context.Context, r Request) error {
	return c.send(ctx, r, func(ctx context.Context, conn clickhouse.Conn) error { return conn.Exec(ctx, r.SQL) })
}

// send runs a request under the settings that the profile allows. If a setting is
// refused, the profile may have changed, and the statement has not begun.
func (c *Conn) send(ctx context.Context, r Request, run func(context.Context, clickhouse.Conn) error) error {
	before := c.Server()
	settings, err := before.fit(r)
	if err == nil {
		err = c.sendWith(ctx, r, settings, run)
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
	return c.sendWith(ctx, r, refitted, run)
}

func (c *Conn) sendWith(parent context.Context, r Request, settings map[string]string, run func(context.Context, clickhouse.Conn) error) error {
	ctx, cancel := c.prepare(parent, r, settings)
	defer cancel()
	conn, release, err := c.connect(ctx, r)
	if err != nil {
		return err
	}
	defer release()
	if r.RunsOn {
		ctx = context.WithoutCancel(ctx)
	}
	return c.translate(parent, run(ctx, conn))
}

// connect gives the pool, or a connection of its own to a request that needs one.
func (c *Conn) connect(ctx context.Context, r Request) (conn clickhouse.Conn, release func(), err error) {
	if r.Database == "" && !r.RunsOn {
		return c.pool, func() {}, nil
	}
	options := c.options
	options.Auth.Database = cmp.Or(r.Database, options.Auth.Database)
	if r.RunsOn {
		options.DialContext = func(_ context.Context, addr string) (wire net.Conn, err error) {
			dialer := &net.Dialer{Timeout: options.DialTimeout}
			if options.TLS != nil {
				wire, err = (&tls.Dialer{NetDialer: dialer, Config: options.TLS}).DialContext(ctx, "tcp", addr)
			} else {
				wire, err = dialer.DialContext(ctx, "tcp", addr)
			}
			if err == nil {
				context.AfterFunc(ctx, func() { _ = wire.Close() })
			}
			return wire, err
		}
	}
	conn, err = clickhouse.Open(&options)
	return conn, func() { _ = conn.Close() }, err
}

// Rows runs a query and returns its values as text.
func (c *Conn) Rows(ctx context.Context, sql string) ([][]string, error) {
	return c.Query(ctx, Request{SQL: sql})
}

// Value runs a query that gives one value.
func (c *Conn) Value(ctx context.Context, r Request) (string, error) {
	rows, err := c.Query(ctx, r)
	if err != nil {
		return "", err
	}
	if len(rows) != 1 {
		return "", chsql.Errorf(chsql.BadArguments, "A query gave %d rows where one was expected", len(rows))
	}
	return rows[0][0], nil
}

// Query is Rows with options. A result that was cut off gives no rows.
func (c *Conn) Query(ctx context.Context, r Request) (rows [][]string, err error) {
	settings := map[string]string{"max_result_rows": "0", "max_result_bytes": "0"}
	maps.Copy(settings, r.Settings)
	r.Settings = settings
	err = c.send(ctx, r, func(ctx context.Context, conn clickhouse.Conn) error {
		rows, err = queryText(ctx, conn, r.SQL)
		return err
	})
	return rows, err
}

func queryText(ctx context.Context, conn clickhouse.Conn, sql string) ([][]string, error) {
	rows, err := conn.Query(ctx, sql)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var targets []any
	for _, column := range rows.ColumnTypes() {
		targets = append(targets, reflect.New(column.ScanType()).Interface())
	}
	var result [][]string
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		row := make([]string, len(targets))
		for i, target := range targets {
			if s, ok := target.(*string); ok {
				row[i] = *s
			} else {
				row[i] = fmt.Sprint(reflect.ValueOf(target).Elem())
			}
		}
		result = append(result, row)
	}
	if err := rows.Err(); err != nil {
		return nil, err
	}
	return result, nil
}

// prepare hides ctx's deadline from the driver, which would send it as
// max_execution_time and so override a definer's limit.
func (c *Conn) prepare(parent context.Context, r Request, settings map[string]string) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop, stopWatching := context.AfterFunc(parent, cancel), context.AfterFunc(c.uptime.Load().lasting, cancel)
	if parent.Err() != nil || !c.IsUp() {
		cancel()
	}
	options := []clickhouse.QueryOption{clickhouse.WithQueryID(r.ID), clickhouse.WithSettings(c.Dialect().wire(settings))}
	if r.Progress != nil {
		options = append(options, clickhouse.WithProgress(func(p *clickhouse.Progress) {
			r.Progress(view.Progress{
				ReadRows: p.Rows, ReadBytes: p.Bytes, TotalRows: p.TotalRows,
				WrittenRows: p.WroteRows, WrittenBytes: p.WroteBytes,
			})
		}))
	}
	return clickhouse.Context(ctx, options...), func() { stop(); stopWatching(); cancel() }
}

// translate says why a statement was given up, where the driver says only that it was.
func (c *Conn) translate(ctx context.Context, err error) error {
	e, isException := errors.AsType[*clickhouse.Exception](err)
	switch {
	case err == nil:
		return nil
	case isException:
		return &chsql.Error{Code: chsql.Code(e.Code), Message: e.Message}
	case !c.IsUp():
		return fmt.Errorf("the upstream %s is down", c.Addr())
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("the upstream %s gave no answer in time", c.Addr())
	}
	return err
}
