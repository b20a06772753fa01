//go:build slow && linux

package clients

import (
	"bytes"
	"compress/gzip"
	"mime/multipart"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/chrefresh/chrefresh/integration/testbed"
)

func TestSlowMemoryStaysBounded(t *testing.T) {
	const atOnce, bound, size = 8, 100_000_000, 60 << 20
	server := testbed.StartServer(t, bulkConfig())
	// As it is released, without C, whose threads would each count 8 MB of stack towards the cap.
	static := testbed.Binary("chrefresh-static", "./cmd/chrefresh", "-tags=netgo,osusergo")
	p := testbed.StartProxyFrom(t, static(t), server)
	p.AwaitLog(t, `"leading"`)
	direct := testbed.Connect(t, server.Addr)
	direct.Exec("CREATE DATABASE d", "CREATE TABLE d.src (x UInt64) ENGINE = Memory")
	fillLogs(direct, 300_000)

	native := func(sql string) string {
		text, err := testbed.ConnectAs(t, p.Addr, clickhouse.Auth{Username: "team"}).TryText(sql)
		if err != nil {
			return err.Error()
		}
		return text
	}
	web := func(body string, header ...string) string {
		return post(t, p, "team", strings.NewReader(body), header...)
	}
	long := "SELECT length('" + strings.Repeat("x", size) + "')"
	ours := long + " FROM system.view_refreshes"
	var zipped, form bytes.Buffer
	z, w := gzip.NewWriter(&zipped), multipart.NewWriter(&form)
	_, _ = z.Write([]byte(ours))
	for piece := range slices.Chunk([]byte(ours), 100_000) {
		require.NoError(t, w.WriteField("query", string(piece)))
	}
	require.NoError(t, z.Close())
	require.NoError(t, w.Close())
	zippedText, formText := zipped.String(), form.String()

	// Each case has half of its clients on either of two ways.
	both := func(sql string) [2]func() string {
		return [2]func() string{func() string { return native(sql) }, func() string { return web(sql) }}
	}
	const refused = "chrefresh reads statements of up to"
	for _, c := range []struct {
		name, want string
		ways       [2]func() string
	}{
		{"forwarded", "62914560", both(long)},
		{"ours", refused, both(ours)},
		{"compressed or in a form", refused, [2]func() string{
			func() string { return web(zippedText, "Content-Encoding", "gzip") },
			func() string { return web(formText, "Content-Type", w.FormDataContentType()) },
		}},
		{"a log", "300000", both("SELECT count() FROM system.view_refresh_log")},
	} {
		p.Restart(t)
		// The kernel's cap counts all that is mapped for writing, of which a part is never touched.
		untouched := 1024 * (testbed.Kilobytes(t, p.PID(), "VmData") - testbed.Kilobytes(t, p.PID(), "VmRSS"))
		limit := uint64(bound + max(0, untouched))
		require.NoError(t, unix.Prlimit(p.PID(), unix.RLIMIT_DATA, &unix.Rlimit{Cur: limit, Max: limit}, nil))
		var group sync.WaitGroup
		for i := range atOnce {
			group.Go(func() { assert.Contains(t, c.ways[i%2](), c.want, c.name) })
		}
		group.Wait()
		peak := 1024 * testbed.Kilobytes(t, p.PID(), "VmHWM")
		t.Logf("%s: %.0f MB at most, with %d MB to map", c.name, peak/1e6, limit/1e6)
		require.Less(t, peak, float64(bound), c.name)
	}
}
