package parser

import "strings"

// Clauses is the storage clause without its engine.
func (t Table) Clauses() string {
	c := tokenize(t.Storage, nil).statement()
	c.engine(&Table{})
	return c.cut(c.at, c.stop)
}

// Clause is what follows the keywords, such as "PARTITION BY", or "" if the table lacks them.
func (t Table) Clause(keywords string) string {
	c := tokenize(t.Clauses(), nil).statement()
	for seen, more := map[string]bool{}, true; more; {
		start := c.at
		if more = c.storageClause(seen); c.has(start, keywords) {
			return c.cut(start+len(strings.Fields(keywords)), c.at)
		}
	}
	return ""
}

// Column is what a column's definition says, as the server shows it.
type Column struct {
	Type   string
	Alias  string // the expression, if it is computed when it is read
	HasTTL bool
}

// Definition is empty for an element that is no column.
func (e Element) Definition() (column Column) {
	if e.Column == "" {
		return column
	}
	c := tokenize(e.Text, nil).statement()
	c.at = c.find(2, c.stop, func(i int) bool {
		return c.token(i).among("DEFAULT MATERIALIZED ALIAS EPHEMERAL COMMENT CODEC STATISTICS TTL SETTINGS")
	})
	column.Type = c.cut(1, c.at)
	if kind := c.acceptAny("DEFAULT MATERIALIZED ALIAS"); kind != "" {
		start := c.at
		if c.expression(); kind == "ALIAS" {
			column.Alias = c.span(start, c.at)
		}
	}
	column.HasTTL = c.findKeyword(c.at, c.stop, "TTL") < c.stop
	return column
}

// IsColumn reports whether an expression is that column alone.
func IsColumn(expression, column string) bool {
	c := tokenize(expression, nil).statement()
	return c.identifier() == column && c.done()
}

// HasType reports whether a type is, or holds, one of a list of names.
func HasType(text, names string) bool {
	s := tokenize(text, nil)
	for i, t := range s.tokens {
		if t.among(names) && !s.token(i+1).isName() { // which would make it the name of an element
			return true
		}
	}
	return false
}
