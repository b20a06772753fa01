package protocol

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
)

// MaxWindow is the longest history that ClickHouse allows a ZSTD stream by default.
const MaxWindow = 1 << 27

// ReadFramed gives the content of a stream of compressed frames, up to limit
// bytes. It reads only as much of a frame as that takes, since some clients put
// a whole INSERT in one.
func ReadFramed(from io.Reader, limit int) ([]byte, error) {
	var content []byte
	var frame bytes.Buffer
	for len(content) < limit {
		frame.Reset()
		if n, err := io.CopyN(&frame, from, frameHeaderSize); n == 0 && errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, cutShort(err)
		}
		size, holds := frameSizes(frame.Bytes())
		want := min(holds, limit-len(content))
		// No method needs more than this for want bytes: ZSTD works in blocks
		// of 128 KiB, and LZ4 spends a byte on each 255 of a literal run.
		enough := min(size, want+holds/255+1<<18)
		if _, err := io.CopyN(&frame, from, int64(enough-frameHeaderSize)); err != nil {
			return nil, cutShort(err)
		}
		b := frame.Bytes()
		// A client that turns checksums off may leave them zero.
		if size < frameHeaderSize || len(b) == size && [checksumSize]byte(b) != [checksumSize]byte{} && !checksumHolds(b) {
			return nil, fmt.Errorf("%w: a compressed frame has the wrong checksum", ErrMalformed)
		}
		part := decompressStart(b[checksumSize], b[frameHeaderSize:], want)
		if len(part) < want {
			return nil, fmt.Errorf("%w: a compressed frame does not give the %d bytes that it claims", ErrMalformed, holds)
		}
		content = append(content, part[:want]...)
	}
	return content, nil
}

// maxStreamedFrame is a few times what ClickHouse and its drivers put in one.
const maxStreamedFrame = 4 * frameContent

// FramedReader gives all the content of a stream of compressed frames, and holds one at a time.
type FramedReader struct {
	From    io.Reader
	content []byte
}

func (r *FramedReader) Read(p []byte) (int, error) {
	for len(r.content) == 0 {
		var header [frameHeaderSize]byte
		if _, err := io.ReadFull(r.From, header[:]); err != nil {
			return 0, err
		}
		size, holds := frameSizes(header[:])
		if holds > maxStreamedFrame {
			return 0, fmt.Errorf("a compressed frame holds %d bytes, and those of a long statement may hold %d", holds, maxStreamedFrame)
		}
		frame := io.LimitReader(io.MultiReader(bytes.NewReader(header[:]), r.From), int64(size))
		var err error
		if r.content, err = ReadFramed(frame, holds+1); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.content)
	r.content = r.content[n:]
	return n, nil
}

func cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// decompressStart gives fewer than want bytes if data is damaged.
func decompressStart(method byte, data []byte, want int) []byte {
	switch method {
	case methodNone:
		return data
	case methodLZ4:
		return lz4Start(data, want)
	case methodZSTD:
		decoder, err := zstd.NewReader(bytes.NewReader(data), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(MaxWindow))
		if err != nil {
			return nil
		}
		defer decoder.Close()
		content, _ := io.ReadAll(io.LimitReader(decoder, int64(want)))
		return content
	}
	return nil
}

// lz4Start decodes the start of an LZ4 block, which the libraries take only whole.
// A block alternates runs of literal bytes with copies of earlier output.
func lz4Start(data []byte, want int) (out []byte) {
	length := func(nibble byte) int {
		n := int(nibble)
		for more := nibble == 15; more && len(data) > 0; data = data[1:] {
			n, more = n+int(data[0]), data[0] == 255
		}
		return n
	}
	for len(data) > 0 && len(out) < want {
		token := data[0]
		data = data[1:]
		literals := length(token >> 4)
		literals = min(literals, len(data))
		out, data = append(out, data[:literals]...), data[literals:]
		if len(data) < 2 {
			break
		}
		back := int(binary.LittleEndian.Uint16(data))
		if data = data[2:]; back == 0 || back > len(out) {
			break
		}
		from, end := len(out)-back, min(want, len(out)+length(token&15)+4)
		for len(out) < end {
			out = append(out, out[from:min(len(out), from+end-len(out))]...)
		}
	}
	return out
}
