package proxy_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/testbed"
	"github.com/chrefresh/chrefresh/protocol"
	"github.com/chrefresh/chrefresh/proxy"
)

const (
	endless    = "SELECT sleepEachRow(0.01) FROM system.numbers SETTINGS max_block_size = 1"
	areEndless = "SELECT count() FROM system.processes WHERE query LIKE 'SELECT sleepEachRow%'"
	// eagerInsert checks each block as it comes.
	eagerInsert = "INSERT INTO d.t SETTINGS async_insert = 0, min_insert_block_size_rows = 1, min_insert_block_size_bytes = 1 VALUES"
)

func cancel() []byte { return []byte{protocol.ClientCancel} }
func ping() []byte   { return []byte{protocol.ClientPing} }

// Each side is blocked in a read, or in a splice, when it comes to a boundary.
func TestAPendingReadSeesTheNextStatement(t *testing.T) {
	f, _, direct := start(t)
	direct.Exec("CREATE TABLE d.sink (s String) ENGINE = Null")
	w := logIn(t, f.addr)
	for n := range 60 {
		value := strings.Repeat("x", 1<<(n%20))
		w.insert("INSERT INTO d.sink SETTINGS async_insert = 0 VALUES")
		w.send(w.rows("", value, value), w.end())
		w.gets("[]")
		w.isStillSeen()
		w.is("[["+value+"]]", fmt.Sprintf("SELECT repeat('x', %d)", len(value)))
		w.is("[[[[1]]]]", "/* ours: run SELECT 1 */")
	}
}

func TestRowsThatSpellAStatementStayRows(t *testing.T) {
	f, _, _ := start(t)
	w := logIn(t, f.addr)
	packet := string(slices.Concat(w.query(seen), w.end()))
	w.insert("INSERT INTO d.t VALUES")
	block := w.rows("", packet)
	w.send(block[:len(block)-len(packet)])
	w.send([]byte(packet))
	w.send(w.end())
	w.gets("[]")
	w.is("[["+packet+"]]", "SELECT s FROM d.t")
	require.Zero(t, f.calls.Load())
	w.isStillSeen()
}

func TestAnExceptionDuringAnInsert(t *testing.T) {
	f, _, direct := start(t)
	t.Run("before the header", func(t *testing.T) {
		w := logIn(t, f.addr)
		w.is("exception 60", "INSERT INTO d.missing VALUES")
		w.isStillSeen()
	})
	t.Run("after the last row", func(t *testing.T) {
		w := logIn(t, f.addr)
		w.insert("INSERT INTO d.t VALUES")
		w.send(w.rows("", "bad"), w.end())
		w.gets("exception 469")
		w.isStillSeen()
	})
	t.Run("while rows still come", func(t *testing.T) {
		w := logIn(t, f.addr)
		w.insert(eagerInsert)
		many := w.rows("", slices.Repeat([]string{"bad"}, 100_000)...)
		w.send(slices.Repeat(many, 20), w.end())
		w.gets("exception 469")
		// On a busy machine the proxy may give up on a boundary, and close.
		w.begin(seen)
		if w.next(); w.reader.Err() == nil {
			w.reader.Reset(nil, nil)
			w.gets("[[the proxy]]")
		}
	})
	t.Run("inside a block", func(t *testing.T) {
		w := logIn(t, f.addr)
		w.insert(eagerInsert)
		bad, long := w.rows("", "bad"), w.rows("", strings.Repeat("x", 1000))
		w.send(slices.Repeat(bad, 10), long[:500])
		w.gets("exception 469")
		w.send(long[500:], w.end())
		w.begin("INSERT INTO d.t SELECT 'unseen'")
		w.isClosed()
	})
	t.Run("between two blocks", func(t *testing.T) {
		w := logIn(t, f.addr)
		w.insert(eagerInsert)
		w.send(slices.Repeat(w.rows("", "bad"), 10))
		w.gets("exception 469")
		w.send(w.rows("", "late"), w.end())
		w.isClosed()
	})
	direct.Is("0", "SELECT count() FROM d.t")
}

func TestAnExceptionAroundExternalTables(t *testing.T) {
	f, _, _ := start(t)
	w := logIn(t, f.addr)
	table := w.rows("theirs", slices.Repeat([]string{"a"}, 100_000)...)
	for sql, want := range map[string]string{
		"SELECT (":                             "exception 62",
		"SELECT nothing FROM theirs":           "exception 47",
		"SELECT throwIf(s = 'a') FROM theirs":  "exception 395",
		"INSERT INTO d.t SELECT s FROM theirs": "[]",
	} {
		w.is(want, sql, table)
		w.isStillSeen()
	}
}

func TestAnExceptionInsideAResult(t *testing.T) {
	f, _, _ := start(t)
	w := logIn(t, f.addr)
	w.is("exception 395", "SELECT throwIf(number = 200000) FROM system.numbers")
	w.isStillSeen()
}

func TestCancel(t *testing.T) {
	f, _, direct := start(t)
	w := logIn(t, f.addr)

	w.send(cancel(), ping()) // with nothing running
	w.until(protocol.ServerPong)
	w.isStillSeen()

	w.begin(endless)
	w.until(protocol.ServerData)
	w.until(protocol.ServerData)
	w.send(cancel())
	w.until(protocol.ServerEndOfStream)
	w.isStillSeen()

	w.insert("INSERT INTO d.t VALUES")
	w.send(w.rows("", "a"), cancel())
	w.gets("[]")
	w.isStillSeen()
	direct.Is("0", "SELECT count() FROM d.t")

	w.begin("/* ours: wait */")
	f.awaitWaiting(t, 1)
	w.send(cancel())
	w.gets("[]")
	w.isStillSeen()

	w.begin("/* ours: run " + endless + " */")
	direct.Await("1", areEndless)
	w.send(cancel())
	w.gets("[]")
	direct.Await("0", areEndless)
	w.isStillSeen()

	for range 50 { // at any moment of a statement that ends by itself
		w.send(w.query("SELECT 1 /* ours: forward */"), w.end(), cancel())
		w.until(protocol.ServerEndOfStream)
		w.isStillSeen()
	}
}

func TestInputFunction(t *testing.T) {
	f, _, _ := start(t)
	w := logIn(t, f.addr)
	w.insert("INSERT INTO d.t SELECT upper(s) FROM input('s String') FORMAT Native")
	w.send(w.rows("", "a"), w.rows("", "b"), w.end())
	w.gets("[]")
	w.isStillSeen()
	w.is("[]", "INSERT INTO d.t SELECT 'C'")
	w.isStillSeen()
	w.is("[[A] [B] [C]]", "SELECT s FROM d.t ORDER BY s")
}

func TestTypesInBinaryFormDoNotStallAResult(t *testing.T) {
	f, _, _ := start(t)
	// At this revision no other packet of the answer ends in the byte of EndOfStream.
	w := open(t, f.addr).logIn(protocol.Format{Revision: 54450})
	w.begin("SELECT ['the end'] SETTINGS output_format_native_encode_types_in_binary_format = 1")
	for !strings.Contains(string(w.held), "\x07the end") || w.held[len(w.held)-1] != protocol.ServerEndOfStream {
		_, err := w.Extend()
		require.NoError(t, err)
	}
	w.held = nil
	w.reader.Reset(nil, nil)
	w.isStillSeen()

	if testbed.Chosen().Before("25.5") { // which has that form only in results
		return
	}
	w = logIn(t, f.addr)
	w.is("[]", "SET output_format_native_encode_types_in_binary_format = 1")
	w.begin("INSERT INTO d.t VALUES")
	readUntil(t, w, "\x01s\x15") // the header, with the code of String
	w.send(w.rows("", "a"), w.end())
	_, err := io.ReadAll(w)
	require.NoError(t, err, "the connection closes")
}

func TestAClientThatLeavesEndsItsQuery(t *testing.T) {
	f, _, direct := start(t)
	for _, sql := range []string{endless, "/* ours: run " + endless + " */"} {
		w := logIn(t, f.addr)
		w.begin(sql)
		direct.Await("1", areEndless)
		require.NoError(t, w.Close())
		direct.Await("0", areEndless)
	}
	for _, tables := range [][]byte{nil, logIn(t, f.addr).rows("theirs", "a")} {
		w := logIn(t, f.addr)
		w.begin("/* ours: wait */", tables)
		f.awaitWaiting(t, 1)
		require.NoError(t, w.Close())
		f.awaitWaiting(t, 0)
	}
}

func TestAServerThatDiesAndReturns(t *testing.T) {
	f, server, _ := start(t)
	idle, busy, waiting := logIn(t, f.addr), logIn(t, f.addr), logIn(t, f.addr)
	busy.insert("INSERT INTO d.t VALUES")
	waiting.begin("/* ours: wait */")
	f.awaitWaiting(t, 1)
	server.Kill()
	idle.isClosed()
	busy.isClosed()
	waiting.gets("exception 210")
	waiting.isClosed()

	require.Contains(t, testbed.Connect(t, f.addr).Fails(210, "SELECT 1"), "cannot reach ClickHouse")
	for _, sql := range []string{"SELECT 1", seen} {
		got := web{t: t, url: f.url}.post("password=secret", sql)
		require.Equal(t, 502, got.status)
		require.Contains(t, got.body, "Code: 210. DB::Exception: chrefresh cannot reach ClickHouse")
		require.NotContains(t, got.body, "secret")
	}
	require.EqualValues(t, 3, f.Stats().UpstreamErrors)

	server.Restart(t)
	logIn(t, f.addr).isStillSeen()
	web{t: t, url: f.url}.is("the proxy", seen)
}

func TestPacketsOutOfTurnEndTheConnection(t *testing.T) {
	f, server, _ := start(t)
	w := logIn(t, f.addr)
	w.send([]byte{99})
	w.gets("exception 101")
	w.isClosed()

	w = logIn(t, f.addr)
	w.insert("INSERT INTO d.t VALUES")
	w.begin(seen)
	w.gets("exception 101")
	w.isClosed()

	w = open(t, f.addr)
	w.send(ping())
	w.gets("exception 101")

	require.Contains(t, web{t: t, url: "http://" + f.addr}.post("", seen).body, "Use its HTTP port")
	wrong := startProxy(t, server, proxy.Options{Upstream: testbed.FreeAddr(t)})
	testbed.Connect(t, wrong.addr).Fails(210, seen)
	require.Zero(t, f.calls.Load())
}
