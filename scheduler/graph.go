package scheduler

import (
	"cmp"
	"maps"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// node is a name that a view has, or that one depends on.
type node struct {
	owners   []*entry // two only halfway through an exchange of names
	children []*entry
}

// owner is the view that dependents find under the name, or nil.
func (n *node) owner() *entry {
	for _, e := range slices.Backward(n.owners) {
		if !e.Detached {
			return e
		}
	}
	return nil
}

// heirs lists the views that keep a name which another has given up.
func (n *node) heirs() []*entry {
	if n == nil {
		return nil
	}
	return slices.Clone(n.owners)
}

// graph links views by DEPENDS ON, which goes by name.
type graph struct {
	nodes map[chsql.Name]*node
	// cycles gives the views that lie on a cycle, and a number that those of one
	// cycle share.
	cycles map[*entry]int
}

func (g *graph) node(name chsql.Name) *node {
	n := g.nodes[name]
	if n == nil {
		n = &node{}
		g.nodes[name] = n
	}
	return n
}

// circles reports whether two views lie on one cycle.
func (g *graph) circles(a, b *entry) bool { return g.cycles[a] != 0 && g.cycles[a] == g.cycles[b] }

func (g *graph) link(e *entry) {
	e.node = g.node(e.def.Name)
	e.node.owners = append(e.node.owners, e)
	for _, name := range e.def.Refresh.DependsOn {
		parent := g.node(name)
		parent.children = append(parent.children, e)
		e.parents = append(e.parents, parent)
	}
}

func (g *graph) unlink(e *entry) {
	if e.node == nil {
		return
	}
	leave := func(name chsql.Name, n *node, list *[]*entry) {
		*list = slices.DeleteFunc(*list, func(other *entry) bool { return other == e })
		if len(n.owners)+len(n.children) == 0 {
			delete(g.nodes, name)
		}
	}
	leave(e.def.Name, e.node, &e.node.owners)
	for i, parent := range e.parents {
		leave(e.def.Refresh.DependsOn[i], parent, &parent.children)
	}
	e.node, e.parents = nil, nil
}

// findCycles renews cycles after the links of some views have changed. It
// returns the views that were or are on one.
func (g *graph) findCycles(changed []*entry) []*entry {
	byNumber := func(a, b *entry) int { return cmp.Compare(a.number, b.number) }
	old := slices.SortedFunc(maps.Keys(g.cycles), byNumber)
	search := cycleSearch{low: map[*entry]int{}, cycles: map[*entry]int{}}
	for _, e := range slices.Concat(changed, old) {
		if len(e.parents) > 0 && len(e.node.children) > 0 {
			search.visit(e)
		}
	}
	g.cycles = search.cycles
	return append(old, slices.SortedFunc(maps.Keys(g.cycles), byNumber)...)
}

// cycleSearch is Tarjan's search for strongly connected components.
type cycleSearch struct {
	low    map[*entry]int
	stack  []*entry
	cycles map[*entry]int
}

func (s *cycleSearch) visit(e *entry) int {
	const done = 1 << 30
	if low, ok := s.low[e]; ok {
		return low
	}
	order, depth := len(s.low)+1, len(s.stack)
	s.low[e] = order
	s.stack = append(s.stack, e)
	cyclic := false
	for _, n := range e.parents {
		if parent := n.owner(); parent != nil {
			low := s.visit(parent)
			s.low[e] = min(s.low[e], low)
			cyclic = cyclic || low != done
		}
	}
	if s.low[e] < order {
		return s.low[e]
	}
	for _, member := range s.stack[depth:] {
		s.low[member] = done
		if cyclic {
			s.cycles[member] = order
		}
	}
	s.stack = s.stack[:depth]
	return done
}
