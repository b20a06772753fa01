package proxy

import (
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/chrefresh/chrefresh/protocol"
)

// socket is one of a conn's two connections.
type socket struct {
	net.Conn
	reader io.Reader
	raw    *rawSocket // nil if the bytes on the wire are not the protocol's own
	chunks bool       // what is written goes in chunks
	first  [512]byte  // takes the start of what comes, so that waiting needs no buffer

	writing sync.Mutex // for raw

	received, sent *atomic.Int64 // may be nil
}

func (s *socket) init(conn net.Conn) {
	s.Conn, s.reader, s.raw = conn, conn, newRawSocket(conn)
}

// read adds at least one byte to the stream's buffer.
func (s *socket) read(into *stream) error {
	var n int
	var err error
	switch {
	case s.raw != nil:
		n, err = s.raw.read(into)
	case into.buf == nil && !into.bulk:
		n, err = io.ReadAtLeast(s.reader, s.first[:], 1)
		copy(into.room(), s.first[:n])
	default:
		n, err = io.ReadAtLeast(s.reader, into.room(), 1)
	}
	into.buf = into.buf[:len(into.buf)+n]
	count(s.received, n)
	return err
}

func (s *socket) write(p []byte) error {
	count(s.sent, len(p))
	if s.chunks {
		p = protocol.AppendChunk(nil, p)
	}
	if s.raw != nil {
		s.writing.Lock()
		defer s.writing.Unlock()
		return s.raw.write(p)
	}
	_, err := s.Write(p)
	return err
}

// addressOf gives the peer's address. One that is none is admitted by no rule but ANY.
func addressOf(conn net.Conn) netip.Addr {
	addr, _ := conn.RemoteAddr().(*net.TCPAddr)
	return addr.AddrPort().Addr().Unmap()
}

func closeWrite(conn net.Conn) {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
}

func count(counter *atomic.Int64, n int) {
	if counter != nil {
		counter.Add(int64(n))
	}
}
