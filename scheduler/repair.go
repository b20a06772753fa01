package scheduler

import (
	"math"
	"slices"
	"time"

	"github.com/chrefresh/chrefresh/internal/view"
)

// A repair is a backfill or a rollback. It changes rows that dependents take for settled, so
// it travels to all of them, whatever their schedules and their other parents.

// allTime is the range of a repair whose bounds are unknown.
func allTime() view.Range {
	return view.Range{From: time.Unix(0, 0).UTC(), To: time.Unix(math.MaxUint32, 0).UTC()}
}

// dependents leaves out those on a cycle with e, where work would go round for ever.
func (c *Core) dependents(e *entry) []*entry {
	declared := slices.DeleteFunc(slices.Clone(e.node.children), func(child *entry) bool {
		return child == e || c.graph.circles(e, child)
	})
	return append(declared, slices.DeleteFunc(c.downstream(e), func(child *entry) bool { return child.declares(e) })...)
}

// buildsOn is false where a parent may be no more than a table to look things up in.
func (e *entry) buildsOn(parent *entry) bool { return e.declares(parent) || e.Reads.Single }

// redoes reports whether a view computes again what a parent has repaired. An upsert would undo users' writes for a mere lookup.
func (e *entry) redoes(parent *entry) bool {
	return e.def.Mode() == view.ReplacesRange || e.def.Mode() == view.Upserts && e.buildsOn(parent)
}

// carry has a view's dependents with range_column or unique_key compute again what they built on a range
// that it has just published.
func (c *Core) carry(e *entry, r view.Range, repair bool) {
	for _, child := range c.dependents(e) {
		if child.buildsOn(e) || repair && child.redoes(e) {
			c.addBackfill(child, view.Backfill{Range: r, Carried: e.Changed, Repair: repair, Careful: !child.declares(e)})
			c.touch(child)
		}
	}
}

// outdate tells a view's other dependents of a repair. They hear of it once, at its end.
func (c *Core) outdate(e *entry, r view.Range) {
	for _, child := range c.dependents(e) {
		if !child.redoes(e) {
			c.markStale(child, r)
		}
		c.touch(child)
	}
}

func (c *Core) markStale(e *entry, r view.Range) {
	if e.def.IsJob() || e.Changed == 0 && e.Attempt == nil {
		return
	}
	if e.planner != nil { // only what it has appended is wrong
		if r = (view.Range{From: latest(r.From, e.planner.Start(time.Time{})), To: earliest(r.To, latest(e.reach(), allTime().From))}); !r.From.Before(r.To) {
			return
		}
	}
	if old := e.Stale; old != nil {
		r = view.Range{From: earliest(r.From, old.From), To: latest(r.To, old.To)}
	}
	set(c, e, &e.Stale, &view.Stale{Range: r, Since: c.nextStamp()})
}

// owesRepair reports whether a refresh that no slot asks for would bring a repair in.
func (e *entry) owesRepair() bool {
	return e.Stale != nil && !e.Stale.Tried && e.Halt == "" && e.def.Mode() == view.ReplacesAll
}

func (c *Core) setTried(e *entry, tried bool) {
	if e.Stale != nil {
		stale := *e.Stale
		stale.Tried = tried
		set(c, e, &e.Stale, &stale)
	}
}

// passRepair hands on a repair that a refresh has brought in.
func (c *Core) passRepair(e *entry, a *view.Attempt) {
	if stale := e.Stale; stale != nil && stale.Since <= a.Seen && !e.def.Mode().StaysStale() {
		e.Stale = nil
		c.carry(e, stale.Range, true)
		c.outdate(e, stale.Range)
	}
	if r := e.Refill; r != nil && (e.planner == nil || !e.Watermark.Before(r.To)) {
		e.Refill = nil
		c.outdate(e, *r)
	}
}

func (c *Core) rewind(e *entry, event Rewind) {
	c.abort(e, view.Outdated)
	set(c, e, &e.Watermark, event.Watermark.UTC())
	set(c, e, &e.Changed, c.nextStamp())
	c.announce(e, c.now)
	c.pruneBackfills(e)
	r := event.Range
	switch {
	case r != (view.Range{}):
	case e.planner != nil: // all time could cost a child rows that its parent no longer has
		r = view.Range{From: e.planner.From(e.Watermark), To: allTime().To}
	default:
		r = c.Unbuilt(e.def.ID)
	}
	c.carry(e, r, true)
	c.outdate(e, r)
}

// Unbuilt is the time for which a view's incremental descendants have yet to read its rows,
// and so all that its next result can put wrong.
func (c *Core) Unbuilt(id view.ID) view.Range {
	var from time.Time
	seen := map[*entry]bool{}
	for pending := []*entry{c.find(id)}; len(pending) > 0 && pending[0] != nil; pending = pending[1:] {
		for _, child := range slices.Concat(pending[0].node.children, pending[0].readers()) {
			switch {
			case seen[child]:
			case child.planner == nil:
				seen[child], pending = true, append(pending, child)
			case !child.Watermark.IsZero():
				from = earliest(from, child.planner.From(child.Watermark))
			}
		}
	}
	return view.Range{From: latest(from, allTime().From), To: allTime().To}
}

func (c *Core) mend(e *entry, m view.Mend) {
	if m.Rebuild != nil {
		c.restartRebuild(e, m)
	}
	if m.Redo != nil {
		c.addBackfill(e, view.Backfill{Range: *m.Redo, Carried: c.nextStamp(), Repair: true})
		if !e.def.Mode().ReplacesSome() {
			c.markStale(e, *m.Redo)
		}
	}
	slot := m.Slot
	if !slot.IsZero() {
		set(c, e, &e.Refill, new(c.Unbuilt(e.def.ID)))
	}
	if m.Rewind != nil {
		set(c, e, &e.Refill, &view.Range{From: latest(m.Rewind.UTC(), allTime().From), To: e.Watermark})
		set(c, e, &e.Watermark, m.Rewind.UTC())
		c.pruneBackfills(e)
		if e.Halt == "" && (e.Attempt == nil || e.Attempt.Backfill) { // any other attempt runs again by itself
			slot = wholeSecond(c.now)
		}
	}
	if !slot.IsZero() {
		e.Requested, e.Asked = slot, e.Asked+1
		c.save(e)
	}
	r := view.Result{Outcome: view.Cancelled, Reason: m.Cause}
	if m.Stop {
		r = view.Result{Outcome: view.Failed, Exception: m.Cause}
		c.halt(e, view.HaltUnknown)
		set(c, e, &e.Failing, true)
		set(c, e, &e.Exception, m.Cause)
	}
	if e.Attempt == nil { // or its own row says so
		c.log(e, &view.LogEntry{Slot: wholeSecond(c.now), Started: c.now, Result: r})
	}
	c.updateChildren(e.node)
}
