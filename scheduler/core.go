// Package scheduler decides when each view refreshes. Its Core turns events into
// actions, with no I/O, no clock and no goroutine: the same events at the same
// times always give the same actions.
//
// Its API uses internal types and serves chrefresh's own command: it is no
// promise to other programs.
package scheduler

import (
	"cmp"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
)

// clockSlack is how far the clock may go back before waits are counted anew.
const clockSlack = time.Second

// Options configure a Core.
type Options struct {
	MaxConcurrency int    // attempts at once, over all groups; 0 is no limit
	Seed           uint64 // for RANDOMIZE FOR
}

// Core holds the state of every view. It is not safe for concurrent use.
type Core struct {
	seed  uint64
	now   time.Time
	stamp view.Stamp // the latest given out

	byID    map[view.ID]*entry
	entries roster[entry]
	graph   graph // of DEPENDS ON
	reads   graph // of tables
	paced   map[*entry]bool
	rounds  rounds
	queue   queue
	teams   teams
	timers  heap // at most one for each view
	zones   map[string]*time.Location

	startup startup
	// touched are the views that need an update for what has happened to others.
	touched []*entry

	step           uint64
	saves, actions []Action
}

// New makes a Core without views.
func New(o Options) *Core {
	return &Core{
		seed:   o.Seed,
		byID:   map[view.ID]*entry{},
		graph:  graph{nodes: map[chsql.Name]*node{}, above: (*entry).declared},
		reads:  graph{nodes: map[chsql.Name]*node{}, above: (*entry).allParents},
		paced:  map[*entry]bool{},
		queue:  newQueue(o.MaxConcurrency),
		teams:  teams{members: map[string]map[*entry]bool{}},
		timers: heap{places: new(places)},
		zones:  map[string]*time.Location{},
	}
}

// Step applies an event and whatever has come due, and says what to do. Saves
// come first, at most one for a view. The next call reuses the slice.
//
// The Saves of one Step belong together: a parent's state may be all that
// records why a dependent's state changed.
func (c *Core) Step(now time.Time, e Event) []Action {
	c.step++
	c.saves, c.actions = c.saves[:0], c.actions[:0]
	c.setClock(now.UTC())
	c.apply(e)
	c.regroup()
	c.dispatch()
	c.saves = append(c.saves, c.actions...)
	return c.saves
}

func (c *Core) touch(views ...*entry) {
	for _, e := range views {
		if !e.touched {
			e.touched, c.touched = true, append(c.touched, e)
		}
	}
}

// settle updates all that has come due or was touched, until nothing more follows.
func (c *Core) settle() {
	for next, reviews := 0, 0; ; {
		switch timer, ok := c.timers.top(); {
		case ok && timer.first <= c.now.UnixMicro():
			c.update(c.entries.items[timer.member])
		case next < len(c.touched):
			e := c.touched[next]
			e.touched, next = false, next+1
			c.update(e)
		case c.rounds.stale && reviews < maxReviews:
			c.review()
			reviews++
		default:
			clear(c.touched)
			c.touched = c.touched[:0]
			return
		}
	}
}

// NextWake is when to send Tick, if anything waits for a time.
func (c *Core) NextWake() (time.Time, bool) {
	timer, ok := c.timers.top()
	if !ok {
		return time.Time{}, false
	}
	return time.UnixMicro(timer.first).UTC(), true
}

// State is a copy of a view's state, which later steps do not change.
func (c *Core) State(id view.ID) (view.State, bool) {
	if e := c.find(id); e != nil {
		return e.State, true
	}
	return view.State{}, false
}

func (c *Core) apply(event Event) {
	switch event := event.(type) {
	case Load:
		c.load(event)
	case Define:
		c.define(event)
	case Remove:
		c.with(event.View, c.remove)
	case Detach:
		c.with(event.View, func(e *entry) { c.detach(e, true) })
	case Attach:
		c.with(event.View, func(e *entry) { c.detach(e, false) })
	case Hold:
		c.with(event.View, func(e *entry) { e.held = true })
	case Release:
		c.with(event.View, func(e *entry) { e.held = false })
	case Control:
		for _, id := range event.Views {
			c.with(id, func(e *entry) { c.control(e, event.Verb) })
		}
		if event.Verb == view.Start {
			c.startup.review()
		}
	case Backfill:
		c.with(event.View, func(e *entry) { c.addBackfill(e, view.Backfill{Range: event.Range}) })
	case Rebuild:
		c.with(event.View, func(e *entry) { c.askRebuild(e, event.Discard) })
	case Resume:
		c.with(event.View, func(e *entry) { c.resume(e, event) })
	case Rewind:
		c.with(event.View, func(e *entry) { c.rewind(e, event) })
	case Mend:
		c.with(event.View, func(e *entry) { c.mend(e, event.Mend) })
	case Resolve:
		c.with(event.View, func(e *entry) { c.resolve(e, event.Reads) })
	case Changed:
		if e := c.find(event.View); e != nil {
			c.noteChange(e, event)
		}
	case Cascade:
		c.cascade(event.Views)
	case Reading:
		if e := c.attempting(event.View, event.Serial); e != nil && e.takesChanges(e.Attempt) {
			c.take(e)
			c.update(e)
		}
	case Staged:
		if e := c.attempting(event.View, event.Serial); e != nil && e.phase == computing {
			e.phase = staged
			c.update(e)
		}
	case Finished:
		if e := c.attempting(event.View, event.Serial); e != nil {
			c.finish(e, event.Result)
		}
	}
}

func (c *Core) find(id view.ID) *entry {
	if e := c.byID[id]; e != nil && !e.removed {
		return e
	}
	return nil
}

// with changes a view, if it is known, and updates it.
func (c *Core) with(id view.ID, change func(*entry)) {
	if e := c.find(id); e != nil {
		change(e)
		c.update(e)
	}
}

func (c *Core) attempting(id view.ID, serial uint64) *entry {
	if e := c.byID[id]; e != nil && e.Attempt != nil && e.Attempt.Serial == serial {
		return e
	}
	return nil
}

// setClock notices a clock that was set back. Slots keep their times, but a
// wait for some length of time must not grow by the jump.
func (c *Core) setClock(now time.Time) {
	back := c.now.Sub(now)
	c.now = now
	if back <= clockSlack {
		return
	}
	for _, e := range c.entries.items {
		if e != nil {
			e.began -= back.Microseconds()
			c.shortenWaits(e)
			c.update(e)
		}
	}
}

func (c *Core) save(e *entry) {
	if e.savedAt != c.step && !e.removed {
		e.savedAt = c.step
		c.saves = append(c.saves, Action{Kind: Save, View: e.def.ID})
	}
}

func (c *Core) emit(kind ActionKind, e *entry) {
	c.actions = append(c.actions, Action{Kind: kind, View: e.def.ID})
}

func (c *Core) log(e *entry, entry *view.LogEntry) {
	entry.View, entry.Name, entry.Finished = e.def.ID, e.def.Name, c.now
	entry.Trigger, entry.Mode = cmp.Or(entry.Trigger, e.trigger()), e.def.Mode().String()
	if entry.Reason = cmp.Or(entry.Reason, entry.Note); entry.Partial {
		entry.Mode = view.Partial
	}
	c.actions = append(c.actions, Action{Kind: Log, View: e.def.ID, Entry: entry})
}

// set changes a field of a view's state, and saves it if that is news.
func set[T comparable](c *Core, e *entry, field *T, value T) {
	if *field != value {
		*field = value
		c.save(e)
	}
}

// earliest is the earlier of two times, of which a zero one does not count.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func wholeSecond(t time.Time) time.Time { return t.Add(-time.Duration(t.Nanosecond())) }
