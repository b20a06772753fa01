package scheduler

import (
	"cmp"
	"maps"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// node is a name that a view has or depends on; or a table that one writes or reads.
type node struct {
	name     chsql.Name
	owners   []*entry // of a name, two only halfway through an exchange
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

// links is a view's place in a graph.
type links struct {
	node    *node
	parents []*node
}

// graph links views by names.
type graph struct {
	nodes map[chsql.Name]*node
	// above gives the views from which a cycle could come to one.
	above func(*entry) []*entry
	// cycles gives the views that lie on a cycle, and a number that those of one
	// cycle share.
	cycles map[*entry]int
}

func (g *graph) node(name chsql.Name) *node {
	n := g.nodes[name]
	if n == nil {
		n = &node{name: name}
		g.nodes[name] = n
	}
	return n
}

// circles reports whether two views lie on one cycle.
func (g *graph) circles(a, b *entry) bool { return g.cycles[a] != 0 && g.cycles[a] == g.cycles[b] }

func (g *graph) link(e *entry, own chsql.Name, parents []chsql.Name) (l links) {
	l.node = g.node(own)
	l.node.owners = append(l.node.owners, e)
	for _, name := range parents {
		parent := g.node(name)
		parent.children = append(parent.children, e)
		l.parents = append(l.parents, parent)
	}
	return l
}

func (g *graph) unlink(e *entry, l *links) {
	if l.node == nil {
		return
	}
	leave := func(n *node, list *[]*entry) {
		*list = slices.DeleteFunc(*list, func(other *entry) bool { return other == e })
		if len(n.owners)+len(n.children) == 0 {
			delete(g.nodes, n.name)
		}
	}
	leave(l.node, &l.node.owners)
	for _, parent := range l.parents {
		leave(parent, &parent.children)
	}
	*l = links{}
}

// declared are the views in DEPENDS ON that are there.
func (e *entry) declared() (parents []*entry) {
	for _, n := range e.parents {
		if parent := n.owner(); parent != nil {
			parents = append(parents, parent)
		}
	}
	return parents
}

func byNumber(a, b *entry) int { return cmp.Compare(a.number, b.number) }

// findCycles renews cycles after the links of some views have changed. It
// returns the views that were or are on one.
func (g *graph) findCycles(changed []*entry) []*entry {
	old := slices.SortedFunc(maps.Keys(g.cycles), byNumber)
	search := cycleSearch{above: g.above, low: map[*entry]int{}, cycles: map[*entry]int{}}
	for _, e := range slices.Concat(changed, old) {
		if e.hasChildren() {
			search.visit(e)
		}
	}
	g.cycles = search.cycles
	return append(old, slices.SortedFunc(maps.Keys(g.cycles), byNumber)...)
}

// cycleSearch is Tarjan's search for strongly connected components.
type cycleSearch struct {
	above  func(*entry) []*entry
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
	for _, parent := range s.above(e) {
		low := s.visit(parent)
		s.low[e] = min(s.low[e], low)
		cyclic = cyclic || low != done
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
