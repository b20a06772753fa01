package proxy_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"net/url"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/testbed"
	"github.com/chrefresh/chrefresh/protocol"
	"github.com/chrefresh/chrefresh/proxy"
)

func TestTLSOnBothSides(t *testing.T) {
	server, _ := startServer(t)
	ours, theirs := testbed.NewCertificate(t), testbed.NewCertificate(t)
	o := proxy.Options{
		Upstream: theirs.Before(t, server.Addr), HTTPUpstream: &url.URL{Scheme: "https", Host: theirs.Before(t, server.HTTPAddr)},
		TLS: ours.Server, UpstreamTLS: theirs.Client,
	}
	clients := func() (*fixture, *testbed.Client, web) {
		f := startProxy(t, server, o)
		return f, connect(t, f.addr, clickhouse.Options{TLS: ours.Client}),
			web{t: t, url: strings.Replace(f.url, "http", "https", 1), transport: &http.Transport{TLSClientConfig: ours.Client}}
	}
	f, c, w := clients()
	work(t, c, func() { c.Is("[[1]]", "/* ours: run SELECT 1 */") })
	require.EqualValues(t, 1, f.Stats().TotalConnections)
	w.is("the proxy", seen)
	require.Equal(t, "0", w.post(withProgress, "SELECT sum(sleepEachRow(0.02)) FROM numbers(5) SETTINGS max_block_size = 1").body)
	require.Error(t, testbed.Connect(t, f.addr).Try("SELECT 1"), "a client without TLS")

	o.UpstreamTLS = &tls.Config{}
	_, c, w = clients()
	require.Contains(t, c.Fails(210, "SELECT 1"), "certificate")
	require.Contains(t, w.post("", "SELECT 1").body, "certificate")
}

func TestConnectionLimit(t *testing.T) {
	server, _ := startServer(t)
	f := startProxy(t, server, proxy.Options{MaxConnections: 2})
	first, second := logIn(t, f.addr), startRequest(t, f.url, "", "SELECT 1")
	readUntil(t, second, "200 OK")
	require.Contains(t, testbed.Connect(t, f.addr).Fails(202, "SELECT 1"), "takes 2 at once")
	refused := web{t: t, url: f.url}.post("", "SELECT 1")
	require.Equal(t, 503, refused.status)
	require.Contains(t, refused.body, "takes 2 at once")
	require.EqualValues(t, 2, f.Stats().RefusedConnections)

	first.isStillSeen()
	require.NoError(t, second.Close())
	eventually(t, "a free place", func() bool { return f.Stats().OpenConnections == 1 })
	logIn(t, f.addr).isStillSeen()
}

func TestHandshakeTimeout(t *testing.T) {
	server, _ := startServer(t)
	f := startProxy(t, server, proxy.Options{HandshakeTimeout: time.Second})
	loggedIn, silent, slow, request := logIn(t, f.addr), open(t, f.addr), open(t, f.addr), dial(t, f.url)
	slow.send(hello(protocol.Newest, "default")[:5])
	_, err := io.WriteString(request, "GET / HTTP/1.1\r\n")
	require.NoError(t, err)
	mute := open(t, startProxy(t, server, proxy.Options{Upstream: testbed.Listen(t).Addr().String(), HandshakeTimeout: time.Second}).addr)
	mute.send(hello(protocol.Newest, "default"))

	silent.gets("exception 159")
	slow.gets("exception 159")
	mute.gets("exception 210")
	_, err = io.ReadAll(request)
	require.NoError(t, err)
	loggedIn.isStillSeen()
}

func TestStatementSize(t *testing.T) {
	server, _ := startServer(t)
	f := startProxy(t, server, proxy.Options{MaxStatementSize: 2 << 20})
	w, h := logIn(t, f.addr), web{t: t, url: f.url}
	w.is("[]", "SET max_query_size = 10000000")
	atLimit := "SELECT 'the server'" + strings.Repeat(" ", 2<<20-len(seen)) + " /* ours: rewrite */"
	w.is("[[the proxy]]", atLimit)
	w.is("exception 62", atLimit+" ")
	w.is("exception 62", atLimit+" ", w.rows("theirs", "a"))
	require.Equal(t, "the proxy", h.post("max_query_size=10000000", atLimit).body)
	require.Contains(t, h.post("", atLimit+" ").body, "up to 2097152 bytes")

	// A client that reads only after its last byte still gets the refusal.
	readUntil(t, startRequest(t, f.url, "", strings.Repeat(" ", 30<<20)+seen), "up to 2097152 bytes")

	insert := "INSERT INTO d.t VALUES ('" + strings.Repeat("x", 5<<20) + "')"
	w.is("[]", insert)
	h.is("", insert)
	w.is("[[10485760]]", "SELECT sum(length(s)) FROM d.t")
	w.isStillSeen()
}

func heapInUse() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc + stats.StackInuse)
}

func TestALengthAllocatesNothingByItself(t *testing.T) {
	f, _, _ := start(t)
	before, huge := heapInUse(), binary.AppendUvarint(nil, 60<<20)
	for range 10 {
		open(t, f.addr).send([]byte{protocol.ClientHello}, huge)
		logIn(t, f.addr).send([]byte{protocol.ClientQuery}, huge)
		_, err := io.WriteString(dial(t, f.url), "POST / HTTP/1.1\r\nHost: test\r\nContent-Length: 60000000\r\n\r\nS")
		require.NoError(t, err)
	}
	logIn(t, f.addr).isStillSeen()
	require.Less(t, heapInUse()-before, int64(10<<20))

	w := open(t, f.addr)
	w.send([]byte{protocol.ClientHello}, huge, make([]byte, 100<<10))
	w.gets("exception 101")
}

func TestAClientThatDoesNotReadHoldsBackOnlyItself(t *testing.T) {
	f, _, direct := start(t)
	before := heapInUse()
	const sql = "SELECT number FROM system.numbers"
	logIn(t, f.addr).begin(sql)
	startRequest(t, f.url, "", sql)
	direct.Await("2", "SELECT count() FROM system.processes WHERE query = '"+sql+"'")
	for last := int64(-1); last != f.Stats().BytesToClients; { // until every buffer on the way is full
		last = f.Stats().BytesToClients
		direct.Exec("SELECT sleep(0.2)")
	}
	logIn(t, f.addr).isStillSeen()
	web{t: t, url: f.url}.is("the proxy", seen)
	require.Less(t, heapInUse()-before, int64(2<<20))
}

func TestDrainLetsRunningQueriesEnd(t *testing.T) {
	server, direct := startServer(t)
	f := startProxy(t, server, proxy.Options{DrainTimeout: time.Hour})
	fresh, used, reading, inserting, waiting := logIn(t, f.addr), logIn(t, f.addr), logIn(t, f.addr), logIn(t, f.addr), logIn(t, f.addr)
	used.is("[[1]]", "SELECT 1")
	reading.begin("SELECT number + sleep(1.2) FROM numbers(2) SETTINGS max_block_size = 1")
	reading.until(protocol.ServerData)
	inserting.insert("INSERT INTO d.t VALUES")
	waiting.begin("/* ours: wait */")
	request := startRequest(t, f.url, "", "SELECT 'ended' /* ours: wait forward */")
	f.awaitWaiting(t, 2)

	f.stop()
	fresh.isClosed()
	used.isClosed()
	for _, addr := range []string{f.addr, strings.TrimPrefix(f.url, "http://")} {
		_, err := new(net.Dialer).DialContext(t.Context(), "tcp", addr)
		require.Error(t, err)
	}
	reading.gets("[[0] [1]]")
	reading.begin("INSERT INTO d.t SELECT 'too late'")
	inserting.send(inserting.rows("", "a"), inserting.end())
	inserting.gets("[]")
	close(f.release)
	waiting.gets("[]")
	readUntil(t, request, "ended")
	f.served.Wait()
	direct.Is("a", "SELECT s FROM d.t")
	require.Zero(t, f.Stats().OpenConnections)
}

func TestDrainEndsAtItsDeadline(t *testing.T) {
	server, direct := startServer(t)
	f := startProxy(t, server, proxy.Options{DrainTimeout: 100 * time.Millisecond})
	logIn(t, f.addr).begin(endless)
	logIn(t, f.addr).begin("/* ours: wait */")
	startRequest(t, f.url, "", "/* ours: wait */")
	f.awaitWaiting(t, 2)
	direct.Await("1", areEndless)
	f.stop()
	f.served.Wait()
	require.Zero(t, f.waiting.Load())
	direct.Await("0", areEndless)
}

// elsewhere claims that its clients have an address of their choice. ClickHouse
// does not tell one loopback address from another.
type elsewhere struct {
	net.Listener
	ip string
}

type connFrom struct {
	net.Conn
	ip string
}

func (l elsewhere) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return connFrom{conn, l.ip}, err
}

func (c connFrom) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.ParseIP(c.ip), Port: 7} }

func (f *fixture) serveFrom(t *testing.T, ip string, serve func(context.Context, net.Listener) error) string {
	l := elsewhere{testbed.Listen(t), ip}
	f.served.Go(func() { _ = serve(t.Context(), l) })
	return l.Addr().String()
}

func TestWebNamesTheRealClient(t *testing.T) {
	server := testbed.StartServer(t, testbed.Config{
		ConfigXML: "<auth_use_forwarded_address>true</auth_use_forwarded_address>",
		Users:     []testbed.User{{Name: "near", XML: "<networks><ip>192.0.2.7</ip></networks>", Grants: []string{"SELECT ON *.*"}}},
	})
	f := startProxy(t, server, proxy.Options{})
	near := web{t: t, url: "http://" + f.serveFrom(t, "192.0.2.7", f.ServeWeb)}
	far := web{t: t, url: "http://" + f.serveFrom(t, "192.0.2.8", f.ServeWeb)}
	for _, sql := range []string{"SELECT 1", "/* ours: run SELECT 1 */"} {
		require.Equal(t, 200, near.post("user=near", sql).status)
		require.Equal(t, 200, near.post("user=near", sql, "Connection", "X-Forwarded-For").status)
		require.Contains(t, far.post("user=near", sql).body, "Authentication failed")
		require.Contains(t, far.post("user=near", sql, "X-Forwarded-For", "192.0.2.7").body, "Authentication failed")
	}
}

// The embedded server has no PROXY listener, so a relay takes the line for it.
func TestNativeNamesTheRealClient(t *testing.T) {
	server, _ := startServer(t)
	lines := make(chan string, 10)
	upstream := testbed.Relay(t, testbed.Listen(t), server.Addr, func(to io.Writer, from io.Reader, toServer bool) {
		buffered := bufio.NewReader(from)
		if toServer {
			line, _ := buffered.ReadString('\n')
			lines <- line
		}
		_, _ = io.Copy(to, buffered)
	})
	f := startProxy(t, server, proxy.Options{Upstream: upstream, ProxyProtocol: true})

	forged := open(t, f.addr)
	forged.send(slices.Concat([]byte("PROXY TCP4 192.0.2.7 127.0.0.1 1 2\r\n"), hello(protocol.Newest, "default")))
	readUntil(t, forged, "400 Bad Request")

	addr := f.serveFrom(t, "192.0.2.8", f.ServeNative)
	logIn(t, addr).isStillSeen()
	require.Equal(t, "PROXY TCP4 192.0.2.8 127.0.0.1 7 "+strings.TrimPrefix(addr, "127.0.0.1:")+"\r\n", <-lines)
}
