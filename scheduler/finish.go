package scheduler

import (
	"cmp"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
)

// cancelled is the exception of a refresh that a user ended, as in the built-in.
const cancelled = "cancelled"

func (c *Core) finish(e *entry, result view.Result) {
	a := e.Attempt
	r, again := e.interpret(result)
	row := &view.LogEntry{Slot: a.Slot, Started: a.Started, Attempt: a.Number, Trigger: a.Trigger, Result: r}
	if r.Outcome == view.Success && !e.Taken.IsZero() && !e.Reads.Blind {
		row.Lag = max(0, c.now.Sub(e.Taken))
	}
	c.log(e, row)
	c.place(e, false)
	c.save(e)
	e.Attempt = nil
	e.Parks = e.Parks && again && a.Request != 0 && e.Requested.IsZero()
	if a.Ending == view.Disowned {
		c.update(e)
		return
	}
	e.LastRefresh, e.yields = c.now, !a.Backfill && !again
	failing, stamp, changed := e.Failing, c.stamp, e.Changed
	switch {
	case again && a.Unasked:
		e.Answered = max(e.Answered, a.Request)
		c.setTried(e, false)
	case again:
		if a.Request > e.Answered && e.Requested.IsZero() {
			e.Requested = a.Slot
		}
	case a.Rebuild != 0:
		c.finishRebuild(e, a, r)
	case a.Backfill:
		c.finishBackfill(e, a, r)
	case r.Outcome == view.Failed:
		c.fail(e, a, r)
	case r.Outcome == view.Cancelled:
		c.cancel(e, a)
	default:
		c.succeed(e, a, r)
	}
	c.closeRound(e)
	// An append without rows changes nothing for its readers.
	if since := c.deliver(e, a, r, again); e.Changed != changed && (e.def.Mode() != view.Appends || r.Progress.WrittenRows > 0) {
		c.announce(e, since)
	}
	c.touch(e.readers()...)
	c.pruneBackfills(e)
	c.update(e)
	if e.Failing != failing || c.stamp != stamp || a.Rebuild != 0 {
		c.updateChildren(e.node)
	}
}

// interpret gives an attempt's result as the log shows it, and says whether the
// refresh simply runs again.
func (e *entry) interpret(r view.Result) (_ view.Result, again bool) {
	a := e.Attempt
	if r.Range == (view.Range{}) && r.Outcome != view.Skipped {
		r.Range = a.Range
	}
	ended := func(reason string) view.Result {
		r.Outcome, r.Reason, r.Exception = view.Cancelled, reason, ""
		return r
	}
	switch {
	case r.Outcome == view.Success:
	case r.Outcome == view.Failed && (a.Ending == "" || r.Unknown || e.phase == publishing):
		r.Exception = cmp.Or(r.Exception, "unknown error")
	case a.Ending == view.Outdated:
		return ended("the view was changed or detached, so the refresh runs again"), true
	case r.Outcome == view.Skipped:
	case a.Ending == view.Superseded:
		return ended("a manual refresh took the place of this paused one"), true
	case a.Ending == view.TimedOut:
		r.Outcome, r.Reason = view.Failed, ""
		r.Exception = chsql.Errorf(chsql.TimeoutExceeded,
			"Timeout exceeded: the attempt ran longer than its timeout of %g seconds", e.settings().Timeout.Seconds()).Error()
	case a.Ending == view.ByStop:
		return ended("SYSTEM STOP VIEW"), false
	case a.Ending == view.ByCancel:
		return ended("SYSTEM CANCEL VIEW"), false
	case a.Ending == view.Disowned:
		return ended("the view was dropped or replaced"), false
	case r.Outcome == view.Interrupted:
		return ended(cmp.Or(r.Reason, "the scheduler was interrupted, so the refresh runs again")), true
	}
	return r, false
}

// succeed ends a refresh, or a step of one, that did all there was to do.
func (c *Core) succeed(e *entry, a *view.Attempt, r view.Result) {
	e.Lagging, e.Missed, e.Retry, e.Withheld = e.lags(a, r) && !r.Withheld, false, 0, ""
	if r.Withheld {
		e.Withheld = r.Reason
	}
	if e.Remark = ""; r.Outcome == view.Success {
		e.Remark = r.Reason
	}
	// Being held back makes up neither for a failure nor for a first result.
	stalled := (e.Lagging || r.Withheld) && r.Outcome == view.Skipped && (e.Failing || e.Changed == 0)
	if !stalled || !e.Failing {
		e.Failing, e.Exception = false, ""
	}
	e.Answered = max(e.Answered, a.Request)
	behind := false
	if r.Outcome == view.Success {
		e.LastSuccess, e.LastSuccessDuration = a.Started, max(0, c.now.Sub(a.Started))
		e.Changed = c.nextStamp()
		// A step that complete_until cut short is as far as the view can get.
		behind = c.advance(e, a, r.Range) && a.Partial && r.Range.To.Equal(a.Range.To)
	}
	if !r.Withheld {
		c.passRepair(e, a)
	}
	if !behind && !stalled {
		e.Covered, e.Confirmed = latest(e.Covered, a.Slot), c.nextStamp()
	}

	if r.Outcome == view.Success && !behind {
		e.markDone(a.Slot)
		if e.settings().Once {
			c.halt(e, view.HaltOnce)
		}
	}

	manual := a.Request != 0
	switch {
	case manual && e.Open != nil && e.settings().CatchUp:
		e.Retry = e.Open.Failures // every slot runs, so the open one is still owed
	case behind && a.Ending != view.ByCancel:
		run := view.Run{Slot: a.Slot, Seen: a.Seen, Stepping: true, Requested: manual}
		if !manual {
			run.Seen, run.Requested = e.Open.Seen, e.Open.Requested
		}
		e.Open = &run
	case e.Open != nil:
		seen := e.Open.Seen
		if manual { // it has done what the open refresh was to do
			seen = a.Seen
		}
		c.close(e, e.Open.Slot, seen)
	default:
		e.First, e.Seen, e.Triggered = time.Time{}, max(e.Seen, a.Seen), time.Time{}
		c.restartWait(e)
	}
	if r.Outcome == view.Skipped {
		c.breathe(e)
	}
}

// breathe keeps a view that has nothing to do from spinning if its wait can be nil: with
// AFTER 0 SECOND, with a RANDOMIZE FOR that can shift the wait away, or on a cycle.
func (c *Core) breathe(e *entry) {
	if s := e.schedule(); s.Kind == view.After && s.Period.Shortest() <= s.Spread.Shortest() || s.Kind == view.Unscheduled && c.graph.circles(e, e) {
		e.Served = wholeSecond(c.now).Add(time.Second)
	}
}

// lags reports whether complete_until left more of an attempt's new range undone
// than done. Sources are always a little behind, which is not worth a word.
func (e *entry) lags(a *view.Attempt, r view.Result) bool {
	if e.planner == nil {
		return false
	}
	start := e.planner.Start(e.Watermark)
	reached := start
	if r.Outcome == view.Success {
		reached = latest(start, r.Range.To)
	}
	return reached.Before(a.Range.To) && (a.Partial || a.Range.To.Sub(reached) > reached.Sub(start))
}

// advance moves the watermark to the end of a published range, and reports
// whether it moved.
func (c *Core) advance(e *entry, a *view.Attempt, r view.Range) bool {
	if e.planner == nil || r.To.IsZero() {
		return false
	}
	c.carry(e, r, false)
	start := e.planner.Start(e.Watermark)
	if r.From.After(start) || r.To.Before(start) { // after a rollback, it would leave a gap
		return false
	}
	e.Watermark, e.Careful = r.To.UTC(), false
	e.trimCarried(r, a.Seen)
	return r.To.After(start)
}

func (c *Core) fail(e *entry, a *view.Attempt, r view.Result) {
	e.Failing, e.Exception = true, r.Exception
	if r.Unknown {
		c.halt(e, view.HaltUnknown)
	}
	if a.Request != 0 {
		e.Answered = max(e.Answered, a.Request)
		c.restartWait(e)
		return
	}
	run := *e.Open
	retry := c.retry(e, &run.Retries)
	e.Open, e.Retry = &run, run.Failures
	switch {
	case r.Unknown || a.Ending == view.ByCancel:
		c.close(e, run.Slot, run.Seen)
	case retry:
	case e.settings().SuspendOnError: // the slot is owed until somebody has looked
		c.halt(e, view.HaltOnError)
		e.Open = &view.Run{Slot: run.Slot, Seen: run.Seen, Stepping: run.Stepping}
		c.putBack(e)
	default:
		c.close(e, run.Slot, run.Seen)
	}
}

// retry counts a failure, and reports whether another attempt follows.
func (c *Core) retry(e *entry, r *view.Retries) bool {
	limit := e.settings().RetryLimit()
	*r = view.Retries{Failures: r.Failures + 1, RetryAt: c.now.Add(e.settings().Backoff(r.Failures)), Endless: limit < 0}
	return r.Endless || r.Failures <= limit
}

func (c *Core) cancel(e *entry, a *view.Attempt) {
	e.Exception = cancelled
	switch {
	case a.Request != 0:
		e.Answered = max(e.Answered, a.Request)
		c.restartWait(e)
	case a.Ending == view.ByStop && !e.def.IsJob(): // part of a job's statement may have run
		c.putBack(e)
	default:
		c.close(e, e.Open.Slot, e.Open.Seen)
	}
}

// close ends the scheduled refresh of a slot for good, however it went.
func (c *Core) close(e *entry, slot time.Time, seen view.Stamp) {
	e.Open, e.First, e.Triggered, e.Seen = nil, time.Time{}, time.Time{}, max(e.Seen, seen)
	e.Ended++
	e.Served, e.WaitsFor = latest(e.Served, slot), 0
	c.restartWait(e)
	c.save(e)
}

// putBack makes the open refresh one that has not begun, so that after START it
// becomes one with the slots that were missed meanwhile.
func (c *Core) putBack(e *entry) {
	if e.Open != nil && !e.Open.Stepping {
		e.Open = nil
		e.Ended++
		c.save(e)
	}
}

// restartWait has AFTER count from now.
func (c *Core) restartWait(e *entry) {
	if e.schedule().Kind != view.Every {
		e.Served = c.now
	}
}
