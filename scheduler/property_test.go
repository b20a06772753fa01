package scheduler_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler"
)

const chaosSeeds = 30

// TestRandomHistories throws every kind of event at a few random views. The sim
// checks limits, overlaps, idleness and saving; chaos checks the rest.
func TestRandomHistories(t *testing.T) {
	for seed := range uint64(chaosSeeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			c := newChaos(t, seed)
			for range 300 {
				c.disturb()
			}
			c.calmDown()
		})
	}
}

type chaos struct {
	*sim
	random  *rand.Rand
	served  map[view.ID]time.Time // the last slot that succeeded on schedule
	failing map[view.ID]bool      // by the log
	retired map[view.ID]bool      // its attempt belongs to a view that was replaced
	starts  map[view.ID]int
	tickets map[view.ID]scheduler.Ticket
	ending  *flight // the attempt whose Log is expected
	latest  time.Time
}

func newChaos(t *testing.T, seed uint64) *chaos {
	c := &chaos{
		random: rand.New(rand.NewPCG(seed, 1)), served: map[view.ID]time.Time{}, failing: map[view.ID]bool{},
		retired: map[view.ID]bool{}, starts: map[view.ID]int{}, tickets: map[view.ID]scheduler.Ticket{},
	}
	c.sim = newSim(t, scheduler.Options{MaxConcurrency: c.random.IntN(4), Seed: seed})
	c.observe = c.watch
	return c
}

func oneOf[T any](random *rand.Rand, items ...T) T { return items[random.IntN(len(items))] }

func (c *chaos) someName() string { return oneOf(c.random, "a", "b", "c", "e", "f") }

func (c *chaos) someDefinition(name string) *view.Definition {
	pick := func(items ...string) string { return oneOf(c.random, items...) }
	schedule := pick("EVERY 1 MINUTE", "EVERY 2 MINUTE OFFSET 20 SECOND", "EVERY 5 MINUTE", "AFTER 90 SECOND", "AFTER 0 SECOND", "")
	clause := schedule + pick("", "", " RANDOMIZE FOR 50 SECOND", " RANDOMIZE FOR 4 MINUTE")
	if schedule == "" || c.random.IntN(3) == 0 {
		clause += " DEPENDS ON " + c.someName() + pick("", "", ", "+c.someName())
	}
	mode := pick("", "", "range_column = 't', align = 60, lookback = 100", "align = 120")
	settings := []string{
		"backoff_min_timeout = " + pick("0", "5", "40"),
		"max_retries = " + pick("0", "2", "-1"),
		pick("", "concurrency_group = 'g'", "concurrency_group = 'g', max_concurrency = 2", "max_concurrency = 1"),
		pick("", "", "priority = 1", "priority = 2"),
		pick("", "", "timeout = 45"),
		pick("", "", "skip_update_after_seconds = 30", "skip_update_after_ratio = 0.5"),
		pick("", "", "catch_up = 1"),
		pick("", "", "target_lag = 40", "target_lag = 200", "target_lag = 'downstream'"),
		mode,
	}
	if strings.Contains(clause, "DEPENDS") {
		settings = append(settings, pick("", "", "depends_on_any = 1"))
	}
	if mode != "" {
		settings = append(settings, pick("", "start_from = '2030-01-07 09:45:00', max_step = 300"))
	}
	clause += " SETTINGS " + strings.Join(slices.DeleteFunc(settings, func(s string) bool { return s == "" }), ", ")
	if strings.HasPrefix(mode, "align") {
		clause += " APPEND"
	}
	d := simDefinition(c.t, name, clause)
	d.Body.Incremental = mode != ""
	return d
}

func (c *chaos) someReads() *view.Reads {
	reads := view.Reads{Blind: c.random.IntN(8) == 0}
	for _, name := range []string{"a", "b", "c", "e", "f", "s", "s"} {
		if c.random.IntN(4) == 0 && !slices.Contains(reads.Tables, simName(name)) {
			reads.Tables = append(reads.Tables, simName(name))
		}
	}
	reads.Single = len(reads.Tables) == 1
	return &reads
}

func (c *chaos) disturb() {
	name := c.someName()
	id := view.ID(name)
	seconds := func(n int) time.Duration { return time.Duration(c.random.IntN(n*1000)) * time.Millisecond }
	switch n := c.random.IntN(100); {
	case c.defs[id] == nil || n < 2:
		c.retire(id)
		c.step(scheduler.Define{Definition: c.someDefinition(name), Reads: c.someReads(), Reset: true, Empty: c.random.IntN(4) == 0})
	case n < 4:
		d := c.someDefinition(name)
		d.Name = c.defs[id].Name
		delete(c.served, id)
		c.step(scheduler.Define{Definition: d, Outdate: c.random.IntN(2) == 0})
	case n < 5:
		c.retire(id)
		c.step(scheduler.Remove{View: id})
	case n < 7:
		c.step(oneOf[scheduler.Event](c.random, scheduler.Detach{View: id}, scheduler.Attach{View: id}, scheduler.Attach{View: id}))
	case n < 10:
		c.step(oneOf[scheduler.Event](c.random, scheduler.Hold{View: id}, scheduler.Release{View: id}, scheduler.Release{View: id}))
	case n < 22:
		verb := oneOf(c.random, view.Refresh, view.Refresh, view.Stop, view.Pause, view.Cancel, view.Start, view.Start, view.Start)
		c.step(scheduler.Control{Verb: verb, Views: []view.ID{id, view.ID(c.someName())}})
	case n < 25:
		c.step(scheduler.Backfill{View: id, Range: view.Range{From: c.now.Add(-seconds(900)), To: c.now}})
	case n < 26:
		c.step(scheduler.Rewind{View: id, Watermark: c.now.Add(-seconds(900)).Truncate(time.Second)})
	case n < 28:
		c.now = c.now.Add(seconds(1200) - 10*time.Minute)
		c.step(scheduler.Tick{})
	case n < 31:
		c.crash(seconds(600) * time.Duration(c.random.IntN(2)))
	case n < 33:
		c.tickets[id] = scheduler.Awaited(c.states[id])
	case n < 35:
		c.step(scheduler.Rebuild{View: id, Discard: c.random.IntN(2) == 0})
	case n < 36:
		delete(c.failing, id)
		delete(c.served, id)
		c.step(scheduler.Resume{View: id, Watermark: c.now.Add(-seconds(900)).Truncate(time.Second), Reshapes: c.random.IntN(3) == 0})
	case n < 37:
		c.step(scheduler.Resolve{View: id, Reads: *c.someReads()})
	case n < 38:
		c.step(scheduler.Cascade{Views: c.ids()[c.random.IntN(len(c.defs)):]})
	case n < 42:
		c.change(simName(oneOf(c.random, "s", "s", name)))
	case n < 54:
		c.advance(c.now.Add(seconds(40)))
	case len(c.flights) > 0:
		c.progress(oneOf(c.random, slices.Sorted(maps.Keys(c.flights))...),
			oneOf(c.random, view.Success, view.Success, view.Success, view.Success, view.Failed, view.Skipped))
	}
	if c.now.After(c.latest) {
		c.latest = c.now
	}
}

func (c *chaos) retire(id view.ID) {
	delete(c.served, id)
	delete(c.failing, id)
	delete(c.tickets, id)
	c.retired[id] = c.flights[id] != nil
}

// crash restarts the core. If no time passes, nothing at all may change.
func (c *chaos) crash(downtime time.Duration) {
	stopped := c.random.IntN(5) == 0
	c.step(scheduler.Tick{})
	before := maps.Clone(c.states)
	exact := downtime == 0 && !stopped && len(c.held) == 0
	for id := range c.flights {
		// A parked or dropped attempt is not told from others by what is stored.
		exact = exact && c.states[id].Status == view.Running
	}
	for _, state := range before {
		exact = exact && state.Halt != view.HaltAtStartup && state.Round == 0 // nor is the order of rounds
	}
	c.now = c.now.Add(downtime)
	underWay := c.restart(stopped)
	for id, state := range before {
		after := c.states[id]
		c.must(!exact || after.Status == state.Status && after.Serial == state.Serial &&
			(state.Status != view.Scheduled || after.NextRefresh.Equal(state.NextRefresh)),
			"a restart changed %s\nfrom %+v\nto   %+v", id, state, after)
	}
	for _, id := range underWay {
		if c.flights[id].published {
			c.end(id, view.Success)
		} else {
			c.end(id, view.Interrupted)
		}
	}
}

// progress takes an attempt one stage nearer to an outcome.
func (c *chaos) progress(id view.ID, outcome view.Outcome) {
	switch f := c.flights[id]; {
	case f.aborted:
		c.end(id, view.Cancelled)
	case outcome == view.Failed, outcome == view.Skipped && !f.staged, outcome == view.Success && f.published:
		c.end(id, outcome)
	case !f.staged:
		c.stage(id)
	}
}

func (c *chaos) end(id view.ID, outcome view.Outcome) {
	c.ending = c.flights[id]
	c.finish(id, c.result(id, outcome, c.ending.Range))
	c.must(c.ending == nil, "an attempt of %s was not logged", id)
}

func (c *chaos) watch(action scheduler.Action) {
	switch action.Kind {
	case scheduler.Start:
		c.starts[action.View]++
		c.watchStart(action.View, c.flights[action.View])
	case scheduler.Log:
		c.watchLog(action.Entry)
	}
}

func (c *chaos) watchStart(id view.ID, f *flight) {
	state := c.states[id]
	c.must(f.Slot.Nanosecond() == 0, "%s serves %v", id, f.Slot)
	c.must(f.Backfill || f.Rebuild != 0 || !f.Range.To.After(c.now), "the range of %s ends in the future", id)
	if f.Request != 0 || f.Backfill || f.Rebuild != 0 {
		return
	}
	c.must(state.Halt == "", "%s starts on schedule while %s", id, state.Halt)
	for _, name := range f.def.Refresh.DependsOn {
		parent, visibility := c.lookup(name)
		c.must(visibility == scheduler.Visible && (!c.failing[parent.Definition.ID] || f.def.Refresh.Settings.DependsOnAny), "%s runs although %s failed or is missing", id, name)
	}
}

func (c *chaos) watchLog(e *view.LogEntry) {
	if e.Attempt == 0 {
		c.must(e.Outcome == view.Skipped, "%s logs %s without an attempt", e.View, e.Outcome)
		if strings.Contains(e.Reason, "no new range") {
			delete(c.failing, e.View)
		}
		return
	}
	f, retired := c.ending, c.retired[e.View]
	c.must(f != nil && f.Slot.Equal(e.Slot), "%s logs an attempt twice", e.View)
	c.ending, c.retired[e.View] = nil, false
	if retired || f.Backfill || e.Outcome == view.Cancelled {
		return
	}
	if c.failing[e.View] = e.Outcome == view.Failed; f.Rebuild != 0 {
		c.failing[e.View] = false // one that was overtaken counts for nothing
		return
	}
	d := c.defs[e.View]
	if e.Outcome == view.Success && f.Request == 0 && f.def == d && d.Refresh.Schedule.Kind == view.Every && !d.Body.Incremental {
		c.must(e.Slot.After(c.served[e.View]), "%s serves %v after %v", e.View, e.Slot, c.served[e.View])
		c.served[e.View] = e.Slot
	}
}

// calmDown ends all trouble. Then every wait must end, and every view that can
// run must do so.
func (c *chaos) calmDown() {
	c.now = c.latest.Add(5 * time.Minute)
	for _, id := range c.ids() {
		// With priorities, a view that is always due may rightly take every place.
		d := *c.defs[id]
		d.Refresh.Settings.Priority, d.Refresh.Settings.SkipAfter, d.Refresh.Settings.SkipAfterRatio = nil, 0, 0
		d.Refresh.Settings.Timeout = 0
		// A cycle without a wait goes round for ever.
		if kind := d.Refresh.Schedule.Kind; kind == view.After || kind == view.Unscheduled && !c.canRun(&d, 0) {
			d.Refresh.Schedule.Kind, d.Refresh.Schedule.Period.Seconds = view.After, 90
		}
		c.step(scheduler.Define{Definition: &d})
		c.step(scheduler.Attach{View: id})
		c.step(scheduler.Release{View: id})
	}
	c.step(scheduler.Control{Verb: view.Start, Views: c.ids()})
	clear(c.starts)
	before := maps.Clone(c.states)
	for range 45 {
		for budget := 2000; len(c.flights) > 0; budget-- {
			c.must(budget > 0, "the views spin: %v\n%s", c.starts, c.stored)
			c.progress(oneOf(c.random, slices.Sorted(maps.Keys(c.flights))...), view.Success)
		}
		maps.DeleteFunc(c.tickets, func(id view.ID, ticket scheduler.Ticket) bool {
			done, _ := ticket.Done(c.view(id), c.parent)
			return done
		})
		c.advance(c.now.Add(time.Minute))
	}
	c.must(len(c.tickets) == 0, "waits never end: %+v", c.tickets)
	// The foot of a diamond rightly waits for a side that cannot run.
	hasStuckSide := slices.ContainsFunc(c.ids(), func(id view.ID) bool { return !c.canRun(c.defs[id], 0) }) &&
		slices.ContainsFunc(c.ids(), func(id view.ID) bool { s := c.states[id]; return !s.Awaits.IsZero() && !s.Busy && !s.Yields })
	for id, d := range c.defs {
		c.must(c.states[id].Cascade == nil, "a cascade never reaches %s", id)
		why := scheduler.Explain(scheduler.Stored{Definition: d, State: c.states[id]}, c.lookup, c.now)
		goesRound := c.starts[id] > 0 || c.states[id].Runs > before[id].Runs || c.states[id].Status == view.Scheduled // if only to find no new range
		waits := c.states[id].Status == view.Queued || !c.states[id].Awaits.IsZero()
		c.must(c.canRun(d, 0) || goesRound || waits || c.states[id].Attempt != nil || strings.Contains(why, "cycle") || strings.Contains(why, "does not exist"),
			"%s cannot run, and the reason is %q\n%s\n%s", id, why, d.Refresh, c.stored)
		c.must(!c.canRun(d, 0) || c.starts[id] > 0 || hasStuckSide, "%s starves: %s\n%s\n%+v", id, why, d.Refresh, c.states[id])
	}
}

func (c *chaos) canRun(d *view.Definition, depth int) bool {
	for _, name := range d.Refresh.DependsOn {
		parent, visibility := c.lookup(name)
		if visibility == scheduler.Missing || depth > len(c.defs) || !c.canRun(parent.Definition, depth+1) {
			return false
		}
	}
	return true
}
