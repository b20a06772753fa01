package upstream

import (
	"context"
	"fmt"
)

// Server is what Probe found out. Before that, it has every feature and no setting.
type Server struct {
	Host string
	Zone string // in which a DateTime without a zone is read

	missing map[Feature]bool
	profile profile
	needs   map[Need]need

	port, otherPort int // the native ones: of the account's kind, and of the other, if it has both

	queryLimit int
	lane       chan struct{} // has a place for each of our own statements that may run at once
}

// Has reports whether the server has a feature.
func (s *Server) Has(f Feature) bool { return !s.missing[f] }

// WritesOnOneThread reports whether that is its default for an INSERT … SELECT.
func (s *Server) WritesOnOneThread() bool {
	return s.Has(Definers) && s.profile["max_insert_threads"].value == "0"
}

// IsCloud reports whether it is one of ClickHouse Cloud's.
func (s *Server) IsCloud() bool { return s.profile["cloud_mode"].value == "1" }

// Dialect is how the server spells what we ask of it.
func (s *Server) Dialect() Dialect {
	if s.Has(AtomicDatabases) {
		return current{}
	}
	return old{}
}

// Server returns what the last Probe found.
func (c *Conn) Server() *Server { return c.server.Load() }

// Has is that of Server.
func (c *Conn) Has(f Feature) bool { return c.Server().Has(f) }

// Dialect is that of Server.
func (c *Conn) Dialect() Dialect { return c.Server().Dialect() }

// Probe asks the server what it has, and what the account's profile allows.
func (c *Conn) Probe(ctx context.Context) error {
	// A connection keeps the profile with which it logged in.
	fresh, err := New(c.addr, c.user, c.open)
	if err != nil {
		return err
	}
	defer fresh.Close()
	fresh.uptime.Store(c.uptime.Load())

	// A profile that caches results would have the server refuse the other probes.
	if caches, err := fresh.succeeds(ctx, "SELECT 1 SETTINGS use_query_cache = 0"); err != nil {
		return err
	} else if caches {
		fresh.server.Store(&Server{profile: profile{"use_query_cache": {}}, needs: needs()})
	}
	server := &Server{missing: map[Feature]bool{}, needs: needs()}
	for _, p := range Probes() {
		has, err := fresh.succeeds(ctx, p.SQL)
		if err != nil {
			return fmt.Errorf("asking the server whether it has %s: %w", p.Feature, err)
		}
		server.missing[p.Feature] = !has
	}
	if server.profile, err = fresh.readProfile(ctx); err != nil {
		return err
	}
	if err := fresh.readQueryLimit(ctx, server); err != nil {
		return err
	}
	if err := fresh.readPorts(ctx, server, c.peers.options.TLS != nil); err != nil {
		return err
	}
	names, err := One[struct{ Host, Zone string }](ctx, fresh, SQL("SELECT hostName(), timezone()"))
	if err != nil {
		return err
	}
	server.Host, server.Zone = names.Host, names.Zone
	c.server.Store(server)
	return nil
}
