package proxy_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/testbed"
	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/proxy"
	"github.com/chrefresh/chrefresh/proxy/session"
)

// seen is a statement that gives "the proxy" only if the handler gets it.
const seen = "SELECT 'the server' /* ours: rewrite */"

var order = regexp.MustCompile(`/\* ours: (\w+) ?(.*?) ?\*/`)

// script is a handler that obeys a comment in the statement, so that every
// client's parser lets the statement through.
type script struct {
	waiting, calls atomic.Int64
	release        chan struct{}
}

func (h *script) Handle(ctx context.Context, s session.Session, statement session.Statement) (session.Reply, error) {
	h.calls.Add(1)
	shown := len(statement.Text)
	if statement.Rest != nil {
		rest, err := io.ReadAll(statement.Rest)
		if err != nil {
			return session.Reply{}, err
		}
		statement.Text += string(rest)
	}
	match := order.FindStringSubmatch(statement.Text)
	if match == nil {
		return session.Reply{Forward: true}, nil
	}
	switch verb, argument := match[1], match[2]; verb {
	case "ok":
		return session.Reply{}, nil
	case "fail":
		code, _ := strconv.Atoi(argument)
		return session.Reply{}, chsql.Errorf(chsql.Code(code), "as ordered")
	case "panic":
		panic("as ordered")
	case "rewrite":
		return session.Reply{Query: strings.Replace(statement.Text[:shown], "the server", "the proxy", 1)}, nil
	case "params":
		return showing([][]string{{statement.Params["a"]}}), nil
	case "run":
		rows, err := s.Run(ctx, "", argument)
		return showing(rows), err
	case "recover":
		_, err := s.Run(ctx, "", "SELECT throwIf(number = 70000) FROM numbers(100000)")
		rows, again := s.Run(ctx, "our-id", "SELECT queryID()")
		return showing(append(rows, []string{fmt.Sprint(chsql.AsError(err).Code)})), again
	case "outlive":
		h.wait(ctx)
		_, err := s.Run(context.WithoutCancel(ctx), "", argument)
		return session.Reply{}, err
	case "wait":
		h.wait(ctx)
		return session.Reply{Forward: argument == "forward"}, ctx.Err()
	case "table":
		table := session.Table{Name: "_ours", Columns: []string{"n", "text"}}
		size, _ := strconv.Atoi(argument)
		for n := range size {
			table.Rows = append(table.Rows, []string{strconv.Itoa(n), "a\tb\n\\\x00\xff"})
		}
		return session.Reply{Query: statement.Text, Tables: []session.Table{table}}, nil
	case "stream", "break":
		table := session.Table{Name: "_ours", Columns: []string{"s"}, More: func(_ context.Context, each func([][]string) error) error {
			batches, _ := strconv.Atoi(argument)
			for range batches {
				if err := each(slices.Repeat([][]string{{"a row"}}, 1000)); err != nil {
					return err
				}
			}
			if verb == "break" {
				return chsql.Errorf(chsql.BadArguments, "as ordered")
			}
			return nil
		}}
		return session.Reply{Query: statement.Text, Tables: []session.Table{table}}, nil
	}
	_, err := s.Run(ctx, "", "SELECT 1")
	return session.Reply{Forward: true}, err
}

func (h *script) wait(ctx context.Context) {
	h.waiting.Add(1)
	defer h.waiting.Add(-1)
	select {
	case <-ctx.Done():
	case <-h.release:
	}
}

func showing(rows [][]string) session.Reply {
	return session.Reply{Query: "SELECT " + chsql.Literal(fmt.Sprint(rows))}
}

// fixture is a proxy in this process, with a script for its handler.
type fixture struct {
	*proxy.Proxy
	*script
	addr, url string
	stop      context.CancelFunc
	served    sync.WaitGroup
}

func startServer(t *testing.T) (*testbed.Server, *testbed.Client) {
	t.Helper()
	// Without this, 24.8 never answers an OPTIONS request.
	const options = "<http_options_response><header><name>Access-Control-Max-Age</name><value>1</value></header></http_options_response>"
	server := testbed.StartServer(t, testbed.Config{ConfigXML: options, Users: []testbed.User{
		{Name: "ann", Password: "a&b =c", Grants: []string{"ALL ON d.*", "TABLE ENGINE ON Log"}},
		{Name: "reader", Password: "r", Profile: "readonly", Grants: []string{"SELECT ON d.*"}},
	}})
	direct := testbed.Connect(t, server.Addr)
	direct.Exec("CREATE DATABASE d", "CREATE TABLE d.t (s String, CONSTRAINT c CHECK s != 'bad') ENGINE = MergeTree ORDER BY ()")
	return server, direct
}

func start(t *testing.T) (*fixture, *testbed.Server, *testbed.Client) {
	t.Helper()
	server, direct := startServer(t)
	return startProxy(t, server, proxy.Options{}), server, direct
}

func startProxy(t *testing.T, server *testbed.Server, o proxy.Options) *fixture {
	t.Helper()
	f := &fixture{script: &script{release: make(chan struct{})}}
	if o.Upstream == "" {
		o.Upstream = server.Addr
	}
	if o.HTTPUpstream == nil {
		o.HTTPUpstream = &url.URL{Scheme: "http", Host: server.HTTPAddr}
	}
	if o.DrainTimeout == 0 {
		o.DrainTimeout = time.Millisecond
	}
	o.Handler, o.Log = f.script, zerolog.New(t.Output())
	o.Intercepts = func(sql []byte) bool {
		return bytes.Contains(sql, []byte("/* ours")) || len(sql) >= 1<<20 && !bytes.HasPrefix(sql, []byte("INSERT"))
	}
	f.Proxy = proxy.New(o)
	ctx, stop := context.WithCancel(t.Context())
	native, web := testbed.Listen(t), testbed.Listen(t)
	f.addr, f.url, f.stop = native.Addr().String(), "http://"+web.Addr().String(), stop
	if o.Gate != nil {
		native, web = elsewhere{native, distant}, elsewhere{web, distant}
	}
	f.served.Go(func() { assert.NoError(t, f.ServeNative(ctx, native)) })
	f.served.Go(func() { assert.NoError(t, f.ServeWeb(ctx, web)) })
	t.Cleanup(f.served.Wait)
	return f
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, testbed.Timeout, 5*time.Millisecond, what)
}

func (h *script) awaitWaiting(t *testing.T, n int64) {
	t.Helper()
	eventually(t, "handlers that wait", func() bool { return h.waiting.Load() == n })
}

func dial(t *testing.T, addr string) net.Conn {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(addr, "http://"))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(testbed.Timeout)))
	return conn
}

// tap keeps all that passes a relay.
type tap struct {
	mu                 sync.Mutex
	toServer, toClient []byte
}

func (p *tap) pass(to io.Writer, from io.Reader, toServer bool) {
	buf := make([]byte, 1<<20)
	for {
		n, err := from.Read(buf)
		p.mu.Lock()
		if toServer {
			p.toServer = append(p.toServer, buf[:n]...)
		} else {
			p.toClient = append(p.toClient, buf[:n]...)
		}
		p.mu.Unlock()
		if _, failed := to.Write(buf[:n]); err != nil || failed != nil {
			return
		}
	}
}

func (p *tap) bytes() (toServer, toClient []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.toServer, p.toClient
}
