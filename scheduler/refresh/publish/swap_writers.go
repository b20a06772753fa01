package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
	"github.com/chrefresh/chrefresh/scheduler/refresh/changes"
	"github.com/chrefresh/chrefresh/store"
)

// A statement that began before a swap goes on writing to the table that it found.

// writersTimeout is how long those may take before the table itself is asked. That waits for its
// readers too, so it is not done while a query from before the swap runs.
const writersTimeout = 300 * time.Millisecond

func queuedInserts(w *attempt.Work) string {
	return "SELECT count() FROM system.asynchronous_inserts WHERE " + upstream.Is("table", w.Plan.Definition.Target())
}

// awaitQueuedInserts looks for an instant without any. Some servers refuse one whose table is swapped while it is queued.
func awaitQueuedInserts(ctx context.Context, w *attempt.Work) error {
	err := loop.Until(ctx, loop.Pace{First: 5 * time.Millisecond, Limit: 2 * time.Second}, func() (bool, error) {
		queued, err := attempt.One[bool](ctx, w, w.Look(queuedInserts(w)))
		return !queued, err
	})
	if errors.Is(err, loop.ErrGaveUp) {
		return nil
	}
	return err
}

// awaitWriters returns once nothing can write to a table that was just set aside. It fails with errChanged
// if the table has a mutation to do, whose client would wait for ever.
func awaitWriters(ctx context.Context, w *attempt.Work, table chsql.Name) error {
	began := time.Now()
	// These run inserts that are no statement of their own: of Buffer, Kafka and their kin.
	const background = "SELECT toUInt64(sum(value)) FROM system.metrics WHERE metric IN ('BackgroundBufferFlushSchedulePoolTask', " +
		"'BackgroundMessageBrokerSchedulePoolTask', 'BackgroundDistributedSchedulePoolTask', 'StorageBufferFlushThreadsActive', 'AsynchronousInsertThreadsScheduled')"
	type activity struct{ Mutations, Queued, Others, Readers bool }
	var seen activity
	err := loop.Until(ctx, loop.Pace{First: 2 * time.Millisecond, Longest: 50 * time.Millisecond}, func() (done bool, err error) {
		age := time.Since(began)
		// Of our own statements, only those that publish can write there.
		seen, err = attempt.One[activity](ctx, w, w.Look(fmt.Sprintf(
			"SELECT assumeNotNull((%s)), assumeNotNull((%s AND first_update <= now64(6) - toIntervalMicrosecond(%d))), assumeNotNull((%s)) + "+
				"countIf(NOT (query_kind IN ('Select', 'Show', 'Describe', 'Explain') OR user = %s AND %s AND NOT endsWith(query_id, '%s') AS reads)), countIf(reads) "+
				"FROM system.processes WHERE elapsed >= %f AND query_kind != 'Drop' AND query_id != queryID()",
			w.Conn.Dialect().PendingMutations(table, nil), queuedInserts(w), age.Microseconds(), background,
			chsql.Literal(w.Conn.User()), upstream.QueryIDs(w.Store.QueryPrefix()), store.Decisive, age.Seconds())))
		return seen.Mutations || !seen.Queued && (!seen.Others || !seen.Readers && age > writersTimeout), err
	})
	switch {
	case err != nil || seen.Mutations:
		return cmp.Or(err, errChanged)
	case !seen.Others:
		return nil
	}
	// Nothing shows which table a statement holds. But one that is detached cannot be attached until nobody does.
	detach := w.Request("DETACH TABLE "+table.SQL(), map[string]string{"database_atomic_wait_for_drop_and_detach_synchronously": "0"})
	if err := w.Decide(ctx, detach); err != nil {
		return err
	}
	if err := reattach(ctx, w, table); err != nil {
		return err
	}
	if busy, err := changes.Mutating(ctx, w.Conn, table); err != nil || busy {
		return cmp.Or(err, errChanged)
	}
	return nil
}

func reattach(ctx context.Context, w *attempt.Work, table chsql.Name) error {
	return loop.Until(ctx, loop.Pace{First: 5 * time.Millisecond, Longest: 250 * time.Millisecond}, func() (bool, error) {
		err := w.Decide(ctx, w.Request("ATTACH TABLE IF NOT EXISTS "+table.SQL(), w.Conn.Server().CopySettings()))
		if chsql.HasCode(err, chsql.TableAlreadyExists) { // it is still in use
			return false, nil
		}
		return true, err
	})
}
