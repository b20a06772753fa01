package scheduler

import (
	"slices"
	"time"

	"github.com/chrefresh/chrefresh/internal/view"
)

// begin starts the work of a view whose turn has come.
func (c *Core) begin(e *entry, w *work) {
	if w.kind == resumedWork {
		c.place(e, true)
		return
	}
	c.save(e)
	a := &view.Attempt{Number: 1, Started: c.now, Seen: c.stamp, Forced: true, Trigger: e.trigger()}
	switch w.kind {
	case rebuildWork:
		if !c.planRebuild(e, a) {
			e.Withheld = "a view that it depends on has yet to come as far as its old rows"
			c.log(e, &view.LogEntry{Slot: a.Slot, Started: c.now, Trigger: a.Trigger, Result: view.Result{Outcome: view.Skipped, Reason: e.Withheld}})
			c.restRebuild(e)
			c.updateChildren(e.node)
			return
		}
	case backfillWork:
		e.planBackfill(a, e.Backfills[w.backfill])
	case repairWork:
		e.Asked++
		a.Slot, a.Request, a.Unasked, a.Trigger = wholeSecond(c.now), e.Asked, true, view.ByParent
		c.setTried(e, true)
	case sourceWork:
		e.Asked++
		a.Slot, a.Request, a.Unasked, a.Trigger = wholeSecond(c.now), e.Asked, true, view.BySource
		a.Number, a.Forced, e.Retry = e.Rest.Failures+1, false, e.Rest.Failures
	case requestedWork:
		a.Slot, a.Request, a.Trigger = e.Requested, e.Asked, view.ByRequest
		e.Requested = time.Time{}
		if e.Open == nil {
			e.Retry = 0
		}
	default:
		run := view.Run{Slot: w.slot, Seen: c.stamp}
		if e.Open != nil {
			run = *e.Open
		}
		if e.planner == nil { // no range keeps it from reading the parents' latest rows
			run.Seen = c.stamp
		}
		e.Open, e.Retry = &run, run.Failures
		a.Slot, a.Number, a.Forced = run.Slot, run.Failures+1, !e.First.IsZero()
	}
	if !a.Backfill {
		e.Wait = nil
	}
	if e.gathered = (time.Time{}); e.round != nil && e.round.isReady() {
		e.gathered = e.round.opened
	}
	if e.planner != nil && !a.Backfill && a.Rebuild == 0 {
		var ok bool
		if a.Range, a.Partial, ok = c.rangeFor(e, a.Slot); !ok {
			c.skipEmpty(e, a, w)
			return
		}
		// Unchanged sources can still hold rows that no range has reached.
		a.Forced, a.Careful = a.Forced || a.Range.To.After(e.Watermark), e.Careful
	}
	if e.takesChanges(a) {
		c.take(e)
	}
	e.Serial++
	a.Serial = e.Serial
	e.Attempt, e.LastRefresh = a, c.now
	e.phase, e.began = computing, c.now.UnixMicro()
	c.place(e, true)
	c.emit(Start, e)
}

// skipEmpty ends, without an attempt, a refresh whose range is empty.
func (c *Core) skipEmpty(e *entry, a *view.Attempt, w *work) {
	first := a.Slot
	if w.kind == scheduledWork && e.settings().CatchUp {
		a.Slot = e.lastOfRow(&w.outlook, func(slot time.Time) bool {
			_, _, ok := c.rangeFor(e, slot)
			return !ok
		})
		e.Open = &view.Run{Slot: a.Slot, Seen: e.Open.Seen}
	}
	if w.kind == scheduledWork {
		c.logSkips(e, first, a.Slot, reasonNoRange)
	} else {
		c.log(e, &view.LogEntry{Slot: a.Slot, Started: c.now, Trigger: a.Trigger, Result: view.Result{Outcome: view.Skipped, Reason: reasonNoRange}})
	}
	e.Parks = false
	c.take(e)
	c.succeed(e, a, view.Result{Outcome: view.Skipped})
	c.deliver(e, a, view.Result{Outcome: view.Skipped}, false)
	c.closeRound(e)
	c.updateChildren(e.node)
}

// abort ends a view's attempt, unless it is publishing. The reason is stored
// either way, since it decides what follows a failure or a restart.
func (c *Core) abort(e *entry, why view.Ending) {
	if e.Attempt == nil {
		return
	}
	byWeight := []view.Ending{"", view.TimedOut, view.Superseded, view.Outdated, view.ByStop, view.ByCancel, view.Disowned}
	if slices.Index(byWeight, why) > slices.Index(byWeight, e.Attempt.Ending) {
		a := *e.Attempt
		a.Ending = why
		set(c, e, &e.Attempt, &a)
	}
	if e.phase != publishing && e.phase != aborting {
		e.phase = aborting
		c.emit(Abort, e)
	}
}

// Foresee gives the attempt that a request would begin now, unless it has nothing to compute. It changes nothing.
func (c *Core) Foresee(id view.ID, now time.Time) (a view.Attempt, ok bool) {
	e := c.find(id)
	if e == nil {
		return a, false
	}
	a = view.Attempt{Number: 1, Slot: wholeSecond(now.UTC()), Started: now, Serial: e.Serial + 1}
	switch r := e.Rebuild; {
	case r != nil && (e.planner == nil || r.Keeps):
		a.Rebuild, ok = r.Number, true
	case r != nil:
		a.Rebuild = r.Number
		a.Range, a.Partial, ok = e.planner.RebuildStep(r, e.Watermark, a.Slot, e.parentsBound())
	case e.planner != nil:
		a.Range, a.Partial, ok = e.planner.Next(e.Watermark, a.Slot, e.parentsBound())
	default:
		ok = true
	}
	return a, ok
}
