package scheduler

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/chrefresh/chrefresh/internal/view"
)

// outlook is what the schedule and the parents say of a view's coming refresh.
type outlook struct {
	ready bool
	// next is when the refresh is or was due, if that is known.
	next time.Time
	// slot is what a ready refresh would serve, and until how far the slots go
	// that could follow it at once.
	slot, until time.Time
	waitsFor    uint64
	missing     bool
}

// look finds the coming scheduled refresh of a view that has no attempt.
func (c *Core) look(e *entry) outlook {
	var o outlook
	if o.waitsFor, o.missing = c.unusableParents(e); o.missing || e.broken {
		set(c, e, &e.Triggered, time.Time{})
		return o
	}
	switch {
	case e.Open != nil:
		o.slot, o.next = e.Open.Slot, e.Open.RetryAt
		if o.next.IsZero() {
			o.next = e.Open.Slot
		}
		o.ready = o.waitsFor == 0 && !e.Open.RetryAt.After(c.now)
	case e.calendar != nil:
		c.lookAtCalendar(e, &o)
	default:
		c.lookAtLastRun(e, &o)
	}
	return o
}

func (c *Core) lookAtCalendar(e *entry, o *outlook) {
	first := e.calendar.Next(e.Served)
	o.next = e.shifted(first)
	due := !first.IsZero() && !o.next.After(c.now)
	if !due && e.First.IsZero() {
		o.waitsFor = 0
		return
	}
	last := e.First
	if due {
		last = c.lastDue(e, first)
	}
	nextSlot := first
	if !e.First.IsZero() {
		first, o.next = e.First, e.First
	}
	if o.waitsFor == 0 {
		o.until, o.waitsFor = c.permitted(e, first, last)
	}
	if o.waitsFor != 0 {
		set(c, e, &e.Triggered, time.Time{})
		return
	}
	if e.WaitsFor != 0 && e.Triggered.IsZero() { // waiting for parents does not count as late
		set(c, e, &e.Triggered, c.now)
	}
	o.ready, o.slot = true, first
	switch {
	case e.settings().CatchUp || !due || o.until.Before(nextSlot):
	case o.until.Equal(last):
		o.slot = last
	default:
		o.slot = e.calendar.Last(o.until)
	}
}

// lastDue is the latest slot that is due, given one that is.
func (c *Core) lastDue(e *entry, first time.Time) time.Time {
	if second := e.calendar.Next(first); second.IsZero() || second.After(c.now) {
		return first
	}
	last := e.calendar.Last(c.now)
	if e.shifted(last).After(c.now) {
		return e.calendar.Last(last.Add(-time.Second))
	}
	return last
}

// lookAtLastRun is for AFTER, and for DEPENDS ON alone.
func (c *Core) lookAtLastRun(e *entry, o *outlook) {
	if o.waitsFor == 0 {
		o.waitsFor = e.awaitedRuns()
	}
	if o.waitsFor != 0 {
		set(c, e, &e.Triggered, time.Time{})
		return
	}
	if !e.First.IsZero() {
		o.ready, o.slot, o.next = true, e.First, e.First
		if len(e.parents) > 0 { // it follows them, however long they took
			o.slot = wholeSecond(c.now)
		}
		return
	}
	// The wait counts from the first run that was not followed, or a busy parent
	// would put it off for ever.
	if len(e.parents) > 0 && e.Triggered.IsZero() {
		set(c, e, &e.Triggered, c.now)
	}
	period := e.schedule().Period
	slot := period.AddTo(latest(e.Served, e.Triggered))
	o.next = latest(e.shifted(slot), e.Served)
	o.ready = !o.next.After(c.now)
	if !period.AddTo(slot).After(c.now) { // missed slots become one
		slot = c.now
	}
	o.slot = wholeSecond(slot)
}

// shifted is when a slot is due. The shift of RANDOMIZE FOR follows from the
// view's salt and the slot, so it is the same after a restart.
func (e *entry) shifted(slot time.Time) time.Time {
	spread := e.schedule().Spread
	if spread.IsZero() || slot.IsZero() {
		return slot
	}
	width := uint64(spread.Shortest()) * 1000
	draw := uint64(slot.Unix())
	if e.calendar == nil { // a shift can bring it back to the same slot
		draw = e.Ended
	}
	shift := int64(rand.NewPCG(e.Salt, draw).Uint64()%width) - int64(width/2)
	return time.UnixMilli(slot.UnixMilli() + shift).UTC()
}

// isBehind reports whether an EVERY view has a slot that has come and not begun.
func (e *entry) isBehind(now time.Time) bool {
	next := e.slotAfterOpen()
	return !next.IsZero() && !next.After(now)
}

func (e *entry) slotAfterOpen() time.Time {
	switch {
	case e.calendar == nil:
		return time.Time{}
	case e.Open != nil:
		return e.calendar.Next(latest(e.Served, e.Open.Slot))
	}
	return e.calendar.Next(e.Served)
}

// shortenWaits ends waits no later than they would if they began now, after the
// clock was set back or the settings changed.
func (c *Core) shortenWaits(e *entry) {
	// A skip may have put Served at the next whole second.
	if e.schedule().Kind != view.Every && e.Served.After(c.now.Add(time.Second+clockSlack)) {
		set(c, e, &e.Served, c.now)
	}
	if e.Triggered.After(c.now) {
		set(c, e, &e.Triggered, c.now)
	}
	for _, seen := range []*time.Time{&e.Dirty, &e.Taken} {
		if seen.After(c.now) {
			set(c, e, seen, c.now)
		}
	}
	if e.Rest.RetryAt.After(c.now.Add(max(time.Second, e.pace.lag, e.settings().TargetLag, e.settings().Backoff(e.Rest.Failures)))) {
		set(c, e, &e.Rest.RetryAt, time.Time{})
	}
	if e.Wait != nil && latest(e.Wait.Since, e.Wait.Over).After(c.now) {
		set(c, e, &e.Wait, nil)
	}
	if e.newest.After(c.now) {
		e.newest = c.now
	}
	shorten := func(r view.Retries) (view.Retries, bool) {
		if r.Failures == 0 {
			return r, false
		}
		old := r
		r.RetryAt = earliest(r.RetryAt, c.now.Add(e.settings().Backoff(r.Failures-1)))
		r.Endless = e.settings().RetryLimit() < 0
		return r, r != old
	}
	if e.Open != nil {
		if r, changed := shorten(e.Open.Retries); changed {
			run := *e.Open
			run.Retries = r
			set(c, e, &e.Open, &run)
		}
	}
	for i := range e.Backfills {
		if r, changed := shorten(e.Backfills[i].Retries); changed {
			e.Backfills = slices.Clone(e.Backfills)
			e.Backfills[i].Retries = r
			c.save(e)
		}
	}
}
