package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/chrefresh/chrefresh/internal/upstream"
)

// ErrRestored ends a term whose state is no longer what it read and wrote, so that the next reads it anew.
var ErrRestored = errors.New("the store was restored, or changed by another hand")

// compareEvery is how long such a change can go unnoticed.
const compareEvery = 3 * time.Second

// expected is the version of each definition and record that a term takes to be stored.
type expected struct {
	versions map[string]uint64 // by kind and key
	compared time.Time
	started  time.Time // the server
}

func (t *Term) liveRows() string {
	return fmt.Sprintf("SELECT concat(kind, key) AS name, max(version) AS last FROM %s WHERE kind IN ('%s', '%s') GROUP BY kind, key HAVING NOT argMax(deleted, version)",
		t.store.Name("state").SQL(), definitionKind, recordKind)
}

// expectStored takes what is stored for right.
func (t *Term) expectStored(ctx context.Context) error {
	rows, err := upstream.Rows[struct {
		Name    string
		Version uint64
	}](ctx, t.conn, upstream.Quiet(t.liveRows()))
	if err != nil {
		return err
	}
	uptime, err := upstream.One[int64](ctx, t.conn, upstream.Quiet("SELECT toInt64(uptime())"))
	if err != nil {
		return err
	}
	t.expected = expected{versions: map[string]uint64{}, compared: time.Now(), started: since(uptime)}
	for _, r := range rows {
		t.expected.versions[r.Name] = r.Version
	}
	return nil
}

func since(seconds int64) time.Time { return time.Now().Add(-time.Duration(seconds) * time.Second) }

func expect[K ~string, V any](e *expected, kind string, version uint64, values map[K]*V) {
	for key, value := range values {
		if e.versions[kind+string(key)] = version; value == nil {
			delete(e.versions, kind+string(key))
		}
	}
}

// compare is for after a write, when no other is under way.
func (t *Term) compare(ctx context.Context, written Batch) error {
	e := &t.expected
	expect(e, definitionKind, t.version, written.Definitions)
	expect(e, recordKind, t.version, written.Records)
	if time.Since(e.compared) < compareEvery || t.lease.Released {
		return nil
	}
	stored, err := upstream.One[struct {
		Sum    uint64
		Uptime int64
	}](ctx, t.conn, upstream.Quiet("SELECT sum(last), toInt64(uptime()) FROM ("+t.liveRows()+")"))
	var sum uint64
	for _, version := range e.versions {
		sum += version
	}
	switch {
	case err != nil: // the write stands, and the next one compares again
	case stored.Sum == sum:
		e.compared, e.started = time.Now(), since(stored.Uptime)
	case since(stored.Uptime).Sub(e.started) > 2*time.Second: // a server that lost power knows less than its leader
		_ = t.expectStored(ctx) // likewise
	default:
		return ErrRestored
	}
	return nil //nolint:nilerr // a comparison that fails is no failure of the write
}
