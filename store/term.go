package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
)

const (
	// A row's version is the epoch, then a count of the term's writes.
	epochShift = 40
	// stateViews begins the name of the materialized view in the staging database through
	// which state is written, which puts those writes behind the fence. The rest of the name is
	// the term's own, since epochs begin again on a server that has lost its data.
	stateViews = "state"
	// Decisive ends the query id of a statement that others see the effect of.
	// A new leader waits for those, and kills the rest.
	Decisive = ":decisive"
)

// ErrStranded ends a term whose server has failed, so that the next can begin on another.
var ErrStranded = errors.New("the leader's upstream has failed")

// IsOver reports whether a term that met the error can store nothing more.
func IsOver(err error) bool {
	return errors.Is(err, ErrDeposed) || errors.Is(err, ErrStranded) || errors.Is(err, ErrRestored)
}

// Term is one instance's time as leader. Only one goroutine may write.
type Term struct {
	store *Store
	conn  *upstream.Conn // takes all its writes, so that they stay in order
	lease Lease
	view  string // its own of stateViews

	version  uint64
	failing  time.Time // since when writes have failed
	expected expected

	inherited []string    // the stages of the intents that it found
	policed   atomic.Bool // it has made row policies
	entering  sync.Mutex
	entered   map[*upstream.Conn]uint64 // with their Returns

	home    *Term // nil unless it is a guest
	hosting sync.Mutex
	guests  map[string]*Term // by address
}

// Epoch numbers the term.
func (t *Term) Epoch() uint64 { return t.lease.Epoch }

// Conn is the term's server.
func (t *Term) Conn() *upstream.Conn { return t.conn }

// Staging is the staging database's name during the term.
func (t *Term) Staging() string { return t.store.staging(t.lease.Epoch) }

// DoubleSuffix ends the name of each table that the store's attempts make in a Replicated database.
func (t *Term) DoubleSuffix() string { return "_chrefresh_" + cmp.Or(t.home, t).lease.Store }

// QueryPrefix begins the id of any leader's query.
func (s *Store) QueryPrefix() string { return s.database + ":" }

// QueryID names a leader's query so that the next leader can find it.
func (t *Term) QueryID(subject string) string {
	return t.store.QueryPrefix() + subject + ":" + uuid.NewString()
}

// Begin ends what earlier leaders left running, reads all that is stored, and
// writes the first lease.
func (t *Term) Begin(ctx context.Context) (Snapshot, error) {
	if err := t.shut(ctx, t.conn); err != nil {
		return Snapshot{}, err
	}
	var others upstream.Servers
	for _, conn := range t.store.servers.Up() {
		// One that fails is entered later, like one that is down.
		if conn != t.conn && t.shut(ctx, conn) == nil {
			others = append(others, conn)
		}
	}
	if err := t.conn.CatchUp(ctx, t.store.Name("state"), catchUpTimeout); err != nil {
		return Snapshot{}, err
	}
	if err := t.expectStored(ctx); err != nil {
		return Snapshot{}, err
	}
	stored, err := t.store.read(ctx, t.conn, 0)
	if err == nil {
		err = t.recall(ctx, stored.Batch)
	}
	if err != nil {
		return Snapshot{}, err
	}
	t.lease.Store = cmp.Or(stored.Lease.Store, uuid.NewString()[:8])
	for _, record := range stored.Records {
		if record != nil && record.Storage.Intent != nil && record.Storage.Intent.Stage != "" {
			t.inherited = append(t.inherited, record.Storage.Intent.Stage)
		}
	}
	for _, conn := range others {
		if returns := conn.Returns(); t.carry(ctx, conn) == nil {
			t.entered[conn] = returns
		}
	}
	if err := t.carry(ctx, t.conn); err != nil {
		return Snapshot{}, err
	}
	if err := t.closeKept(ctx, stored.Records); err != nil {
		return Snapshot{}, err
	}
	if err := t.createStateView(ctx); err != nil {
		return Snapshot{}, err
	}
	if stored.Lease.IsOutdated() { // no later write may put our lease beside the old values
		return stored, t.Write(ctx, stored.Batch)
	}
	// A restart resumes at once only if the lease has its name, so that precedes any
	// work. If it fails, the leader's own writes try again and report the cause.
	ctx, cancel := context.WithTimeout(ctx, t.lease.Life/2)
	defer cancel()
	_ = t.Write(ctx, NewBatch())
	return stored, nil
}

func (t *Term) stateView() chsql.Name { return chsql.Name{Database: t.Staging(), Table: t.view} }

func (t *Term) createStateView(ctx context.Context) error {
	service := view.Body{Definer: t.conn.User(), Inline: !t.conn.Has(upstream.Definers)}
	// Some servers fill in the defaults of the view, and not those of its table.
	shown := chsql.List(append(stateColumns(), writtenAt()), chsql.Column.SQL)
	// A renamed database has the view of the term before, perhaps under another account.
	if err := dropStateViews(ctx, t.conn, t.Staging()); err != nil {
		return fenced(err)
	}
	if err := t.conn.Exec(ctx, "CREATE MATERIALIZED VIEW "+t.stateView().SQL()+" "+service.ForwardingView(t.store.Name("state"), shown, stateColumns())); err != nil {
		return fenced(err)
	}
	// A later leader may have looked for this view before it was there.
	_, err := t.earlierStagings(ctx, t.conn)
	return err
}

func dropStateViews(ctx context.Context, conn *upstream.Conn, database string) error {
	names, err := upstream.Rows[string](ctx, conn, upstream.SQL(
		"SELECT name FROM system.tables WHERE database = "+chsql.Literal(database)+" AND startsWith(name, '"+stateViews+"')"))
	for _, name := range names {
		if err == nil {
			err = conn.Drop(ctx, chsql.Name{Database: database, Table: name})
		}
	}
	return err
}

// Write stores a batch, whole or not at all, and renews the lease.
func (t *Term) Write(ctx context.Context, b Batch) error {
	t.version++
	began := time.Now()
	rows, err := b.rows(t.lease, t.version)
	if err != nil {
		return err
	}
	if err = t.Confirm(ctx, t.conn); err == nil {
		err = fenced(t.store.insert(ctx, t.conn, insertion{
			table: t.stateView(), columns: stateColumns(), rows: rows, queryID: t.QueryID("state") + Decisive, durable: true,
		}))
	}
	switch {
	case err == nil:
		t.failing = time.Time{}
		return t.compare(ctx, b)
	case errors.Is(err, ErrDeposed) || !t.store.servers.Several():
	case !t.conn.IsUp() || !t.failing.IsZero() && time.Since(t.failing) > t.lease.Life/2:
		return fmt.Errorf("%w: %w", ErrStranded, err)
	case t.failing.IsZero():
		t.failing = began
	}
	return err
}

// Release is the term's last write. It lets another instance lead at once.
func (t *Term) Release(ctx context.Context, b Batch) error {
	t.lease.Released = true
	return t.Write(ctx, b)
}
