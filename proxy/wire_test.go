package proxy_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/protocol"
)

// wire is a client that sends single packets, at any revision and at moments
// that no driver lets a test choose.
type wire struct {
	net.Conn
	t      *testing.T
	format protocol.Format
	claims protocol.Revision // in its Hello
	server protocol.Hello
	held   []byte
	from   io.Reader

	user            string
	signs           string // the user, in a login by SSH key
	sends, receives string // "chunked" or "notchunked"
	inChunks        bool
	reader          protocol.Reader
}

func texts(values ...string) (b []byte) {
	for _, v := range values {
		b = append(binary.AppendUvarint(b, uint64(len(v))), v...)
	}
	return b
}

// identity is the name, version and revision that a Hello and a Query both have.
func identity(revision protocol.Revision) []byte {
	return binary.AppendUvarint(append(texts("test"), 26, 7), uint64(revision))
}

func hello(revision protocol.Revision, user string) []byte {
	return slices.Concat([]byte{protocol.ClientHello}, identity(revision), texts("", user, ""))
}

func open(t *testing.T, addr string) *wire {
	t.Helper()
	conn := dial(t, addr)
	return &wire{Conn: conn, t: t, from: conn, user: "default", sends: "notchunked", receives: "notchunked"}
}

func logIn(t *testing.T, addr string) *wire {
	t.Helper()
	return open(t, addr).logIn(protocol.Format{Revision: protocol.Newest})
}

func (w *wire) logIn(f protocol.Format) *wire {
	w.t.Helper()
	w.claims = f.Revision
	w.send(hello(f.Revision, w.user))
	if w.signs != "" {
		w.sign(f.Revision, w.signs)
	}
	require.EqualValues(w.t, protocol.ServerHello, w.next())
	w.server = protocol.ReadServerHello(&w.reader, min(f.Revision, protocol.Newest))
	require.NoError(w.t, w.reader.Err())
	f.Revision = min(f.Revision, w.server.Revision)
	if f.Revision >= 54458 {
		w.send(texts(""))
	}
	if f.Revision >= 54470 {
		w.send(texts(w.sends, w.receives))
	}
	if f.Revision >= 54471 {
		w.send([]byte{5})
	}
	w.format, w.inChunks = f, w.sends == "chunked"
	if w.receives == "chunked" {
		w.from = &protocol.ChunkReader{From: w.Conn}
	}
	return w
}

func (w *wire) Extend() ([]byte, error) {
	w.held = slices.Grow(w.held, 4096)
	n, err := w.from.Read(w.held[len(w.held):cap(w.held)])
	w.held = w.held[:len(w.held)+n]
	return w.held, err
}

func (w *wire) next() uint64 {
	w.held = w.held[w.reader.Pos():]
	w.reader.Reset(w.held, w)
	return w.reader.Uvarint()
}

func (w *wire) send(packets ...[]byte) {
	w.t.Helper()
	b := slices.Concat(packets...)
	if w.inChunks {
		b = protocol.AppendChunk(nil, b)
	}
	_, err := w.Write(b)
	require.NoError(w.t, err)
}

// query names the client's own revision, not the agreed one, as clickhouse-client does.
func (w *wire) query(sql string) []byte {
	packet := protocol.AppendQuery(nil, w.format, protocol.Request{Text: sql, Client: protocol.Hello{Name: "test", Major: 26, Minor: 7}})
	return bytes.Replace(packet, identity(0), identity(w.claims), 1)
}

// rows is a block of the one column s.
func (w *wire) rows(table string, values ...string) []byte {
	return protocol.AppendTable(nil, w.format, table, []string{"s"}, slices.Collect(slices.Chunk(values, 1)))
}

func (w *wire) end() []byte { return protocol.AppendEndOfData(nil, w.format) }

func (w *wire) begin(sql string, tables ...[]byte) {
	w.t.Helper()
	w.send(w.query(sql), slices.Concat(tables...), w.end())
}

// until reads up to a packet of the kind, an exception or the end of the query.
// It gives the rows on the way, or the exception's code.
func (w *wire) until(last uint64) string {
	w.t.Helper()
	var rows [][]string
	for {
		kind := w.next()
		switch kind {
		case protocol.ServerData:
			rows = protocol.ReadRows(&w.reader, w.format, rows)
		case protocol.ServerException:
			return fmt.Sprint("exception ", protocol.ReadException(&w.reader).Code)
		default:
			known := protocol.SkipServerPacket(&w.reader, kind, w.format)
			require.NoError(w.t, w.reader.Err())
			require.True(w.t, known, "packet %d", kind)
		}
		require.NoError(w.t, w.reader.Err())
		if kind == last || kind == protocol.ServerEndOfStream {
			return fmt.Sprint(rows)
		}
	}
}

func (w *wire) gets(want string) {
	w.t.Helper()
	require.Equal(w.t, want, w.until(protocol.ServerEndOfStream))
}

func (w *wire) is(want, sql string, tables ...[]byte) {
	w.t.Helper()
	w.begin(sql, tables...)
	require.Equal(w.t, want, w.until(protocol.ServerEndOfStream), "%.200s", sql)
}

// insert starts an INSERT and reads its header.
func (w *wire) insert(sql string) {
	w.t.Helper()
	w.begin(sql)
	require.Equal(w.t, "[]", w.until(protocol.ServerData))
}

func (w *wire) isStillSeen() {
	w.t.Helper()
	w.is("[[the proxy]]", seen)
}

func (w *wire) isClosed() {
	w.t.Helper()
	w.next()
	require.ErrorIs(w.t, w.reader.Err(), io.EOF)
}
