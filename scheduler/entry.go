package scheduler

import (
	"cmp"
	"hash/fnv"
	"time"

	"github.com/chrefresh/chrefresh/internal/view"
)

// phase is how far an attempt has come.
type phase uint8

const (
	computing  phase = iota
	recovering       // it was under way at Load
	staged
	publishing
	aborting
)

// entry is a view in the core. Only its State outlives the process.
type entry struct {
	def      *view.Definition
	calendar *view.Calendar // nil without EVERY
	planner  *view.Planner  // nil unless incremental
	group    *group
	links          // by DEPENDS ON, in its order
	tables   links // that it writes and reads

	pace     pace
	allowed  time.Duration // pace.budget before its own time was taken off
	turn     turn
	round    *round
	gathered time.Time // when the round before its attempt began, if it had one
	newest   time.Time // when the last change of a source was seen

	savedAt uint64 // the step that last said Save
	began   int64  // the attempt's start in microseconds, moved along with a clock set back
	number  int32
	phase   phase
	placed  bool // the attempt counts against the limits
	held    bool
	broken  bool // the clause is unusable here, so only requests run
	removed bool // it is kept only until its attempt has finished
	yields  bool // its last attempt was a refresh, so a backfill may have the next turn
	touched bool
	due     bool // it has a refresh to do by itself, whatever that waits for
	// cascading is State.IsCascading, as its children last heard.
	cascading bool

	view.State
}

func (e *entry) settings() *view.Settings { return &e.def.Refresh.Settings }
func (e *entry) schedule() *view.Schedule { return &e.def.Refresh.Schedule }

// trigger is that of a refresh which nobody has asked for.
func (e *entry) trigger() view.Trigger {
	if e.schedule().Kind != view.Every && len(e.def.Refresh.DependsOn) > 0 {
		return view.ByParent
	}
	return view.BySchedule
}

func (c *Core) load(l Load) {
	c.startup.stopped = l.Stopped
	var loaded []*entry
	for _, v := range l.Views {
		if c.byID[v.Definition.ID] != nil {
			continue
		}
		e := c.add(v.Definition, v.State)
		loaded = append(loaded, e)
		c.stamp = max(c.stamp, latestStamp(&e.State))
		if e.Status == "" { // no state was ever stored
			c.reset(e, false)
		}
		if e.Halt == "" || e.Halt == view.HaltAtStartup {
			set(c, e, &e.Halt, c.startup.admit(e))
		}
		if e.Attempt != nil {
			e.phase = recovering
			c.place(e, true)
		}
		if e.attemptIsScheduled() && e.Open == nil {
			set(c, e, &e.Open, &view.Run{Slot: e.Attempt.Slot})
		}
	}
	for _, id := range l.Held {
		if e := c.find(id); e != nil {
			e.held = true
		}
	}
	c.graph.findCycles(loaded)
	c.reads.findCycles(loaded)
	c.listWriters(loaded...)
	for _, e := range loaded {
		c.repace(e)
	}
	for _, e := range loaded {
		c.shortenWaits(e)
	}
}

func latestStamp(s *view.State) view.Stamp {
	stamp := max(s.Confirmed, s.Changed, s.Seen, s.Read, s.Round)
	if s.Attempt != nil {
		stamp = max(stamp, s.Attempt.Seen)
	}
	if s.Open != nil {
		stamp = max(stamp, s.Open.Seen)
	}
	if s.Stale != nil {
		stamp = max(stamp, s.Stale.Since)
	}
	if s.Rebuild != nil {
		stamp = max(stamp, s.Rebuild.Number)
	}
	for _, b := range s.Backfills {
		stamp = max(stamp, b.Carried)
	}
	return stamp
}

func (c *Core) add(d *view.Definition, s view.State) *entry {
	e := &entry{State: s, newest: c.now, cascading: s.IsCascading()}
	e.number = c.entries.add(e)
	c.byID[d.ID] = e
	c.adopt(e, d)
	c.link(e)
	return e
}

// adopt derives from a definition what the core keeps at hand.
func (c *Core) adopt(e *entry, d *view.Definition) {
	settings := &d.Refresh.Settings
	key := groupKey{name: settings.GroupName()} // until regroup has found its team
	if e.group != nil {
		c.teams.remove(e.group.key.name, e)
		if e.group.key.name == key.name {
			key = e.group.key
		}
	}
	c.join(e, key, settings.MaxConcurrency)
	c.teams.add(key.name, e)
	e.def, e.calendar, e.planner = d, nil, nil

	zone, err := c.zone(d.Refresh)
	if err == nil && d.Refresh.Schedule.Kind == view.Every {
		e.calendar, err = d.Refresh.CalendarIn(zone)
	}
	e.broken = err != nil
	if d.Body != nil && d.Body.Incremental {
		e.planner = d.Planner(zone)
	}
}

// zone is the clause's zone, or UTC with the error.
func (c *Core) zone(clause view.Clause) (*time.Location, error) {
	if zone := c.zones[clause.Settings.Timezone]; zone != nil {
		return zone, nil
	}
	zone, err := clause.Location()
	if err != nil {
		return time.UTC, err
	}
	c.zones[clause.Settings.Timezone] = zone
	return zone, nil
}

func (c *Core) define(d Define) {
	e := c.byID[d.Definition.ID]
	if e == nil {
		e = c.add(d.Definition, view.State{Freshness: view.Freshness{Reads: *cmp.Or(d.Reads, &view.Reads{})}})
		c.reset(e, d.Empty)
		if e.Halt = c.startup.admit(e); d.AwaitsRows && e.Halt == "" {
			e.Halt = view.HaltAttached
		}
		c.refitRebuild(e, e.def, d)
		c.relinked(e, nil)
		return
	}
	old, before, behind := e.node, e.def, e.isBehind(c.now)
	c.unlink(e)
	if c.adopt(e, d.Definition); d.Reads != nil {
		c.setReads(e, *d.Reads)
	}
	c.link(e)
	switch {
	case d.Reset || e.removed:
		started := e.Halt == "" && !e.removed
		e.removed = false
		c.abort(e, view.Disowned)
		c.reset(e, d.Empty)
		if !started {
			e.Halt = c.startup.admit(e)
		}
	case d.Outdate:
		c.abort(e, view.Outdated)
	}
	if d.AwaitsRows && e.Halt == "" {
		c.halt(e, view.HaltAttached)
	}
	// A denser schedule must not catch up on slots from before it existed.
	if !behind && e.settings().CatchUp && e.isBehind(c.now) {
		set(c, e, &e.Served, c.now)
	}
	c.refitRebuild(e, before, d)
	c.fitBackfills(e)
	c.shortenWaits(e)
	c.relinked(e, old)
}

// reset makes a view new. The counters go on, since tickets compare them.
func (c *Core) reset(e *entry, empty bool) {
	id, reads := fnv.New64a(), e.Reads
	_, _ = id.Write([]byte(e.def.ID))
	e.State = view.State{
		Attempt: e.Attempt, Serial: e.Serial, Ended: e.Ended, Asked: e.Asked, Answered: e.Asked,
		LastBackfill: e.LastBackfill, Served: c.now, Salt: id.Sum64() ^ c.seed,
		Freshness: view.Freshness{ReadsViews: e.ReadsViews, Read: c.stamp, Runs: e.Runs},
	}
	c.setReads(e, reads)
	c.touch(e.readers()...)
	if empty {
		e.Seen = c.stamp
	} else {
		e.First = wholeSecond(c.now)
	}
	c.save(e)
}

func (c *Core) remove(e *entry) {
	e.removed, e.held = true, false
	c.abort(e, view.Disowned)
	old := e.node
	c.unlink(e)
	c.relinked(e, old)
}

// forget lets go of a removed view that has no attempt left.
func (c *Core) forget(e *entry) {
	if e.group == nil {
		return
	}
	c.timers.remove(e.number)
	c.queue.withdraw(e.group, e.number)
	c.queue.leave(e.group, e.settings().MaxConcurrency)
	c.teams.remove(e.group.key.name, e)
	c.entries.remove(e.number)
	delete(c.byID, e.def.ID)
	e.group = nil
}

func (c *Core) detach(e *entry, detached bool) {
	set(c, e, &e.Detached, detached)
	if detached {
		c.abort(e, view.Outdated)
		c.dropCascade(e)
	}
	c.relinked(e, nil)
}

// relinked updates every view for which a change in e's name, parents or
// presence can matter. old is the node of the name that it had.
func (c *Core) relinked(e *entry, old *node) {
	c.rewire(e, old.heirs())
	before := c.graph.cycles
	members := c.graph.findCycles(append(old.heirs(), e))
	for _, member := range members {
		if before[member] == 0 { // a new cycle rests: it does not follow the runs from before it closed
			set(c, member, &member.Seen, c.stamp)
		}
	}
	for _, member := range members {
		c.update(member)
	}
	c.update(e)
	c.updateChildren(e.node)
	if old != e.node {
		c.updateChildren(old)
	}
}

func (c *Core) updateChildren(n *node) {
	if n != nil {
		for _, child := range n.children {
			c.update(child)
		}
	}
}

func (c *Core) place(e *entry, placed bool) {
	switch {
	case placed && !e.placed:
		c.queue.occupy(e.group, 1)
	case !placed && e.placed:
		c.queue.occupy(e.group, -1)
	}
	e.placed = placed
}
