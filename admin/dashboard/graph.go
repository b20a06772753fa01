package dashboard

import (
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// A larger graph is slow to lay out, and nobody could read it.
const (
	maxNodes     = 80
	edgesPerNode = 2
)

// family is who depends on whom, or reads whom, as far as the user may know.
type family struct {
	rows              map[chsql.Name]*row
	parents, children map[chsql.Name][]chsql.Name
}

func newFamily(rows []row) family {
	f := family{map[chsql.Name]*row{}, map[chsql.Name][]chsql.Name{}, map[chsql.Name][]chsql.Name{}}
	for i, r := range rows {
		if f.rows[r.Name] = &rows[i]; r.Defined {
			f.parents[r.Name] = slices.Compact(slices.SortedFunc(slices.Values(slices.Concat(r.Definition.Refresh.DependsOn, r.Facts().ReadsViews)), chsql.Name.Compare))
		}
		for _, parent := range f.parents[r.Name] {
			f.children[parent] = append(f.children[parent], r.Name)
		}
	}
	return f
}

// graph is the part of a family that is drawn.
type graph struct {
	nodes []row
	edges [][2]int // from parent to child
	cut   bool
}

// around takes each wanted view in turn, with all that it depends on and all that
// depends on it, until the graph is full. Views without relatives are left out.
func (f family) around(wanted []row, limit int) graph {
	var g graph
	index := map[chsql.Name]int{}
	add := func(name chsql.Name) bool {
		if _, ok := index[name]; ok {
			return true
		}
		if len(g.nodes) == limit {
			g.cut = true
			return false
		}
		node := row{Name: name, State: unknown}
		if r := f.rows[name]; r != nil {
			node = *r
		}
		index[name], g.nodes = len(g.nodes), append(g.nodes, node)
		return true
	}
	walk := func(from chsql.Name, next map[chsql.Name][]chsql.Name, seen map[chsql.Name]bool) {
		for queue := []chsql.Name{from}; len(queue) > 0; queue = queue[1:] {
			if name := queue[0]; !seen[name] && add(name) {
				seen[name], queue = true, append(queue, next[name]...)
			}
		}
	}
	above, below := map[chsql.Name]bool{}, map[chsql.Name]bool{}
	for _, r := range wanted {
		if len(f.parents[r.Name])+len(f.children[r.Name]) > 0 {
			walk(r.Name, f.parents, above)
			walk(r.Name, f.children, below)
		}
	}
	for child, node := range g.nodes {
		for _, name := range f.parents[node.Name] {
			switch parent, ok := index[name]; {
			case !ok:
			case len(g.edges) == edgesPerNode*limit:
				g.cut = true
			default:
				g.edges = append(g.edges, [2]int{parent, child})
			}
		}
	}
	return g
}
