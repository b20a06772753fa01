package scheduler

import (
	"slices"
	"time"

	"github.com/chrefresh/chrefresh/internal/view"
)

func (c *Core) control(e *entry, verb view.Verb) {
	if e.Detached {
		return
	}
	switch verb {
	case view.Wait: // or it would never end
		set(c, e, &e.Parks, false)
	case view.Refresh:
		e.Requested = wholeSecond(c.now)
		e.Asked++
		e.Parks = e.Parks && e.Attempt != nil
		c.save(e)
	case view.Start:
		if e.Halt == "" && e.def.Mode().StaysStale() { // its owner has put the rows right, or accepts them
			set(c, e, &e.Stale, nil)
		}
		set(c, e, &e.Halt, "")
		set(c, e, &e.Rest, view.Retries{})
		set(c, e, &e.Parks, false)
	case view.Pause:
		if e.Halt == "" || e.Halt == view.HaltPaused || e.Halt == view.HaltAtStartup {
			c.halt(e, view.HaltPaused)
			set(c, e, &e.Parks, e.Parks || e.Attempt != nil)
		}
	case view.Stop:
		c.halt(e, view.HaltStopped)
		set(c, e, &e.Parks, false)
		c.dropRequest(e)
		c.abort(e, view.ByStop)
		if !e.attemptIsScheduled() {
			c.putBack(e)
		}
	case view.Cancel:
		if e.Attempt == nil {
			c.dropRequest(e)
		}
		c.abort(e, view.ByCancel)
		c.dropBackfills(e)
		if !e.attemptIsScheduled() {
			c.cancelRebuild(e)
			c.updateChildren(e.node)
		}
		if e.Open != nil && !e.attemptIsScheduled() { // it waits for a retry or a step
			if !e.Failing {
				e.Exception = cancelled
			}
			c.close(e, e.Open.Slot, e.Open.Seen)
		}
	}
}

func (e *entry) attemptIsScheduled() bool {
	a := e.Attempt
	return a != nil && a.Request == 0 && !a.Backfill && a.Rebuild == 0 && a.Ending != view.Disowned
}

// halt also suspends the rebuild and the backfills that were asked of a view already halted.
func (c *Core) halt(e *entry, halt view.Halt) {
	set(c, e, &e.Halt, halt)
	if e.Rebuild != nil {
		c.changeRebuild(e, func(r *view.Rebuild) { r.Exempt = false })
	}
	if slices.ContainsFunc(e.Backfills, func(b view.Backfill) bool { return b.Exempt }) {
		e.Backfills = slices.Clone(e.Backfills)
		for i := range e.Backfills {
			e.Backfills[i].Exempt = false
		}
		c.save(e)
	}
}

func (c *Core) dropRequest(e *entry) {
	c.dropCascade(e)
	if !e.Requested.IsZero() {
		e.Requested, e.Answered, e.Exception = time.Time{}, e.Asked, cancelled
		e.Parks = e.Parks && e.Attempt != nil
		c.save(e)
	}
}
