package proxy_test

import (
	"strings"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/testbed"
	"github.com/chrefresh/chrefresh/proxy"
)

func TestOldServer(t *testing.T) {
	f := startProxy(t, testbed.StartOldServer(t), proxy.Options{})
	c, h := connect(t, f.addr, compressed(clickhouse.CompressionLZ4)), web{t: t, url: f.url}
	c.Exec("CREATE DATABASE d", "CREATE TABLE d.t (s String) ENGINE = Memory")
	const sum = "SELECT sum(toUInt64(n)) FROM _ours /* ours: table 100000 */"
	c.Is("4999950000", sum)
	h.is("4999950000", sum)
	require.Equal(t, "4999950000", h.get("", sum).body)
	require.Contains(t, h.get("", "INSERT INTO d.t SELECT n FROM _ours /* ours: table 1 */").body, "Code: 164")
	h.is("[[1 a]]", "/* ours: run SELECT 1, 'a' */")
	require.Equal(t, "Table d.missing doesn't exist.", c.Fails(60, "/* ours: run SELECT * FROM d.missing */"))
	require.Contains(t, h.post("", "/* ours: run SELECT * FROM d.missing */").body, "Code: 60. DB::Exception: Table d.missing doesn't exist. (UNKNOWN_TABLE)")

	out, err := testbed.ClickHouseClient(t, f.addr, strings.Repeat("a\n", 300_000), "--send_logs_level=trace", "--query", "INSERT INTO d.t FORMAT TSV")
	require.NoError(t, err, out)
	w := logIn(t, f.addr)
	w.is("[[300000]]", "SELECT count() FROM d.t")
	w.is("[[[[1]]]]", "/* ours: run SELECT 1 */")
	w.is("[]", "/* ours: ok */", w.rows("theirs", "a"))
	w.is("[[a]]", "SELECT s FROM theirs", w.rows("theirs", "a"))
	w.isStillSeen()
	w.begin("/* ours: run " + endless + " */")
	c.Await("1", areEndless)
	w.send(cancel())
	w.gets("[]")
	w.isStillSeen()
}
