package proxy

import (
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	pipeSize     = 1 << 20
	maxIdlePipes = 16
)

func splice(from, to uintptr, size int) (int, syscall.Errno) {
	for {
		n, _, err := unix.RawSyscall6(unix.SYS_SPLICE, from, 0, to, 0, uintptr(size), unix.SPLICE_F_NONBLOCK)
		if err != unix.EINTR {
			return int(n), err
		}
	}
}

func (s *rawSocket) trySplice(fd uintptr) bool {
	var err error
	if s.pipe, err = s.into.pipes.get(); err != nil {
		return s.tryRead(fd) // out of descriptors: copying still works
	}
	if s.n, s.err = splice(fd, uintptr(s.pipe.in), pipeSize); s.n <= 0 {
		s.into.pipes.put(s.pipe)
	}
	return s.err != unix.EAGAIN
}

func (s *rawSocket) tryDeliver(fd uintptr) bool {
	for s.outLeft > 0 {
		var n int
		if n, s.outErr = splice(uintptr(s.outPipe.out), fd, s.outLeft); s.outErr != 0 {
			break
		}
		s.outLeft -= n
	}
	return s.outErr != unix.EAGAIN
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
	s.relaying.Lock()
	defer s.relaying.Unlock()
	if s.blind.Load() {
		s.to.writing.Lock()
		defer s.to.writing.Unlock()
		s.writing.Store(true)
		to.outPipe, to.outLeft = from.pipe, n
		err = to.deliver(to.onDeliver)
		count(s.to.sent, n)
		s.wrote(unseenByte, err)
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
