package protocol

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
)

// ErrMalformed is in the chain of every error that the bytes themselves cause.
var ErrMalformed = errors.New("malformed packet")

// ErrTooLarge is for a packet that is past a Reader's bound.
var ErrTooLarge = errors.New("a packet is past the size limit")

// Source feeds a Reader.
type Source interface {
	// Extend returns the bytes that the Reader already has, perhaps moved, and
	// at least one more. Memory therefore grows only with bytes that arrived,
	// whatever a length field claims.
	Extend() ([]byte, error)
}

// Reader steps through packets without copying them. Its first error stays,
// and every read after it gives zero values. A returned slice is valid until
// the next read.
type Reader struct {
	buf    []byte
	pos    int
	source Source
	bound  int
	err    error
}

// Reset starts on buf. source may be nil if buf is all there is.
func (r *Reader) Reset(buf []byte, source Source) {
	*r = Reader{buf: buf, source: source, bound: r.bound}
}

// Bound fails the Reader as soon as a length shows that it would need more than n bytes
// from its source, counted from a Reset. That holds for the content of compressed frames too.
func (r *Reader) Bound(n int) { r.bound = n }

// Err is the first error.
func (r *Reader) Err() error { return r.err }

// Pos is the number of bytes read.
func (r *Reader) Pos() int { return r.pos }

// Consumed is the bytes read.
func (r *Reader) Consumed() []byte { return r.buf[:r.pos] }

func (r *Reader) fail(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf("%w: %s", ErrMalformed, fmt.Sprintf(format, args...))
	}
}

// Peek returns the next n bytes and stays before them.
func (r *Reader) Peek(n uint64) []byte {
	for r.err == nil && uint64(len(r.buf)-r.pos) < n {
		if r.source == nil {
			r.err = io.ErrUnexpectedEOF
		} else if r.bound > 0 && n > uint64(max(0, r.bound-r.pos)) {
			r.err = ErrTooLarge
		} else if buf, err := r.source.Extend(); err != nil {
			r.err = err
		} else {
			r.buf = buf
		}
	}
	if r.err != nil {
		return nil
	}
	return r.buf[r.pos : r.pos+int(n)]
}

// Take returns the next n bytes.
func (r *Reader) Take(n uint64) []byte {
	b := r.Peek(n)
	r.pos += len(b)
	return b
}

// Uvarint reads a number of variable length, such as a packet's type.
func (r *Reader) Uvarint() uint64 {
	var v uint64
	for shift := 0; shift < 70; shift += 7 {
		b := r.uint8()
		v |= uint64(b&0x7f) << shift
		if b < 0x80 {
			return v
		}
	}
	r.fail("a number is longer than 10 bytes")
	return 0
}

func (r *Reader) uint8() byte {
	if (r.pos >= len(r.buf) || r.err != nil) && r.Peek(1) == nil {
		return 0
	}
	r.pos++
	return r.buf[r.pos-1]
}

// fixed reads a little-endian number of up to 8 bytes.
func (r *Reader) fixed(size uint64) uint64 {
	var b [8]byte
	copy(b[:], r.Take(size))
	return binary.LittleEndian.Uint64(b[:])
}

func (r *Reader) text() []byte { return r.Take(r.Uvarint()) }

func (r *Reader) skipTexts(n uint64) {
	for ; n > 0 && r.err == nil; n-- {
		r.text()
	}
}

func (r *Reader) skipNumbers(n int) {
	for range n {
		r.Uvarint()
	}
}

func (r *Reader) skipArray(n, size uint64) {
	if n > math.MaxInt32 {
		r.fail("an array of %d values", n)
	}
	r.Take(n * size)
}

// span is a range of the consumed bytes. Unlike a slice it survives their move.
type span struct{ from, to int }

func (s span) of(packet []byte) []byte { return packet[s.from:s.to] }

func (r *Reader) textSpan() span {
	n := len(r.text())
	return span{r.pos - n, r.pos}
}

func appendText[T string | []byte](b []byte, text T) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}
