package scheduler_test

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/scheduler"
)

// sim stands in for the loop, the store and the attempts around a core. It knows
// states only as they were saved, and checks at each step what must always hold.
type sim struct {
	t       *testing.T
	options scheduler.Options
	core    *scheduler.Core
	now     time.Time

	defs    map[view.ID]*view.Definition
	stored  map[view.ID][]byte
	states  map[view.ID]view.State // decoded from stored
	held    map[view.ID]bool
	flights map[view.ID]*flight

	// observe sees each action, after the sim has taken note of it.
	observe func(scheduler.Action)
}

// flight is an attempt between Start and Finished.
type flight struct {
	view.Attempt
	def                        *view.Definition
	rebuild                    *view.Rebuild
	staged, published, aborted bool
	inherited                  bool // its recovery does not heed an abort
}

func newSim(t *testing.T, o scheduler.Options) *sim {
	s := &sim{
		t: t, options: o, core: scheduler.New(o), now: time.Date(2030, 1, 7, 10, 0, 0, 0, time.UTC),
		defs: map[view.ID]*view.Definition{}, stored: map[view.ID][]byte{}, states: map[view.ID]view.State{},
		held: map[view.ID]bool{}, flights: map[view.ID]*flight{}, observe: func(scheduler.Action) {},
	}
	s.step(scheduler.Load{})
	return s
}

func simName(table string) chsql.Name { return chsql.Name{Database: "d", Table: table} }

func simDefinition(t testing.TB, name, clause string) *view.Definition {
	t.Helper()
	c, err := parser.ParseClause(clause)
	require.NoError(t, err, clause)
	require.NoError(t, c.Validate(), clause)
	for i := range c.DependsOn {
		c.DependsOn[i] = c.DependsOn[i].In("d")
	}
	return &view.Definition{ID: view.ID(name), Name: simName(name), Refresh: c, Body: &view.Body{}}
}

func (s *sim) ids() []view.ID { return slices.Sorted(maps.Keys(s.defs)) }

func (s *sim) lookup(name chsql.Name) (scheduler.Stored, scheduler.Visibility) {
	for id, d := range s.defs {
		if d.Name == name && !s.states[id].Detached {
			return scheduler.Stored{Definition: d, State: s.states[id]}, scheduler.Visible
		}
	}
	return scheduler.Stored{}, scheduler.Missing
}

func (s *sim) view(id view.ID) scheduler.Stored {
	return scheduler.Stored{Definition: s.defs[id], State: s.states[id]}
}

func (s *sim) parent(name chsql.Name) (scheduler.Stored, bool) {
	stored, visibility := s.lookup(name)
	return stored, visibility == scheduler.Visible
}

func (s *sim) step(event scheduler.Event) {
	switch e := event.(type) {
	case scheduler.Define:
		s.defs[e.Definition.ID] = e.Definition
	case scheduler.Remove:
		delete(s.defs, e.View)
		delete(s.stored, e.View)
		delete(s.states, e.View)
		delete(s.held, e.View)
	case scheduler.Hold:
		s.held[e.View] = true
	case scheduler.Release:
		delete(s.held, e.View)
	case scheduler.Staged:
		s.flights[e.View].staged = true
	case scheduler.Finished:
		delete(s.flights, e.View)
	}
	started := false
	for _, action := range s.core.Step(s.now, event) {
		id, f := action.View, s.flights[action.View]
		switch action.Kind {
		case scheduler.Save:
			s.save(id)
		case scheduler.Start:
			s.must(f == nil, "%s overlaps itself", id)
			s.must(!s.held[id] && !s.states[id].Detached, "%s starts while held or detached", id)
			s.flights[id] = &flight{Attempt: *s.states[id].Attempt, def: s.defs[id], rebuild: s.states[id].Rebuild}
			s.checkGroupLimit(id)
			started = true
		case scheduler.Publish:
			s.must(f.staged && !f.aborted && !f.published && !s.held[id], "%s must not publish", id)
			f.published = true
		case scheduler.Abort:
			s.must((!f.published || f.inherited) && !f.aborted, "%s must not be aborted", id)
			f.aborted = true
		}
		s.observe(action)
	}
	s.check(started)
}

// must is require.True without the cost of t.Helper, which would be most of a run.
func (s *sim) must(ok bool, format string, args ...any) {
	if !ok {
		s.t.Helper()
		s.t.Fatalf(format, args...)
	}
}

func (s *sim) save(id view.ID) {
	state, ok := s.core.State(id)
	s.must(ok, "Save for the unknown view %s", id)
	text, err := json.Marshal(state)
	require.NoError(s.t, err)
	var decoded view.State
	require.NoError(s.t, json.Unmarshal(text, &decoded))
	s.stored[id], s.states[id] = text, decoded
}

// group is a view's group name, with the least database that its team has.
func (s *sim) group(d *view.Definition) string {
	name := d.Refresh.Settings.GroupName()
	if name == "" {
		return ""
	}
	team, least := []*view.Definition{d}, d.Name.Database
	for i := 0; i < len(team); i++ {
		for _, other := range s.defs {
			tied := other.Name.Database == team[i].Name.Database || other.Body.Definer == team[i].Body.Definer
			if tied && other.Refresh.Settings.GroupName() == name && !slices.Contains(team, other) {
				team, least = append(team, other), min(least, other.Name.Database)
			}
		}
	}
	return name + " of " + least
}

// running counts the places that are taken, in all and in a group. Dropped views
// have no state to tell by, so their attempts are counted apart.
func (s *sim) running(group string) (all, inGroup, dropped int) {
	for id := range s.flights {
		switch d := s.defs[id]; {
		case d == nil:
			dropped++
		case s.states[id].Status == view.Running:
			all++
			if s.group(d) == group {
				inGroup++
			}
		}
	}
	return all, inGroup, dropped
}

func (s *sim) groupLimit(group string) int {
	limit := 0
	for _, d := range s.defs {
		if given := d.Refresh.Settings.MaxConcurrency; s.group(d) == group && given > 0 {
			if limit == 0 || given < limit {
				limit = given
			}
		}
	}
	return max(1, limit)
}

func (s *sim) checkGroupLimit(id view.ID) {
	if group := s.group(s.defs[id]); group != "" {
		_, inGroup, _ := s.running(group)
		s.must(inGroup <= s.groupLimit(group), "%d run in group %s", inGroup, group)
	}
}

func (s *sim) check(started bool) {
	limit := s.options.MaxConcurrency
	if all, _, _ := s.running(""); started && limit > 0 {
		s.must(all <= limit, "%d run at once", all)
	}
	wake, waking := s.core.NextWake()
	s.must(!waking || wake.After(s.now), "the next wake, %v, is not after %v", wake, s.now)
	for id, d := range s.defs {
		state, _ := s.core.State(id)
		if !reflect.DeepEqual(state, s.states[id]) {
			require.Equal(s.t, s.states[id], state, "%s changed without a Save, or JSON lost something", id)
		}
		s.must((state.Attempt != nil) == (s.flights[id] != nil), "%s disagrees about its attempt", id)
		switch state.Status {
		case view.Queued:
			group := s.group(d)
			all, inGroup, dropped := s.running(group)
			full := limit > 0 && all+dropped >= limit || group != "" && (dropped > 0 || inGroup >= s.groupLimit(group))
			s.must(full || s.held[id], "%s waits while there is room", id)
		case view.Scheduled:
			s.must(state.NextRefresh.After(s.now) && waking && !wake.After(state.NextRefresh.Add(time.Microsecond)),
				"%s is due at %v, it is %v and the next wake is %v", id, state.NextRefresh, s.now, wake)
		case view.Running:
			s.must(state.Attempt != nil, "%s runs without an attempt", id)
		}
		s.must(state.Requested.IsZero() || state.Attempt != nil || state.Detached || state.Status == view.Queued,
			"%s ignores a request", id)
		if state.Attempt != nil {
			s.must(slices.Contains([]view.Status{view.Running, view.Paused, view.Queued}, state.Status), "%s is %s with an attempt", id, state.Status)
			s.must(state.Attempt.Serial == state.Serial, "%s has an old attempt", id)
		} else {
			s.must(!state.Detached || state.Status == view.Disabled, "%s is detached, and %s", id, state.Status)
		}
		s.must(state.Answered <= state.Asked, "%s has answered more than was asked", id)
		for _, b := range state.Backfills {
			s.must(!b.Next.Before(b.From) && !b.Next.After(b.To) && b.Number <= state.LastBackfill, "%s has a stray backfill %v", id, b)
		}
	}
}

func (s *sim) finish(id view.ID, r view.Result) {
	s.step(scheduler.Finished{View: id, Serial: s.flights[id].Serial, Result: r})
}

// result is what an attempt reports that has covered a range.
func (s *sim) result(id view.ID, outcome view.Outcome, r view.Range) view.Result {
	result := view.Result{Outcome: outcome, Range: r, Progress: view.Progress{WrittenRows: 1}}
	switch f := s.flights[id]; {
	case f.Rebuild == 0:
	case f.Partial && r.To.Equal(f.Range.To):
		result.Rebuilt.Aside = &view.Aside{}
	case f.rebuild.Keeps:
		result.Rebuilt.Keeps = true
	default:
		result.Range.From = cmp.Or(f.rebuild.Done.From, r.From)
		result.Rebuilt.From = result.Range.From
	}
	return result
}

// change is what the watcher does when it sees one.
func (s *sim) change(table chsql.Name) {
	for _, id := range s.ids() {
		if slices.Contains(s.states[id].Reads.Tables, table) && s.defs[id].Target() != table {
			s.step(scheduler.Changed{View: id, Table: table})
		}
	}
}

func (s *sim) stage(id view.ID) {
	s.step(scheduler.Staged{View: id, Serial: s.flights[id].Serial})
}

// advance lets time pass, with a Tick whenever the core asks for one.
func (s *sim) advance(to time.Time) {
	for wake, ok := s.core.NextWake(); ok && !wake.After(to); wake, ok = s.core.NextWake() {
		s.now = wake
		s.step(scheduler.Tick{})
	}
	s.now = to
}

// restart is kill -9 and a new process, which finds only what was saved. It
// returns the attempts that were under way, for the caller to finish.
func (s *sim) restart(stopped bool) []view.ID {
	load := scheduler.Load{Stopped: stopped}
	for _, id := range s.ids() {
		stored := scheduler.Stored{Definition: s.defs[id]}
		require.NoError(s.t, json.Unmarshal(s.stored[id], &stored.State))
		load.Views = append(load.Views, stored)
	}
	maps.DeleteFunc(s.flights, func(id view.ID, _ *flight) bool { return s.defs[id] == nil })
	underWay := slices.Sorted(maps.Keys(s.flights))
	for _, f := range s.flights {
		f.aborted, f.inherited = false, true
	}
	clear(s.held)
	s.options.Seed++
	s.core = scheduler.New(s.options)
	s.step(load)
	return underWay
}
