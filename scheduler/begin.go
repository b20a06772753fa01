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
	a := &view.Attempt{Number: 1, Started: c.now, Seen: c.stamp, Forced: true}
	switch w.kind {
	case backfillWork:
		b := e.Backfills[w.backfill]
		a.Backfill, a.Part, a.Number = true, b.Number, b.Failures+1
		a.Range = e.planner.Step(b, e.Watermark)
		a.Slot = a.Range.To
	case repairWork:
		e.Asked++
		a.Slot, a.Request, a.Repair = wholeSecond(c.now), e.Asked, true
		c.setTried(e, true)
	case requestedWork:
		a.Slot, a.Request = e.Requested, e.Asked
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
	if e.planner != nil && !a.Backfill {
		var ok bool
		if a.Range, a.Partial, ok = c.rangeFor(e, a.Slot); !ok {
			c.skipEmpty(e, a, w)
			return
		}
		// Unchanged sources can still hold rows that no range has reached.
		a.Forced = a.Forced || a.Range.To.After(e.Watermark)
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
	c.logSkips(e, first, a.Slot, reasonNoRange)
	e.Parks = false
	c.succeed(e, a, view.Result{Outcome: view.Skipped})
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
