package dashboard

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/ext"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/proxy"
	"github.com/chrefresh/chrefresh/proxy/session"
)

// client is a user's connection. It lasts for one request, so that no password
// is kept and a revoked right holds at once.
type client struct {
	handler Handler
	conn    *upstream.Conn
	server  int
}

// logIn has ClickHouse check the credentials before the handler sees the user.
func (d *dashboard) logIn(ctx context.Context, r *http.Request, user, password string) (*client, error) {
	from, err := netip.ParseAddrPort(r.RemoteAddr)
	if err != nil {
		return nil, err
	}
	local, _ := ctx.Value(http.LocalAddrContextKey).(net.Addr)
	to := d.route.Routes()[0]
	route := d.route
	if !d.handler.Has(upstream.AtomicDatabases) { // the driver's HTTP needs a newer server
		route.HTTPUpstream = nil
	}
	options := reach(&route, to, from, local)
	login := session.Login{From: from.Addr(), User: cmp.Or(user, "default"), Upstream: to.Number()}
	admitted := route.Gate == nil || route.ProxyProtocol
	if !admitted {
		if admitted, err = route.Gate.Admits(ctx, login); err != nil {
			return nil, err
		}
	}
	if !admitted {
		return nil, refusal(ctx, options, login)
	}
	options.Auth = clickhouse.Auth{Username: login.User, Password: password}
	conn, err := connect(ctx, options)
	if err != nil {
		return nil, err
	}
	return &client{handler: d.handler, conn: conn, server: to.Number()}, nil
}

// refusal is what the server says of a user that it does not know.
func refusal(ctx context.Context, options clickhouse.Options, login session.Login) error {
	name, suffix := login.Stranger()
	options.Auth = clickhouse.Auth{Username: name}
	conn, err := connect(ctx, options)
	if err == nil {
		return errors.Join(chsql.Errorf(chsql.AuthenticationFailed, "%s: Authentication failed", login.User), conn.Close())
	}
	e := chsql.AsError(err)
	return &chsql.Error{Code: e.Code, Message: strings.ReplaceAll(e.Message, suffix, "")}
}

func connect(ctx context.Context, options clickhouse.Options) (*upstream.Conn, error) {
	conn, err := upstream.Open(options)
	if err != nil {
		return nil, err
	}
	if err := conn.Ping(ctx); err != nil {
		_ = conn.Close()
		if !chsql.IsException(err) {
			err = chsql.Errorf(chsql.NetworkError, "chrefresh cannot reach ClickHouse: %v", err)
		}
		return nil, err
	}
	return conn, nil
}

// reach takes a way to ClickHouse that passes the browser's address on, if the
// proxy has one, so that HOST rules judge it as they judge other clients.
func reach(route *proxy.Options, to proxy.Route, from netip.AddrPort, local net.Addr) clickhouse.Options {
	switch web := route.HTTPUpstream; {
	case route.ProxyProtocol:
		return clickhouse.Options{Addr: []string{to.Native}, DialContext: func(ctx context.Context, addr string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
			if err != nil {
				return nil, err
			}
			if _, err := conn.Write(proxy.AddressLine(net.TCPAddrFromAddrPort(from), local)); err != nil {
				_ = conn.Close()
				return nil, err
			}
			return conn, nil
		}}
	case web != nil:
		options := clickhouse.Options{
			Protocol: clickhouse.HTTP, Addr: []string{to.HTTP}, HttpUrlPath: web.Path,
			HttpHeaders: map[string]string{
				"X-Forwarded-For": from.Addr().WithZone("").String(),
				// The driver takes an empty password for a login by certificate.
				"X-ClickHouse-SSL-Certificate-Auth": "off",
			},
			TransportFunc: func(t *http.Transport) (http.RoundTripper, error) {
				t.Proxy = nil // passwords do not go by way of HTTP_PROXY
				return withoutTimeLimit{t}, nil
			},
		}
		if web.Scheme == "https" {
			options.TLS = route.HTTPUpstreamTLS
		}
		return options
	}
	return clickhouse.Options{Addr: []string{to.Native}, TLS: route.UpstreamTLS}
}

// withoutTimeLimit drops the max_execution_time that the driver makes of its
// timeout for connecting, since a readonly user may not change that setting.
type withoutTimeLimit struct{ *http.Transport }

func (t withoutTimeLimit) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	query := r.URL.Query()
	query.Del("max_execution_time")
	r.URL.RawQuery = query.Encode()
	return t.Transport.RoundTrip(r)
}

// Run implements session.Session.
func (c *client) Run(ctx context.Context, queryID, sql string) ([][]string, error) {
	return c.conn.Text(ctx, upstream.Request{SQL: sql, ID: queryID})
}

// query answers a statement as the proxy would.
func query[T any](ctx context.Context, c *client, sql string) ([]T, error) {
	reply, err := c.handler.Handle(ctx, c, session.Statement{Text: sql, Upstream: c.server})
	if err != nil {
		return nil, err
	}
	tables := make([]*ext.Table, len(reply.Tables))
	for i, table := range reply.Tables {
		if tables[i], err = external(ctx, table); err != nil {
			return nil, err
		}
	}
	return upstream.Rows[T](clickhouse.Context(ctx, clickhouse.WithExternalTable(tables...)), c.conn, upstream.SQL(cmp.Or(reply.Query, sql)))
}

// exec is query for a statement without a result.
func (c *client) exec(ctx context.Context, sql string) error {
	reply, err := c.handler.Handle(ctx, c, session.Statement{Text: sql, Upstream: c.server})
	if err != nil || !reply.Forward {
		return err
	}
	return c.conn.Exec(ctx, sql)
}

func external(ctx context.Context, t session.Table) (*ext.Table, error) {
	var columns []func(*ext.Table) error
	for _, name := range t.Columns {
		columns = append(columns, ext.Column(name, "String"))
	}
	table, err := ext.NewTable(t.Name, columns...)
	if err != nil {
		return nil, err
	}
	values := make([]any, len(columns))
	return table, t.Each(ctx, func(rows [][]string) error {
		for _, row := range rows {
			for i := range row {
				values[i] = &row[i]
			}
			if err := table.Append(values...); err != nil {
				return err
			}
		}
		return nil
	})
}
