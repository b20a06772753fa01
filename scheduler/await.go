package scheduler

import (
	"slices"
	"time"

	"github.com/chrefresh/chrefresh/internal/view"
)

// leastPatience is how long a refresh waits for the views that it reads, unless its period is longer.
const leastPatience = time.Minute

// gate has the work that no user has asked for wait, if other views must go first. It gives the time to look again.
func (c *Core) gate(e *entry, w *work) (wake time.Time) {
	gated := w.kind == scheduledWork || w.kind == sourceWork
	e.due = gated
	switch {
	case e.Cascade != nil:
		w.awaits, w.patient = c.awaitedByCascade(e), true
	case e.turn.heldBy != nil:
		if w.kind != noWork {
			w.kind, w.awaits, w.yields = noWork, e.turn.heldBy, true
		}
		if e.turn.follows { // its own round may be the cause, and must not begin anew each time
			return wake
		}
	case gated:
		if w.kind == sourceWork { // while it waited for one side of a diamond, the other would move on
			c.openRound(e)
		}
		if e.round == nil {
			wake = c.awaitTurns(e, w)
		}
		if w.awaits == nil {
			c.gather(e, w)
			return wake
		}
	}
	if !gated {
		set(c, e, &e.Wait, nil)
	}
	if c.closeRound(e); w.awaits != nil {
		w.kind = noWork
	}
	return wake
}

// awaitTurns waits for one refresh of each view that it reads and that was busy when its own came due.
func (c *Core) awaitTurns(e *entry, w *work) (until time.Time) {
	if e.Wait == nil {
		turns := c.turns(e, w)
		if len(turns) == 0 {
			return until
		}
		set(c, e, &e.Wait, &view.ReadWait{For: turns, Since: c.now})
	}
	wait := *e.Wait
	if !wait.Over.IsZero() {
		return until
	}
	parents := c.upstream(e)
	left := slices.DeleteFunc(slices.Clone(wait.For), func(t view.Turn) bool {
		parent := c.find(t.View)
		return !slices.Contains(parents, parent) || !parent.Busy || parent.Runs != t.Runs
	})
	patience := e.schedule().Period.AddTo(wait.Since)
	if w.kind == sourceWork {
		patience = wait.Since.Add(e.pace.lag)
	}
	if until = latest(patience, wait.Since.Add(leastPatience)); len(left) > 0 && until.After(c.now) && !e.turn.urged {
		w.awaits, w.patient = c.find(left[0].View), true
		return until
	}
	if wait.Over, e.Passed = c.now, nil; len(left) > 0 {
		e.Passed = left
	}
	set(c, e, &e.Wait, &wait)
	return time.Time{}
}

func (c *Core) turns(e *entry, w *work) (turns []view.Turn) {
	// Retries, steps and a backlog of slots would each wait anew.
	if e.Open != nil || e.turn.urged || w.kind == scheduledWork && e.settings().CatchUp && w.until.After(w.slot) {
		return nil
	}
	for _, parent := range c.upstream(e) {
		turn := view.Turn{View: parent.def.ID, Runs: parent.Runs}
		switch {
		case !parent.Busy || slices.Contains(e.Passed, turn):
		case w.kind == scheduledWork && e.declares(parent):
		case w.kind == sourceWork && !e.sharesBurst(parent):
		default:
			turns = append(turns, turn)
		}
	}
	return turns
}

// sharesBurst reports whether a parent has yet to deliver a change that is as old as the view's own.
func (e *entry) sharesBurst(parent *entry) bool {
	return parent.Changed <= e.Read && !parent.Behind.IsZero() && !parent.Behind.After(e.Dirty.Add(LookEvery(e.pace.lag)))
}
