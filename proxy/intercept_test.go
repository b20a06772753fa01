package proxy_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/testbed"
	"github.com/chrefresh/chrefresh/protocol"
	"github.com/chrefresh/chrefresh/proxy"
)

func TestRepliesWithAndWithoutTheClientsTables(t *testing.T) {
	f, _, _ := start(t)
	w := logIn(t, f.addr)
	for _, tables := range [][]byte{nil, w.rows("theirs", "a"), w.rows("theirs", slices.Repeat([]string{seen}, 100_000)...)} {
		w.is("[]", "/* ours: ok */", tables)
		w.is("exception 62", "/* ours: fail 62 */", tables)
		w.is("exception 1002", "/* ours: panic */", tables)
		w.is("[[the server]]", "SELECT 'the server' /* ours: forward */", tables)
		w.is("exception 62", "SELECT ( /* ours: forward */", tables)
		w.is("[[the proxy]]", seen, tables)
	}
	w.is("[[a] [b]]", "SELECT s FROM theirs /* ours: forward */", w.rows("theirs", "a", "b"))
	w.insert("INSERT INTO d.t /* ours: forward */ VALUES")
	w.send(w.rows("", "a"), w.end())
	w.gets("[]")
	w.is("[[a]]", "SELECT s FROM d.t")
	w.isStillSeen()
}

func TestOurTables(t *testing.T) {
	f, _, _ := start(t)
	for _, o := range []clickhouse.Options{{}, compressed(clickhouse.CompressionLZ4), {Auth: clickhouse.Auth{Username: "reader", Password: "r"}}} {
		o.Auth.Database = "d" // in its default one, clickhouse-local takes an unknown name for a file's
		c := connect(t, f.addr, o)
		c.Is("100000 4999950000 6109620A5C00FF", "SELECT count(), sum(toUInt64(n)), hex(any(text)) FROM _ours /* ours: table 100000 */")
		c.Is("0", "SELECT count() FROM _ours /* ours: table 0 */")
		c.Fails(60, "SELECT count() FROM _ours")
	}
}

func TestOurQueriesRunAsTheClient(t *testing.T) {
	f, server, direct := start(t)
	c := connect(t, f.addr, clickhouse.Options{
		Auth:     clickhouse.Auth{Username: "ann", Password: "a&b =c", Database: "d"},
		Settings: clickhouse.Settings{"max_threads": 3, "limit": 1, "send_logs_level": "trace"},
	})
	c.Exec("SET max_block_size = 7")
	c.Is("[[ann d 3 7]]", "/* ours: run SELECT currentUser(), currentDatabase(), getSetting('max_threads'), getSetting('max_block_size') */")
	c.Is("[[0] [1] [2]]", "/* ours: run SELECT number FROM numbers(3) */")
	if !server.Version.Before("25.5") { // 24.8 has no such statement
		c.Is("[[0]]", "/* ours: run CHECK GRANT SELECT ON other.t */")
	}
	c.Is("[]", "/* ours: run CREATE TABLE made (n UInt8) ENGINE = Log */")
	c.Is("[[n UInt8     ]]", "/* ours: run DESCRIBE (SELECT n FROM made) */")
	c.Is("[[our-id] [395]]", "/* ours: recover */")
	c.Is("7 d", "SELECT getSetting('max_block_size'), currentDatabase()")
	require.EqualValues(t, 1, f.Stats().TotalConnections)
	require.Equal(t, c.Fails(497, "SYSTEM FLUSH LOGS"), c.Fails(497, "/* ours: run SYSTEM FLUSH LOGS */"))

	direct.Exec("SYSTEM FLUSH LOGS")
	direct.Is("1 ann", "SELECT DISTINCT is_initial_query, initial_user FROM system.query_log WHERE query_id = 'our-id'")
}

func TestOurQueriesReadEveryLayout(t *testing.T) {
	f, _, direct := start(t)
	direct.Exec("CREATE TABLE d.sparse ENGINE = MergeTree ORDER BY () AS SELECT if(number = 70, 7, 0) AS n, if(number = 3, 'x', '') AS s FROM numbers(100)")
	direct.Is("Sparse", "SELECT DISTINCT serialization_kind FROM system.parts_columns WHERE table = 'sparse'")
	for _, sql := range []string{
		"SELECT n, s FROM d.sparse",
		"SELECT toInt8(-128), toInt16(-2), toInt32(-3), toInt64(-4), toUInt8(255), toUInt16(6), toUInt32(7), toUInt64(-1)",
		"SELECT toLowCardinality(toString(number % 300)) FROM numbers(600)",
		"SELECT s, n FROM (SELECT repeat(toString(number), 20) AS s FROM numbers(3)) ARRAY JOIN [1, 2, 3] AS n",
	} {
		want := "[[" + strings.ReplaceAll(direct.Text(sql), "\n", "] [") + "]]"
		logIn(t, f.addr).is("[["+want+"]]", "/* ours: run "+sql+" */")
		web{t: t, url: f.url}.is(want, "/* ours: run "+sql+" */")
	}
}

func TestOurQueryOutlivesTheClient(t *testing.T) {
	f, _, direct := start(t)
	w := logIn(t, f.addr)
	w.begin("/* ours: outlive INSERT INTO d.t SELECT 'native' */")
	f.awaitWaiting(t, 1)
	require.NoError(t, w.Close())
	direct.Await("native", "SELECT s FROM d.t")

	conn := startRequest(t, f.url, "", "/* ours: outlive INSERT INTO d.t SELECT 'web' */")
	f.awaitWaiting(t, 1)
	require.NoError(t, conn.Close())
	direct.Await("native\nweb", "SELECT s FROM d.t ORDER BY s")
}

func TestAWaitingClientGetsProgress(t *testing.T) {
	f, _, _ := start(t)
	w := logIn(t, f.addr)
	w.begin("/* ours: wait */")
	w.until(protocol.ServerProgress)
	w.until(protocol.ServerProgress)
	f.awaitWaiting(t, 1)
	close(f.release)
	w.gets("[]")
	w.isStillSeen()
}

func TestParametersMeanWhatTheyMeanToTheServer(t *testing.T) {
	f, _, _ := start(t)
	c, h := testbed.Connect(t, f.addr), web{t: t, url: f.url}
	for _, value := range []string{"", "plain", "it's", `a\\b`, `a\tb`, `\x41`, "ü", `100\%`} {
		ctx := clickhouse.Context(t.Context(), clickhouse.WithParameters(clickhouse.Parameters{"a": value}))
		var servers, ours string
		require.NoError(t, c.Conn.QueryRow(ctx, "SELECT hex({a:String})").Scan(&servers))
		require.NoError(t, c.Conn.QueryRow(ctx, "SELECT {a:String} /* ours: params */").Scan(&ours))
		// What the handler got must give the same value over HTTP.
		overHTTP := h.post(fmt.Sprintf("param_a=%s", escape(ours[2:len(ours)-2])), "SELECT hex({a:String})")
		require.Equal(t, servers, overHTTP.body, value)

		require.NoError(t, c.Conn.QueryRow(ctx, "SELECT hex({a:String}) /* ours: rewrite */").Scan(&ours))
		require.Equal(t, servers, ours)
	}
}

func TestALongWaitKeepsTheSession(t *testing.T) {
	server := testbed.StartServer(t, testbed.Config{Users: []testbed.User{{Name: "brief", Profile: "brief", Grants: []string{"ALL ON d.*"}}},
		ProfilesXML: "<brief><idle_connection_timeout>1</idle_connection_timeout><poll_interval>1</poll_interval></brief>"})
	testbed.Connect(t, server.Addr).Exec("CREATE DATABASE d", "CREATE TABLE d.t (s String) ENGINE = Memory")
	f := startProxy(t, server, proxy.Options{})
	brief := func() *wire {
		w := open(t, f.addr)
		w.user = "brief"
		return w.logIn(protocol.Format{Revision: protocol.Newest})
	}
	h := web{t: t, url: f.url}
	h.post("session_id=s&session_timeout=2", "USE d")
	request := startRequest(t, f.url, "session_id=s&session_timeout=2&session_check=1", "SELECT 'still', currentDatabase() /* ours: wait forward */")
	inserting := brief()
	inserting.begin("INSERT INTO d.t /* ours: wait forward */ VALUES")
	f.awaitWaiting(t, 2)
	for range 2 { // the clock by which both would have expired
		brief().isClosed()
	}

	close(f.release)
	readUntil(t, request, "still\td")
	require.EqualValues(t, protocol.ServerTableColumns, inserting.next(), "no Progress comes before the header")
}
