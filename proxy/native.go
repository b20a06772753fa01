package proxy

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"
)

const (
	drainInterval = 50 * time.Millisecond
	acceptPause   = 100 * time.Millisecond
)

// ServeNative serves the native protocol on l, which it closes. When ctx ends it
// stops accepting, closes idle connections, gives running queries DrainTimeout
// to end, and returns nil.
func (p *Proxy) ServeNative(ctx context.Context, l net.Listener) error {
	defer l.Close()
	defer context.AfterFunc(ctx, func() { _ = l.Close() })()
	s := &nativeServer{proxy: p, conns: map[*conn]struct{}{}}
	defer s.pipes.close()
	defer s.drain()
	for {
		client, err := l.Accept()
		switch {
		case err == nil:
			s.start(context.WithoutCancel(ctx), client)
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default: // such as a lack of descriptors, which passes
			p.options.Log.Warn().Err(err).Msg("cannot accept a connection")
			time.Sleep(acceptPause)
		}
	}
}

// nativeServer owns the connections of one listener.
type nativeServer struct {
	proxy   *Proxy
	pipes   pipes
	running sync.WaitGroup

	mu    sync.Mutex
	conns map[*conn]struct{}
}

func (s *nativeServer) start(ctx context.Context, client net.Conn) {
	admitted := s.proxy.admit()
	ctx, cancel := context.WithCancel(ctx)
	c := newConn(s, client, cancel)
	s.mu.Lock()
	s.conns[c] = struct{}{}
	s.mu.Unlock()
	s.running.Go(func() {
		if admitted {
			c.serve(ctx)
			s.proxy.open.Add(-1)
		} else {
			c.turnAway()
		}
		s.mu.Lock()
		delete(s.conns, c)
		s.mu.Unlock()
	})
}

func (s *nativeServer) drain() {
	deadline := time.Now().Add(s.proxy.options.DrainTimeout)
	for left := 1; left > 0; {
		now := time.Now()
		s.mu.Lock()
		left = len(s.conns)
		for c := range s.conns {
			if c.drain(now) || now.After(deadline) {
				c.close()
			}
		}
		s.mu.Unlock()
		if left > 0 {
			time.Sleep(drainInterval)
		}
	}
	s.running.Wait()
}
