package scheduler_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/chrefresh/chrefresh/integration/testbed"
	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler"
)

// fleet is a core with many views, and attempts that take no time.
type fleet struct {
	core    *scheduler.Core
	views   []scheduler.Stored
	now     time.Time
	pending []scheduler.Event
}

// fleetViews makes hourly views with slots all over the hour. Of every ten, one
// is AFTER, one is randomised, two are in groups, and one depends on another.
func fleetViews(n int, now time.Time) []scheduler.Stored {
	random := rand.New(rand.NewPCG(1, 1))
	views, body := make([]scheduler.Stored, n), &view.Body{}
	for i := range views {
		d := &view.Definition{ID: view.ID(fmt.Sprintf("%036d", i)), Name: simName(fmt.Sprint("v", i)), Body: body}
		offset := random.Int64N(3600)
		d.Refresh.Schedule = view.Schedule{Kind: view.Every, Period: view.Interval{Seconds: 3600}, Offset: view.Interval{Seconds: offset}}
		served := now
		switch i % 10 {
		case 1:
			d.Refresh.Schedule = view.Schedule{Kind: view.After, Period: view.Interval{Seconds: 3600}}
			served = now.Add(-time.Duration(offset) * time.Second)
		case 2:
			d.Refresh.Schedule.Spread.Seconds = 60
		case 3, 4:
			d.Refresh.Settings = view.Settings{Group: fmt.Sprint("g", i%100), Priority: new(random.Int64N(5))}
		case 5:
			d.Refresh.Schedule = views[i-1].Definition.Refresh.Schedule
			d.Refresh.DependsOn = []chsql.Name{views[i-1].Definition.Name}
		}
		views[i] = scheduler.Stored{Definition: d, State: view.State{Status: view.Scheduled, Served: served, Salt: random.Uint64()}}
	}
	return views
}

func heapInUse() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// newFleet also gives the bytes that each view takes in the core, beside its definition.
func newFleet(n int) (f *fleet, bytesPerView float64) {
	f = &fleet{now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	f.views = fleetViews(n, f.now)
	before := heapInUse()
	f.core = scheduler.New(scheduler.Options{MaxConcurrency: 16})
	f.pending = append(f.pending, scheduler.Load{Views: f.views})
	f.run(3 * n)
	return f, (heapInUse() - before) / float64(n)
}

// run plays events as the loop would, reading each state that is to be saved.
func (f *fleet) run(events int) (refreshes int) {
	for range events {
		var event scheduler.Event = scheduler.Tick{}
		if last := len(f.pending) - 1; last >= 0 {
			event, f.pending = f.pending[last], f.pending[:last]
		} else {
			f.now, _ = f.core.NextWake()
		}
		for _, action := range f.core.Step(f.now, event) {
			if action.Kind == scheduler.Log {
				refreshes++
				continue
			}
			switch state, _ := f.core.State(action.View); action.Kind {
			case scheduler.Start:
				f.pending = append(f.pending, scheduler.Staged{View: action.View, Serial: state.Attempt.Serial})
			case scheduler.Publish:
				f.pending = append(f.pending, scheduler.Finished{
					View: action.View, Serial: state.Attempt.Serial, Result: view.Result{Outcome: view.Success},
				})
			}
		}
	}
	return refreshes
}

// BenchmarkScale compares a million views with ten thousand. Each refresh counts
// as two events, Staged and Finished. Ticks are paid for but not counted: the
// large fleet needs fewer, and counting them would flatter the small one.
func BenchmarkScale(b *testing.B) {
	const events = 3_000_000
	measure := func(n int) (nanosPerEvent, bytesPerView float64) {
		f, bytes := newFleet(n)
		start := time.Now()
		refreshes := f.run(events)
		return float64(time.Since(start)) / float64(2*refreshes), bytes
	}
	for b.Loop() {
		small, _ := measure(10_000)
		large, bytes := measure(1_000_000)
		figures := testbed.NewFigures(b, "simulation", "simulated views", "events a second", "bytes for each view")
		figures.Row("10,000 | %.0f | ", 1e9/small)
		figures.Row("1,000,000 | %.0f | %.0f", 1e9/large, bytes)
	}
}

func BenchmarkLoad10k(b *testing.B) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	views := fleetViews(10_000, now)
	for b.Loop() {
		scheduler.New(scheduler.Options{}).Step(now, scheduler.Load{Views: views})
	}
}

// BenchmarkExplain10k explains views that all wait, in chains of four, for one that failed.
func BenchmarkExplain10k(b *testing.B) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	views, byName := fleetViews(10_000, now), map[chsql.Name]scheduler.Stored{}
	for i := range views {
		v := &views[i]
		v.State = view.State{Status: view.Scheduled, Failing: true, Exception: "Code: 60. Unknown table", NextRefresh: now}
		if i%4 != 0 {
			v.Definition.Refresh.DependsOn = []chsql.Name{views[i-1].Definition.Name}
			v.State = view.State{Status: view.WaitingForDependencies, WaitsFor: 1}
		}
		byName[v.Definition.Name] = *v
	}
	lookup := func(name chsql.Name) (scheduler.Stored, scheduler.Visibility) { return byName[name], scheduler.Visible }
	for b.Loop() {
		for _, v := range views {
			scheduler.Explain(v, lookup, now)
		}
	}
}
