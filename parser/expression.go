package parser

import (
	"github.com/chrefresh/chrefresh/internal/chsql"
)

const (
	binarySymbols = "+ - − * / % = == != <> < <= > >= <=> || -> :: ? : . ^ @"
	binaryWords   = "AND OR IN LIKE ILIKE REGEXP ESCAPE BETWEEN DIV MOD WHEN THEN ELSE OVER FILTER COLLATE"
	// afterOperand holds the keywords that can follow a column or a table, and so are not its alias.
	afterOperand = "FROM FINAL SAMPLE STREAM PREWHERE WHERE GROUP HAVING WINDOW QUALIFY ORDER LIMIT OFFSET FETCH " +
		"SETTINGS FORMAT INTO UNION EXCEPT INTERSECT WITH PARALLEL SELECT COMMENT JOIN ON USING ARRAY GLOBAL LOCAL " +
		"ANY ALL ASOF SEMI ANTI ONLY INNER LEFT RIGHT FULL CROSS PASTE NATURAL ASC DESC ASCENDING DESCENDING " +
		"AND OR NOT IN IS LIKE ILIKE BETWEEN WHEN THEN ELSE END AS"
)

// awaitsOperand reports whether a word after t is a name, whatever it spells.
func awaitsOperand(t token) bool {
	if t.kind == symbol {
		return !t.closes() && !t.is("*")
	}
	return t.among("SELECT DISTINCT FROM JOIN ON USING PREWHERE WHERE BY HAVING QUALIFY AS AND OR NOT IN LIKE ILIKE " +
		"BETWEEN WHEN THEN ELSE")
}

// expression passes one expression, without looking into brackets. It goes on
// only over what it knows for an operator, so that no clause can hide in it.
func (c *cursor) expression() {
	for c.operand(); c.operator(); {
		c.operand()
	}
}

func (c *cursor) operand() {
	for c.prefix() {
		continue
	}
	t := c.peek()
	reserved := t.among("AS SELECT") && !c.token(c.at-1).is(".") || c.sees("PARALLEL WITH")
	if t.kind == end || reserved || t.kind == symbol && !t.among("( [ *") {
		c.expected("an expression")
		return
	}
	c.at = c.over(c.at)
}

func (c *cursor) prefix() bool {
	next := c.token(c.at + 1)
	switch t := c.peek(); {
	case t.kind == word && c.token(c.at-1).is("."):
		return false
	case t.among("+ - − NOT @@ : ^ @"): // the last three follow a dot, in a JSON column's path
	case t.is("CASE") && (next.is("WHEN") || (next.kind != symbol || next.is("(")) && startsOperand(next)):
		if next.is("WHEN") {
			c.at++
		}
	case t.is("INTERVAL") && (next.kind != symbol || next.is("-")) && startsOperand(next):
	case t.among("DATE TIMESTAMP") && next.kind == literal:
	default:
		return false
	}
	c.at++
	return true
}

// startsOperand tells the keywords CASE and INTERVAL from columns of those names, by what follows.
func startsOperand(t token) bool {
	const clauses = "PARTITION PRIMARY UNIQUE TTL TO DELETE SET RECOMPRESS EMPTY POPULATE DEFINER SQL"
	return t.kind != end && !t.among(afterOperand) && !t.among(binaryWords) && !t.among(clauses)
}

// operator passes what follows an operand, and reports whether another is due.
func (c *cursor) operator() bool {
	for {
		switch t := c.peek(); {
		case t.among("( ["):
			c.at = c.over(c.at)
		case t.is("END") || isUnit(t):
			c.at++
		case t.among("NOT GLOBAL") && c.token(c.at+1).among("NOT IN LIKE ILIKE BETWEEN REGEXP"):
			c.at++
		case c.accept("RESPECT NULLS") || c.accept("IGNORE NULLS") || c.accept("AT LOCAL"):
		case c.accept("IS"):
			if c.accept("NOT"); c.accept("DISTINCT FROM") {
				return true
			}
			if c.acceptAny("NULL TRUE FALSE UNKNOWN") == "" {
				c.expected("NULL")
			}
		default:
			return c.accept("AT TIME ZONE") || c.acceptAny(binarySymbols) != "" || c.acceptAny(binaryWords) != ""
		}
	}
}

// SplitSubqueries proves that expr is a single expression, and hands each of its
// outermost subqueries to replace, without the parentheses. The result goes
// between the same parentheses. Comments around the expression are left out.
func SplitSubqueries(expr string, replace func(subquery string) string) (string, error) {
	s, err := singleExpression(expr)
	if err != nil {
		return "", err
	}
	var edits []edit
	for i := 0; i < len(s.tokens); i++ {
		if s.keyword(i, "SELECT") {
			return "", s.errorAt(i, chsql.SyntaxError, "a subquery needs parentheses of its own")
		}
		if s.opensQuery(i) {
			edits = append(edits, edit{from: i, to: s.over(i)})
			i = s.partner[i]
		}
	}
	for i, e := range edits {
		edits[i].text = "(" + replace(s.span(e.from+1, e.to-1)) + ")"
	}
	return s.edited(0, len(s.tokens), edits), nil
}

func singleExpression(expr string) (*source, error) {
	s, err := tokenizeWithin(expr)
	if err != nil {
		return nil, err
	}
	c := s.within(0, len(s.tokens))
	c.fail(c.prove(0, c.stop))
	c.expression()
	c.expectEnd("the end of a single expression")
	return s, c.err
}

// opensQuery reports whether token i is a parenthesis around a query.
func (s *source) opensQuery(i int) bool {
	if !s.token(i).is("(") {
		return false
	}
	first, second := s.token(i+1), s.token(i+2)
	switch {
	case first.is("SELECT"):
		return true
	case first.among("WITH FROM EXPLAIN"): // columns have these names too
		return second.kind != symbol && !second.among("AND OR IN IS NOT LIKE BETWEEN ASC DESC") || second.among("( [") ||
			s.findKeyword(i+1, s.partner[i], "SELECT") < s.partner[i]
	}
	return first.is("(") && s.token(s.over(i+1)).among("UNION EXCEPT INTERSECT")
}
