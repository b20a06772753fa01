package proxy_test

import (
	"fmt"
	"net"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/testbed"
	"github.com/chrefresh/chrefresh/protocol"
)

func descriptors(t *testing.T) int {
	t.Helper()
	entries, err := os.ReadDir("/dev/fd")
	require.NoError(t, err)
	return len(entries)
}

func TestNothingLeaks(t *testing.T) { checkLeaks(t, 600) }

// checkLeaks makes connections of which every other one is cut inside a query.
func checkLeaks(t *testing.T, connections int) {
	f, _, direct := start(t)
	direct.Exec("CREATE TABLE d.sink (s String) ENGINE = Null")
	native := func(use func(w *wire)) func(*testing.T) net.Conn {
		return func(t *testing.T) net.Conn {
			w := logIn(t, f.addr)
			use(w)
			return w.Conn
		}
	}
	request := func(sql, until string) func(*testing.T) net.Conn {
		return func(t *testing.T) net.Conn {
			conn := startRequest(t, f.url, "", sql)
			readUntil(t, conn, until)
			return conn
		}
	}
	uses := []func(*testing.T) net.Conn{
		native(func(w *wire) { w.is("[[1]]", "SELECT 1") }),
		native(func(w *wire) {
			w.begin("SELECT number FROM numbers(200000)")
			readUntil(w.t, w, "\xff\x0f\x00\x00") // the row 4095
		}),
		native((*wire).isStillSeen),
		native(func(w *wire) {
			w.insert("INSERT INTO d.sink SETTINGS async_insert = 0 VALUES")
			w.send(w.rows("", strings.Repeat("x", 100_000))[:90_000])
		}),
		native(func(w *wire) { w.is("exception 62", "SELECT (") }),
		native(func(w *wire) { w.begin("/* ours: wait */") }),
		native(func(w *wire) { w.send(ping()); w.until(protocol.ServerPong) }),
		native(func(w *wire) { w.send(w.query("SELECT 1")[:20]) }),
		request("SELECT 1", "1\n"),
		request("SELECT number FROM numbers(200000) FORMAT Native", "200 OK"),
		request("/* ours: ok */", "200 OK"),
		request("/* ours: wait */", ""),
	}
	goroutines, files, memory := runtime.NumGoroutine(), descriptors(t), heapInUse()
	for done := 0; done < connections; {
		passed := t.Run("batch", func(t *testing.T) { // whose end frees what the test itself holds
			for end := min(connections, done+5000); done < end; done++ {
				conn := uses[done%len(uses)](t)
				if done%4 == 1 {
					require.NoError(t, conn.(*net.TCPConn).SetLinger(0)) // a reset
				}
				require.NoError(t, conn.Close())
			}
		})
		require.True(t, passed)
	}

	const sparePipes = 2 * 16
	var state string
	settled := func() bool {
		open, more, moreFiles := f.Stats().OpenConnections, runtime.NumGoroutine()-goroutines, descriptors(t)-files
		state = fmt.Sprint(open, " connections, ", more, " more goroutines, ", moreFiles, " more descriptors")
		return open == 0 && more <= 0 && moreFiles <= sparePipes
	}
	for tries := 0; !settled(); tries++ {
		require.Less(t, tries, int(testbed.Timeout.Seconds()*10), state)
		direct.Exec("SELECT sleep(0.1)")
	}
	require.EqualValues(t, connections, f.Stats().TotalConnections)
	require.Less(t, heapInUse()-memory, int64(8<<20))
	t.Log(state)
}
