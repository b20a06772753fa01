package proof

import (
	"regexp"
	"slices"
	"strings"
)

// node is a line of EXPLAIN QUERY TREE: a node of the tree, or the label of some of its children.
// That text is no stable interface, so what is not known here is never taken for harmless.
type node struct {
	kind, id string
	text     string // what follows the id, or all of a label
	children []*node

	// A TABLE has one of these two, once it is looked up.
	table *table
	view  *node
}

var (
	nodeLine  = regexp.MustCompile(`^([A-Z_ ]+) id: (\d+)(.*)$`)
	labelLine = regexp.MustCompile(`^(EXPRESSION|SETTINGS)\b`)
)

const unreadable = obstacle("chrefresh cannot read the server's tree of the query")

func parseTree(lines []string) (*node, error) {
	path := []*node{{}}
	for _, line := range lines {
		text := strings.TrimLeft(line, " ")
		depth := (len(line) - len(text)) / 2
		if depth >= len(path) {
			return nil, unreadable
		}
		n, parent := &node{kind: text, text: text}, path[depth]
		if m := nodeLine.FindStringSubmatch(text); m != nil {
			n.kind, n.id, n.text = m[1], m[2], m[3]
		} else if label := labelLine.FindString(text); label != "" {
			n.kind = label
		}
		parent.children, path = append(parent.children, n), append(path[:depth+1], n)
	}
	if len(path[0].children) != 1 || !path[0].children[0].isQuery() {
		return nil, unreadable
	}
	return path[0].children[0], nil
}

func (n *node) isQuery() bool { return n.kind == "QUERY" || n.kind == "UNION" }

// field is the value of one that is a plain word, or "".
func (n *node) field(name string) string {
	_, rest, _ := strings.Cut(n.text, ", "+name+": ")
	value, _, _ := strings.Cut(rest, ",")
	return value
}

// between is the value of a field that may hold anything, up to the next field or the end.
func (n *node) between(name, next string) string {
	_, value, _ := strings.Cut(n.text, ", "+name+": ")
	if end := strings.LastIndex(value, ", "+next+": "); end >= 0 {
		return value[:end]
	}
	return value
}

func (n *node) resultType() string {
	if n.kind == "CONSTANT" {
		return n.text[strings.LastIndex(n.text, ", constant_value_type: ")+len(", constant_value_type: "):]
	}
	return n.between("result_type", "source_id")
}

func (n *node) function() string {
	if n.kind != "FUNCTION" {
		return ""
	}
	return n.field("function_name")
}

// all gives the nodes under a label, with those of a list in its place.
func (n *node) all(label string) (nodes []*node) {
	for _, section := range n.children {
		if section.kind != label {
			continue
		}
		for _, child := range section.children {
			if child.kind == "LIST" {
				nodes = append(nodes, child.children...)
			} else {
				nodes = append(nodes, child)
			}
		}
	}
	return nodes
}

// one is the only node under a label, or an empty one.
func (n *node) one(label string) *node {
	if nodes := n.all(label); len(nodes) == 1 {
		return nodes[0]
	}
	return &node{}
}

func (n *node) has(label string) bool {
	return slices.ContainsFunc(n.children, func(c *node) bool { return c.kind == label })
}

// walk visits n, and what is below each node for which visit says so.
func (n *node) walk(visit func(*node) bool) {
	if visit(n) && n.kind != "PROJECTION COLUMNS" {
		for _, child := range n.children {
			child.walk(visit)
		}
	}
}

// inputs are the tables, queries and joins that a join takes.
func (n *node) inputs() []*node {
	return slices.Concat(n.all("LEFT TABLE EXPRESSION"), n.all("RIGHT TABLE EXPRESSION"), n.all("TABLE EXPRESSION"))
}

func (n *node) isJoin() bool { return strings.HasSuffix(n.kind, "JOIN") }

// gives reports whether the source with the id is n, or among what it joins.
func (n *node) gives(id string) bool {
	if !n.isJoin() {
		return n.id == id
	}
	return slices.ContainsFunc(n.inputs(), func(input *node) bool { return input.gives(id) })
}

// position is that of a query's column, or -1 unless exactly one has the name.
func (n *node) position(name string) int {
	if n.kind == "UNION" {
		if branches := n.all("QUERIES"); len(branches) > 0 {
			return branches[0].position(name)
		}
	}
	found, lines := -1, n.all("PROJECTION COLUMNS")
	for i, column := range n.all("PROJECTION") {
		if i < len(lines) && lines[i].text == name+" "+column.resultType() {
			if found >= 0 {
				return -1
			}
			found = i
		}
	}
	return found
}
