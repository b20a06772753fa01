package store

import (
	"context"
	"errors"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
)

// ErrGone says that no upstream is the server that something stored names.
var ErrGone = errors.New("its server is no longer among the upstreams")

// member is a server on which the store is open.
type member struct {
	layout
	name    string // "" if it is the only one
	returns uint64 // a server that has been away may be another
}

// join opens the store on a server, unless it is known to be open.
func (s *Store) join(ctx context.Context, conn *upstream.Conn) (member, error) {
	returns := conn.Returns()
	if known, ok := s.members.Load(conn); ok && known.(member).returns == returns {
		return known.(member), nil
	}
	m, err := s.create(ctx, conn)
	if err != nil {
		return m, err
	}
	for _, other := range s.servers {
		if known, ok := s.members.Load(other); ok && other != conn && known.(member).layout != m.layout {
			return m, chsql.Errorf(chsql.NotImplemented, "The upstreams %s and %s differ in the macro {shard}, or in having Atomic databases or KeeperMap, "+
				"so they cannot share a store", other.Addr(), conn.Addr())
		}
	}
	m.returns = returns
	s.mirrored.Delete(conn)
	s.members.Store(conn, m)
	return m, nil
}

// Servers are the upstreams.
func (s *Store) Servers() upstream.Servers { return s.servers }

// Conn is the server in use: the leader's if that is known and up.
func (s *Store) Conn() *upstream.Conn {
	home := s.home.Load()
	if !home.IsUp() {
		s.Failed()
		return s.home.Load()
	}
	return home
}

// Failed says that the server in use has failed. The store is opened there again,
// and the next server that is up takes its place.
func (s *Store) Failed() {
	home := s.home.Load()
	s.members.Delete(home)
	at := slices.Index(s.servers, home)
	if next := slices.Concat(s.servers[at+1:], s.servers[:at]).Up(); len(next) > 0 {
		s.home.CompareAndSwap(home, next[0])
	}
}

// ServerName is the name under which all instances know a server, whatever its address.
func (s *Store) ServerName(ctx context.Context, conn *upstream.Conn) (string, error) {
	if !s.servers.Several() {
		return "", nil
	}
	m, err := s.join(ctx, conn)
	return m.name, err
}

// Server finds a server by its name. It fails with ErrGone only if every upstream is another.
func (s *Store) Server(ctx context.Context, name string) (*upstream.Conn, error) {
	if !s.servers.Several() {
		return s.servers[0], nil
	}
	failure := ErrGone
	for _, conn := range s.servers {
		switch found, err := s.ServerName(ctx, conn); {
		case err != nil || !conn.IsUp():
			failure = chsql.Errorf(chsql.NetworkError, "The upstream %s is down", conn.Addr())
		case found == name:
			return conn, nil
		}
	}
	return nil, failure
}

// IsAt reports whether the server in use is the one to which a lease's holder
// writes. Another gets those writes late, and perhaps not in order.
func (s *Store) IsAt(lease Lease) bool {
	known, ok := s.members.Load(s.Conn())
	return ok && known.(member).name == lease.Server
}
