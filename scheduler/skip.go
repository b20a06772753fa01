package scheduler

import (
	"fmt"
	"math"
	"sort"
	"time"

	"github.com/chrefresh/chrefresh/internal/view"
)

// maxSkipLogs bounds the log rows for one row of skipped slots.
const maxSkipLogs = 20

const (
	reasonLate    = "it could not start in time"
	reasonNoRange = "there is no new range to compute"
)

// deadline is the last moment at which a slot that was due at a time may start,
// or zero if there is none.
func (e *entry) deadline(slot, due time.Time) time.Time {
	s := e.settings()
	if s.SkipAfter <= 0 && s.SkipAfterRatio <= 0 || e.Open != nil || !e.First.IsZero() || e.Wait != nil && e.Wait.Over.IsZero() {
		return time.Time{}
	}
	next := e.schedule().Period.AddTo(slot)
	if e.calendar != nil {
		next, due = e.calendar.Next(slot), latest(e.shifted(slot), e.Triggered)
	}
	if e.Wait != nil { // waiting for parents does not count as late
		due = latest(due, e.Wait.Over)
	}
	var deadline time.Time
	if s.SkipAfter > 0 {
		deadline = due.Add(s.SkipAfter)
	}
	if share := s.SkipAfterRatio * float64(next.Sub(slot)); share > 0 && share < math.MaxInt64 {
		deadline = earliest(deadline, due.Add(time.Duration(share)))
	}
	return deadline
}

// skipLate skips the ready refresh if it is too late, and reports whether it was.
func (c *Core) skipLate(e *entry, o *outlook) bool {
	late := func(slot time.Time) bool {
		deadline := e.deadline(slot, o.next)
		return !deadline.IsZero() && c.now.After(deadline)
	}
	if !late(o.slot) {
		return false
	}
	e.Missed = true
	if e.calendar == nil {
		c.logSkip(e, wholeSecond(o.next), reasonLate)
		c.close(e, o.slot, c.stamp)
		return true
	}
	last := e.lastOfRow(o, late)
	c.logSkips(e, e.calendar.Next(e.Served), last, reasonLate)
	c.close(e, last, e.Seen)
	return true
}

// lastOfRow is the last of the slots, from the ready one on, that are to be
// skipped. It bisects, because a long downtime leaves millions.
func (e *entry) lastOfRow(o *outlook, skipped func(slot time.Time) bool) time.Time {
	if e.calendar == nil || !o.until.After(o.slot) {
		return o.slot
	}
	at := func(seconds int) time.Time {
		return latest(o.slot, e.calendar.Last(time.Unix(o.slot.Unix()+int64(seconds), 0)))
	}
	return at(sort.Search(int(o.until.Unix()-o.slot.Unix()), func(i int) bool { return !skipped(at(i + 1)) }))
}

// logSkips logs the slots from first to last. Past the bound, the last one's row
// stands for the rest.
func (c *Core) logSkips(e *entry, first, last time.Time, reason string) {
	slot := first
	for n := 1; n < maxSkipLogs && slot.Before(last); n++ {
		c.logSkip(e, slot, reason)
		slot = e.calendar.Next(slot)
	}
	if slot.Before(last) {
		reason = fmt.Sprintf("%s; the same goes for every slot since %s", reason, clock(slot))
	}
	c.logSkip(e, last, reason)
}

func (c *Core) logSkip(e *entry, slot time.Time, reason string) {
	c.log(e, &view.LogEntry{Slot: slot, Started: c.now, Result: view.Result{Outcome: view.Skipped, Reason: reason}})
}
