package dashboard

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/d2lang/dagro"
	"github.com/rivo/uniseg"
)

// Sizes are in pixels. A label is in a fixed-width font.
const (
	nodeHeight  = 42
	nodePadding = 28
	letterWidth = 7.9
	shortLabel  = 26
	margin      = 4
)

// drawing is a graph that is laid out.
type drawing struct {
	Width, Height float64
	Nodes         []node
	Edges         []edge
	Cut           bool
}

type node struct {
	*row
	Label               string
	X, Y, Width, Height float64
}

type edge struct {
	Path  string
	State state // the parent's
	// Inferred says that the child reads the parent without DEPENDS ON.
	Inferred bool
}

// draw gives nil for an empty graph.
func (g graph) draw() (*drawing, error) {
	if len(g.nodes) == 0 {
		return nil, nil
	}
	d := &drawing{Cut: g.cut}
	letters := len(neverRun)
	for i, label := range labels(g.nodes) {
		letters = max(letters, uniseg.StringWidth(label))
		d.Nodes = append(d.Nodes, node{row: &g.nodes[i], Label: label, Height: nodeHeight})
	}
	// With one width, the gaps between columns are free for edges to bend in.
	for i := range d.Nodes {
		d.Nodes[i].Width = nodePadding + letterWidth*float64(letters)
	}
	// The layout goes by order, so names give it one that a change of state leaves alone.
	byName := func(a, b int) int { return g.nodes[a].Name.Compare(g.nodes[b].Name) }
	order := make([]int, len(g.nodes))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, byName)
	slices.SortFunc(g.edges, func(a, b [2]int) int { return cmp.Or(byName(a[0], b[0]), byName(a[1], b[1])) })

	size := dagro.Attrs{"rankdir": "LR", "nodesep": 14, "ranksep": 64, "marginx": margin, "marginy": margin}
	layout := dagro.NewGraph(dagro.GraphOptions{Compound: true, Multigraph: true}).SetGraph(size)
	ids, places, routes := make([]string, len(order)), make([]dagro.Attrs, len(order)), make([]dagro.Attrs, len(g.edges))
	for rank, i := range order {
		ids[i], places[i] = strconv.Itoa(rank), dagro.Attrs{"width": d.Nodes[i].Width, "height": nodeHeight}
		layout.SetNode(ids[i], places[i])
	}
	for i, e := range g.edges {
		routes[i] = dagro.Attrs{}
		layout.SetEdge(ids[e[0]], ids[e[1]], routes[i], strconv.Itoa(i))
	}
	if err := dagro.Layout(layout); err != nil {
		return nil, fmt.Errorf("laying the graph out: %w", err)
	}

	number := func(a dagro.Attrs, name string) float64 { n, _ := a[name].(float64); return n }
	d.Width, d.Height = number(size, "width"), number(size, "height")
	// The layout's size leaves out edges that pass above or below every node.
	points, shift := make([][]dagro.Point, len(routes)), 0.0
	for i, route := range routes {
		points[i], _ = route["points"].([]dagro.Point)
		for _, p := range points[i] {
			shift, d.Width, d.Height = max(shift, margin-p.Y), max(d.Width, p.X+margin), max(d.Height, p.Y+margin)
		}
	}
	d.Height += shift
	for i := range d.Nodes {
		n := &d.Nodes[i]
		n.X, n.Y = number(places[i], "x")-n.Width/2, number(places[i], "y")-n.Height/2+shift
	}
	for i, e := range g.edges {
		for k := range points[i] {
			points[i][k].Y += shift
		}
		parent, child := d.Nodes[e[0]], d.Nodes[e[1]]
		d.Edges = append(d.Edges, edge{curve(points[i], parent, child), parent.State, !slices.Contains(child.Definition.Refresh.DependsOn, parent.Name)})
	}
	return d, nil
}

// curve is an SVG path that is level at each point. An edge from left to right,
// as all are outside a cycle, joins the middles of the sides and crosses columns straight.
func curve(points []dagro.Point, from, to node) string {
	if from.X+from.Width < to.X {
		route := []dagro.Point{{X: from.X + from.Width, Y: from.Y + from.Height/2}}
		for i := 2; i < len(points)-1; i += 2 { // the points are in columns and gaps by turns
			p := points[i]
			route = append(route, dagro.Point{X: p.X - from.Width/2, Y: p.Y}, dagro.Point{X: p.X + from.Width/2, Y: p.Y})
		}
		route = append(route, dagro.Point{X: to.X, Y: to.Y + to.Height/2})
		points = route
	}
	var path strings.Builder
	for i, p := range points {
		if i == 0 {
			fmt.Fprintf(&path, "M%.0f %.0f", p.X, p.Y)
			continue
		}
		middle := (points[i-1].X + p.X) / 2
		fmt.Fprintf(&path, "C%.0f %.0f %.0f %.0f %.0f %.0f", middle, points[i-1].Y, middle, p.Y, p.X, p.Y)
	}
	return path.String()
}

// labels are the names, shortened no further than keeps them apart.
func labels(nodes []row) []string {
	texts := make([]string, len(nodes))
	for length := shortLabel; ; length += 4 {
		seen, cut := map[string]bool{}, false
		for i, n := range nodes {
			texts[i] = shorten(n.Name.String(), length)
			seen[texts[i]], cut = true, cut || texts[i] != n.Name.String()
		}
		if len(seen) == len(nodes) || !cut {
			return texts
		}
	}
}

// shorten keeps both ends of a long name, since either may be what tells it apart.
func shorten(name string, length int) string {
	letters := []rune(name)
	if len(letters) <= length {
		return name
	}
	return string(letters[:length/2-1]) + "…" + string(letters[len(letters)-length/2:])
}
