package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
)

// To work on a shard's server, a term is a guest there. A guest has a store of its own, without state, and a
// staging database with the same fence. Their names are made of the home's and the server's: another deployment
// may have its home there, and a table's name then says where it is.

func (s *Store) guestPrefix() string { return s.database + "_shard_" }

// Guest gives the term on a member of a cluster of via's. It does no I/O, and Enter must come before any work.
func (t *Term) Guest(via *upstream.Conn, m upstream.Member) (*Term, error) {
	t.hosting.Lock()
	defer t.hosting.Unlock()
	if t.guests[m.Addr] == nil {
		conn, err := via.Peer(m)
		if err != nil {
			return nil, err
		}
		s := New(upstream.Servers{conn}, t.guestDatabase(m.Addr), 0)
		s.host = t.store
		t.guests[m.Addr] = &Term{store: s, conn: conn, lease: Lease{Epoch: t.Epoch()}, home: t, entered: map[*upstream.Conn]uint64{}}
	}
	return t.guests[m.Addr], nil
}

func (t *Term) guestDatabase(addr string) string {
	return fmt.Sprintf("%s%.6x", t.store.guestPrefix(), sha256.Sum256([]byte(t.lease.Store+addr)))
}

// Store is the term's.
func (t *Term) Store() *Store { return t.store }

// KeptName gives the full name of a table that is kept.
func (t *Term) KeptName(k view.Kept) chsql.Name {
	if k.Server == "" {
		return chsql.Name{Database: t.Staging(), Table: k.Table}
	}
	return chsql.Name{Database: t.guestDatabase(k.Server) + stagingInfix + number(t.Epoch()), Table: k.Table}
}

// LeaveIfGone has the next Enter look at the server again, if an error says that the guest's databases are
// not there. No other error may do that, since entering ends the queries of all its refreshes.
func (t *Term) LeaveIfGone(err error) {
	if !errors.Is(err, ErrDeposed) && (!chsql.HasCode(err, chsql.UnknownDatabase) || !strings.Contains(err.Error(), t.store.database)) {
		return
	}
	t.entering.Lock()
	defer t.entering.Unlock()
	clear(t.entered)
	t.store.members.Clear()
}

func (s *Store) createGuest(ctx context.Context, conn *upstream.Conn) error {
	if !conn.Has(upstream.Definers) {
		return chsql.Errorf(chsql.NotImplemented, "A view on shards needs ClickHouse 24.8 or later on each")
	}
	return conn.Exec(ctx, createDatabase(conn, "IF NOT EXISTS ", s.database), s.createBoot())
}

// enterGuest also takes over a staging database whose epoch is one from before the store was restored.
func (t *Term) enterGuest(ctx context.Context) error {
	if err := t.shut(ctx, t.conn); !errors.Is(err, ErrDeposed) {
		return err
	}
	epochs, err := t.store.stagings(ctx, t.conn)
	if err == nil {
		err = t.Confirm(ctx, t.conn)
	}
	if err == nil {
		err = t.takeStaging(ctx, t.conn, highest(epochs))
	}
	if err != nil {
		return err
	}
	return t.shut(ctx, t.conn)
}

// confirmAtHome is Confirm for a guest.
func (t *Term) confirmAtHome(ctx context.Context) error {
	if t.store.servers.Several() {
		return t.Confirm(ctx, t.conn)
	}
	_, err := t.earlierStagings(ctx, t.conn)
	return err
}

// Site is a server on which a term keeps tables.
type Site interface {
	Conn() *upstream.Conn
	// Locate gives the name that a table has there, if it may be there.
	Locate(chsql.Name) (chsql.Name, bool)
	Drop(context.Context, chsql.Name) error
	Objects(context.Context) ([]Object, error)
	DropPolicies(ctx context.Context, thorough bool) error
}

type site struct {
	term *Term
	conn *upstream.Conn
}

// Visit adds servers of shards to the Sites, by the addresses that their clusters give them.
func (t *Term) Visit(ctx context.Context, addrs []string) error {
	members, err := t.conn.Members(ctx, addrs)
	for _, m := range members {
		_, failure := t.Guest(t.conn, m)
		err = errors.Join(err, failure)
	}
	return err
}

// Sites are the upstreams, and the servers of shards that the term has used or visited.
func (t *Term) Sites() (sites []Site) {
	for _, conn := range t.store.servers {
		sites = append(sites, site{t, conn})
	}
	t.hosting.Lock()
	defer t.hosting.Unlock()
	for _, addr := range slices.Sorted(maps.Keys(t.guests)) {
		sites = append(sites, site{t.guests[addr], t.guests[addr].conn})
	}
	return sites
}

func (s site) Conn() *upstream.Conn { return s.conn }

func (s site) Locate(name chsql.Name) (chsql.Name, bool) {
	own := s.term.store
	switch {
	case own.host == nil && !own.Owns(name.Database): // a Replicated database takes the statement to the others
		return name, s.conn == s.term.conn || !strings.HasSuffix(name.Table, s.term.DoubleSuffix())
	case own.host == nil:
		return name, !strings.HasPrefix(name.Database, own.guestPrefix())
	case name.Database == own.host.database:
		return own.Name(name.Table), strings.HasPrefix(name.Table, view.ProfilePrefix)
	}
	return name, own.Owns(name.Database)
}

// Drop enters first: until then, an old staging database may still hold a stage that is needed.
func (s site) Drop(ctx context.Context, name chsql.Name) error {
	if err := s.term.Enter(ctx, s.conn); err != nil {
		return err
	}
	return s.conn.Drop(ctx, name)
}

func (s site) Objects(ctx context.Context) ([]Object, error) { return s.term.objects(ctx, s.conn) }

func (s site) DropPolicies(ctx context.Context, thorough bool) error {
	return s.term.dropPolicies(ctx, s.conn, thorough)
}
