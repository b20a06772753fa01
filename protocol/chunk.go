package protocol

import (
	"encoding/binary"
	"io"
)

// AppendChunk writes data, which is not empty, in chunked framing. A peer takes
// the end mark anywhere, so data need not be a whole packet.
func AppendChunk(b, data []byte) []byte {
	b = append(binary.LittleEndian.AppendUint32(b, uint32(len(data))), data...)
	return append(b, 0, 0, 0, 0)
}

// ChunkReader takes the chunked framing off a stream. It can go on after an
// error of From, such as a deadline.
type ChunkReader struct {
	From io.Reader

	size   [4]byte
	filled int // bytes in size
	left   uint32
}

func (c *ChunkReader) Read(p []byte) (int, error) {
	for {
		n, err := c.From.Read(p)
		if n = c.strip(p[:n]); n > 0 || err != nil || len(p) == 0 {
			return n, err
		}
	}
}

// strip moves the content of p to its start and returns its length.
func (c *ChunkReader) strip(p []byte) int {
	n := 0
	for rest := p; len(rest) > 0; {
		if c.left > 0 {
			moved := copy(p[n:], rest[:min(uint64(len(rest)), uint64(c.left))])
			n, rest, c.left = n+moved, rest[moved:], c.left-uint32(moved)
			continue
		}
		moved := copy(c.size[c.filled:], rest)
		rest = rest[moved:]
		if c.filled += moved; c.filled == len(c.size) {
			c.filled, c.left = 0, binary.LittleEndian.Uint32(c.size[:])
		}
	}
	return n
}
