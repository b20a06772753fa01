package proxy_test

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/protocol"
)

func TestWhatIsLongIsNotHeldInMemory(t *testing.T) {
	f, _, direct := start(t)
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	const size, settings = 3 << 19, "max_query_size=10000000"
	long := "SELECT 'the server', length('" + strings.Repeat("x", size) + "') /* ours: rewrite */"
	connect := func(t *testing.T) (*wire, web) {
		w := logIn(t, f.addr)
		w.is("[]", "SET max_query_size = 10000000")
		return w, web{t: t, url: f.url}
	}

	t.Run("a statement", func(t *testing.T) {
		w, h := connect(t)
		var zipped bytes.Buffer
		z := gzip.NewWriter(&zipped)
		for sql, want := range map[string]string{long: "the proxy", strings.Replace(long, "rewrite", "look", 1): "the server"} {
			zipped.Reset()
			z.Reset(&zipped)
			_, _ = z.Write([]byte(sql))
			require.NoError(t, z.Close())
			fields := []string{}
			for piece := range slices.Chunk([]byte(sql), 100_000) {
				fields = append(fields, "query", string(piece))
			}
			w.is("[["+want+" 1572864]]", sql)
			w.is("[["+want+" 1572864]]", sql, w.rows("theirs", "a"))
			for name, got := range map[string]response{
				"body":   h.post(settings, sql),
				"split":  h.post(settings+"&query=SELECT", strings.TrimPrefix(sql, "SELECT")),
				"gzip":   h.post(settings, zipped.String(), "Content-Encoding", "gzip"),
				"framed": h.post(settings+"&decompress=1", string(protocol.AppendFrames(nil, []byte(sql)))),
				"form":   h.form(settings+"&e_structure=s+String", append([]string{"@e", strings.Repeat("a row\n", 250_000)}, fields...)...),
			} {
				require.Equal(t, want+"\t1572864", got.body, name)
			}
		}
	})

	t.Run("a column's name", func(t *testing.T) {
		for _, compressed := range []bool{false, true} {
			w := open(t, f.addr).logIn(protocol.Format{Revision: protocol.Newest, Compressed: compressed})
			w.is("[]", "SET max_query_size = 10000000")
			w.is("[[5242880]]", "SELECT length('"+strings.Repeat("x", 5<<20)+"')", w.rows("theirs", "a"))
			w.isStillSeen()
		}
	})

	t.Run("a parameter", func(t *testing.T) {
		w, _ := connect(t)
		withParameters := func(sql string) []byte {
			packet := w.query(sql)
			return slices.Concat(packet[:len(packet)-1], texts("long"), []byte{2}, texts("'"+strings.Repeat("x", size)+"'", "a"), []byte{2}, texts("'short'", ""), w.end())
		}
		for sql, want := range map[string]string{
			"SELECT length({long:String})": "[[1572864]]", "/* ours: params */": "[[[[short]]]]",
			"SELECT 'the server', length({long:String}) /* ours: rewrite */": "[[the proxy 1572864]]",
		} {
			w.send(withParameters(sql))
			w.gets(want)
		}
	})

	t.Run("rows of ours", func(t *testing.T) {
		w, h := connect(t)
		for sql, want := range map[string]string{"SELECT count() FROM _ours /* ours: stream 100 */": "100000", "SELECT count() FROM _ours /* ours: stream 0 */": "0"} {
			w.is("[["+want+"]]", sql)
			require.Equal(t, want, h.post("", sql).body)
		}
		const insert = "INSERT INTO d.t SELECT s FROM _ours /* ours: break "
		w.is("exception 36", insert+"0 */")
		w.isStillSeen()
		broken := logIn(t, f.addr)
		broken.is("exception 36", insert+"100 */")
		broken.isClosed()
		for _, batches := range []string{"0", "100"} {
			require.Contains(t, h.post("", insert+batches+" */").body, "Code: 36. DB::Exception: as ordered")
		}
		direct.Await("0", "SELECT count() FROM system.processes WHERE query LIKE 'INSERT%'")
		direct.Is("0", "SELECT count() FROM d.t")
	})

	left, err := os.ReadDir(folder)
	require.NoError(t, err)
	require.Empty(t, left)
	t.Setenv("TMPDIR", filepath.Join(folder, "missing"))
	w, h := connect(t)
	w.is("exception 75", long)
	w.isStillSeen()
	require.Contains(t, h.post(settings, long).body, "TMPDIR")
}
