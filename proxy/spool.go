package proxy

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"unsafe"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// spool holds what a client has sent until the server may have it: the start in memory,
// and the rest in a file that has no name.
type spool struct {
	ctx    context.Context //nolint:containedctx // its end closes the file, under any reader
	memory int             // the most that head grows to

	head     []byte
	file     *os.File
	from, to int64 // the part of the file that follows head
}

func (s *spool) size() int { return len(s.head) + int(s.to-s.from) }

// fill adds what one read gives.
func (s *spool) fill(from io.Reader) error {
	held := len(s.head)
	if s.from < s.to || held >= s.memory {
		buf := buffers.Get().(*[bufferSize]byte)
		defer buffers.Put(buf)
		n, err := from.Read(buf[:])
		_, failed := s.Write(buf[:n])
		return cmp.Or(failed, err)
	}
	s.head = grown(s.head, 1, s.memory)
	n, err := from.Read(s.head[held:cap(s.head)])
	s.head = s.head[:held+n]
	return err
}

// grown has room for n more bytes. It takes few steps to the limit, since each leaves a copy behind.
func grown(b []byte, n, limit int) []byte {
	if len(b)+n <= cap(b) {
		return b
	}
	size := max(512, 4*len(b))
	if size > limit/2 {
		size = limit
	}
	return append(make([]byte, 0, max(size, len(b)+n)), b...)
}

func (s *spool) Write(p []byte) (int, error) {
	fits := 0
	if s.from == s.to {
		fits = min(len(p), max(0, s.memory-len(s.head)))
	}
	if s.head = append(s.head, p[:fits]...); fits == len(p) {
		return fits, nil
	}
	if err := s.open(); err != nil {
		return fits, cannotSpool(err)
	}
	n, err := s.file.WriteAt(p[fits:], s.to)
	s.to += int64(n)
	return fits + n, cannotSpool(err)
}

func (s *spool) open() error {
	if s.file != nil {
		return nil
	}
	file, err := os.CreateTemp("", "chrefresh")
	if err != nil {
		return err
	}
	if err := os.Remove(file.Name()); err != nil {
		return errors.Join(err, file.Close())
	}
	s.file = file
	context.AfterFunc(s.ctx, func() { _ = file.Close() }) // nothing in it is needed any more
	return nil
}

// textOf spares a statement's start a copy. Bytes that are held are never written again.
func textOf(held []byte) string { return unsafe.String(unsafe.SliceData(held), len(held)) }

func cannotSpool(err error) error {
	if err == nil {
		return nil
	}
	return chsql.Errorf(chsql.CannotWriteToFile, "chrefresh cannot keep a long request in its temporary folder, which TMPDIR names: %v", err)
}

// ReadAt counts from the first byte that Read has not taken.
func (s *spool) ReadAt(p []byte, at int64) (n int, err error) {
	if at < int64(len(s.head)) {
		n = copy(p, s.head[at:])
	}
	inFile := s.from + max(0, at-int64(len(s.head)))
	if want := min(int64(len(p)-n), s.to-inFile); want > 0 {
		got, err := s.file.ReadAt(p[n:n+int(want)], inFile)
		if n += got; err != nil {
			return n, cannotSpool(err)
		}
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// section reads from a place to the end, and takes nothing.
func (s *spool) section(at int) io.Reader {
	return io.NewSectionReader(s, int64(at), int64(s.size()-at))
}

// Read takes bytes from the start. It loads the file in pieces large enough to catch up
// with a writer that stays a little ahead, so that the file does not grow for ever.
func (s *spool) Read(p []byte) (int, error) {
	if len(s.head) == 0 && s.from < s.to {
		size := int(min(webBufferSize, s.to-s.from))
		piece := make([]byte, size)
		if _, err := s.file.ReadAt(piece, s.from); err != nil {
			return 0, cannotSpool(err)
		}
		if s.head, s.from = piece, s.from+int64(size); s.from == s.to {
			s.from, s.to = 0, 0
		}
	}
	if len(s.head) == 0 {
		return 0, io.EOF
	}
	n := copy(p, s.head)
	if s.head = s.head[n:]; len(s.head) == 0 {
		s.head = nil
	}
	return n, nil
}
