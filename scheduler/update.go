package scheduler

import (
	"math"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
)

type workKind uint8

const (
	noWork workKind = iota
	scheduledWork
	requestedWork
	repairWork
	sourceWork
	backfillWork
	rebuildWork
	resumedWork
)

func (k workKind) refreshes() bool { return k >= scheduledWork && k <= sourceWork }

// work is what a view would do if it had a place.
type work struct {
	kind workKind
	outlook
	backfill int // its index in State.Backfills
	// awaits is the view that keeps it from having any: see State.Awaits. patient says that only time is needed.
	awaits          *entry
	yields, patient bool
}

// update brings a view's status, timer and place in the queue in line with its
// state and the time. Calling it once more changes nothing.
func (c *Core) update(e *entry) work {
	if c.repace(e); !e.removed {
		c.followCascade(e)
	}
	if e.removed || e.Detached || e.Rebuild != nil || e.Attempt != nil && e.phase != computing {
		c.closeRound(e)
	}
	e.due = false
	w := c.decide(e)
	if !e.removed {
		var awaits chsql.Name
		if w.awaits != nil && w.kind == noWork {
			awaits = w.awaits.def.Name
		}
		set(c, e, &e.Awaits, awaits)
		set(c, e, &e.Yields, w.yields && !awaits.IsZero())
		c.tell(e, &w)
	}
	return w
}

func (c *Core) decide(e *entry) work {
	switch {
	case e.Attempt != nil:
		return c.updateAttempt(e)
	case e.removed:
		c.forget(e)
		return work{}
	case e.Detached:
		c.show(e, view.Disabled, time.Time{}, 0)
		c.enqueue(e, noWork, time.Time{})
		c.wakeAt(e, time.Time{})
		return work{}
	}

	w := work{outlook: c.look(e)}
	active := e.Halt == ""
	for active && w.ready && (c.skipUndone(e, &w.outlook) || c.skipLate(e, &w.outlook)) {
		w.outlook = c.look(e)
	}
	if e.Rebuild != nil {
		return c.updateRebuild(e, w)
	}
	since, wake := c.pickRefresh(e, &w)
	wake = earliest(wake, c.gate(e, &w))
	if deadline := e.deadline(w.slot, w.next); w.kind == scheduledWork && !deadline.IsZero() {
		wake = earliest(wake, deadline.Add(1))
	}
	// Refreshes go in the order of their slots, so that refresh_time() does not go
	// back. But a request does not wait for retries or steps, which may never end.
	if !e.Requested.IsZero() && (w.kind != scheduledWork || e.Cascaded > e.Answered ||
		w.slot.After(e.Requested) || e.Open != nil && (e.Open.Failures > 0 || e.Open.Stepping)) {
		w.kind, since = requestedWork, e.Requested
	}
	turn := w.kind
	switch {
	case len(e.Backfills) == 0 || e.turn.heldBy != nil || e.round != nil:
	case w.kind == noWork:
		var retry time.Time
		since, retry = c.pickBackfill(e, &w)
		turn, wake = w.kind, earliest(wake, retry)
	case w.kind == scheduledWork && e.yields && e.Requested.IsZero() && !w.next.After(e.LastRefresh):
		// A view that is due again as soon as it ends has no gap for its backfills.
		// A step gets every other turn, and waits for a place as the refresh would.
		c.pickBackfill(e, &w)
	}
	c.show(e, e.idleStatus(&w), w.next, w.waitsFor)
	c.enqueue(e, turn, since)
	c.wakeAt(e, wake)
	return w
}

// pickRefresh finds the one that the view would do by itself. It gives the time since which that is due, or else when one is.
func (c *Core) pickRefresh(e *entry, w *work) (since, wake time.Time) {
	if e.Halt != "" {
		return since, wake
	}
	if w.ready {
		w.kind = scheduledWork
		return w.next, wake
	}
	if w.next.After(c.now) {
		wake = w.next
	}
	change := c.dueForChange(e)
	switch w.next = earliest(w.next, change); {
	case e.owesRepair():
		w.kind, since = repairWork, c.now
	case change.After(c.now):
		wake = earliest(wake, change)
	case !change.IsZero():
		w.kind, since = sourceWork, change
	}
	return since, wake
}

func (e *entry) idleStatus(w *work) view.Status {
	switch {
	case w.kind != noWork:
		return view.Queued
	case e.Halt == view.HaltPaused:
		return view.Paused
	case e.Halt != "" || e.broken:
		return view.Disabled
	case w.missing:
		return view.MissingDependencies
	case w.waitsFor != 0 || w.awaits != nil:
		return view.WaitingForDependencies
	}
	return view.Scheduled
}

// updateAttempt times an attempt out, or lets it publish, or has it wait.
func (c *Core) updateAttempt(e *entry) work {
	var w work
	var wake time.Time
	if timeout := e.settings().Timeout; timeout > 0 && e.phase == computing {
		if wake = time.UnixMicro(e.began).Add(timeout); !wake.After(c.now) {
			c.abort(e, view.TimedOut)
			wake = time.Time{}
		}
	}
	status := view.Running
	if e.phase == staged {
		switch {
		case e.Parks && !e.Requested.IsZero():
			c.abort(e, view.Superseded)
		case e.Parks:
			c.place(e, false)
			status = view.Paused
		case !e.placed:
			w.kind, status = resumedWork, view.Queued
		case !e.held:
			e.phase = publishing
			c.emit(Publish, e)
		}
	}
	if !e.placed && e.phase == aborting {
		status = view.Paused // it was parked, and only has to clean up
	}
	c.show(e, status, e.shifted(e.slotAfterOpen()), 0)
	c.enqueue(e, w.kind, e.Attempt.Started)
	c.wakeAt(e, wake)
	return w
}

func (c *Core) show(e *entry, status view.Status, next time.Time, waitsFor uint64) {
	set(c, e, &e.Status, status)
	set(c, e, &e.NextRefresh, next)
	set(c, e, &e.WaitsFor, waitsFor)
	set(c, e, &e.Blocked, e.held && (status == view.Queued || status == view.Running && e.phase == staged))
}

// enqueue ranks a view by class, priority and wait. The wait begins no earlier
// than the view's last attempt ended, so that one with a backlog takes turns
// with the others.
func (c *Core) enqueue(e *entry, kind workKind, since time.Time) {
	if kind == noWork || e.held {
		c.queue.withdraw(e.group, e.number)
		return
	}
	r := rank{
		class: classRefresh, first: math.MaxInt64, member: e.number,
		second: latest(since, e.LastRefresh).UnixMicro(), third: e.LastRefresh.UnixMicro(),
	}
	if priority := e.settings().Priority; priority != nil {
		r.first = min(*priority, math.MaxInt64-1)
	}
	switch kind {
	case noWork, scheduledWork, requestedWork, repairWork, sourceWork, rebuildWork:
	case resumedWork:
		r.class = classResume
	case backfillWork:
		r.class = classBackfill
	}
	c.queue.wait(e.group, r)
}

func (c *Core) wakeAt(e *entry, t time.Time) {
	if t.IsZero() {
		c.timers.remove(e.number)
		return
	}
	c.timers.set(rank{first: t.Add(time.Microsecond - 1).UnixMicro(), member: e.number})
}

// dispatch gives out places for as long as there are any.
func (c *Core) dispatch() {
	for {
		c.settle()
		number, ok := c.queue.next()
		if !ok {
			return
		}
		// More slots may have come while it waited, with other claims on parents.
		e := c.entries.items[number]
		w := c.update(e)
		if len(c.touched) > 0 {
			continue
		}
		if still, ok := c.queue.next(); ok && still == number {
			c.queue.withdraw(e.group, number)
			c.begin(e, &w)
			c.update(e)
		}
	}
}
