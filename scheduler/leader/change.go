package leader

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler"
	"github.com/chrefresh/chrefresh/store"
	"github.com/chrefresh/chrefresh/store/message"
)

// change is a view.Change that has begun. The leader's lock guards it.
type change struct {
	message.Change
	// deadline is when the leader stops waiting for the instance to settle it.
	deadline  time.Time
	settling  bool
	succeeded bool // as its instance says
}

// isOwn reports whether the table is the one at the name of a held view.
func (c *change) isOwn(tableUUID string) bool {
	return tableUUID != "" && slices.ContainsFunc(c.Held, func(h message.Held) bool { return h.Own == tableUUID })
}

// changePatience is how long an instance may be silent about its change while
// the server runs no statement for it.
func (l *Leader) changePatience() time.Duration { return min(3*l.Lease, 30*time.Second) }

func (l *Leader) inherit(stored *message.Change) *change {
	c := &change{Change: *stored}
	if c.Instance != l.Instance && c.Rollback == nil {
		c.deadline = time.Now().Add(l.changePatience())
	}
	return c
}

// serverOf is the server whose tables show what a change did.
func (l *Leader) serverOf(ctx context.Context, c *change) (*upstream.Conn, error) {
	if c.Server == "" {
		return l.Term.Conn(), nil
	}
	conn, err := l.Store.Server(ctx, c.Server)
	if errors.Is(err, store.ErrGone) || err != nil && c.Anywhere {
		return l.Term.Conn(), nil
	}
	return conn, err
}

// begin locks a change's names, holds its views, and notes which tables are theirs.
func (l *Leader) begin(ctx context.Context, asked *message.Change) error {
	c := &change{Change: *asked, settling: true}
	views, err := l.hold(ctx, c)
	if err != nil {
		return err
	}
	var names []chsql.Name
	for _, d := range views {
		names = append(names, d.Name, d.Target())
	}
	var uuids map[chsql.Name]string
	conn, err := l.serverOf(ctx, c)
	if err == nil {
		uuids, err = conn.UUIDs(ctx, slices.DeleteFunc(names, func(n chsql.Name) bool { return !c.Covers(n) }), c.Databases)
	}

	l.mu.Lock()
	defer l.unlock()
	if err != nil {
		l.release(c)
		return err
	}
	for i, d := range views {
		c.Held[i].To = uuids[d.To]
		if d.ID.Owns(uuids[d.Name]) {
			c.Held[i].Own = uuids[d.Name]
		}
	}
	c.settling, c.deadline = false, time.Now().Add(l.changePatience())
	l.next.Changes[c.ID] = new(c.Change)
	return nil
}

// hold returns once the change is alone with its views and none of them publishes.
func (l *Leader) hold(ctx context.Context, c *change) ([]*view.Definition, error) {
	l.mu.Lock()
	defer l.unlock()
	if l.await(ctx, func() bool { return !l.isBlocked(&c.Change) }) != nil {
		return nil, busy("another statement is changing the same tables")
	}
	if l.stopping {
		return nil, ErrStopping
	}
	if err := l.admit(&c.Change); err != nil {
		return nil, err
	}
	l.changes[c.ID] = c
	var views []*view.Definition
	for _, r := range l.Catalog.Concerned(&c.Change) {
		d := r.Definition
		views, c.Held = append(views, d), append(c.Held, message.Held{View: d.ID})
		l.step(scheduler.Hold{View: d.ID})
		if d.IsJob() { // its statement must not run a second time
			continue
		}
		if a := l.attempts[d.ID]; a != nil {
			a.disturbed = true
		}
		if c.Interrupt {
			l.step(scheduler.Define{Definition: d, Outdate: true})
		}
	}
	// The server gives up halfway through detaching a database that a query still reads.
	needsQuiet := c.Interrupt && c.Verb == "DETACH" && len(c.Databases) > 0
	err := l.await(ctx, func() bool {
		return !slices.ContainsFunc(c.Held, func(h message.Held) bool {
			a := l.attempts[h.View]
			return a != nil && (a.publishing || needsQuiet && !a.definition.IsJob())
		})
	})
	if err != nil {
		l.release(c)
		return nil, busy("a refresh is publishing to the same table")
	}
	if how := c.Define; how != nil && how.Pending != "" && l.records[how.Definition.ID].PendingTemplate() != how.Pending {
		l.release(c)
		return nil, message.Conflict()
	}
	return views, nil
}

func busy(cause string) error {
	return chsql.Errorf(chsql.TimeoutExceeded, "Nothing was changed, because %s. Try again", cause)
}

func (l *Leader) isBlocked(c *message.Change) bool {
	for _, other := range l.changes {
		if other.Overlaps(c) {
			return true
		}
		// Two definitions could close a cycle that neither closes alone.
		if c.Define != nil && other.Define != nil &&
			len(c.Define.Definition.Refresh.DependsOn) > 0 && len(other.Define.Definition.Refresh.DependsOn) > 0 {
			return true
		}
		for _, held := range other.Held {
			if d := l.records[held.View].Definition; d != nil && (c.Covers(d.Name) || c.Covers(d.To)) {
				return true
			}
		}
	}
	return false
}

// admit checks a change against the views as they are now.
func (l *Leader) admit(c *message.Change) error {
	if c.Rollback != nil {
		if kept := l.records[c.Rollback.View].Storage.Versions; len(kept) == 0 || kept[len(kept)-1].UUID != c.Rollback.Version.UUID {
			return message.Conflict()
		}
	}
	for i, seen := range c.Seen {
		r, _ := l.Catalog.Named(c.Names[i])
		if r.Definition.Basis() != seen || r.State.Detached && slices.Contains(c.Forget, seen.View) {
			return message.Conflict()
		}
	}
	if c.Define == nil {
		return nil
	}
	d := c.Define.Definition
	var basis view.Basis
	if r, ok := l.Catalog.Named(d.Name); ok {
		basis = r.Definition.Basis()
	}
	if c.Epoch != l.Epoch() || basis != c.Define.Basis {
		return message.Conflict()
	}
	if other, ok := l.records[d.ID]; ok && other.Definition.Name != d.Name {
		return chsql.Errorf(chsql.TableAlreadyExists, "Another view has the UUID %s", d.ID)
	}
	path := scheduler.Cycle(d, func(name chsql.Name) *view.Definition {
		r, _ := l.Catalog.Named(name)
		return r.Definition
	})
	if path != nil {
		names := make([]string, len(path))
		for i, name := range path {
			names[i] = name.String()
		}
		return chsql.Errorf(chsql.BadArguments, "DEPENDS ON would close a cycle: %s", strings.Join(names, " -> "))
	}
	for _, r := range l.Catalog.Concerned(c) {
		other := r.Definition
		if other.Name == d.Name || other.IsJob() || other.Target() != d.Target() {
			continue
		}
		if d.Overwrites() && (other.Overwrites() || other.To.IsZero()) {
			return message.SharedTarget(d.Target())
		}
	}
	return nil
}

// release ends a change. It needs the lock.
func (l *Leader) release(c *change) {
	delete(l.changes, c.ID)
	l.next.Changes[c.ID] = nil
	for _, held := range c.Held {
		l.step(scheduler.Release{View: held.View})
	}
	l.progress()
}

// applyChange carries out a change that needs no statement on the user's session.
func (l *Leader) applyChange(ctx context.Context, c *message.Change) error {
	if err := l.begin(ctx, c); err != nil {
		return err
	}
	var err error
	if c.Rollback != nil {
		err = l.exchangeBack(ctx, c)
	}
	return cmp.Or(err, l.settle(ctx, message.End{Change: c.ID, Succeeded: err == nil}))
}
