package proof

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/parser"
)

// origin is a place where a query reads a table, and a value as that table's rows give it.
type origin struct {
	at    *node
	value *expr
}

const errNotOfRow = obstacle("it is not computed from a source's row alone")

// tracer follows a value down to the tables. As a key, it must have this property: the rows
// in which it is k depend only on those rows of its origins in which it is k, and on other tables as a whole.
// Otherwise it is enough that each of its values is that of some row of an origin.
type tracer struct{ isKey bool }

// below takes a value over the columns of a table, a query or a join.
func (t tracer) below(n *node, e *expr) ([]origin, error) {
	switch {
	case e == nil || e.readsClock() || len(e.columns()) == 0 && !t.isKey:
		return nil, errNotOfRow
	case len(e.columns()) == 0: // the same in every row, so all sources count as a whole
		return nil, nil
	case !e.isFrom(n):
		return nil, obstacle("it comes from ARRAY JOIN")
	case n.isJoin():
		return t.join(n, e)
	case n.view != nil:
		return t.query(n.view, e, n.view.position)
	case n.isQuery():
		return t.query(n, e, n.position)
	case n.table != nil:
		return t.table(n, e)
	}
	return nil, obstacle("it does not come from a table")
}

func (t tracer) query(n *node, e *expr, position func(name string) int) (origins []origin, err error) {
	if n.kind == "UNION" {
		if strings.Contains(n.text, ", is_recursive_cte: ") {
			return nil, obstacle("the query is recursive")
		}
		for _, branch := range n.all("QUERIES") {
			more, err := t.query(branch, e, position)
			if err != nil {
				return nil, err
			}
			origins = append(origins, more...)
		}
		return origins, nil
	}
	projection := n.all("PROJECTION")
	e = e.replace(func(part *expr) *expr {
		if i := position(part.column); part.column != "" && i >= 0 && i < len(projection) {
			return readExpr(projection[i]).as(part.kind)
		}
		return nil
	})
	if e != nil {
		if err := t.clauses(n, e); err != nil {
			return nil, err
		}
	}
	return t.below(n.one("JOIN TREE"), e)
}

// clauses needs no look at GROUP BY or DISTINCT: a value without aggregates is the same in all rows of a group.
func (t tracer) clauses(n *node, e *expr) (err error) {
	if strings.Contains(n.text, ", group_by_type: ") || strings.Contains(n.text, ", is_group_by_with_totals: ") {
		return obstacle("ROLLUP, CUBE, GROUPING SETS and TOTALS join rows of different keys")
	}
	if slices.ContainsFunc(n.all("ORDER BY"), func(sort *node) bool { return sort.field("with_fill") != "0" }) {
		return obstacle("WITH FILL makes rows that depend on other keys")
	}
	for _, clause := range n.children {
		switch clause.kind {
		case "PROJECTION COLUMNS", "PROJECTION", "JOIN TREE", "PREWHERE", "WHERE", "GROUP BY", "HAVING", "QUALIFY", "ORDER BY", "WINDOW", "WITH", "SETTINGS", "LIMIT BY LIMIT", "LIMIT BY OFFSET":
		case "LIMIT BY":
			if t.isKey && !e.follows(n.all("LIMIT BY")) {
				return obstacle("LIMIT BY picks rows across keys: add the key to it")
			}
		case "LIMIT", "OFFSET":
			if t.isKey {
				return obstacle("LIMIT and OFFSET pick rows across keys: move them to the query that reads the view")
			}
		default:
			return obstacle("chrefresh does not know the clause " + clause.kind)
		}
	}
	n.walk(func(part *node) bool {
		if t.isKey && part.field("function_type") == "window" && !e.follows(part.one("WINDOW").all("PARTITION BY")) {
			err = obstacle("the window of " + part.function() + " reaches across keys: add the key to its PARTITION BY")
		}
		return part == n || !part.isQuery()
	})
	return err
}

func (t tracer) join(n *node, e *expr) ([]origin, error) {
	inputs := n.inputs()
	side := slices.IndexFunc(inputs, e.isFrom)
	switch kind := n.field("kind"); {
	case side < 0:
		return nil, obstacle("it is computed from both sides of a join")
	case kind == "FULL" || kind == "PASTE" || kind == "LEFT" && side != 0 || kind == "RIGHT" && side != 1:
		return nil, obstacle("it comes from the side of an outer join that may have no row")
	}
	origins, err := t.below(inputs[side], e)
	if err != nil || !t.isKey || n.kind != "JOIN" {
		return origins, err
	}
	// Where the join equates it with a value of the other side, that side has the key too. Failing that, it counts as a whole.
	other := inputs[1-side]
	twin := e.replace(func(part *expr) *expr {
		for _, pair := range equated(n) {
			if part.equals(pair[0]) && pair[1] != nil && pair[1].isFrom(other) && parser.Same(parser.BaseType(part.kind), parser.BaseType(pair[1].kind)) {
				return pair[1]
			}
		}
		return nil
	})
	if more, err := t.below(other, twin); err == nil {
		origins = append(origins, more...)
	}
	return origins, nil
}

// equated gives the values that are equal in each pair of rows that a join matches, in both orders.
func equated(join *node) (pairs [][2]*expr) {
	for conditions := join.all("JOIN EXPRESSION"); len(conditions) > 0; conditions = conditions[1:] {
		c, sides := conditions[0], conditions[0].all("ARGUMENTS")
		switch {
		case c.function() == "and":
			conditions = append(conditions, sides...)
			continue
		case c.kind == "COLUMN" && strings.HasSuffix(c.text, "source_id: "+join.id): // of USING
			sides = c.all("EXPRESSION")
		case c.function() != "equals":
			continue
		}
		if len(sides) == 2 {
			a, b := readExpr(sides[0]), readExpr(sides[1])
			pairs = append(pairs, [2]*expr{a, b}, [2]*expr{b, a})
		}
	}
	return pairs
}

func (t tracer) table(n *node, e *expr) ([]origin, error) {
	source := n.table
	e = e.replace(func(part *expr) *expr {
		if part.column == "" {
			return nil
		}
		own := *part
		if kind := source.types[part.column]; kind != "" { // a join may have given it another
			own.kind = kind
		}
		return own.as(part.kind)
	})
	picksRows := !t.isKey && (strings.Contains(source.shape.Engine, "Replacing") || strings.Contains(source.shape.Engine, "Collapsing"))
	switch {
	case source.hidden != "":
		return nil, obstacle(source.hidden)
	case n.isSampled():
		return nil, obstacle(fmt.Sprintf("%s is read with SAMPLE or the like", source.through))
	case n.isFinal() && source.policed:
		return nil, obstacle(fmt.Sprintf("%s is read with FINAL under a row policy", source.through))
	case n.isFinal() && !picksRows && !source.sortsBy(e):
		return nil, obstacle(fmt.Sprintf("FINAL may fold rows of %s that have different keys: take the key from a column of its ORDER BY", source.through))
	}
	return []origin{{n, e}}, nil
}

// checkJoins is for the whole tree, since the server moves a filter to the other side of a join, and with these may change the result.
func checkJoins(root *node) (err error) {
	root.walk(func(n *node) bool {
		strictness, kind := n.field("strictness"), n.field("kind")
		switch {
		case n.view != nil && err == nil:
			err = checkJoins(n.view)
		case n.kind != "JOIN" || kind == "CROSS" || kind == "COMMA":
		case kind == "LEFT" && slices.Contains([]string{"ALL", "ANY", "SEMI", "ANTI"}, strictness), strictness == "ALL" && (kind == "INNER" || kind == "RIGHT"):
		default:
			err = obstacle(strings.TrimPrefix(strictness+" "+kind, "ALL ") + " JOIN cannot be computed for some keys alone: use INNER, LEFT or ANY LEFT JOIN")
		}
		return true
	})
	return err
}
