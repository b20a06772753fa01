package store

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
)

const (
	// A row's version is the epoch, then a count of the term's writes.
	epochShift = 40
	// gate is the materialized view in the staging database through which state
	// is written, which puts those writes behind the fence.
	gate = "state"
	// Decisive ends the query id of a statement that others see the effect of.
	// A new leader waits for those, and kills the rest.
	Decisive = ":decisive"
)

// Term is one instance's time as leader. Only one goroutine may write.
type Term struct {
	store   *Store
	lease   Lease
	version uint64
}

// Epoch numbers the term.
func (t *Term) Epoch() uint64 { return t.lease.Epoch }

// Staging is the staging database's name during the term.
func (t *Term) Staging() string { return t.store.staging(t.lease.Epoch) }

// QueryID names a leader's query so that the next leader can find it.
func (t *Term) QueryID(subject string) string {
	return t.store.database + ":" + subject + ":" + uuid.NewString()
}

// Begin ends what earlier leaders left running, and then reads all that is stored.
func (t *Term) Begin(ctx context.Context) (Snapshot, error) {
	conn := t.store.conn
	earlier := "startsWith(query_id, " + view.Literal(t.store.database+":") + ")"
	decisive := "endsWith(query_id, " + view.Literal(Decisive) + ")"
	if err := conn.Kill(ctx, earlier+" AND NOT "+decisive); err != nil {
		return Snapshot{}, err
	}
	if err := conn.AwaitEnd(ctx, earlier+" AND "+decisive+" AND user = "+view.Literal(conn.Server().User)); err != nil {
		return Snapshot{}, err
	}
	service := view.Body{Definer: conn.Server().User}
	err := conn.Exec(ctx, "CREATE OR REPLACE MATERIALIZED VIEW "+t.gate().SQL()+" "+service.Passage(t.store.Name("state"), stateColumns()))
	if err != nil {
		return Snapshot{}, fenced(err)
	}
	return t.store.Read(ctx, 0)
}

func (t *Term) gate() view.Name { return view.Name{Database: t.Staging(), Table: gate} }

// Write stores a batch, whole or not at all, and renews the lease.
func (t *Term) Write(ctx context.Context, b Batch) error {
	t.version++
	rows, err := b.rows(t.lease, t.version)
	if err != nil {
		return err
	}
	return fenced(t.store.insert(ctx, t.QueryID("state")+Decisive, t.gate(), "", rows))
}

// Release is the term's last write. It lets another instance lead at once.
func (t *Term) Release(ctx context.Context, b Batch) error {
	t.lease.Released = true
	return t.Write(ctx, b)
}

func fenced(err error) error {
	if view.HasCode(err, view.UnknownDatabase, view.UnknownTable) {
		return fmt.Errorf("%w: %w", ErrDeposed, err)
	}
	return err
}

// Compact removes the rows that marked deletions long ago. It merges first, or
// an older row of the same key could come back.
func (t *Term) Compact(ctx context.Context, age time.Duration) error {
	state := t.store.Name("state").SQL()
	now, err := t.store.conn.Value(ctx, upstream.Request{SQL: "SELECT toUnixTimestamp(now())"})
	if err != nil {
		return err
	}
	old := fmt.Sprintf("deleted AND at < toDateTime(%s) - %d", now, int(age.Seconds()))
	count, err := t.store.conn.Value(ctx, upstream.Request{SQL: "SELECT count() FROM " + state + " WHERE " + old})
	if err != nil || count == "0" {
		return err
	}
	err = t.store.conn.Do(ctx, upstream.Request{SQL: "OPTIMIZE TABLE " + state + " FINAL", Settings: map[string]string{"optimize_throw_if_noop": "1"}})
	if err != nil {
		return err
	}
	return t.store.conn.Exec(ctx, "ALTER TABLE "+state+" DELETE WHERE "+old)
}

// Object is a hidden object or a table in the staging database.
type Object struct {
	Name view.Name
	Age  time.Duration
}

// Objects lists everything that exists only while something stored refers to it.
func (t *Term) Objects(ctx context.Context) ([]Object, error) {
	database, staging := view.Literal(t.store.database), view.Literal(t.Staging())
	rows, err := t.store.conn.Rows(ctx, fmt.Sprintf(
		"SELECT database, name, now() - metadata_modification_time FROM system.tables "+
			"WHERE database IN (%s, %s) AND if(database = %[1]s, startsWith(name, '%[3]s'), name != '%[4]s')",
		database, staging, hiddenPrefix, gate))
	objects := make([]Object, len(rows))
	for i, r := range rows {
		seconds, _ := strconv.Atoi(r[2])
		objects[i] = Object{view.Name{Database: r[0], Table: r[1]}, time.Duration(seconds) * time.Second}
	}
	return objects, err
}
