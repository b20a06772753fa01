package scheduler

import (
	"iter"
	"time"

	"github.com/chrefresh/chrefresh/internal/view"
)

// Of a lag, one part in looksPerLag may pass before a change is seen, and one more is left for the queue.
const looksPerLag = 8

// LookEvery is how often the sources of a view with that lag must be looked at.
func LookEvery(lag time.Duration) time.Duration { return max(lag/looksPerLag, 100*time.Millisecond) }

// pace is what a view's own target_lag, and those of its readers, ask of it. It is zero if none does.
type pace struct {
	lag time.Duration // the tightest
	// budget is how long after a change was seen the refresh must start. It is negative if even that is too late.
	budget time.Duration
}

// Paced gives the views that refresh when their sources are seen to change, each with the tightest lag that it serves.
func (c *Core) Paced() iter.Seq2[view.ID, time.Duration] {
	return func(yield func(view.ID, time.Duration) bool) {
		for e := range c.paced {
			if !e.Reads.Blind && !yield(e.def.ID, e.pace.lag) {
				return
			}
		}
	}
}

// repace plans backwards from the last view of each chain.
func (c *Core) repace(e *entry) {
	var p pace
	old := e.pace
	if s := e.settings(); s.HasLag() && e.Halt == "" && !e.Detached && !e.removed && !e.broken {
		p = pace{s.TargetLag, s.TargetLag - 2*(s.TargetLag/looksPerLag)}
		for _, child := range c.downstream(e) {
			switch {
			case child.pace.lag == 0 || !e.heeds(child):
			case p.lag == 0:
				p = child.pace
			default:
				p = pace{min(p.lag, child.pace.lag), min(p.budget, child.pace.budget)}
			}
		}
		if e.allowed = p.budget; p.lag > 0 {
			p.budget -= e.Takes + e.Takes/2
		}
	}
	if p == old {
		return
	}
	if e.pace = p; p.lag > 0 {
		c.paced[e] = true
	} else {
		delete(c.paced, e)
	}
	c.touch(e)
	for _, parent := range c.upstream(e) {
		if p.lag != old.lag || min(p.budget, old.budget) <= parent.allowed { // or another reader decides, and there may be thousands
			c.repace(parent)
		}
	}
}

// heeds reports whether a view further down has a say in when this one runs. Mere leave to read it gives none.
func (e *entry) heeds(other *entry) bool {
	database, definer := e.ties()
	otherDatabase, otherDefiner := other.ties()
	return e.settings().Downstream || database == otherDatabase || definer == otherDefiner
}

// dueForChange is when the view must start for the changes that it has not read, or zero.
func (c *Core) dueForChange(e *entry) time.Time {
	if e.pace.lag == 0 || e.Dirty.IsZero() || e.Open != nil || !e.First.IsZero() {
		return time.Time{}
	}
	if unusable, _ := c.unusableParents(e); unusable != 0 {
		return time.Time{}
	}
	due := e.Dirty.Add(max(0, e.pace.budget))
	if e.planner != nil {
		due = latest(due, e.planner.Reaches(e.Dirty))
	}
	if e.Reads.Blind || c.reads.circles(e, e) { // which is dirty again at once
		due = latest(due, e.Dirty.Add(LookEvery(e.pace.lag)))
	}
	if e.turn.urged {
		due = earliest(due, c.now)
	}
	return latest(due, e.Rest.RetryAt)
}

func (c *Core) markDirty(e *entry, since time.Time) {
	if dirty := earliest(e.Dirty, since); !dirty.Equal(e.Dirty) {
		set(c, e, &e.Dirty, dirty)
		c.touch(e)
	}
}

func (c *Core) noteChange(e *entry, event Changed) {
	if table := c.reads.nodes[event.Table]; table == nil || len(table.owners) == 0 { // a parent says itself how new its rows are
		e.newest = c.now
	}
	c.markDirty(e, c.now)
}

// take hands the changes that are known to an attempt that has yet to read its sources.
func (c *Core) take(e *entry) {
	set(c, e, &e.Taken, earliest(e.Taken, e.Dirty))
	set(c, e, &e.Dirty, time.Time{})
	if e.Reads.Blind {
		set(c, e, &e.Dirty, c.now)
	}
}

// takesChanges is false for an attempt after which the view is as far behind as before.
func (e *entry) takesChanges(a *view.Attempt) bool {
	return !a.Backfill && !a.Partial && (a.Rebuild == 0 || e.Rebuild != nil && !e.Rebuild.Keeps)
}

// deliver ends an attempt's hold on the changes that it took, and gives the time of the oldest.
func (c *Core) deliver(e *entry, a *view.Attempt, r view.Result, again bool) (taken time.Time) {
	taken, e.Taken = e.Taken, time.Time{}
	if !again && !a.Backfill {
		e.Runs++
	}
	good := r.Outcome == view.Success || r.Outcome == view.Skipped && !r.Withheld
	switch {
	case again || a.Backfill || good && a.Partial:
		c.markDirty(e, taken)
		return taken
	case !good:
		c.markDirty(e, taken)
		c.rest(e, a, r)
		return taken
	}
	e.Read, e.Rest = a.Seen, view.Retries{}
	if r.Outcome == view.Success {
		took := max(0, c.now.Sub(earliest(a.Started, e.gathered)))
		e.Takes = max(took, (e.Takes+took)/2)
	}
	if taken.IsZero() {
		return taken
	}
	e.Late = e.settings().TargetLag > 0 && c.now.Sub(taken) > e.settings().TargetLag
	// The range may end before the newest rows.
	if e.planner != nil && e.planner.Reaches(latest(e.newest, taken)).After(a.Slot) {
		c.markDirty(e, earliest(c.now, latest(taken, e.planner.Goal(a.Slot))))
	}
	return taken
}

// rest keeps a change that could not be delivered from being tried again at once. Past the retries, that is once a lag.
func (c *Core) rest(e *entry, a *view.Attempt, r view.Result) {
	if !e.settings().HasLag() {
		return
	}
	failed := r.Outcome == view.Failed && a.Trigger == view.BySource
	if failed {
		again := c.retry(e, &e.Rest)
		if e.Retry = e.Rest.Failures; again {
			return
		}
	}
	if e.Rest.RetryAt = latest(e.Rest.RetryAt, c.now.Add(e.pace.lag)); failed && e.settings().SuspendOnError {
		e.Rest = view.Retries{}
		c.halt(e, view.HaltOnError)
	}
}

// announce tells a view's readers that it has published changes, of which the oldest was seen at a time.
func (c *Core) announce(e *entry, since time.Time) {
	for _, child := range e.readers() {
		if since.IsZero() || e.Reads.Blind && e.pace.lag == 0 || c.reads.circles(e, child) {
			c.markDirty(child, c.now)
		} else {
			c.markDirty(child, since)
		}
		child.newest = latest(child.newest, e.newest)
	}
}
