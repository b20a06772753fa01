package project

import (
	"cmp"
	"maps"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/proxy/control/deploy"
)

// graph has, for each view, the views that it depends on or whose tables it reads.
type graph struct {
	parents, children map[chsql.Name][]chsql.Name
	levels            map[chsql.Name]int
}

func newGraph(views map[chsql.Name]deploy.View) *graph {
	g := &graph{parents: map[chsql.Name][]chsql.Name{}, children: map[chsql.Name][]chsql.Name{}, levels: map[chsql.Name]int{}}
	names, writers := slices.SortedFunc(maps.Keys(views), chsql.Name.Compare), map[chsql.Name][]chsql.Name{}
	for _, name := range names {
		if writers[name] = append(writers[name], name); views[name].Target != name {
			writers[views[name].Target] = append(writers[views[name].Target], name)
		}
	}
	for _, name := range names {
		for _, need := range views[name].Needs {
			for _, parent := range writers[need] {
				if parent != name {
					g.parents[name], g.children[parent] = append(g.parents[name], parent), append(g.children[parent], name)
				}
			}
		}
	}
	for _, name := range names {
		g.level(name)
	}
	return g
}

// level is above those of all parents, but for one on each cycle.
func (g *graph) level(name chsql.Name) int {
	if level, known := g.levels[name]; known {
		return level
	}
	level := 0
	g.levels[name] = -1
	for _, parent := range g.parents[name] {
		level = max(level, g.level(parent)+1)
	}
	g.levels[name] = level
	return level
}

func (g *graph) compare(a, b chsql.Name) int {
	return cmp.Or(cmp.Compare(g.levels[a], g.levels[b]), a.Compare(b))
}

// downstream are all descendants of some views, parents first.
func (g *graph) downstream(names ...chsql.Name) []chsql.Name {
	seen := map[chsql.Name]bool{}
	for pending := slices.Clone(names); len(pending) > 0; pending = pending[1:] {
		for _, child := range g.children[pending[0]] {
			if !seen[child] {
				seen[child], pending = true, append(pending, child)
			}
		}
	}
	return slices.SortedFunc(maps.Keys(seen), g.compare)
}
