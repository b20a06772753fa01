package hosts

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
)

const (
	// readPause lies between two reads of a server, however many logins wait.
	readPause   = 250 * time.Millisecond
	readTimeout = 3 * time.Second
	// graceTime is how long rules still admit clients while the server is too busy to show them.
	graceTime = time.Minute
)

// source reads one server's accounts when a login needs them.
type source struct {
	conn     *upstream.Conn
	resolver Resolver
	turn     chan struct{} // held by the login that reads for all
	last     atomic.Pointer[reading]
}

// reading is the outcome of one read.
type reading struct {
	began, ended time.Time
	own          []netip.Addr // of the proxy's machine
	err          error
	// accounts may be from an earlier reading, or nil, if there is an error.
	accounts *accounts
}

// since gives a reading that began after the time. It fails only if ctx ends.
func (s *source) since(ctx context.Context, after time.Time) (*reading, error) {
	if r := s.last.Load(); r != nil && r.began.After(after) {
		return r, nil
	}
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	last := s.last.Load()
	if last != nil {
		if last.began.After(after) {
			return last, nil
		}
		if loop.Pause(ctx, time.Until(last.ended.Add(readPause))); ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	// A client that leaves must not fail the others.
	r := s.read(context.WithoutCancel(ctx))
	if r.err != nil && !r.isHopeless() && last != nil && last.accounts != nil && time.Since(last.accounts.readAt) < graceTime {
		r.accounts = last.accounts
	}
	s.last.Store(r)
	return r, nil
}

func (s *source) read(ctx context.Context) *reading {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	r := &reading{began: time.Now()}
	r.own, r.err = ownAddresses()
	if r.err == nil {
		r.accounts, r.err = readAccounts(ctx, s.conn, s.resolver)
	}
	r.ended = time.Now()
	return r
}

func ownAddresses() (own []netip.Addr, err error) {
	addrs, err := net.InterfaceAddrs()
	if err != nil {
		return nil, fmt.Errorf("listing this machine's addresses: %w", err)
	}
	for _, addr := range addrs {
		if network, ok := addr.(*net.IPNet); ok {
			ip, _ := netip.AddrFromSlice(network.IP)
			own = append(own, plain(ip))
		}
	}
	return own, nil
}
