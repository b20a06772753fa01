package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
)

// catchUpTimeout is how long an instance waits for a replica before it tries the next.
const catchUpTimeout = 3 * time.Second

// ErrDeposed says that another instance leads.
var ErrDeposed = errors.New("another instance has taken the lead")

// Lease is the leader's sign of life.
type Lease struct {
	// Epoch is stored as text, which a program of format 1 cannot read. Nothing else
	// makes one that is running look at the format again.
	Epoch uint64 `json:"epoch,string"`
	// Format is that of the state. A lease without one has format 1.
	Format   int    `json:"format"`
	Instance string `json:"instance"`
	Server   string `json:"server,omitempty"` // to which it writes, where there are several
	// Store tells this one from any other on the same servers. Each term takes it over.
	Store    string `json:"store,omitempty"`
	Released bool   `json:"released,omitempty"`
	// Life is how long its holder may be silent before another takes over.
	Life time.Duration `json:"life"`
	// Age is the time since it was written, on the server's clock.
	Age time.Duration `json:"-"`
}

// IsOutdated reports whether an older release holds the lease. That one would misread
// our commands, so it is sent none, and loses the lead.
func (l Lease) IsOutdated() bool { return l.Epoch > 0 && l.Format < format }

// Leadership returns the current epoch, which is 0 before the first leader, and
// the last lease. A leader that has just won has not written its lease yet.
func (s *Store) Leadership(ctx context.Context) (uint64, Lease, error) {
	conn := s.Conn()
	lease, err := s.lease(ctx, conn)
	if err != nil {
		return 0, lease, err
	}
	if s.servers.Several() {
		epoch, err := s.claimed(ctx, conn)
		if err == nil && lease.Epoch == epoch && lease.Age <= lease.Life/2 {
			if leaders, err := s.Server(ctx, lease.Server); err == nil {
				s.home.Store(leaders)
			}
		}
		return max(epoch, lease.Epoch), lease, err
	}
	epochs, err := s.stagings(ctx, conn)
	switch last := highest(epochs); {
	case err != nil || len(epochs) > 0 && last >= lease.Epoch:
		return last, lease, err
	case len(epochs) > 0 && conn.Has(upstream.AtomicDatabases): // the state was restored from a server that had seen more terms
		return lease.Epoch, lease, conn.Exec(ctx, "RENAME DATABASE "+chsql.Identifier(s.staging(last))+" TO "+chsql.Identifier(s.staging(lease.Epoch)))
	}
	// If somebody dropped it, epochs must still grow. A fixed uuid would keep a
	// second one from being made, but a clash of those ends the server's process.
	return lease.Epoch, lease, conn.Exec(ctx, createDatabase(conn, "IF NOT EXISTS ", s.staging(lease.Epoch)))
}

func (s *Store) lease(ctx context.Context, conn *upstream.Conn) (Lease, error) {
	type row struct {
		Text    string
		Seconds int64
	}
	found, err := upstream.One[row](ctx, conn, upstream.Quiet(fmt.Sprintf("SELECT argMax(value, version), now() - argMax(at, version) FROM %s WHERE kind = '%s'",
		s.Name("state").SQL(), leaseKind)))
	if found.Text == "" {
		return Lease{}, err
	}
	lease, err := s.decodeLease(found.Text)
	lease.Age = time.Duration(found.Seconds) * time.Second
	return lease, err
}

func (s *Store) decodeLease(text string) (Lease, error) {
	head := struct{ Format int }{1}
	if err := json.Unmarshal([]byte(text), &head); err != nil {
		return Lease{}, fmt.Errorf("reading the lease: %w", err)
	}
	if err := s.checkFormat(head.Format); err != nil {
		return Lease{}, err
	}
	lease := Lease{Format: head.Format}
	current, err := migrate(head.Format, leaseKind, text)
	return lease, cmp.Or(err, json.Unmarshal(current, &lease))
}

// Seize begins the term after epoch, or fails with ErrDeposed if another
// instance was first.
func (s *Store) Seize(ctx context.Context, epoch uint64, instance string, life time.Duration) (*Term, error) {
	t := &Term{
		store: s, conn: s.Conn(), entered: map[*upstream.Conn]uint64{}, guests: map[string]*Term{}, view: stateViews + "_" + strings.ReplaceAll(uuid.NewString(), "-", ""),
		lease: Lease{Epoch: epoch + 1, Format: format, Instance: instance, Life: life}, version: (epoch + 1) << epochShift,
	}
	if _, err := s.readFormat(ctx, t.conn); err != nil {
		return nil, err
	}
	seize := t.seizeStaging
	if s.servers.Several() {
		seize = t.seizeInKeeper
	}
	if err := seize(ctx); err != nil {
		return nil, err
	}
	return t, nil
}

// seizeStaging is the election on one server: only one instance can give the
// staging database the next name.
func (t *Term) seizeStaging(ctx context.Context) error {
	sql := createDatabase(t.conn, "", t.Staging())
	if t.conn.Has(upstream.AtomicDatabases) {
		sql = t.renameStaging(t.Epoch() - 1)
	}
	err := t.conn.Exec(ctx, sql)
	if chsql.HasCode(err, chsql.UnknownDatabase, chsql.DatabaseAlreadyExists) {
		return ErrDeposed
	} else if err != nil {
		return err
	}
	// Instances that start together may make a second staging database. It can
	// only take names that the first has left, so the highest is the real one.
	_, err = t.earlierStagings(ctx, t.conn)
	return err
}

func (t *Term) seizeInKeeper(ctx context.Context) (err error) {
	s := t.store
	if t.lease.Server, err = s.ServerName(ctx, t.conn); err != nil {
		return err
	}
	// A replica that lags shows an old lease, and could not give the term its state.
	if err := t.conn.CatchUp(ctx, s.Name("state"), catchUpTimeout); err != nil {
		return err
	}
	last, err := s.lease(ctx, t.conn)
	if err != nil {
		return err
	}
	if last.Epoch == t.Epoch()-1 && last.Instance != t.lease.Instance && !last.Released && last.Age <= last.Life && last.Epoch > 0 && !last.IsOutdated() {
		return ErrDeposed
	}
	if err := s.claim(ctx, t.conn, t.Epoch()); err != nil {
		return err
	}
	return t.Confirm(ctx, t.conn)
}
