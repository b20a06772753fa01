package scheduler

import (
	"slices"
	"time"

	"github.com/chrefresh/chrefresh/internal/view"
)

// A view's next refresh makes up for one that failed. A job's does not: each of
// its slots has work of its own. So a job remembers which slots it has done, and
// its dependents skip the others.

// maxDone bounds the runs of slots that a job remembers.
const maxDone = 32

// markDone notes a job's success, for the slot in which the time lies.
func (e *entry) markDone(t time.Time) {
	if !e.def.IsJob() || e.calendar == nil {
		return
	}
	slot := e.calendar.Last(t)
	if e.did(slot, slot) {
		return
	}
	done := slices.Clone(e.Done[max(0, len(e.Done)-maxDone+1):])
	if last := len(done) - 1; last >= 0 && done[last].Last.Equal(e.calendar.Last(slot.Add(-time.Second))) {
		done[last].Last = slot
	} else {
		done = append(done, view.Slots{First: slot, Last: slot})
	}
	e.Done = done
}

// pastSlots runs from the first to just past the last of a job's slots in r that are no longer owed.
func (e *entry) pastSlots(r view.Range) view.Range {
	first := e.calendar.Next(r.From.Add(-time.Second))
	if first.IsZero() {
		return view.Range{}
	}
	return view.Range{From: first, To: e.calendar.Last(earliest(r.To.Add(-time.Second), e.Served)).Add(time.Second)}
}

// did reports whether a job has done any of its slots from first to last.
func (e *entry) did(first, last time.Time) bool {
	return slices.ContainsFunc(e.Done, func(s view.Slots) bool { return !s.First.After(last) && !s.Last.Before(first) })
}

// skipUndone skips the ready refresh if a job that it depends on has not done
// that slot, and reports whether it did.
func (c *Core) skipUndone(e *entry, o *outlook) bool {
	if e.calendar == nil || e.Open != nil || !e.First.IsZero() || e.settings().DependsOnAny && len(e.parents) > 1 {
		return false
	}
	for _, n := range e.parents {
		parent := n.owner()
		if !parent.def.IsJob() || parent.calendar == nil {
			continue
		}
		undone := func(slot time.Time) bool {
			return !parent.did(parent.calendar.Last(o.slot), parent.calendar.Last(slot))
		}
		if !undone(o.slot) {
			continue
		}
		last := e.lastOfRow(o, undone)
		// Whoever reads the log may not see the job, so it is not named.
		c.logSkips(e, o.slot, last, "a job that it depends on did not succeed for that slot")
		e.Withheld = "a job that it depends on did not succeed for it"
		c.close(e, last, e.Seen)
		return true
	}
	return false
}
