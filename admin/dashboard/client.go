package dashboard

import (
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/proxy"
	"github.com/chrefresh/chrefresh/proxy/session"
)

// client is a user's way to ClickHouse. It lasts for one request, so that no password is kept.
// The server checks that password at the first Ping or Run.
type client interface {
	session.Session
	Ping(context.Context) error
	Close() error
}

// visitor is whom a request claims to be from.
type visitor struct {
	client
	name   string
	server int
}

// admit applies the account's HOST rules to the browser's address.
func (d *dashboard) admit(ctx context.Context, r *http.Request, user, password string) (*visitor, error) {
	from, err := netip.ParseAddrPort(r.RemoteAddr)
	if err != nil {
		return nil, err
	}
	to := d.route.Routes()[0]
	login := session.Login{From: from.Addr(), User: cmp.Or(user, "default"), Upstream: to.Number()}
	admitted := d.route.Gate == nil || d.route.ProxyProtocol
	if !admitted {
		if admitted, err = d.route.Gate.Admits(ctx, login); err != nil {
			return nil, err
		}
	}
	if !admitted {
		return nil, d.refusal(ctx, to, from, login)
	}
	c, err := d.reach(ctx, to, from, clickhouse.Auth{Username: login.User, Password: password})
	return &visitor{c, login.User, to.Number()}, err
}

// refusal is what the server says of a user that it does not know.
func (d *dashboard) refusal(ctx context.Context, to proxy.Route, from netip.AddrPort, login session.Login) error {
	name, suffix := login.Stranger()
	c, err := d.reach(ctx, to, from, clickhouse.Auth{Username: name})
	if err != nil {
		return err
	}
	defer c.Close()
	return chsql.Reworded(cmp.Or(c.Ping(ctx), chsql.Errorf(chsql.AuthenticationFailed, "%s: Authentication failed", login.User)), suffix, "")
}

// reach takes a way to ClickHouse that passes the browser's address on, if the
// proxy has one, so that HOST rules judge it as they judge other clients.
func (d *dashboard) reach(ctx context.Context, to proxy.Route, from netip.AddrPort, auth clickhouse.Auth) (client, error) {
	options := clickhouse.Options{Addr: []string{to.Native}, Auth: auth}
	switch web := d.route.HTTPUpstream; {
	case d.route.ProxyProtocol:
		local, _ := ctx.Value(http.LocalAddrContextKey).(net.Addr)
		options.DialContext = func(ctx context.Context, addr string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
			if err != nil {
				return nil, err
			}
			if _, err := conn.Write(proxy.AddressLine(net.TCPAddrFromAddrPort(from), local)); err != nil {
				_ = conn.Close()
				return nil, err
			}
			return conn, nil
		}
	case web != nil:
		return &webClient{
			Transport: &http.Transport{TLSClientConfig: d.route.HTTPUpstreamTLS.Clone()},
			address:   url.URL{Scheme: web.Scheme, Host: to.HTTP, Path: cmp.Or(web.Path, "/")}, auth: auth, from: from.Addr(),
		}, nil
	default:
		options.TLS = d.route.UpstreamTLS
	}
	conn, err := upstream.Open(options)
	return nativeClient{conn}, err
}

func unreachable(err error) error {
	if err == nil || chsql.IsException(err) {
		return err
	}
	return chsql.Errorf(chsql.NetworkError, "chrefresh cannot reach ClickHouse: %v", err)
}

// hasResult tells our own statements apart, since the driver takes a missing result for a lost connection.
var hasResult = regexp.MustCompile(`^(SELECT|WITH|CHECK|EXISTS|DESCRIBE) `)

type nativeClient struct{ *upstream.Conn }

func (c nativeClient) Ping(ctx context.Context) error { return unreachable(c.Conn.Ping(ctx)) }

func (c nativeClient) Run(ctx context.Context, queryID, sql string) ([][]string, error) {
	r := upstream.Request{SQL: sql, ID: queryID}
	if !hasResult.MatchString(sql) {
		return nil, unreachable(c.Do(ctx, r))
	}
	rows, err := c.Text(ctx, r)
	return rows, unreachable(err)
}

// webClient does without the driver, which would begin with two queries of its own.
type webClient struct {
	*http.Transport
	address url.URL
	auth    clickhouse.Auth
	from    netip.Addr
}

func (c *webClient) Ping(ctx context.Context) error {
	_, err := c.Run(ctx, "", "SELECT 1")
	return err
}

func (c *webClient) Run(ctx context.Context, queryID, sql string) ([][]string, error) {
	address := c.address
	address.RawQuery = url.Values{"default_format": {"Native"}, "wait_end_of_query": {"1"}, "query_id": {queryID}}.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), strings.NewReader(sql))
	if err != nil {
		return nil, err
	}
	request.SetBasicAuth(c.auth.Username, c.auth.Password)
	request.Header.Set("X-Forwarded-For", c.from.WithZone("").String())
	response, err := c.RoundTrip(request)
	if err != nil {
		return nil, unreachable(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, unreachable(err)
	}
	return proxy.ReadAnswer(response.StatusCode, response.Header, body)
}

func (c *webClient) Close() error {
	c.CloseIdleConnections()
	return nil
}
