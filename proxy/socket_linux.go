package proxy

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// rawSocket uses a TCP connection through its descriptor, for two reasons.
//
// It takes a buffer or a pipe only once bytes are there, so a waiting connection
// holds neither. And its system calls, which never block, bypass the scheduler:
// the usual way wakes the runtime's monitor thread, which on a quiet proxy costs
// more than the relaying does.
//
// Its callbacks are bound once, since a closure would be an allocation per call.
type rawSocket struct {
	conn                                 syscall.RawConn
	onRead, onSplice, onWrite, onDeliver func(fd uintptr) bool

	into *stream // the state of the reading side
	pipe pipe
	n    int
	err  syscall.Errno

	out     []byte // and of the writing side
	outPipe pipe
	outLeft int
	outErr  syscall.Errno
}

func newRawSocket(conn net.Conn) *rawSocket {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return nil
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return nil
	}
	s := &rawSocket{conn: raw}
	s.onRead, s.onSplice, s.onWrite, s.onDeliver = s.tryRead, s.trySplice, s.tryWrite, s.tryDeliver
	return s
}

// transfer reads or writes p. The race detector does not see it do so.
func transfer(call, fd uintptr, p []byte) (int, syscall.Errno) {
	for {
		n, _, err := unix.RawSyscall(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)))
		if err != unix.EINTR {
			return int(n), err
		}
	}
}

func (s *rawSocket) read(into *stream) (int, error) { return s.wait(into, s.onRead) }

func (s *rawSocket) wait(into *stream, try func(uintptr) bool) (int, error) {
	s.into = into
	switch err := s.conn.Read(try); {
	case err != nil:
		return 0, err
	case s.err != 0:
		return 0, os.NewSyscallError("read", s.err)
	case s.n == 0:
		return 0, io.EOF
	}
	return s.n, nil
}

func (s *rawSocket) tryRead(fd uintptr) bool {
	if s.n, s.err = transfer(unix.SYS_READ, fd, s.into.room()); s.err != unix.EAGAIN {
		return true
	}
	s.into.release()
	return false
}

// write takes one caller at a time.
func (s *rawSocket) write(p []byte) error {
	s.out = p
	err := s.deliver(s.onWrite)
	s.out = nil
	return err
}

func (s *rawSocket) deliver(try func(uintptr) bool) error {
	s.outErr = 0
	if err := s.conn.Write(try); err != nil || s.outErr == 0 {
		return err
	}
	return os.NewSyscallError("write", s.outErr)
}

func (s *rawSocket) tryWrite(fd uintptr) bool {
	for len(s.out) > 0 {
		var n int
		if n, s.outErr = transfer(unix.SYS_WRITE, fd, s.out); s.outErr != 0 {
			break
		}
		s.out = s.out[n:]
	}
	return s.outErr != unix.EAGAIN
}
