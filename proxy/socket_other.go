//go:build !linux

package proxy

import (
	"errors"
	"net"
)

// Only Linux can splice. Elsewhere no socket is raw, and all bytes are copied.

type rawSocket struct{}

func newRawSocket(net.Conn) *rawSocket { return nil }

func (*rawSocket) read(*stream) (int, error) { return 0, errors.ErrUnsupported }

func (*rawSocket) write([]byte) error { return errors.ErrUnsupported }

func (*stream) splice() error { return errors.ErrUnsupported }

type pipes struct{}

func (*pipes) close() {}
