package scheduler

import (
	"time"

	"github.com/chrefresh/chrefresh/internal/view"
)

// parentBit is a parent's bit in State.WaitsFor.
func parentBit(i int) uint64 { return 1 << min(i, 63) }

// unusableParents gives the parents whose rows no refresh may be built on: those
// that are missing, else those that have failed or never succeeded.
func (c *Core) unusableParents(e *entry) (waitsFor uint64, missing bool) {
	var absent, failed uint64
	anyUsable := false
	for i, n := range e.parents {
		switch parent := n.owner(); {
		case parent == nil:
			absent |= parentBit(i)
		case !parent.isUsable():
			failed |= parentBit(i)
		default:
			anyUsable = true
		}
	}
	if absent != 0 {
		return absent, true
	}
	if anyUsable && e.settings().DependsOnAny {
		return 0, false
	}
	return failed, false
}

func (e *entry) isUsable() bool { return !e.Failing && e.Confirmed != 0 }

// The methods below are for a view that has no unusable parents.

// awaitedRuns is for a view that follows its parents' runs. It goes when all, or with
// depends_on_any one, have run again, and one of them has published or it has yet to catch up with them.
func (e *entry) awaitedRuns() (waitsFor uint64) {
	var unchanged uint64
	news := e.Changed == 0 || e.Exception != "" || e.Missed || !e.First.IsZero() ||
		e.settings().CompleteUntil != "" // it may have stopped short of them
	for i, n := range e.parents {
		parent := n.owner()
		if parent.Confirmed <= e.Seen || !parent.isUsable() {
			waitsFor |= parentBit(i)
		} else if e.settings().DependsOnAny && (news || parent.Changed > e.Seen) {
			return 0
		}
		if parent.Changed > e.Seen && !e.settings().DependsOnAny {
			news = true
		} else {
			unchanged |= parentBit(i)
		}
	}
	if waitsFor == 0 && !news {
		return unchanged
	}
	return waitsFor
}

// permitted is for an EVERY view whose slots from first to last are due. It gives
// the time up to which the parents let them run, or the parents that do not.
func (c *Core) permitted(e *entry, first, last time.Time) (until time.Time, waitsFor uint64) {
	until = last
	var untilAny time.Time
	for i, n := range e.parents {
		parent := n.owner()
		ranAgain := parent.Confirmed > e.Seen
		// A parent is good until its next slot. Without one, or on a cycle, where
		// each would wait for the other's, it is good for one refresh.
		good := last
		switch circles := c.graph.circles(e, parent); {
		case circles && ranAgain:
		case circles:
			good = time.Time{}
		case parent.calendar != nil:
			if next := parent.calendar.Next(parent.Covered); !next.IsZero() {
				good = next.Add(-time.Second)
			}
		case ranAgain:
		case e.settings().CatchUp:
			good = parent.Covered
		default:
			good = time.Time{}
		}
		// Missed slots become one refresh, so it is worth waiting for the parent to
		// reach the last. But only once: a parent that is always busy never will.
		if good.Before(first) || good.Before(last) && !ranAgain && !e.settings().CatchUp || !parent.isUsable() {
			waitsFor |= parentBit(i)
		} else {
			untilAny = latest(untilAny, earliest(last, good))
		}
		until = earliest(until, good)
	}
	if e.settings().DependsOnAny && !untilAny.IsZero() {
		return untilAny, 0
	}
	return until, waitsFor
}

// parentsBound is how far the incremental ones let a view's ranges go.
func (e *entry) parentsBound() (bound time.Time) {
	for _, n := range e.parents {
		// A detached parent counts too: the table that it fills may still be there.
		for _, parent := range n.owners {
			if parent.planner != nil {
				bound = earliest(bound, e.planner.Behind(parent.planner, parent.Watermark))
			}
		}
	}
	return bound
}

// rangeFor plans an incremental view's refresh for a slot.
func (c *Core) rangeFor(e *entry, slot time.Time) (r view.Range, partial, ok bool) {
	// RANDOMIZE FOR can start a refresh before its slot. Rows that are yet to
	// come must not fall behind the watermark.
	return e.planner.Next(e.Watermark, earliest(slot, c.now), e.parentsBound())
}

func (c *Core) nextStamp() view.Stamp {
	c.stamp++
	return c.stamp
}
