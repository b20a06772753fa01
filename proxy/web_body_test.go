package proxy_test

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ClickHouse/ch-go/compress"
	"github.com/klauspost/compress/snappy"
	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/testbed"
	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/proxy"
)

// noise is lines that compress little.
func noise(lines int) string {
	random := rand.New(rand.NewPCG(1, 2))
	var b strings.Builder
	for range lines {
		fmt.Fprintf(&b, "%016x%016x\n", random.Uint64(), random.Uint64())
	}
	return b.String()
}

func frame(t *testing.T, method compress.Method, content string) string {
	t.Helper()
	w := compress.NewWriter(compress.LevelZero, method)
	require.NoError(t, w.Compress([]byte(content)))
	return string(w.Data)
}

// hadoopSnappy is what older servers mean by snappy. Each block has two pieces.
func hadoopSnappy(content string) string {
	var b []byte
	for block := range slices.Chunk([]byte(content), 100_000) {
		b = binary.BigEndian.AppendUint32(b, uint32(len(block)))
		for piece := range slices.Chunk(block, len(block)/2+1) {
			packed := snappy.Encode(nil, piece)
			b = append(binary.BigEndian.AppendUint32(b, uint32(len(packed))), packed...)
		}
	}
	return string(b)
}

func TestWebCompressedBodies(t *testing.T) {
	_, w, direct := startWeb(t)
	// The server compresses what it then has to take back.
	encode := func(encoding, content string) string {
		if encoding == "snappy" && testbed.Chosen().Before(testbed.Embedded) {
			return hadoopSnappy(content)
		}
		if encoding == "snappy" {
			var b bytes.Buffer
			writer := snappy.NewBufferedWriter(&b)
			_, _ = io.WriteString(writer, content)
			require.NoError(t, writer.Close())
			return b.String()
		}
		got := direct.form("enable_http_compression=1&e_structure=s+String&e_format=RawBLOB", "@e", content, "query",
			fmt.Sprintf("INSERT INTO FUNCTION file('body', RawBLOB, 's String', %s) SELECT s FROM e SETTINGS engine_file_truncate_on_insert = 1", chsql.Literal(encoding)))
		require.Empty(t, got.body)
		return direct.post("", "SELECT concat(s, '\n') FROM file('body', RawBLOB, 's String', 'none') FORMAT RawBLOB").body
	}
	insert := "INSERT INTO d.t FORMAT TSV\n" + noise(40_000) + seen + "\n"
	check := func(params, encoding string, encode func(string) string) {
		t.Helper()
		require.Equal(t, "the proxy", w.post(params, encode(seen), "Content-Encoding", encoding).body, encoding)
		require.Equal(t, "1", w.post(params, encode("SELECT 1"), "Content-Encoding", encoding).body, encoding)
		if encoding != "snappy" || !testbed.Chosen().Before(testbed.Embedded) { // older servers themselves lose rows of a long one
			direct.is("", "TRUNCATE d.t")
			require.Empty(t, w.post(params+"&async_insert=0", encode(insert), "Content-Encoding", encoding).body, encoding)
			direct.is("40001", "SELECT uniqExact(s) FROM d.t")
		}

		whole := encode(seen)
		require.Equal(t, "27", w.post(params, whole[:len(whole)/2], "Content-Encoding", encoding).header.Get("X-ClickHouse-Exception-Code"), encoding)
	}
	for _, encoding := range []string{"gzip", "deflate", "br", "xz", "zstd", "lz4", "snappy"} {
		check("", encoding, func(content string) string { return encode(encoding, content) })
	}
	for _, method := range []compress.Method{compress.None, compress.LZ4, compress.ZSTD} {
		check("decompress=1", "", func(content string) string { return frame(t, method, content[:3]) + frame(t, method, content[3:]) })
	}
	check("decompress=1", "gzip", func(content string) string { return encode("gzip", frame(t, compress.LZ4, content)) })
	require.Equal(t, "the proxy", w.post("", hadoopSnappy(seen), "Content-Encoding", "snappy").body)
	overfull := "\x00\x00\x00\x01" + hadoopSnappy(seen)[4:]
	require.Contains(t, w.post("", overfull, "Content-Encoding", "snappy").body, "larger than it may be")
	// This build of the server has no bzip2.
	bz2, err := hex.DecodeString("425a683931415926535998e46c3c0000089f80409080100a040c0002609f802000229a6d10640685309a680d312f830a7a5a94937867a2bf35eb30267288303dd809f17724538509098e46c3c0")
	require.NoError(t, err)
	require.Equal(t, "the proxy", w.post("", string(bz2), "Content-Encoding", "bz2").body)
	require.Equal(t, 501, w.post("", seen, "Content-Encoding", "unheard-of").status)
}

func TestWebInsertStreams(t *testing.T) {
	f, _, direct := start(t)
	conn := dial(t, f.url)
	rows := noise(100_000)
	_, err := fmt.Fprintf(conn, "POST /?async_insert=0&input_format_parallel_parsing=0&max_insert_block_size=1000&min_insert_block_size_rows=1000&query=%s HTTP/1.1\r\n"+
		"Host: test\r\nContent-Length: %d\r\n\r\n%s", escape("INSERT INTO d.t FORMAT TSV"), 2*len(rows), rows)
	require.NoError(t, err)
	direct.Await("1", "SELECT count() > 0 FROM d.t")
	_, err = io.WriteString(conn, rows)
	require.NoError(t, err)
	require.Contains(t, readUntil(t, conn, "\r\n\r\n"), `"written_rows":"200000"`)
}

func TestWebFailedInsertGivesTheServersError(t *testing.T) {
	_, w, _ := startWeb(t)
	rows := noise(300_000)
	require.Contains(t, w.post("", "INSERT INTO d.missing FORMAT TSV\n"+rows).body, "Code: 60")
	require.Contains(t, w.post("async_insert=0", "INSERT INTO d.t FORMAT TSV\nbad\n"+rows).body, "Code: 469")
	require.Contains(t, w.post("user=nobody", "INSERT INTO d.t FORMAT TSV\n"+rows).body, "Code: 516")
}

func TestWebLargeForms(t *testing.T) {
	server, direct := startServer(t)
	w := web{t: t, url: startProxy(t, server, proxy.Options{MaxStatementSize: 2 << 20}).url}
	const params, sql = "e_structure=s+String", "SELECT uniqExact(s) FROM e"
	rows := noise(200_000)
	require.Equal(t, "200000", w.form(params, "query", sql, "@e", rows).body)
	require.Equal(t, "200000", w.form(params, "@e", rows, "query", sql).body)
	require.Contains(t, w.form(params, "query", seen, "@e", rows).body, "Max query size exceeded")
	require.Contains(t, w.form(params, "query", "INSERT INTO d.t SELECT 'unseen'", "@e", rows, "query", " /* ours: ok */").body, "send the statement first")
	require.Contains(t, w.post("", "--b\r\nContent-Disposition: form-data; name=query\r\n\r\n"+seen, "Content-Type", "multipart/form-data; boundary=b").body, "Code: 27")
	direct.Is("0", "SELECT count() FROM d.t")
}
