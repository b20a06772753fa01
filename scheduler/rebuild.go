package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/chrefresh/chrefresh/internal/view"
)

// A rebuild takes the place of all other work of its view. After a failure it rests until
// the next slot or request, and then goes on from the step that failed.

// rebuild begins one, which also does what an earlier one has left undone.
func (c *Core) rebuild(e *entry, scope view.Scope, awake, exempt bool) {
	if old := e.Rebuild; old != nil {
		scope, exempt = old.Join(scope), exempt || old.Exempt
	}
	r := view.Rebuild{Scope: scope, Number: c.nextStamp(), Exempt: exempt && e.Halt != ""}
	if awake {
		r.Slot = wholeSecond(c.now)
	}
	set(c, e, &e.Rebuild, &r)
	c.abort(e, view.Outdated)
}

// restartRebuild is for one that has lost its steps, or that the view's table needs. One that keeps losing them fails.
func (c *Core) restartRebuild(e *entry, m view.Mend) {
	const maxRestarts = 5
	restarts := 0
	if e.Rebuild != nil {
		restarts = e.Rebuild.Restarts + 1
	}
	c.rebuild(e, *m.Rebuild, true, true)
	if c.changeRebuild(e, func(r *view.Rebuild) { r.Restarts = restarts }); restarts > maxRestarts {
		e.Failing, e.Exception = true, m.Cause+", again and again: see system.view_refresh_log"
		c.restRebuild(e)
	}
}

// askRebuild with leave to discard gives that to one which has failed for the lack of it, and widens nothing.
func (c *Core) askRebuild(e *entry, discard bool) {
	scope := view.Scope{Whole: !e.def.Mode().ReplacesSome(), Discard: discard}
	switch r := e.Rebuild; {
	case r == nil && e.def.IsJob():
		c.control(e, view.Refresh)
		return
	case r == nil && !e.def.HoldsHistory(): // as each of its refreshes may
		scope.Discard = true
	case r != nil && !r.Keeps && !r.IsAwake() && discard:
		scope.From, scope.Edge, scope.Expires = r.From, r.Edge, r.Expires
	}
	c.rebuild(e, scope, true, true)
}

func (c *Core) changeRebuild(e *entry, change func(*view.Rebuild)) {
	r := *e.Rebuild
	if change(&r); r != *e.Rebuild {
		set(c, e, &e.Rebuild, &r)
	}
}

// refitRebuild follows a new definition.
func (c *Core) refitRebuild(e *entry, old *view.Definition, d Define) {
	switch was := &old.Refresh.Settings; {
	case d.Reverts:
		set(c, e, &e.Rebuild, nil)
		set(c, e, &e.Failing, false)
		set(c, e, &e.Exception, "")
		c.abort(e, view.Outdated)
	case e.Rebuild != nil && d.Rebuild == nil && old != e.def && (d.Outdate || !was.StartFrom.Equal(e.settings().StartFrom)):
		c.changeRebuild(e, func(r *view.Rebuild) { r.Discard = r.Discard && old.Recipe() == e.def.Recipe() })
		c.rebuild(e, e.Rebuild.Scope, true, true)
	}
	if d.Rebuild != nil {
		c.rebuild(e, *d.Rebuild, !d.Empty || d.Rebuild.Keeps, true)
	}
}

// updateRebuild is update for a view that has one, and no attempt.
func (c *Core) updateRebuild(e *entry, w work) work {
	active, requested := e.Halt == "", !e.Requested.IsZero()
	if due := active && w.ready; !e.Rebuild.IsAwake() && (due || requested) {
		c.changeRebuild(e, func(r *view.Rebuild) { r.Slot = wholeSecond(c.now) })
	}
	r := e.Rebuild
	if r.IsAwake() {
		w.outlook = outlook{next: r.Slot}
		w.waitsFor, w.missing = c.parentsOfRebuild(e)
	}
	var wake time.Time
	switch {
	case requested:
		w.kind = rebuildWork
	case !r.IsAwake() && active && w.next.After(c.now):
		wake = w.next
	case !r.IsAwake() || !active && !r.Exempt || w.waitsFor != 0:
	case r.RetryAt.After(c.now):
		wake, w.next = r.RetryAt, r.RetryAt
	default:
		w.kind = rebuildWork
	}
	c.show(e, e.idleStatus(&w), w.next, w.waitsFor)
	c.enqueue(e, w.kind, r.Slot)
	c.wakeAt(e, wake)
	return w
}

// parentsOfRebuild are the unusable ones, or else those whose rows are about to be replaced.
func (c *Core) parentsOfRebuild(e *entry) (waitsFor uint64, missing bool) {
	if waitsFor, missing = c.unusableParents(e); waitsFor != 0 {
		return waitsFor, missing
	}
	for i, n := range e.parents {
		if parent := n.owner(); parent.Rebuild.IsAwake() && !c.graph.circles(e, parent) {
			waitsFor |= parentBit(i)
		}
	}
	return waitsFor, false
}

// planRebuild makes an attempt the next step, and reports whether there is one.
func (c *Core) planRebuild(e *entry, a *view.Attempt) (ok bool) {
	r := e.Rebuild
	a.Rebuild, a.Trigger, a.Number, a.Slot = r.Number, view.ByRebuild, r.Failures+1, latest(r.Slot, e.Requested)
	if !e.Requested.IsZero() {
		a.Request = e.Asked
	}
	if e.planner == nil || r.Keeps {
		return true
	}
	a.Range, a.Partial, ok = e.planner.RebuildStep(r, e.Watermark, earliest(a.Slot, c.now), e.parentsBound())
	return ok
}

func (c *Core) finishRebuild(e *entry, a *view.Attempt, result view.Result) {
	current := e.Rebuild != nil && e.Rebuild.Number == a.Rebuild
	switch {
	case result.Outcome == view.Success && result.Rebuilt.Aside == nil:
		c.publishRebuild(e, a, result, current)
	case result.Unknown:
		e.Failing, e.Exception = true, result.Exception
		c.halt(e, view.HaltUnknown)
		c.restRebuild(e)
	case !current:
	case result.Outcome == view.Success:
		e.Failing, e.Exception, e.Retry = false, "", 0
		c.changeRebuild(e, func(r *view.Rebuild) {
			r.Done, r.Retries = view.Range{From: earliest(r.Done.From, result.Range.From), To: result.Range.To}, view.Retries{}
		})
	case result.Outcome == view.Skipped:
		e.Withheld = result.Reason
		c.restRebuild(e)
	case result.Outcome == view.Cancelled: // the statement that did it has dealt with the rebuild
		e.Exception = cancelled
	default:
		e.Failing, e.Exception = true, result.Exception
		retry := false
		c.changeRebuild(e, func(r *view.Rebuild) { retry, e.Retry = c.retry(e, &r.Retries), r.Failures })
		if !retry || !e.Requested.IsZero() {
			c.restRebuild(e)
		}
	}
}

// restRebuild spends the slot and the request that would wake it.
func (c *Core) restRebuild(e *entry) {
	if e.Rebuild != nil {
		c.changeRebuild(e, func(r *view.Rebuild) { r.Slot, r.Exempt, r.Restarts, r.Retries = time.Time{}, false, 0, view.Retries{} })
	}
	e.Requested, e.Answered = time.Time{}, e.Asked
	slot := wholeSecond(c.now)
	if o := c.look(e); o.ready {
		slot = latest(slot, o.slot)
	}
	c.close(e, slot, c.stamp)
	c.breathe(e)
}

// cancelRebuild gives up one that the definition can do without, and takes back the leave to discard.
func (c *Core) cancelRebuild(e *entry) {
	if e.Rebuild == nil {
		return
	}
	if e.Rebuild.IsAwake() {
		c.restRebuild(e)
		e.Exception = cancelled
	}
	if c.changeRebuild(e, func(r *view.Rebuild) { r.Discard = false }); e.Rebuild.Of == "" && !e.Rebuild.Keeps {
		set(c, e, &e.Rebuild, nil)
	}
}

func (c *Core) publishRebuild(e *entry, a *view.Attempt, result view.Result, current bool) {
	var scope view.Scope
	if e.Rebuild != nil {
		scope = e.Rebuild.Scope
	}
	if current {
		e.Rebuild = nil
	}
	e.Failing, e.Exception, e.Retry, e.Withheld = false, "", 0, ""
	if result.Rebuilt.Keeps { // nothing was computed, so its slots are still owed
		return
	}
	if e.planner == nil {
		e.Watermark = time.Time{}
	} else if result.Range.From.Before(result.Range.To) {
		e.Watermark = result.Range.To.UTC()
	}
	e.LastSuccess, e.LastSuccessDuration = a.Started, max(0, c.now.Sub(a.Started))
	e.Changed, e.Covered, e.Confirmed = c.nextStamp(), latest(e.Covered, a.Slot), c.nextStamp()
	e.Lagging, e.Missed, e.Careful, e.Stale, e.Refill = false, false, false, nil, nil
	if e.Answered = max(e.Answered, a.Request); e.Answered == e.Asked {
		e.Requested = time.Time{}
	}
	c.close(e, a.Slot, a.Seen)
	if e.settings().Once {
		c.halt(e, view.HaltOnce)
	}
	c.keepBackfills(e, slices.DeleteFunc(slices.Clone(e.Backfills), func(b view.Backfill) bool {
		return b.Carried != 0 && b.Carried < a.Rebuild && !b.From.Before(result.Range.From)
	}))
	if from := result.Rebuilt.From; !from.IsZero() {
		c.passRebuild(e, view.Scope{From: from.UTC(), Edge: result.Rebuilt.Edge, Expires: result.Rebuilt.Expires, Discard: scope.Discard && !scope.Whole})
	}
}

// passRebuild has the dependents follow. Those with a range_column and DEPENDS ON rebuild too, and so keep their own
// history. A mere reader gets a backfill, whose failure does not hold up its refreshes.
func (c *Core) passRebuild(e *entry, scope view.Scope) {
	for _, child := range c.dependents(e) {
		switch mode := child.def.Mode(); {
		case !child.redoes(e) || !child.reach().After(scope.From) && child.Rebuild == nil:
		case mode == view.ReplacesRange && child.declares(e):
			c.rebuild(child, scope, true, false)
		default:
			r := view.Range{From: scope.From, To: allTime().To}
			if scope.Edge && mode == view.ReplacesRange {
				r.From = child.planner.AfterEdge(&view.Rebuild{Scope: scope})
			}
			c.addBackfill(child, view.Backfill{Range: r, Carried: e.Changed, Repair: true, Careful: true})
		}
	}
	c.outdate(e, view.Range{From: scope.From, To: cmp.Or(e.Watermark, allTime().To)})
}

// resume takes a view to be complete up to a time.
func (c *Core) resume(e *entry, event Resume) {
	if event.Watermark.IsZero() {
		if e.Confirmed == 0 {
			e.First, e.Seen = wholeSecond(c.now), 0
			c.save(e)
		}
		return
	}
	c.abort(e, view.Outdated)
	c.save(e)
	at := event.Watermark.UTC()
	if e.planner != nil {
		e.Watermark, e.Careful, e.Covered = at, event.Careful && e.planner.Replaces(), wholeSecond(c.now)
		c.pruneBackfills(e)
	} else {
		e.Served, e.Covered = earliest(e.Served, at), at
	}
	if e.Confirmed == 0 { // or its dependents would wait for a first refresh
		e.Changed, e.Confirmed = c.nextStamp(), c.nextStamp()
	}
	e.First, e.Seen, e.Failing, e.Exception, e.Rebuild = time.Time{}, c.stamp, false, "", nil
	if event.Reshapes {
		c.rebuild(e, view.Scope{Keeps: true}, true, true)
	}
	c.updateChildren(e.node)
}
