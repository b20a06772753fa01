package request

import (
	"context"
	"slices"
	"sync"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/store/message"
)

// Underway holds the changes that this instance has begun and not yet ended.
// Their tables may be on the server already while the catalog knows no view of
// that name, and a statement forwarded then would go behind the view's back.
type Underway struct {
	mu      sync.Mutex
	changes map[*message.Change]chan struct{}
}

// add notes a change until end is called, if it can bring a view to a name.
func (u *Underway) add(c message.Change) (end func()) {
	if c.Define == nil && !slices.Contains([]string{"RENAME", "EXCHANGE"}, c.Verb) {
		return func() {}
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.changes == nil {
		u.changes = map[*message.Change]chan struct{}{}
	}
	ended := make(chan struct{})
	u.changes[&c] = ended
	return func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		delete(u.changes, &c)
		close(ended)
	}
}

// AwaitChanges waits for the changes that have a name in common with c now.
func (r *Request) AwaitChanges(ctx context.Context, c *message.Change) error {
	u := r.Underway
	var ends []chan struct{}
	u.mu.Lock()
	for other, ended := range u.changes {
		if other.Overlaps(c) {
			ends = append(ends, ended)
		}
	}
	u.mu.Unlock()
	for _, ended := range ends {
		select {
		case <-ended:
		case <-ctx.Done():
			return chsql.Errorf(chsql.QueryWasCancelled, "Query was cancelled")
		}
	}
	return nil
}
