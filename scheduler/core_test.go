package scheduler_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler"
)

func (s *sim) create(name, clause string, empty bool) {
	s.step(scheduler.Define{Definition: simDefinition(s.t, name, clause), Empty: empty})
}

func (s *sim) succeed(id view.ID) {
	s.stage(id)
	s.finish(id, view.Result{Outcome: view.Success})
}

func (s *sim) collect(kind scheduler.ActionKind) *[]scheduler.Action {
	var actions []scheduler.Action
	s.observe = func(a scheduler.Action) {
		if a.Kind == kind {
			actions = append(actions, a)
		}
	}
	return &actions
}

func TestRandomizeSpreadsEvenlyAndSurvivesARestart(t *testing.T) {
	s := newSim(t, scheduler.Options{Seed: 7})
	for i := range 120 {
		s.create(fmt.Sprint("v", i), "EVERY 1 HOUR RANDOMIZE FOR 3 MINUTE", true)
	}
	slot := s.now.Add(time.Hour)
	before, thirds := map[view.ID]time.Time{}, [3]int{}
	for id, state := range s.states {
		before[id] = state.NextRefresh
		require.WithinDuration(t, slot, state.NextRefresh, 90*time.Second)
		thirds[state.NextRefresh.Sub(slot.Add(-90*time.Second))/time.Minute]++
	}
	assert.InDeltaSlice(t, []int{40, 40, 40}, thirds[:], 15)

	s.restart(false)
	s.advance(slot.Add(90 * time.Second))
	for id, at := range before {
		assert.Equal(t, at, s.flights[id].Started)
		assert.Equal(t, slot, s.flights[id].Slot)
	}
}

func TestSkipsAfterALongDowntimeAreBounded(t *testing.T) {
	s := newSim(t, scheduler.Options{})
	s.create("v", "EVERY 1 SECOND SETTINGS catch_up = 1, skip_update_after_seconds = 5", true)
	logs := s.collect(scheduler.Log)
	s.now = s.now.AddDate(1, 0, 0)
	s.restart(false)
	require.Len(t, *logs, 20)
	last := (*logs)[19].Entry
	assert.Equal(t, s.now.Add(-6*time.Second), last.Slot)
	assert.Contains(t, last.Reason, "every slot since 2030-01-07 10:00:20")
	assert.Equal(t, s.now.Add(-5*time.Second), s.flights["v"].Slot)
}

func TestAViewWithNothingToDoDoesNotSpin(t *testing.T) {
	for _, schedule := range []string{
		"AFTER 0 SECOND SETTINGS", "AFTER 1 SECOND RANDOMIZE FOR 1 MINUTE SETTINGS", "EVERY 1 SECOND SETTINGS catch_up = 1,",
	} {
		s := newSim(t, scheduler.Options{})
		logs := s.collect(scheduler.Log)
		d := simDefinition(t, "v", schedule+" start_from = '2040-01-01' APPEND")
		d.Body.Incremental = true
		s.step(scheduler.Define{Definition: d})
		s.advance(s.now.Add(10 * time.Second))
		s.now = s.now.AddDate(1, 0, 0)
		s.restart(false)
		assert.Empty(t, s.flights, schedule)
		assert.LessOrEqual(t, len(*logs), 31, schedule)
	}
}

func TestWaitingViewsAreNotSavedAgain(t *testing.T) {
	s := newSim(t, scheduler.Options{MaxConcurrency: 1})
	for i := range 50 {
		s.create(fmt.Sprint("v", i), "EVERY 1 SECOND", false)
	}
	saves := s.collect(scheduler.Save)
	s.advance(s.now.Add(time.Minute))
	s.step(scheduler.Control{Verb: view.Start, Views: s.ids()})
	s.succeed("v0")
	assert.Equal(t, []scheduler.Action{{Kind: scheduler.Save, View: "v0"}, {Kind: scheduler.Save, View: "v1"}}, *saves)
}

func TestAStoredCancelOrStopOutlivesARestart(t *testing.T) {
	for _, verb := range []view.Verb{view.Cancel, view.Stop} {
		for outcome, exception := range map[view.Outcome]string{view.Interrupted: "cancelled", view.Success: ""} {
			s := newSim(t, scheduler.Options{})
			s.create("v", "EVERY 1 DAY", false)
			s.step(scheduler.Control{Verb: verb, Views: s.ids()})
			s.restart(false)
			s.finish("v", view.Result{Outcome: outcome})
			assert.Empty(t, s.flights)
			assert.Equal(t, exception, s.states["v"].Exception)
		}
	}
}

func TestStrayEventsAreIgnored(t *testing.T) {
	s := newSim(t, scheduler.Options{})
	s.create("v", "EVERY 1 DAY", false)
	for _, event := range []scheduler.Event{
		scheduler.Staged{View: "v", Serial: 9}, scheduler.Finished{View: "v", Serial: 9}, scheduler.Finished{View: "x", Serial: 1},
		scheduler.Remove{View: "x"}, scheduler.Control{Verb: view.Stop, Views: []view.ID{"x"}},
		scheduler.Backfill{View: "v", Range: view.Range{To: s.now}},
	} {
		assert.Empty(t, s.core.Step(s.now, event), "%+v", event)
	}
}

func TestAnUnusableClauseStopsOnlyItsView(t *testing.T) {
	s := newSim(t, scheduler.Options{})
	d := simDefinition(t, "v", "EVERY 1 DAY")
	d.Refresh.Settings.Timezone = "Mars/Olympus"
	s.step(scheduler.Define{Definition: d})
	assert.Empty(t, s.flights)
	assert.Contains(t, scheduler.Explain(scheduler.Stored{Definition: d, State: s.states["v"]}, s.lookup, s.now), "Mars/Olympus")
}

func TestExplainRevealsNothingOfAHiddenView(t *testing.T) {
	s := newSim(t, scheduler.Options{})
	s.create("secret", "EVERY 1 DAY SETTINGS max_retries = 0", false)
	s.create("hidden", "DEPENDS ON secret", false)
	s.create("mine", "DEPENDS ON hidden", false)
	s.finish("secret", view.Result{Outcome: view.Failed, Exception: "two\nlines" + strings.Repeat("é", 1000)})
	mine, _ := s.lookup(simName("mine"))

	open := scheduler.Explain(mine, s.lookup, s.now)
	assert.Contains(t, open, "d.secret, which failed")
	assert.Contains(t, open, "two lines")
	assert.True(t, strings.HasSuffix(open, "é..."), open)
	for ofMine, want := range map[scheduler.Visibility]string{scheduler.Visible: "d.hidden", scheduler.Listed: "a dependency that you may not see"} {
		assert.Equal(t, "The view waits for "+want+".", scheduler.Explain(mine, func(name chsql.Name) (scheduler.Stored, scheduler.Visibility) {
			if name == mine.Definition.Name {
				return mine, ofMine
			}
			stored, _ := s.lookup(name)
			return stored, scheduler.Hidden
		}, s.now))
	}
}

func TestExplainPicksTheParentInTrouble(t *testing.T) {
	s := newSim(t, scheduler.Options{})
	s.create("fine", "EVERY 1 DAY", false)
	s.create("v0", "EVERY 1 DAY", true)
	s.step(scheduler.Control{Verb: view.Stop, Views: []view.ID{"v0"}})
	for i := 1; i <= 100; i++ {
		s.create(fmt.Sprint("v", i), fmt.Sprint("DEPENDS ON fine, v", i-1), false)
	}
	lookups := 0
	explain := func(name string) string {
		v, _ := s.lookup(simName(name))
		return scheduler.Explain(v, func(n chsql.Name) (scheduler.Stored, scheduler.Visibility) {
			lookups++
			return s.lookup(n)
		}, s.now)
	}
	assert.NotEmpty(t, explain("v100"))
	assert.Less(t, lookups, 70)
	assert.Equal(t, "The view waits for d.v9, which through 8 more views waits for d.v0, which is stopped until SYSTEM START VIEW.",
		explain("v10"))
}
