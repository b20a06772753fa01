package protocol

import (
	"encoding/binary"
	"fmt"
	"slices"
	"sync"

	"github.com/ClickHouse/ch-go/compress"
	"github.com/go-faster/city"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// A frame is a checksum, a method, its own size from the method on, the size of
// its content, and the compressed content.
const (
	checksumSize    = 16
	frameHeaderSize = checksumSize + 1 + 4 + 4

	methodNone = 0x02
	methodLZ4  = 0x82
	methodZSTD = 0x90

	// frameContent is what ClickHouse puts in a frame, unless told otherwise.
	frameContent = 1 << 20
	// maxContent bounds the content of the frames of one packet that we open.
	maxContent = 16 << 20
)

//nolint:gochecknoglobals // shared scratch space, which keeps idle connections small
var (
	framesPool  = sync.Pool{New: func() any { return new(frames) }}
	zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxContent))
	})
)

// frames reads the content of the compressed frames that follow in outer.
type frames struct {
	Reader
	outer   *Reader
	content []byte
}

func openFrames(outer *Reader) *frames {
	f := framesPool.Get().(*frames)
	f.outer, f.content = outer, f.content[:0]
	f.Reset(nil, f)
	f.Bound(outer.bound)
	return f
}

// close hands an error on to the outer reader.
func (f *frames) close() {
	if f.outer.err == nil {
		f.outer.err = f.err
	}
	f.outer = nil
	if cap(f.content) <= frameContent {
		framesPool.Put(f)
	}
}

// finish is close for content that was read to its end, which is a frame's end.
func (f *frames) finish() {
	if f.pos != len(f.content) {
		f.fail("%d bytes are left in a compressed frame", len(f.content)-f.pos)
	}
	f.close()
}

// peekFrame gives the next frame's size and that of its content.
func peekFrame(r *Reader) (size, content int) {
	header := r.Peek(frameHeaderSize)
	if header == nil {
		return 0, 0
	}
	return frameSizes(header)
}

func frameSizes(header []byte) (size, content int) {
	return checksumSize + int(binary.LittleEndian.Uint32(header[checksumSize+1:])),
		int(binary.LittleEndian.Uint32(header[checksumSize+5:]))
}

func (f *frames) Extend() ([]byte, error) {
	r := f.outer
	size, content := peekFrame(r)
	if size <= frameHeaderSize || content == 0 || len(f.content)+content > maxContent {
		r.fail("a compressed frame of %d bytes claims to hold %d", size, content)
	}
	frame := r.Take(uint64(size))
	if r.err != nil {
		return nil, r.err
	}
	if !checksumHolds(frame) {
		r.fail("a compressed frame has the wrong checksum")
		return nil, r.err
	}
	grown, err := decompress(f.content, frame[checksumSize], frame[frameHeaderSize:], content)
	if err != nil || len(grown) != len(f.content)+content {
		r.fail("a compressed frame does not give the %d bytes that it claims (%v)", content, err)
		return nil, r.err
	}
	f.content = grown
	return grown, nil
}

func checksumHolds(frame []byte) bool {
	sum := city.CH128(frame[checksumSize:])
	return sum.Low == binary.LittleEndian.Uint64(frame) && sum.High == binary.LittleEndian.Uint64(frame[8:])
}

func decompress(b []byte, method byte, data []byte, size int) ([]byte, error) {
	switch method {
	case methodNone:
		return append(b, data...), nil
	case methodLZ4:
		const bestRatio = 255
		size = min(size, bestRatio*len(data))
		b = slices.Grow(b, size)
		n, err := lz4.UncompressBlock(data, b[len(b):len(b)+size])
		return b[:len(b)+max(n, 0)], err
	case methodZSTD:
		decoder, err := zstdDecoder()
		if err != nil {
			return nil, err
		}
		return decoder.DecodeAll(data, b)
	}
	return nil, fmt.Errorf("unknown method %#x", method)
}

// AppendFrames compresses content.
func AppendFrames(b, content []byte) []byte {
	w := compress.NewWriter(compress.LevelZero, compress.LZ4)
	for part := range slices.Chunk(content, frameContent) {
		_ = w.Compress(part) // fails only past 4 GB
		b = append(b, w.Data...)
	}
	return b
}
