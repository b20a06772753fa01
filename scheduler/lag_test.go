package scheduler_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler"
)

// TestRandomGraphsKeepOneAge has views with lags read each other at random, under sources that keep changing.
func TestRandomGraphsKeepOneAge(t *testing.T) {
	for seed := range uint64(14) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g := newFlow(t, seed)
			for range 400 {
				g.pass(true)
			}
			for id, d := range g.defs {
				g.must(d.Refresh.Settings.Downstream || g.has[id][id] >= 2, "%s starves: %+v", id, g.states[id])
			}
			for range 300 {
				g.pass(false)
			}
			for id, d := range g.defs {
				for source, version := range g.has[id] {
					g.must(d.Refresh.Settings.Downstream || version == g.has[source][source], "%s lacks a change of %s: %s", id, source, g.stored)
				}
			}
			_, waking := g.core.NextWake()
			g.must(len(g.flights) == 0 && waking, "it does not come to rest")
		})
	}
}

// ages says which version of each table and view some rows were made from.
type ages map[view.ID]int

type flow struct {
	*sim
	random       *rand.Rand
	sources      []view.ID
	has, reading map[view.ID]ages
	takes        map[view.ID]time.Duration
}

func newFlow(t *testing.T, seed uint64) *flow {
	g := &flow{random: rand.New(rand.NewPCG(seed, 2)), has: map[view.ID]ages{}, reading: map[view.ID]ages{}, takes: map[view.ID]time.Duration{}}
	g.sim = newSim(t, scheduler.Options{MaxConcurrency: g.random.IntN(4)})
	g.observe = g.watch
	for i := range 7 {
		id, reads := view.ID(fmt.Sprint("v", i)), view.Reads{}
		for _, parent := range g.ids() {
			if g.random.IntN(i) < 2 {
				reads.Tables = append(reads.Tables, simName(string(parent)))
			}
		}
		if len(reads.Tables) == 0 || g.random.IntN(4) == 0 {
			g.sources = append(g.sources, "s"+id)
			reads.Tables, g.has["s"+id] = append(reads.Tables, simName(string("s"+id))), ages{"s" + id: 0}
		}
		g.takes[id], g.has[id] = time.Duration(g.random.IntN(4))*time.Second, ages{id: 0}
		clause := "EVERY 1 YEAR SETTINGS target_lag = " + oneOf(g.random, "2", "10", "40", "'downstream'")
		g.step(scheduler.Define{Definition: simDefinition(t, string(id), clause), Reads: &reads, Empty: true})
	}
	return g
}

func (g *flow) watch(action scheduler.Action) {
	if action.Kind != scheduler.Start {
		return
	}
	id := action.View
	read := ages{id: g.has[id][id] + 1}
	for _, table := range g.states[id].Reads.Tables {
		for source, version := range g.has[view.ID(table.Table)] {
			other, twice := read[source]
			g.must(!twice || other == version, "%s reads %s at the ages %d and %d", id, source, other, version)
			read[source] = version
		}
	}
	g.reading[id] = read
}

// pass lets a second go by.
func (g *flow) pass(changes bool) {
	g.advance(g.now.Add(time.Second))
	if source := oneOf(g.random, g.sources...); changes && g.random.IntN(3) > 0 {
		g.has[source][source]++
		g.change(simName(string(source)))
	}
	if changes && g.random.IntN(100) == 0 {
		for _, id := range g.restart(false) {
			g.finish(id, view.Result{Outcome: view.Interrupted})
		}
	}
	for _, id := range slices.Sorted(maps.Keys(g.flights)) {
		if g.now.Sub(g.flights[id].Started) < g.takes[id] {
			continue
		}
		if changes && g.random.IntN(30) == 0 {
			g.finish(id, view.Result{Outcome: view.Failed})
			continue
		}
		g.stage(id)
		g.has[id] = g.reading[id]
		g.finish(id, g.result(id, view.Success, view.Range{}))
	}
}
