package parser

import (
	"github.com/chrefresh/chrefresh/internal/chsql"
)

// ParseShape reads what Table.Shape gives.
func ParseShape(shape string) (Table, error) { return ParseTable("CREATE TABLE t " + shape) }

// ParseTable reads a table's create_table_query or SHOW CREATE.
func ParseTable(createTableQuery string) (Table, error) {
	s, err := tokenizeWithin(createTableQuery)
	if err != nil {
		return Table{}, err
	}
	var t Table
	c := s.statement()
	c.fail(c.prove(0, c.stop))
	if c.acceptAny("CREATE ATTACH") == "" {
		c.expected("CREATE TABLE")
	}
	if !c.accept("TABLE") {
		c.fail(chsql.Errorf(chsql.NotImplemented, "Expected a table, but this is a view, a dictionary or the like"))
	}
	c.accept("IF NOT EXISTS")
	c.name()
	c.uuid()
	c.cluster()
	t.Elements = c.elements()
	if c.sees("AS") {
		c.fail(chsql.Errorf(chsql.NotImplemented, "Expected a table with an engine, but this one stands for a table function"))
	}
	c.storage(&t)
	c.comment(&t)
	if c.expectEnd("the end of the table's definition"); c.err != nil {
		return Table{}, c.err
	}
	return t, nil
}

// elements reads a column list, if one stands here.
func (c *cursor) elements() (elements []Element) {
	if c.sees("( )") {
		c.fail(c.unexpected(c.at+1, "a column"))
	}
	if !c.sees("(") {
		return nil
	}
	for _, item := range c.list() {
		start := item.at
		var e Element
		if !item.peek().among("INDEX PROJECTION CONSTRAINT") && !item.startsKey() {
			e.Column = item.identifier()
		}
		if c.fail(item.err); c.err != nil {
			return nil
		}
		e.Text = c.cut(start, item.stop)
		elements = append(elements, e)
	}
	return elements
}

func (c *cursor) startsKey() bool {
	return c.peek().among("PRIMARY FOREIGN UNIQUE") && c.token(c.at+1).is("KEY")
}

// storage reads the engine and its clauses, each of which may be missing.
func (c *cursor) storage(t *Table) {
	start := c.at
	c.engine(t)
	for seen := map[string]bool{}; c.storageClause(seen); {
		continue
	}
	t.Storage = c.cut(start, c.at)
}

func (c *cursor) engine(t *Table) {
	if !c.accept("ENGINE") {
		return
	}
	c.accept("=")
	if c.sees("AS") {
		c.expected("an engine")
	}
	t.Engine = c.identifier()
	if c.sees("(") {
		for _, arg := range c.list() {
			t.EngineArgs = append(t.EngineArgs, c.cut(arg.at, arg.stop))
		}
	}
}

func storageClauses() []string {
	return []string{"PARTITION BY", "PRIMARY KEY", "UNIQUE KEY", "ORDER BY", "SAMPLE BY", "TTL", "SETTINGS"}
}

func (c *cursor) storageClause(seen map[string]bool) bool {
	for _, clause := range storageClauses() {
		if seen[clause] || !c.accept(clause) {
			continue
		}
		seen[clause] = true
		switch clause {
		case "SETTINGS":
			c.assignments()
			return false
		case "TTL":
			c.rules()
		default:
			c.expression()
			c.acceptAny("ASC DESC ASCENDING DESCENDING")
		}
		return true
	}
	return false
}

// rules reads what follows TTL.
func (c *cursor) rules() {
	for more := true; more; more = c.accept(",") || c.accept("GROUP BY") || c.acceptAny("WHERE SET RECOMPRESS") != "" {
		c.expression()
		if c.accept("TO DISK") || c.accept("TO VOLUME") {
			c.accept("IF EXISTS")
			c.text()
		}
		c.accept("DELETE")
	}
}

// MaterializedView is the head of such a view's definition, be it refreshable or not.
type MaterializedView struct {
	To       chsql.Name // zero if it has an inner table
	Appends  bool
	Elements []Element
}

// ParseMaterializedView reads a create_table_query. It passes over the clauses that it does not know.
func ParseMaterializedView(createTableQuery string) (m MaterializedView, err error) {
	c := tokenize(createTableQuery, nil).statement()
	c.expect("CREATE MATERIALIZED VIEW")
	c.name()
	c.uuid()
	end := c.findKeyword(c.at, c.stop, "AS")
	head := c.find(c.at, end, func(i int) bool { return c.token(i).is("(") || c.has(i, "ENGINE =") })
	m.Appends = c.findKeyword(c.at, head, "APPEND") < head
	if to := c.findKeyword(c.at, head, "TO"); to < head && !c.has(to+1, "INNER UUID") {
		c.at = to + 1
		m.To = c.name()
	}
	c.at = head
	m.Elements = c.elements()
	return m, c.err
}
