package protocol

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/ClickHouse/ch-go/compress"
	"github.com/stretchr/testify/require"
)

func methods() []compress.Method {
	return []compress.Method{compress.None, compress.LZ4, compress.LZ4HC, compress.ZSTD}
}

func oneFrame(t testing.TB, method compress.Method, content []byte) []byte {
	t.Helper()
	w := compress.NewWriter(compress.LevelZero, method)
	require.NoError(t, w.Compress(content))
	return w.Data
}

// mixed has long and short runs, both of noise and of repeats.
func mixed(size int) (b []byte) {
	random := rand.New(rand.NewPCG(1, 2))
	for len(b) < size {
		run, back := 1+random.IntN(1<<random.IntN(13)), random.IntN(min(len(b), 1<<random.IntN(16))+1)
		for range run {
			if back > 0 && run%2 == 0 {
				b = append(b, b[len(b)-back])
			} else {
				b = append(b, byte(random.Uint32()))
			}
		}
	}
	return b[:size]
}

func TestReadFramedReadsOnlyTheStartOfALargeFrame(t *testing.T) {
	content := mixed(3 << 20)
	for _, method := range methods() {
		stream := slices.Concat(oneFrame(t, method, content[:100]), oneFrame(t, method, content[100:]))
		for _, limit := range []int{1, 100, 101, 70_000, 200_000, len(content), len(content) + 1} {
			from := bytes.NewReader(stream)
			got, err := ReadFramed(from, limit)
			require.NoError(t, err)
			require.True(t, bytes.Equal(content[:min(limit, len(content))], got), fmt.Sprint(method, limit))
			require.Less(t, len(stream)-from.Len(), limit+300_000)
		}
	}
}

func TestDamagedFramesFail(t *testing.T) {
	for _, method := range methods() {
		frame := oneFrame(t, method, appendBlock(nil, Newest, []string{"s"}, [][]string{{"value"}}))
		for i := range frame {
			damaged := bytes.Clone(frame)
			damaged[i] ^= 0x10
			_, err := ReadFramed(bytes.NewReader(damaged), 1000)
			require.Error(t, err)
			r := over(append([]byte{0}, damaged...))
			require.Empty(t, ReadRows(r, Format{Newest, true}, nil))
			require.Error(t, r.Err())
		}
	}
}

func FuzzFrames(f *testing.F) {
	for _, method := range methods() {
		frame := oneFrame(f, method, mixed(300))
		clear(frame[:checksumSize]) // lets a mutation reach the decoders
		f.Add(frame, uint16(200))
	}
	f.Fuzz(func(t *testing.T, stream []byte, limit uint16) {
		got, _ := ReadFramed(bytes.NewReader(stream), int(limit))
		require.LessOrEqual(t, len(got), int(limit))
		for _, method := range methods()[1:] {
			got, err := ReadFramed(bytes.NewReader(oneFrame(t, method, stream)), int(limit))
			require.NoError(t, err)
			require.Equal(t, string(stream[:min(len(stream), int(limit))]), string(got))
		}
	})
}

func TestChunksComeOffHoweverTheyArrive(t *testing.T) {
	stream := slices.Concat([]byte("\x01\x00\x00\x00a\x02\x00\x00\x00bc\x00\x00\x00\x00"), AppendChunk(nil, []byte("def")))
	for _, from := range []io.Reader{bytes.NewReader(stream), iotest.OneByteReader(bytes.NewReader(stream)), iotest.HalfReader(bytes.NewReader(stream))} {
		require.NoError(t, iotest.TestReader(&ChunkReader{From: from}, []byte("abcdef")))
	}
}
