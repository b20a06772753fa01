package upstream

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"reflect"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/column"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
)

// driver is the Executor for a real server.
type driver struct {
	options clickhouse.Options
	pool    clickhouse.Conn
	idle    idle
}

// Open makes the Conn to a real server. It connects at its first statement.
func Open(options clickhouse.Options) (*Conn, error) {
	return open(options, &peers{options: options, known: map[string]*peer{}})
}

func open(options clickhouse.Options, others *peers) (*Conn, error) {
	options.MaxOpenConns, options.MaxIdleConns = 4096, maxIdle
	options.DialTimeout = 5 * time.Second
	// The driver applies this to a whole statement, and a refresh may take days.
	options.ReadTimeout = 365 * 24 * time.Hour
	options.ClientInfo.Products = []struct{ Name, Version string }{{Name: "chrefresh", Version: "1"}}
	conn, err := New(options.Addr[0], cmp.Or(options.Auth.Username, "default"), func() (Executor, error) {
		pool, err := clickhouse.Open(&options)
		return &driver{options: options, pool: pool}, err
	})
	if err == nil {
		conn.peers = others
	}
	return conn, err
}

func (d *driver) Close() error { return errors.Join(d.pool.Close(), d.idle.close()) }

func (d *driver) Ping(ctx context.Context) error { return classify(d.pool.Ping(ctx)) }

func (d *driver) Do(ctx context.Context, r Request, settings map[string]any) error {
	return d.run(ctx, r, settings, func(ctx context.Context, conn clickhouse.Conn) error { return classify(conn.Exec(ctx, r.SQL)) })
}

func (d *driver) Query(ctx context.Context, r Request, settings map[string]any) (result [][]any, err error) {
	err = d.run(ctx, r, settings, func(ctx context.Context, conn clickhouse.Conn) error {
		rows, err := conn.Query(ctx, r.SQL)
		if err != nil {
			return classify(err)
		}
		defer rows.Close()
		if r.each != nil {
			return streamRows(rows, r.each)
		}
		for columns := rows.ColumnTypes(); rows.Next(); {
			row := make([]any, len(columns))
			for i, c := range columns {
				row[i] = reflect.New(c.ScanType()).Interface()
			}
			if err := rows.Scan(row...); err != nil {
				return err
			}
			result = append(result, row)
		}
		return classify(rows.Err())
	})
	if err != nil {
		return nil, err
	}
	return result, nil
}

// run hides the deadline from the driver, which would send it as max_execution_time
// and so override a definer's limit.
func (d *driver) run(parent context.Context, r Request, settings map[string]any, do func(context.Context, clickhouse.Conn) error) (err error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	defer cancel()
	defer context.AfterFunc(parent, cancel)()
	if parent.Err() != nil {
		cancel()
	}
	conn := d.pool
	if r.Database != "" || r.HangUp {
		if conn, err = d.connect(ctx, r); err != nil {
			return err
		}
		defer d.release(r, conn)
	}
	options := []clickhouse.QueryOption{clickhouse.WithQueryID(r.ID), clickhouse.WithSettings(settings)}
	if r.Progress != nil {
		options = append(options, clickhouse.WithProgress(func(p *clickhouse.Progress) {
			r.Progress(view.Progress{ReadRows: p.Rows, ReadBytes: p.Bytes, TotalRows: p.TotalRows, WrittenRows: p.WroteRows, WrittenBytes: p.WroteBytes})
		}))
	}
	if r.Log != nil {
		options = append(options, clickhouse.WithLogs(func(l *clickhouse.Log) { r.Log(l.Source, l.Text) }))
	}
	if r.HangUp {
		return do(clickhouse.Context(context.WithoutCancel(ctx), options...), conn)
	}
	return do(clickhouse.Context(ctx, options...), conn)
}

// connect gives a request a connection of its own.
func (d *driver) connect(ctx context.Context, r Request) (clickhouse.Conn, error) {
	if !r.HangUp {
		if conn := d.idle.take(r.Database); conn != nil {
			return conn, nil
		}
	}
	options := d.options
	options.Auth.Database = cmp.Or(r.Database, options.Auth.Database)
	if r.HangUp {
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
	return clickhouse.Open(&options)
}

func (d *driver) release(r Request, conn clickhouse.Conn) {
	if r.HangUp {
		_ = conn.Close() // its statement has ended
	} else {
		d.idle.put(r.Database, conn)
	}
}

// classify is for an error of the wire. Nearly all that is no exception leaves the outcome unknown.
func classify(err error) error {
	if e, ok := errors.AsType[*clickhouse.Exception](err); ok {
		return &chsql.Error{Code: chsql.Code(e.Code), Message: e.Message}
	} else if err == nil || errors.As(err, new(*column.UnsupportedColumnTypeError)) { // which a retry would meet again
		return err
	}
	op, ok := errors.AsType[*net.OpError](err)
	return &chsql.Lost{Cause: err, Unsent: ok && op.Op == "dial"}
}
