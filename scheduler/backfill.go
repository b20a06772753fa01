package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/chrefresh/chrefresh/internal/view"
)

// maxBackfills bounds a view's state. Past it, a new range widens a waiting one.
const maxBackfills = 64

// reach is how far a view has read its sources. An attempt under way may have done so before they changed.
func (e *entry) reach() time.Time {
	if a := e.Attempt; a != nil && a.Ending != view.Disowned {
		return latest(e.Watermark, a.Range.To)
	}
	return e.Watermark
}

// addBackfill queues a range again: for a user, or, with a stamp, for a parent.
func (c *Core) addBackfill(e *entry, asked view.Backfill) {
	carried := asked.Carried
	r, ok := e.backfillRange(asked)
	if !ok {
		return
	}
	c.save(e)
	e.Backfills = slices.Clone(e.Backfills)
	exempt := carried == 0 && e.Halt != ""
	if carried == 0 {
		e.Lost = nil
	}
	for i, b := range slices.Backward(e.Backfills) {
		begun := b.Next.After(b.From) || e.Attempt != nil && e.Attempt.Part == b.Number
		touches := !r.From.After(b.To) && !b.From.After(r.To)
		if !begun && (b.Carried == 0) == (carried == 0) && (touches && b.Careful == asked.Careful || len(e.Backfills) >= maxBackfills) {
			b.From, b.To = earliest(b.From, r.From), latest(b.To, r.To)
			b.Next, b.Carried, b.Exempt, b.Repair = b.From, carried, exempt, b.Repair || asked.Repair
			b.Careful = b.Careful || asked.Careful
			e.Backfills[i] = b
			return
		}
	}
	e.LastBackfill++
	e.Backfills = append(e.Backfills, view.Backfill{
		Number: e.LastBackfill, Range: r, Next: r.From, Queued: c.now, Carried: carried, Repair: asked.Repair, Careful: asked.Careful, Exempt: exempt,
	})
}

// backfillRange is the part of what was asked that the view can do again.
func (e *entry) backfillRange(asked view.Backfill) (r view.Range, ok bool) {
	switch r = asked.Range; {
	case !e.takesBackfills():
		return r, false
	case e.def.IsJob():
		r = e.pastSlots(r)
		return r, asked.Carried == 0 && r.From.Before(r.To)
	case asked.Carried != 0:
		r.From = latest(r.From, e.planner.Start(time.Time{}))
	}
	return e.planner.Widen(r, e.reach())
}

func (e *entry) takesBackfills() bool {
	if e.def.IsJob() {
		return e.calendar != nil
	}
	return e.planner != nil && e.planner.Replaces()
}

// isDone reports whether a backfill has nothing left below the watermark, or for a job no slot.
func (e *entry) isDone(b view.Backfill) bool {
	if e.def.IsJob() {
		left := e.pastSlots(view.Range{From: b.Next, To: b.To})
		return !left.From.Before(left.To)
	}
	return !b.Next.Before(b.To) || !b.Next.Before(e.Watermark)
}

// planBackfill makes an attempt the next step.
func (e *entry) planBackfill(a *view.Attempt, b view.Backfill) {
	a.Backfill, a.Part, a.Number, a.Careful = true, b.Number, b.Failures+1, b.Careful
	if a.Trigger = view.ByParent; repairs(b) {
		a.Trigger = view.ByBackfill
	}
	if !e.def.IsJob() {
		a.Range = e.planner.Step(b, e.Watermark)
		a.Slot = a.Range.To
		return
	}
	if a.Slot = e.calendar.Next(b.Next.Add(-time.Second)); e.planner != nil {
		a.Range = e.planner.OfSlot(e.calendar.Last(a.Slot.Add(-time.Second)), a.Slot)
	}
}

// repairs reports whether a backfill's dependents must all follow it.
func repairs(b view.Backfill) bool { return b.Carried == 0 || b.Repair }

// trimCarried takes out of carried backfills what a refresh, which ends at the
// watermark, has just computed from the parents' new rows anyway.
func (e *entry) trimCarried(r view.Range, seen view.Stamp) {
	e.Backfills = slices.Clone(e.Backfills)
	for i, b := range e.Backfills {
		if !repairs(b) && b.Carried <= seen {
			e.Backfills[i].To = earliest(b.To, r.From)
		}
	}
}

// fitBackfills brings a view's backfills in line with a new definition.
func (c *Core) fitBackfills(e *entry) {
	if !e.takesBackfills() {
		c.dropBackfills(e)
		return
	}
	for i, b := range e.Backfills {
		if start := e.settings().StartFrom; b.Carried != 0 && b.Next.Before(start) {
			e.Backfills = slices.Clone(e.Backfills)
			e.Backfills[i].From, e.Backfills[i].Next = start, start
			c.save(e)
		}
	}
	c.pruneBackfills(e)
}

func (c *Core) pruneBackfills(e *entry) {
	if e.Attempt == nil && slices.ContainsFunc(e.Backfills, e.isDone) {
		c.keepBackfills(e, slices.DeleteFunc(slices.Clone(e.Backfills), e.isDone))
	}
}

func (c *Core) keepBackfills(e *entry, backfills []view.Backfill) {
	for _, b := range e.Backfills {
		if repairs(b) && b.Next.After(b.From) && !slices.ContainsFunc(backfills, func(kept view.Backfill) bool { return kept.Number == b.Number }) {
			c.outdate(e, view.Range{From: b.From, To: b.Next})
		}
	}
	if e.Backfills = backfills; len(backfills) == 0 {
		e.Backfills = nil
	}
	c.save(e)
}

func (c *Core) dropBackfills(e *entry) {
	if len(e.Backfills) > 0 {
		e.lose(e.Backfills[0], cancelled)
		c.keepBackfills(e, nil)
	}
}

func (e *entry) lose(b view.Backfill, cause string) {
	e.Lost = &view.LostBackfill{Number: b.Number, Range: view.Range{From: b.Next, To: b.To}, Cause: cause, Repair: b.Repair && cause != cancelled}
}

// pickBackfill makes the oldest backfill that can run the view's work. It gives
// the time since which that one waits, or else the time of the next retry.
func (c *Core) pickBackfill(e *entry, w *work) (since, retry time.Time) {
	unusable, _ := c.unusableParents(e)
	for i, b := range e.Backfills {
		switch {
		case e.Halt != "" && !b.Exempt:
		case !repairs(b) && unusable != 0:
			w.waitsFor = unusable
		case b.RetryAt.After(c.now):
			retry = earliest(retry, b.RetryAt)
		default:
			w.kind, w.backfill = backfillWork, i
			return latest(b.Queued, b.RetryAt), time.Time{}
		}
	}
	return time.Time{}, retry
}

func (c *Core) finishBackfill(e *entry, a *view.Attempt, r view.Result) {
	exception := r.Exception
	i := slices.IndexFunc(e.Backfills, func(b view.Backfill) bool { return b.Number == a.Part })
	switch r.Outcome {
	case view.Failed, view.Interrupted:
		if r.Unknown {
			e.Failing, e.Exception = true, exception
			c.halt(e, view.HaltUnknown)
		}
	case view.Success:
		e.Changed = c.nextStamp()
		e.markDone(a.Slot)
		c.carry(e, a.Range, i < 0 || repairs(e.Backfills[i]))
	case view.Cancelled:
		exception = cancelled
	case view.Skipped: // the range is still to do
		exception = "The sources are not complete for the backfill: " + cmp.Or(r.Reason, "see complete_until")
	}
	if !e.Failing { // a failed refresh is the greater news
		e.Exception = exception
	}
	if i < 0 { // it was cancelled while it published
		if r.Outcome == view.Success {
			c.outdate(e, a.Range)
		}
		return
	}
	backfills := slices.Clone(e.Backfills)
	b := &backfills[i]
	end, stopped := a.Range.To, r.Outcome == view.Cancelled && a.Ending == view.ByStop
	if e.def.IsJob() {
		end = a.Slot.Add(time.Second)
	}
	switch {
	case e.def.IsJob() && (stopped || r.Unknown): // its statement may have run
		b.Next, b.Retries = end, view.Retries{}
	case r.Outcome == view.Success:
		b.Next, b.Retries = latest(b.Next, end), view.Retries{}
		b.To = latest(b.To, b.Next)
		if e.isDone(*b) && e.Confirmed != 0 {
			e.Confirmed = c.nextStamp() // to those that follow its runs, this was one
		}
	case stopped:
	case r.Outcome == view.Cancelled || !c.retry(e, &b.Retries):
		e.lose(*b, exception)
		backfills = slices.Delete(backfills, i, i+1)
	}
	c.keepBackfills(e, backfills)
}
