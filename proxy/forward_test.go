package proxy_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/ext"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/testbed"
	"github.com/chrefresh/chrefresh/protocol"
	"github.com/chrefresh/chrefresh/proxy"
)

func connect(t *testing.T, addr string, o clickhouse.Options) *testbed.Client {
	t.Helper()
	o.Addr, o.MaxOpenConns, o.MaxIdleConns = []string{addr}, 1, 1
	conn, err := clickhouse.Open(&o)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	c := testbed.Connect(t, addr)
	c.Conn = oneConn{conn, t}
	return c
}

// oneConn waits for its connection to be back in the pool after a result. The
// driver returns it a moment late, and would open another meanwhile.
type oneConn struct {
	clickhouse.Conn
	t *testing.T
}

type oneConnRows struct {
	driver.Rows
	of oneConn
}

func (c oneConn) Query(ctx context.Context, sql string, args ...any) (driver.Rows, error) {
	rows, err := c.Conn.Query(ctx, sql, args...)
	return oneConnRows{rows, c}, err
}

func (r oneConnRows) Close() error {
	err := r.Rows.Close()
	for deadline := time.Now().Add(testbed.Timeout); err == nil && r.of.Stats().Idle == 0; runtime.Gosched() {
		require.True(r.of.t, time.Now().Before(deadline), "the connection is lost")
	}
	return err
}

func compressed(method clickhouse.CompressionMethod) clickhouse.Options {
	return clickhouse.Options{Compression: &clickhouse.Compression{Method: method}}
}

// work sends every kind of request, and calls between after each.
func work(t *testing.T, c *testbed.Client, between func()) {
	t.Helper()
	ctx := t.Context()
	c.Exec("TRUNCATE d.t")
	between()
	batch, err := c.Conn.PrepareBatch(ctx, "INSERT INTO d.t")
	require.NoError(t, err)
	for n := range 30_000 {
		require.NoError(t, batch.Append(fmt.Sprint(seen, n)))
		if n%10_000 == 0 {
			require.NoError(t, batch.Flush())
		}
	}
	require.NoError(t, batch.Send())
	between()
	require.Equal(t, 30_000, strings.Count(c.Text("SELECT s FROM d.t"), seen))
	between()
	require.NoError(t, c.Conn.Ping(ctx))
	between()
	c.Is("", "SELECT s FROM d.t WHERE 0")
	between()
	c.Is("0 2\n1 1", "SELECT number % 2 AS k, count() FROM numbers(3) GROUP BY k WITH TOTALS ORDER BY k SETTINGS extremes = 0")
	between()
	c.Exec("INSERT INTO d.t SELECT toString(number) FROM numbers(10)", "INSERT INTO d.t VALUES ('inline')")
	between()

	table, err := ext.NewTable("theirs", ext.Column("s", "String"))
	require.NoError(t, err)
	for range 5000 {
		require.NoError(t, table.Append(seen))
	}
	var count uint64
	with := clickhouse.Context(ctx, clickhouse.WithExternalTable(table), clickhouse.WithSettings(clickhouse.Settings{"send_logs_level": "trace"}))
	rows, err := c.Conn.Query(with, "SELECT count() FROM theirs")
	require.NoError(t, err)
	require.True(t, rows.Next())
	require.NoError(t, rows.Scan(&count))
	require.NoError(t, rows.Close())
	require.EqualValues(t, 5000, count)
	between()
}

func TestForwardsByteForByte(t *testing.T) {
	server, _ := startServer(t)
	for _, method := range []clickhouse.CompressionMethod{clickhouse.CompressionNone, clickhouse.CompressionLZ4, clickhouse.CompressionZSTD} {
		t.Run(method.String(), func(t *testing.T) {
			var before, behind tap
			f := startProxy(t, server, proxy.Options{Upstream: testbed.Relay(t, testbed.Listen(t), server.Addr, behind.pass)})
			c := connect(t, testbed.Relay(t, testbed.Listen(t), f.addr, before.pass), compressed(method))
			work(t, c, func() {})
			c.Fails(47, "SELECT nothing")

			sent, received := before.bytes()
			arrived, answered := behind.bytes()
			require.True(t, bytes.Equal(sent, arrived), "the client's bytes")
			revision := 2 + int(answered[1]) + 2 // which is lowered, after the type, the name and the version
			require.True(t, bytes.Equal(answered[:revision], received[:revision]), "the server's name")
			require.True(t, bytes.Equal(answered[revision+3:], received[revision+3:]), "the server's bytes")
			require.Zero(t, f.calls.Load())
			eventually(t, "counted bytes", func() bool {
				stats := f.Stats()
				return stats.BytesFromClients == int64(len(sent)) && stats.BytesToClients == int64(len(received))
			})
		})
	}
}

func TestFindsStatementsInAStreamThatIsSplitAndJoined(t *testing.T) {
	server, _ := startServer(t)
	for seed := range uint64(6) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			f := startProxy(t, server, proxy.Options{Upstream: testbed.Shuffler(t, server.Addr, seed)})
			method := []clickhouse.CompressionMethod{clickhouse.CompressionNone, clickhouse.CompressionLZ4}[seed%2]
			c := connect(t, testbed.Shuffler(t, f.addr, seed), compressed(method))
			work(t, c, func() {
				c.Is("the proxy", seen)
				c.Is("[[1]]", "SELECT 0 /* ours: run SELECT 1 */")
			})
			require.EqualValues(t, 1, f.Stats().TotalConnections)
		})
	}
}

func TestEveryRevision(t *testing.T) {
	f, _, direct := start(t)
	direct.Exec("CREATE TABLE d.m (s String) ENGINE = Memory")
	revisions := []protocol.Revision{54032, 54058, 54060, 54372, 54401, 54406, 54410, 54420, 54429}
	for r := protocol.Revision(54440); r <= protocol.Newest; r++ {
		revisions = append(revisions, r)
	}
	for _, revision := range revisions {
		for _, isCompressed := range []bool{false, true} {
			t.Run(fmt.Sprint(revision, isCompressed), func(t *testing.T) {
				w := open(t, f.addr).logIn(protocol.Format{Revision: revision, Compressed: isCompressed})
				w.insert("INSERT INTO d.m VALUES")
				w.send(w.rows("", "a"), w.end())
				w.gets("[]")
				w.is("[[[[-1 x]]]]", "/* ours: run SELECT -1, toLowCardinality('x') */")
				w.is("[[3 1]]", "SELECT count(), uniqExact(s) FROM _ours, theirs /* ours: table 3 */", w.rows("theirs", "a"))
				w.is("exception 36", "/* ours: fail 36 */")
				w.isStillSeen()
			})
		}
	}
}

func TestNewerPeersAgreeOnARevisionThatWeKnow(t *testing.T) {
	server := testbed.StartServer(t, testbed.Config{Version: testbed.AtLeast(testbed.Embedded)}) // the older ones are not newer than we
	f := startProxy(t, server, proxy.Options{})
	require.Greater(t, logIn(t, server.Addr).server.Revision, protocol.Newest)
	w := open(t, f.addr).logIn(protocol.Format{Revision: 60000})
	require.Equal(t, protocol.Newest, w.server.Revision)
	w.is("[[1]]", "SELECT 1")
	w.isStillSeen()
}

func TestChunkedFraming(t *testing.T) {
	server := testbed.StartServer(t, testbed.Config{
		Version:   testbed.AtLeast("25.5"), // 24.8 has no chunks
		ConfigXML: "<proto_caps><send>notchunked_optional</send><recv>notchunked_optional</recv></proto_caps>",
	})
	testbed.Connect(t, server.Addr).Exec("CREATE DATABASE d", "CREATE TABLE d.t (s String) ENGINE = Memory")
	// The server itself fails on chunks that are split at random.
	f := startProxy(t, server, proxy.Options{})
	long := strings.Repeat("x", 900_000)
	for _, modes := range [][2]string{{"chunked", "chunked"}, {"chunked", "notchunked"}, {"notchunked", "chunked"}} {
		w := open(t, testbed.Shuffler(t, f.addr, 2))
		w.sends, w.receives = modes[0], modes[1]
		w.logIn(protocol.Format{Revision: protocol.Newest})
		w.isStillSeen()
		w.insert("INSERT INTO d.t VALUES")
		w.send(w.rows("", long), w.end())
		w.gets("[]")
		w.is("[[[[1]]]]", "/* ours: run SELECT 1 */")
		w.is("[["+long+"]]", "SELECT DISTINCT s FROM d.t")
		w.is("exception 36", "/* ours: fail 36 */")
		w.isStillSeen()
	}
}

// An echo shows every byte that a server would get.
func TestALoginBetweenServersIsRelayedWhole(t *testing.T) {
	echo := testbed.Listen(t)
	go func() {
		for {
			conn, err := echo.Accept()
			if err != nil {
				return
			}
			go func(conn net.Conn) {
				defer conn.Close()
				_, _ = io.Copy(conn, conn)
			}(conn)
		}
	}()
	f := startProxy(t, &testbed.Server{Addr: echo.Addr().String()}, proxy.Options{Gate: gate{}})
	w := open(t, f.addr)
	w.format.Revision = protocol.Newest
	for _, sent := range [][]byte{hello(60000, " INTERSERVER SECRET "), w.query(seen), {0xff, 0xff}} {
		w.send(sent)
		got := make([]byte, len(sent))
		_, err := io.ReadFull(w, got)
		require.NoError(t, err)
		require.Equal(t, sent, got)
	}
	require.Zero(t, f.calls.Load())
}

func TestLoginErrorsAreTheServers(t *testing.T) {
	f, server, _ := start(t)
	for _, auth := range []clickhouse.Auth{{Username: "ann", Password: "wrong"}, {Database: "missing"}} {
		want := testbed.ConnectAs(t, server.Addr, auth).Try("SELECT 1")
		require.Positive(t, testbed.Code(want))
		require.EqualError(t, testbed.ConnectAs(t, f.addr, auth).Try(seen), want.Error())
		if auth.Database == "" || !server.Version.Before("25.5") { // 24.8 looks for the database only after the login
			require.Zero(t, f.calls.Load())
		}
	}
}

func TestOldClientWithEachOfItsSettings(t *testing.T) {
	f, _, _ := start(t)
	// Without a terminal that has a width, the help never ends.
	cmd := exec.CommandContext(t.Context(), "clickhouse-client", "--help")
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: 1000})
	require.NoError(t, err)
	printed, _ := io.ReadAll(io.LimitReader(terminal, 1<<20))
	require.NoError(t, terminal.Close())
	_ = cmd.Wait() // the count below shows whether it printed the help
	_, help, _ := strings.Cut(string(printed), "--min_compress_block_size")
	help, _, _ = strings.Cut(help, "External tables options")
	special := map[string]string{
		"load_balancing": "random", "totals_mode": "before_having", "distributed_product_mode": "allow",
		"join_default_strictness": "ALL", "count_distinct_implementation": "uniq", "network_compression_method": "lz4",
		"date_time_input_format": "basic", "send_logs_level": "none", "format_csv_delimiter": ";",
	}
	args := []string{"--query", "SELECT 1 /* ours: fail 36 */"}
	for line := range strings.Lines(help) {
		if name, ok := strings.CutPrefix(strings.TrimSpace(line), "--"); ok {
			name = strings.Fields(name)[0]
			value := "1000"
			if strings.HasSuffix(name, "_overflow_mode") {
				value = "throw"
			} else if special[name] != "" {
				value = special[name]
			}
			args = append(args, "--"+name+"="+value)
		}
	}
	require.Greater(t, len(args), 150)
	_, err = testbed.ClickHouseClient(t, f.addr, "", args...)
	require.ErrorContains(t, err, "as ordered")

	out, err := testbed.ClickHouseClient(t, f.addr, "", "--max_threads=3", "--totals_mode=before_having", "--totals_auto_threshold=0.25",
		"--query", "SELECT 1 /* ours: run SELECT value FROM system.settings WHERE name IN ('max_threads', 'totals_mode') */")
	require.NoError(t, err)
	require.Equal(t, "[[3] [before_having]]", out)
}
