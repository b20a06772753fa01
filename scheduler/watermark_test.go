package scheduler_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler"
)

// sums is a table: an amount for each time, in Unix seconds.
type sums map[int64]int

// rollUp sums the rows of a range into buckets of a size.
func (s sums) rollUp(r view.Range, size int64) sums {
	out := sums{}
	for at, amount := range s {
		if r.From.Unix() <= at && at < r.To.Unix() {
			out[at-at%size] += amount
		}
	}
	return out
}

// pipeline has a source that is rolled up by the minute and that again by five,
// and a second source, never late, whose rows are appended.
type pipeline struct {
	*sim
	random *rand.Rand
	tables map[view.ID]sums
	read   map[view.ID]sums // by each attempt, at its start
}

type rollUpStep struct {
	source view.ID
	size   int64
}

func stepOf(id view.ID) rollUpStep {
	return map[view.ID]rollUpStep{"minutes": {"events", 60}, "fives": {"minutes", 300}, "copy": {"log", 1}}[id]
}

// TestIncrementalViewsEqualAFullRecompute runs incremental views on model tables
// through late rows, deletes, failures, stops, restarts and lagging sources.
func TestIncrementalViewsEqualAFullRecompute(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			p := newPipeline(t, seed)
			for range 400 {
				p.disturb()
			}
			p.step(scheduler.Control{Verb: view.Start, Views: p.ids()})
			end := p.now
			for range 30 {
				for len(p.flights) > 0 {
					p.progress(false)
				}
				p.advance(p.now.Add(time.Minute))
			}
			all := view.Range{From: time.Unix(0, 0), To: p.now}
			for _, id := range p.ids() {
				require.True(t, p.states[id].Watermark.After(end), id)
			}
			require.Equal(t, p.tables["events"].rollUp(all, 60), p.tables["minutes"])
			require.Equal(t, p.tables["events"].rollUp(all, 300), p.tables["fives"])
			require.Equal(t, p.tables["log"], p.tables["copy"])
		})
	}
}

func newPipeline(t *testing.T, seed uint64) *pipeline {
	p := &pipeline{
		random: rand.New(rand.NewPCG(seed, 2)), read: map[view.ID]sums{},
		tables: map[view.ID]sums{"events": {}, "log": {}, "minutes": {}, "fives": {}, "copy": {}},
	}
	p.sim = newSim(t, scheduler.Options{MaxConcurrency: p.random.IntN(3), Seed: seed})
	p.observe = p.watch
	pick := func(items ...string) string { return oneOf(p.random, items...) }
	more := func() string {
		return pick("", ", delay = 20") + pick("", ", catch_up = 1") + pick("", ", start_from = '2030-01-07 09:30:00', max_step = 200")
	}
	schedule := func() string {
		return pick("EVERY 40 SECOND", "EVERY 2 MINUTE RANDOMIZE FOR 1 MINUTE", "AFTER 1 MINUTE")
	}
	// A refresh that has spent its retries is made good by the next. A backfill
	// is not, so those views retry without end.
	ranged := " SETTINGS max_retries = -1, range_column = 't', "
	for _, v := range [][2]string{
		{"minutes", schedule() + ranged + "align = 60, lookback = 150" + more()},
		{"fives", pick("", schedule()) + " DEPENDS ON minutes" + ranged + "align = 300" + more()},
		{"copy", schedule() + " SETTINGS align = " + pick("1", "60", "300") + more() + " APPEND"},
	} {
		d := simDefinition(t, v[0], v[1])
		d.Body.Incremental = true
		p.step(scheduler.Define{Definition: d})
	}
	return p
}

func (p *pipeline) watch(action scheduler.Action) {
	if action.Kind != scheduler.Start {
		return
	}
	id := action.View
	f, source := p.flights[id], stepOf(id).source
	p.read[id] = maps.Clone(p.tables[source])
	p.must(f.Range.From.Before(f.Range.To), "%s has an empty range", id)
	p.must(!f.Backfill || !f.Range.To.After(p.states[id].Watermark), "a backfill of %s passes the watermark", id)
	p.must(p.defs[source] == nil || !f.Range.To.After(p.states[source].Watermark), "%s passes its parent", id)
}

func (p *pipeline) disturb() {
	now := p.now.Unix()
	switch n := p.random.IntN(100); {
	case n < 12:
		p.tables["log"][now+1]++
		p.tables["events"][now+1]++
	case n < 15: // a late row that lookback must find, even after an attempt under way
		p.tables["events"][now-p.random.Int64N(150)]++
	case n < 19:
		at := now - p.random.Int64N(now-time.Date(2030, 1, 7, 9, 30, 0, 0, time.UTC).Unix())
		if times := slices.Sorted(maps.Keys(p.tables["events"])); len(times) > 0 && n < 17 {
			at = oneOf(p.random, times...)
			delete(p.tables["events"], at)
		} else {
			p.tables["events"][at]++
		}
		p.step(scheduler.Backfill{View: "minutes", Range: view.Range{From: time.Unix(at-p.random.Int64N(2)*400, 0), To: time.Unix(at+1, 0)}})
	case n < 27:
		verb := oneOf(p.random, view.Refresh, view.Stop, view.Pause, view.Start, view.Start, view.Start)
		p.step(scheduler.Control{Verb: verb, Views: []view.ID{oneOf(p.random, p.ids()...)}})
	case n < 30:
		p.now = p.now.Add(time.Duration(p.random.IntN(300)) * time.Second)
		for _, id := range p.restart(false) {
			if p.flights[id].published {
				p.publish(id)
			} else {
				p.finish(id, view.Result{Outcome: view.Interrupted})
			}
		}
	case n < 45:
		p.advance(p.now.Add(time.Duration(p.random.IntN(40_000)) * time.Millisecond))
	case len(p.flights) > 0:
		p.progress(true)
	}
}

func (p *pipeline) progress(trouble bool) {
	id := oneOf(p.random, slices.Sorted(maps.Keys(p.flights))...)
	f := p.flights[id]
	switch {
	case f.aborted:
		p.finish(id, view.Result{Outcome: view.Cancelled})
	case f.published:
		p.publish(id)
	case trouble && p.random.IntN(6) == 0:
		p.finish(id, view.Result{Outcome: view.Failed})
	case !f.staged:
		complete := p.now
		if trouble && p.random.IntN(3) == 0 {
			complete = complete.Add(-time.Duration(p.random.IntN(200_000)) * time.Millisecond)
		}
		if r, ok := f.def.Limit(f.Attempt, p.states[id].Watermark, complete); ok {
			f.Range = r
			p.stage(id)
		} else {
			p.finish(id, view.Result{Outcome: view.Skipped})
		}
	}
}

func (p *pipeline) publish(id view.ID) {
	f, table, before := p.flights[id], p.tables[id], p.states[id].Watermark
	if !f.def.Refresh.Append {
		maps.DeleteFunc(table, func(at int64, _ int) bool { return f.Range.From.Unix() <= at && at < f.Range.To.Unix() })
	}
	for at, amount := range p.read[id].rollUp(f.Range, stepOf(id).size) {
		table[at] += amount
	}
	p.finish(id, view.Result{Outcome: view.Success, Range: f.Range})
	want := f.Range.To
	if f.Backfill {
		want = before
	}
	got := p.states[id].Watermark
	p.must(got.Equal(want) && !got.Before(before), "the watermark of %s went from %v to %v, not %v", id, before, got, want)
}
