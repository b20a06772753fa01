package protocol

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// trickle hands out a byte at a time, and moves the earlier ones each time.
type trickle struct {
	all  []byte
	last []byte
}

func (s *trickle) Extend() ([]byte, error) {
	if len(s.last) == len(s.all) {
		return nil, io.ErrUnexpectedEOF
	}
	next := bytes.Clone(s.all[:len(s.last)+1])
	clear(s.last)
	s.last = next
	return next, nil
}

// story is what a side of a connection said, and where each packet ended.
type story struct {
	said []string
	ends []int
	err  error
}

func (s *story) note(r *Reader, said ...string) bool {
	if s.err = r.Err(); s.err != nil {
		return false
	}
	s.said, s.ends = append(s.said, said...), append(s.ends, r.Pos())
	return true
}

func readClient(r *Reader, size int) (s story, f Format) {
	r.Uvarint()
	f.Revision = min(Newest, ReadClientHello(r).Revision)
	s.note(r)
	ReadAddendum(r, f.Revision)
	for said := []string(nil); s.note(r, said...) && r.Pos() < size; {
		switch said = nil; r.Uvarint() {
		case ClientQuery:
			q := ReadQuery(r, f.Revision)
			text, params := string(r.Take(q.TextSize)), map[string]string{}
			for name, size, ok := ReadParameter(r, f.Revision); ok; name, size, ok = ReadParameter(r, f.Revision) {
				params[name] = ParameterValue(r.Take(size))
			}
			if r.Err() == nil {
				f, said = q.Format, []string{fmt.Sprint(text, params)}
				q.Settings(r.Consumed(), func(string) bool { return true })
			}
		case ClientData:
			if !ReadEndOfData(r, f) {
				r.fail("rows")
			}
		case ClientScalar:
			SkipBlock(r, f)
		case ClientTablesStatus:
			SkipTablesStatus(r)
		case ClientIgnoredParts:
			SkipUUIDs(r)
		case ClientPing, ClientCancel:
		default:
			r.fail("unknown")
		}
	}
	return s, f
}

func readServer(r *Reader, size int, f Format) (s story) {
	const tablesStatus = 9
	r.Uvarint()
	ReadServerHello(r, f.Revision)
	for said := []string(nil); s.note(r, said...) && r.Pos() < size; {
		said = nil
		switch kind := r.Uvarint(); kind {
		case ServerData:
			for _, row := range ReadRows(r, f, nil) {
				said = append(said, strings.TrimSpace(strings.Join(row, " ")))
			}
		case ServerException:
			said = []string{fmt.Sprint(ReadException(r).Code)}
		case tablesStatus:
			r.Uvarint()
			r.skipTexts(2)
			r.uint8()
		default:
			if !SkipServerPacket(r, kind, f) {
				r.fail("unknown")
			}
		}
	}
	return s
}

func over(b []byte) *Reader {
	var r Reader
	r.Reset(b, nil)
	return &r
}

func trickling(b []byte) *Reader {
	var r Reader
	r.Reset(nil, &trickle{all: b})
	return &r
}

func recording(t testing.TB, name string) (client, server []byte) {
	t.Helper()
	client, err := os.ReadFile(filepath.Join("testdata", name+".client"))
	require.NoError(t, err)
	server, err = os.ReadFile(filepath.Join("testdata", name+".server"))
	require.NoError(t, err)
	return client, server
}

func recordings() map[string][2][]string {
	return map[string][2][]string{
		"clickhouse-client-18.16": {{"SELECT 'a', -1map[]"}, {"a -1"}},
		"clickhouse-go":           {{"SELECT {p:String}, -1map[p:it's]", "SELECT nothingmap[]"}, {"it's -1", "47"}},
		"clickhouse-driver":       {{"SELECT toLowCardinality('a'), -1map[]", "INSERT INTO d.t VALUESmap[]"}, {"a -1"}},
		"remote-26.7": {
			{"DESC TABLE system.onemap[]", "SELECT 'a' AS `'a'`, `__table1`.`dummy` AS `dummy` FROM `system`.`one` AS `__table1`map[]"},
			{"dummy UInt8", "a 0"},
		},
	}
}

func TestRecordedConnections(t *testing.T) {
	for name, want := range recordings() {
		t.Run(name, func(t *testing.T) {
			client, server := recording(t, name)
			_, f := readClient(over(client), len(client))
			checkStory(t, client, want[0], func(r *Reader, size int) story { s, _ := readClient(r, size); return s })
			checkStory(t, server, want[1], func(r *Reader, size int) story { return readServer(r, size, f) })
		})
	}
}

func checkStory(t *testing.T, stream []byte, want []string, read func(*Reader, int) story) {
	t.Helper()
	whole := read(over(stream), len(stream))
	require.NoError(t, whole.err)
	require.Equal(t, want, whole.said)
	require.Equal(t, whole, read(trickling(stream), len(stream)))
	for cut := range len(stream) {
		if !slices.Contains(whole.ends, cut) {
			require.ErrorIs(t, read(over(stream[:cut]), cut).err, io.ErrUnexpectedEOF, "cut at %d", cut)
		}
	}
}

func TestOnlyTheRevisionIsLowered(t *testing.T) {
	packet := func(revision string) []byte { return []byte("\x00\x01n\x1a\x07" + revision + "\x01d\x01u\x01p") }
	for sent, want := range map[string]string{"\x80\x80\x80\x01": "\xd5\xa9\x03", "\xd4\xa9\x03": "\xd4\xa9\x03"} {
		r := over(packet(sent))
		r.Uvarint()
		require.Equal(t, packet(want), ReadClientHello(r).Lowered(r.Consumed()))
	}
}

func TestAQueryIsLoweredOnlyWhereItRepeatsTheHello(t *testing.T) {
	const newest, newer, wide = "\xd5\xa9\x03", "\xe0\xd4\x03", "\x80\x80\x80\x01"
	packet := func(kind byte, revision string) []byte {
		b := AppendQuery(nil, Format{Revision: Newest}, Request{Text: "SELECT 1", Client: Hello{Revision: Newest}})
		b[2] = kind
		return bytes.Replace(b, []byte(newest), []byte(revision), 1)
	}
	for _, c := range []struct {
		hello      Revision
		kind       byte
		sent, want string
	}{
		{60000, initialQuery, newer, newest},
		{1 << 21, initialQuery, wide, "\xd5\xa9\x83\x00"},
		{60000, initialQuery + 1, newer, newer},
		{60001, initialQuery, newer, newer},
		{7, initialQuery, "\x07", "\x07"},
	} {
		got := packet(c.kind, c.sent)
		r := over(got)
		r.Uvarint()
		q := ReadQuery(r, Newest)
		require.NoError(t, r.Err())
		require.Zero(t, testing.AllocsPerRun(1, func() { q.Lower(got, Hello{Revision: c.hello}) }))
		require.Equal(t, packet(c.kind, c.want), got, c)
	}
}

func TestUnquote(t *testing.T) {
	for quoted, want := range map[string]string{
		`''`: "", `'it\'s'`: "it's", `'it''s'`: "it's", `'a\\tb'`: `a\tb`, `'a\tb'`: "a\tb", `'\x41\0'`: "A\x00", `'\%'`: `\%`, `7`: "7",
	} {
		require.Equal(t, want, unquote(quoted), quoted)
	}
}

// sameStory says that the way in which bytes arrive changes nothing, and that
// every failure has one of the two known causes.
func sameStory(t *testing.T, stream []byte, read func(*Reader) story) {
	t.Helper()
	whole := read(over(stream))
	require.True(t, whole.err == nil || errors.Is(whole.err, ErrMalformed) || errors.Is(whole.err, io.ErrUnexpectedEOF), whole.err)
	if len(stream) < 10_000 {
		require.Equal(t, whole, read(trickling(stream)))
	}
}

func FuzzClientPackets(f *testing.F) {
	for name := range recordings() {
		client, _ := recording(f, name)
		f.Add(client)
	}
	f.Add([]byte("\x00\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		sameStory(t, stream, func(r *Reader) story { s, _ := readClient(r, len(stream)); return s })
	})
}

func FuzzServerPackets(f *testing.F) {
	for name := range recordings() {
		client, server := recording(f, name)
		_, format := readClient(over(client), len(client))
		f.Add(server, uint16(format.Revision), format.Compressed)
	}
	f.Fuzz(func(t *testing.T, stream []byte, revision uint16, compressed bool) {
		sameStory(t, stream, func(r *Reader) story { return readServer(r, len(stream), Format{Revision(revision), compressed}) })
	})
}

func FuzzRows(f *testing.F) {
	const head = "\x00\x00\x01\x03\x01c" // no table, no block fields, a column of three rows
	f.Add([]byte(head + "\x05Int16\x00\x01\x00\xff\xff\x03\x00"))
	f.Add([]byte(head + "\x06String\x01\x01\x01\x81\x80\x80\x80\x80\x80\x80\x80\x40\x01x"))
	f.Add([]byte(head + "\x06String\x01\x04\x03\x01\x00\x01\x00\x02\x01a\x01b"))
	f.Add([]byte(head + "\x16LowCardinality(String)\x00" + "\x01\x00\x00\x00\x00\x00\x00\x00" + "\x00\x06\x00\x00\x00\x00\x00\x00" +
		"\x01\x00\x00\x00\x00\x00\x00\x00\x01a" + "\x03\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, block []byte) {
		sameStory(t, block, func(r *Reader) (s story) {
			s.note(r, slices.Concat(ReadRows(r, Format{Revision: Newest}, nil)...)...)
			return s
		})
		_, _ = ParseNative(block)
	})
}
