package leader

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
	"github.com/chrefresh/chrefresh/store/message"
)

// viewTimeout is how much longer an instance may be silent about its change for each view that it holds.
const viewTimeout = 50 * time.Millisecond

// change is a message.Change that has begun. The state's lock guards it.
type change struct {
	stored message.Change
	// deadline is when the leader stops waiting for the instance to end it.
	deadline  time.Time
	busy      bool // the leader is looking at its tables
	succeeded bool // as its instance says
	untouched bool // its rollback has certainly not begun
}

// changes takes each change from its beginning to its end.
type changes struct {
	state  *state
	tables tables
}

// changeTimeout is how long an instance may be silent about its change while
// the server runs no statement for it.
func (s *state) changeTimeout() time.Duration { return min(3*s.options.Lease, 30*time.Second) }

// begin locks a change's names, holds its views, and notes which tables are theirs.
func (cs *changes) begin(ctx context.Context, asked *message.Change) error {
	s, c := cs.state, &change{stored: *asked, busy: true}
	views, err := s.hold(ctx, c)
	if err != nil {
		return err
	}
	uuids, err := cs.tables.before(ctx, &c.stored, views)

	defer s.lock()()
	if err != nil {
		s.release(c)
		return err
	}
	for i, d := range views {
		if c.stored.Held[i].To = uuids[d.To]; d.ID.Owns(uuids[d.Name]) {
			c.stored.Held[i].Own = uuids[d.Name]
		}
	}
	c.busy, c.deadline = false, time.Now().Add(s.changeTimeout()+time.Duration(len(views))*viewTimeout)
	s.entry.Changes[asked.ID] = new(c.stored)
	return nil
}

// end makes the views follow what the server's tables show.
func (cs *changes) end(ctx context.Context, e message.End) error {
	s := cs.state
	c, rolledBack, err := s.claim(e)
	if err != nil {
		return err
	}
	found, err := cs.tables.after(ctx, &c.stored, c.succeeded)
	if err == nil && rolledBack.Definition != nil {
		found.rolledBack, err = s.runner.RolledBack(ctx, rolledBack, &c.stored)
	}

	defer s.lock()()
	if err != nil {
		c.busy, c.deadline = false, time.Time{}
		return err
	}
	s.follow(c, found)
	s.release(c)
	return nil
}

// claim keeps others from ending a change too. For a rollback it gives the view.
func (s *state) claim(e message.End) (c *change, rolledBack view.Record, err error) {
	defer s.lock()()
	switch c = s.changes[e.Change]; {
	case s.stopping:
		return nil, rolledBack, ErrStopping
	case c == nil || c.busy:
		return nil, rolledBack, chsql.Errorf(chsql.TimeoutExceeded, "chrefresh stopped waiting for the statement: look at system.view_refreshes for what it did")
	case c.stored.Rollback != nil && !c.untouched:
		rolledBack = s.records[c.stored.Rollback.View]
	}
	c.busy, c.succeeded = true, c.succeeded || e.Succeeded
	return c, rolledBack, nil
}

// apply carries out a change that needs no statement on the user's session.
func (cs *changes) apply(ctx context.Context, c *message.Change) error {
	if err := cs.begin(ctx, c); err != nil {
		return err
	}
	var failure error
	if c.Rollback != nil {
		failure = cs.rollBack(ctx, c)
	}
	err := cs.end(ctx, message.End{Change: c.ID, Succeeded: failure == nil})
	return cmp.Or(failure, err)
}

func (cs *changes) rollBack(ctx context.Context, c *message.Change) error {
	s := cs.state
	unlock := s.lock()
	// A refresh may have published while the change waited.
	record, err, stored := s.records[c.Rollback.View], s.admit(c), s.entry.Hurry()
	unlock()
	if err == nil {
		err = stored(ctx)
	}
	if err != nil {
		return err
	}
	err = s.runner.RollBack(ctx, record, c)
	defer s.lock()()
	if begun := s.changes[c.ID]; begun != nil {
		begun.untouched = errors.As(err, new(attempt.Again))
	}
	return err
}

// overdue is the service that ends the changes whose instances have fallen silent.
func (cs *changes) overdue() loop.Service {
	pass := func(ctx context.Context) (err error) {
		unlock := cs.state.lock()
		late := slices.DeleteFunc(slices.Collect(maps.Values(cs.state.changes)), func(c *change) bool { return c.busy || !time.Now().After(c.deadline) })
		unlock()
		for _, c := range late {
			err = errors.Join(err, cs.endUnlessRunning(ctx, c))
		}
		return err
	}
	return loop.Service{Pass: pass, Timeout: time.Minute, Pause: loop.Every(time.Second), Failure: "cannot find out what a statement did"}
}

func (cs *changes) endUnlessRunning(ctx context.Context, c *change) error {
	switch running, err := cs.tables.running(ctx, &c.stored); {
	case err != nil:
		return err
	case !running:
		return cs.end(ctx, message.End{Change: c.stored.ID})
	}
	defer cs.state.lock()()
	c.deadline = time.Now().Add(cs.state.changeTimeout() / 10)
	return nil
}

// reattach finds detached views whose tables are back, as they are after the server restarts.
func (cs *changes) reattach(ctx context.Context) error {
	o := cs.state.options
	for _, r := range o.Catalog.All() {
		if !r.State.Detached {
			continue
		}
		if err := cs.apply(ctx, &message.Change{ID: uuid.NewString(), Instance: o.Instance, Verb: "ATTACH", Names: []chsql.Name{r.Definition.Name}}); err != nil {
			return err
		}
	}
	return nil
}
