package journal

import (
	"context"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/store"
	"github.com/chrefresh/chrefresh/store/message"
)

// maxPendingRows bounds the rows of each log that are kept while the store refuses them.
const maxPendingRows = 100_000

// Entry is what is stored together: its batch is written whole or not at all.
type Entry struct {
	store.Batch
	Log    []view.LogEntry
	Audits []message.Audit
	Notes  []store.Note
	// Unneeded are the tables that nothing refers to once the batch is stored.
	Unneeded []chsql.Name

	receipts []chan struct{}
}

// NewEntry returns an empty one.
func NewEntry() *Entry { return &Entry{Batch: store.NewBatch()} }

// IsEmpty reports whether there is nothing to store, and nobody waits.
func (e *Entry) IsEmpty() bool {
	return len(e.receipts)+len(e.Records)+len(e.Changes)+len(e.Answers)+len(e.Log)+len(e.Audits)+len(e.Notes)+len(e.Strays)+len(e.Reasons)+len(e.Unneeded) == 0
}

// Hurry has the entry written as soon as it is added, and returns a function that waits until it is stored.
func (e *Entry) Hurry() (stored func(context.Context) error) {
	receipt := make(chan struct{})
	e.receipts = append(e.receipts, receipt)
	return func(ctx context.Context) error { return await(ctx, receipt) }
}

func await(ctx context.Context, closed <-chan struct{}) error {
	select {
	case <-closed:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (e *Entry) add(later *Entry) {
	e.Add(later.Batch)
	e.Log, e.Audits, e.Notes = appendPending(e.Log, later.Log), appendPending(e.Audits, later.Audits), appendPending(e.Notes, later.Notes)
	e.Unneeded, e.receipts = append(e.Unneeded, later.Unneeded...), append(e.receipts, later.receipts...)
}

func appendPending[T any](pending, rows []T) []T {
	return append(pending, rows[:min(len(rows), maxPendingRows-len(pending))]...)
}
