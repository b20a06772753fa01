package leader

import (
	"context"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler"
	"github.com/chrefresh/chrefresh/store/message"
)

// hold returns once the change is alone with its views and none of them publishes.
func (s *state) hold(ctx context.Context, begun *change) ([]*view.Definition, error) {
	defer s.lock()()
	c := &begun.stored
	if !s.await(ctx, func() bool { return !s.isBlocked(c) }) {
		return nil, busy("another statement is changing the same tables")
	}
	if s.stopping {
		return nil, ErrStopping
	}
	if err := s.admit(c); err != nil {
		return nil, err
	}
	s.changes[c.ID] = begun
	var views []*view.Definition
	for _, r := range s.options.Catalog.Concerned(c) {
		d := r.Definition
		views, c.Held = append(views, d), append(c.Held, message.Held{View: d.ID})
		s.step(scheduler.Hold{View: d.ID})
		if d.IsJob() { // its statement must not run a second time
			continue
		}
		if a := s.attempts[d.ID]; a != nil {
			a.disturbed = true
		}
		if c.Interrupt {
			s.step(scheduler.Define{Definition: d, Outdate: true})
		}
	}
	// The server gives up halfway through detaching a database that a query still reads.
	needsQuiet := c.Interrupt && c.Verb == "DETACH" && len(c.Databases) > 0
	isActive := func(h message.Held) bool {
		a := s.attempts[h.View]
		return a != nil && (a.publishing || needsQuiet && !a.definition.IsJob())
	}
	if !s.await(ctx, func() bool { return !slices.ContainsFunc(c.Held, isActive) }) {
		s.release(begun)
		return nil, busy("a refresh is publishing to the same table")
	}
	if how := c.Define; how != nil && how.Pending != "" && s.records[how.Definition.ID].PendingTemplate() != how.Pending {
		s.release(begun)
		return nil, message.Conflict{}
	}
	return views, nil
}

func (s *state) release(c *change) {
	delete(s.changes, c.stored.ID)
	s.entry.Changes[c.stored.ID] = nil
	for _, held := range c.stored.Held {
		s.step(scheduler.Release{View: held.View})
	}
	s.progress()
}

func busy(cause string) error {
	return chsql.Errorf(chsql.TimeoutExceeded, "Nothing was changed, because %s. Try again", cause)
}

func (s *state) isBlocked(c *message.Change) bool {
	hasParents := func(c *message.Change) bool { return c.Define != nil && len(c.Define.Definition.Refresh.DependsOn) > 0 }
	for _, other := range s.changes {
		// Two definitions could close a cycle that neither closes alone.
		if other.stored.Overlaps(c) || hasParents(c) && hasParents(&other.stored) {
			return true
		}
		for _, held := range other.stored.Held {
			if d := s.records[held.View].Definition; d != nil && (c.Covers(d.Name) || c.Covers(d.To)) {
				return true
			}
		}
	}
	return false
}

// admit checks a change against the views as they are now.
func (s *state) admit(c *message.Change) error {
	named := func(name chsql.Name) view.Record {
		r, _ := s.options.Catalog.Named(name)
		return r
	}
	if c.Rollback != nil {
		if kept := s.records[c.Rollback.View].Storage.Versions; len(kept) == 0 || kept[len(kept)-1].Table != c.Rollback.Version.Table {
			return message.Conflict{}
		}
	}
	for i, seen := range c.Seen {
		if r := named(c.Names[i]); r.Definition.Basis() != seen || r.State.Detached && slices.Contains(c.Forget, seen.View) {
			return message.Conflict{}
		}
	}
	if c.Define == nil {
		return nil
	}
	d := c.Define.Definition
	if c.Epoch != s.term.Epoch() || named(d.Name).Definition.Basis() != c.Define.Basis {
		return message.Conflict{}
	}
	if other, ok := s.records[d.ID]; ok && other.Definition.Name != d.Name {
		return chsql.Errorf(chsql.TableAlreadyExists, "Another view has the UUID %s", d.ID)
	}
	for _, r := range s.options.Catalog.Concerned(c) {
		other := r.Definition
		if other.Name != d.Name && !other.IsJob() && other.Target() == d.Target() && d.Overwrites() && (other.Overwrites() || other.To.IsZero()) {
			return message.SharedTarget(d.Target())
		}
	}
	return nil
}
