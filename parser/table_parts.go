package parser

import (
	"slices"
	"strings"
)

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

// IsPartitionedByDay reports whether no partition has two values of a date column.
func (t Table) IsPartitionedByDay(column string) bool {
	s := tokenize("("+t.Clause("PARTITION BY")+")", nil)
	open := 0
	if s.token(1).is("(") && s.partner[1] == len(s.tokens)-2 {
		open = 1
	}
	return slices.ContainsFunc(s.items(open), func(c *cursor) bool {
		if c.peek().among("toYYYYMMDD toDate toDate32") && c.stop-c.at == 4 {
			c.at, c.stop = c.at+2, c.stop-1
		}
		return c.identifier() == column && c.done()
	})
}

// Setting is the value that a table's definition gives one, or "".
func (t Table) Setting(name string) string {
	return StatementSettings("SELECT 1 SETTINGS " + t.Clause("SETTINGS"))[name]
}

// KeepsRows reports whether merges leave a table's rows as they are.
func (t Table) KeepsRows() bool {
	return t.Local().Engine == "MergeTree" && t.Clause("TTL") == "" && t.Clause("UNIQUE KEY") == "" &&
		!slices.ContainsFunc(t.Elements, func(e Element) bool { return e.Definition().HasTTL })
}
