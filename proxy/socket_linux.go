package proxy

import (
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	pipeSize     = 1 << 20
	maxIdlePipes = 16
)

// rawSocket reads a TCP connection through its descriptor. It takes a buffer or
// a pipe only once bytes are there, so a waiting connection holds neither. Its
// callbacks are bound once, since a closure would be an allocation per read.
type rawSocket struct {
	conn                        syscall.RawConn
	onRead, onSplice, onDeliver func(fd uintptr) bool

	into *stream // the state of the reading side
	pipe pipe
	n    int
	err  error

	outPipe pipe // and of the writing side
	outLeft int
	outErr  error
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
	s.onRead, s.onSplice, s.onDeliver = s.tryRead, s.trySplice, s.tryDeliver
	return s
}

func (s *rawSocket) read(into *stream) (int, error) { return s.wait(into, s.onRead) }

func (s *rawSocket) wait(into *stream, try func(uintptr) bool) (int, error) {
	s.into = into
	switch err := s.conn.Read(try); {
	case err != nil:
		return 0, err
	case s.err != nil:
		return 0, os.NewSyscallError("read", s.err)
	case s.n == 0:
		return 0, io.EOF
	}
	return s.n, nil
}

func (s *rawSocket) tryRead(fd uintptr) bool {
	s.n, s.err = unix.Read(int(fd), s.into.room())
	if s.err != unix.EAGAIN { //nolint:errorlint // a bare Errno
		return true
	}
	s.into.release()
	return false
}

func (s *rawSocket) trySplice(fd uintptr) bool {
	if s.pipe, s.err = s.into.pipes.get(); s.err != nil {
		return s.tryRead(fd) // out of descriptors: copying still works
	}
	n, err := unix.Splice(int(fd), nil, s.pipe.in, nil, pipeSize, unix.SPLICE_F_NONBLOCK)
	s.n, s.err = int(n), err
	if n <= 0 {
		s.into.pipes.put(s.pipe)
	}
	return err != unix.EAGAIN //nolint:errorlint // a bare Errno
}

func (s *rawSocket) tryDeliver(fd uintptr) bool {
	for s.outLeft > 0 {
		n, err := unix.Splice(s.outPipe.out, nil, int(fd), nil, s.outLeft, unix.SPLICE_F_NONBLOCK)
		if err == unix.EAGAIN { //nolint:errorlint // a bare Errno
			return false
		}
		if s.outErr = err; err != nil {
			break
		}
		s.outLeft -= int(n)
	}
	return true
}

// splice moves the next blind bytes inside the kernel. If the stream has reached
// a boundary meanwhile, they go to its buffer instead.
func (s *stream) splice() error {
	from, to := s.from.raw, s.to.raw
	n, err := from.wait(s, from.onSplice)
	if err != nil {
		return err
	}
	count(s.from.received, n)
	if from.pipe == (pipe{}) {
		s.buf = s.buf[:n]
		return nil
	}
	s.gate.Lock()
	defer s.gate.Unlock()
	if s.blind.Load() {
		s.writing.Store(true)
		to.outPipe, to.outLeft = from.pipe, n
		if err = to.conn.Write(to.onDeliver); err == nil {
			err = to.outErr
		}
		count(s.to.sent, n)
		s.wrote(unseenByte)
	} else {
		s.room()
		s.buf = slices.Grow(s.buf, n)[:n]
		_, err = unix.Read(from.pipe.out, s.buf) // a pipe gives all that it holds
	}
	if err != nil {
		from.pipe.close() // it may not be empty
		return err
	}
	s.pipes.put(from.pipe)
	return nil
}

type pipe struct{ out, in int }

func (p pipe) close() { _, _ = unix.Close(p.out), unix.Close(p.in) }

// pipes keeps a few empty pipes for splice.
type pipes struct {
	mu   sync.Mutex
	idle []pipe
}

func (p *pipes) get() (pipe, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		one := p.idle[last]
		p.idle = p.idle[:last]
		return one, nil
	}
	var fds [2]int
	if err := unix.Pipe2(fds[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return pipe{}, err
	}
	_, _ = unix.FcntlInt(uintptr(fds[0]), unix.F_SETPIPE_SZ, pipeSize) // a smaller pipe is only slower
	return pipe{out: fds[0], in: fds[1]}, nil
}

func (p *pipes) put(one pipe) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == maxIdlePipes {
		one.close()
		return
	}
	p.idle = append(p.idle, one)
}

func (p *pipes) close() {
	for _, one := range p.idle {
		one.close()
	}
}
