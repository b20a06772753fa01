package proxy

import (
	"bytes"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/chrefresh/chrefresh/protocol"
)

const (
	bufferSize = 64 << 10
	// unseenByte is the last byte of a stream whose bytes went by in the kernel.
	unseenByte = -1
)

//nolint:gochecknoglobals // shared scratch space, which keeps idle connections small
var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// stream is one direction of a native connection. Bytes that are passed go out
// in one write when the stream has to wait for more.
type stream struct {
	from, to *socket
	pipes    *pipes
	limit    int // on the bytes held
	reader   protocol.Reader

	pooled *[bufferSize]byte // beneath buf, unless buf outgrew it
	buf    []byte            // received, and neither written nor dropped
	passed int               // the start of buf that is to be written
	bulk   bool              // this blind stretch has filled a buffer
	broken bool              // a write has failed

	// blind says that bytes are relayed unread. The other direction clears it,
	// maybe during a read, so it is consulted after each read.
	blind atomic.Bool
	// relaying is held from that look until the blind bytes are written.
	relaying sync.Mutex

	moves    atomic.Int64 // counts writes
	writing  atomic.Bool
	lastByte atomic.Int32
}

// next starts the reader at the first byte that is not passed.
func (s *stream) next() *protocol.Reader {
	s.reader.Reset(s.buf[s.passed:], s)
	s.reader.Bound(s.limit)
	return &s.reader
}

func (s *stream) pass(n int) { s.passed += n }

// drop forgets the n bytes after those that are passed.
func (s *stream) drop(n int) {
	s.buf = slices.Delete(s.buf, s.passed, s.passed+n)
}

// skip passes n bytes, which need not have arrived.
func (s *stream) skip(n uint64) error { return s.inParts(n, s.pass) }

// divert is skip for bytes that go to keep, and not to the other side.
func (s *stream) divert(n uint64, keep func([]byte)) error {
	return s.inParts(n, func(part int) {
		keep(s.buf[s.passed:][:part])
		s.drop(part)
	})
}

func (s *stream) inParts(n uint64, take func(part int)) error {
	for {
		part := min(n, uint64(len(s.buf)-s.passed))
		take(int(part))
		if n -= part; n == 0 {
			return nil
		}
		if _, err := s.Extend(); err != nil {
			return err
		}
	}
}

func (s *stream) flush() error {
	if s.passed == 0 {
		return nil
	}
	s.writing.Store(true)
	err := s.to.write(s.buf[:s.passed])
	s.wrote(int32(s.buf[s.passed-1]), err)
	s.buf, s.passed = s.buf[:copy(s.buf, s.buf[s.passed:])], 0
	return err
}

func (s *stream) wrote(lastByte int32, err error) {
	s.broken = err != nil
	s.lastByte.Store(lastByte)
	s.moves.Add(1)
	s.writing.Store(false)
}

// Extend writes what was passed and waits for more.
func (s *stream) Extend() ([]byte, error) {
	if err := s.flush(); err != nil {
		return nil, err
	}
	switch held := len(s.buf); {
	case held == 0:
		s.release()
	case held == cap(s.buf):
		step := lookSize + bufferSize // which takes the start of any statement
		s.buf = grown(s.buf, 1, max(step, 2*(held/step)*step))
	}
	err := s.from.read(s)
	return s.buf, err
}

// room is where the next bytes go.
func (s *stream) room() []byte {
	if s.buf == nil {
		s.pooled = buffers.Get().(*[bufferSize]byte)
		s.buf = s.pooled[:0]
	}
	return s.buf[len(s.buf):cap(s.buf)]
}

// release gives an empty buffer back.
func (s *stream) release() {
	if len(s.buf) > 0 {
		return
	}
	if s.pooled != nil {
		buffers.Put(s.pooled)
	}
	s.pooled, s.buf = nil, nil
	s.reader.Reset(nil, s)
}

// await relays whatever is blind, and returns when a packet starts.
func (s *stream) await() error {
	for {
		var err error
		switch {
		case len(s.buf) > s.passed:
			if relayed, err := s.relay(); err != nil || !relayed {
				s.bulk = false
				return err
			}
		case s.bulk && s.blind.Load() && s.from.raw != nil && s.to.raw != nil:
			s.release()
			err = s.splice()
		default:
			_, err = s.Extend()
		}
		if err != nil {
			return err
		}
	}
}

// relay writes all that is held, if the stream is blind.
func (s *stream) relay() (bool, error) {
	if !s.blind.Load() {
		return false, nil
	}
	s.relaying.Lock()
	defer s.relaying.Unlock()
	if !s.blind.Load() {
		return false, nil
	}
	s.bulk = s.bulk || len(s.buf) >= bufferSize/2
	s.passed = len(s.buf)
	return true, s.flush()
}

// useChunks takes the chunked framing off what is read, from the held bytes on,
// and puts it on what is written.
func (s *stream) useChunks() {
	held := bytes.NewReader(slices.Clone(s.buf))
	s.buf = s.buf[:0]
	s.from.reader = &protocol.ChunkReader{From: io.MultiReader(held, s.from.reader)}
	s.to.chunks = true
	s.from.raw, s.to.raw = nil, nil
}
