package parser

import (
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

func (c *cursor) move() (Statement, error) {
	m := &Move{}
	var asTable, syncs []edit
	filled := c.stop
	// Statements of one kind that are joined by PARALLEL WITH count as one.
	for from := 0; from < c.stop; {
		to := c.findParallel(from, c.stop)
		part, next := c.within(from, to), Move{}
		kind, sync, ok := part.moveOf(&next)
		if ok && (from == 0 || next.Verb == m.Verb) {
			m.Verb, m.OfView = next.Verb, m.OfView || next.OfView
			m.Names, m.Databases = append(m.Names, next.Names...), append(m.Databases, next.Databases...)
			if m.Cluster == "" {
				m.Cluster = next.Cluster
			}
			if next.OfView {
				asTable = append(asTable, kind)
			}
			if sync.text != "" {
				syncs = append(syncs, sync)
			}
			if next.Verb == "REPLACE" && next.OfView && kind.to-kind.from == 1 {
				filled = min(filled, part.at) // a plain view keeps its parameters
			}
		} else if from == 0 {
			return nil, nil
		}
		from = to + 2
	}
	edits, err := c.fillings(0, filled)
	if err != nil && chsql.AsError(err).Code != chsql.UnknownQueryParameter {
		return nil, err
	}
	m.Text = c.edited(0, c.stop, edits)
	edits = append(edits, asTable...)
	byPlace := func(a, b edit) int { return a.from - b.from }
	slices.SortFunc(edits, byPlace)
	if m.AsTable = c.edited(0, c.stop, edits); len(syncs) > 0 {
		m.Synced = c.edited(0, c.stop, slices.SortedStableFunc(slices.Values(append(edits, syncs...)), byPlace))
	}
	if (m.Verb == "REPLACE" || m.Verb == "ATTACH") && mayRead(m.Text) {
		if m.Read, err = findRead(tokenize(m.Text, nil)); err != nil {
			return nil, err
		}
	}
	return m, nil
}

// moveOf reads one statement. The edits would put TABLE for its kind of object, and SYNC into a DROP that lacks it.
func (c *cursor) moveOf(m *Move) (asTable, sync edit, ok bool) {
	if c.accept("CREATE OR") && !c.sees("REPLACE") {
		return edit{}, sync, false
	}
	m.Verb = c.acceptAny("DROP RENAME EXCHANGE DETACH ATTACH REPLACE")
	drops := m.Verb == "DROP"
	if m.Verb == "" && c.sees("TRUNCATE DATABASE") { // it drops the tables
		m.Verb = "DROP"
		c.at++
	}
	creates := m.Verb == "ATTACH" || m.Verb == "REPLACE"
	if creates {
		c.security(&Security{})
	}
	asTable = edit{from: c.at, text: "TABLE"}
	var kind string
	switch {
	case m.Verb == "EXCHANGE":
		kind = c.acceptAny("TABLES")
	case m.Verb == "RENAME":
		if kind = c.acceptAny("TABLE DATABASE"); kind == "" {
			kind = "TABLE"
		}
	case creates && c.accept("MATERIALIZED VIEW"):
		kind = "VIEW"
	case m.Verb == "REPLACE":
		kind = c.acceptAny("TABLE VIEW DICTIONARY")
	default:
		kind = c.acceptAny("TABLE VIEW DATABASE")
	}
	if m.Verb == "" || kind == "" {
		return edit{}, sync, false
	}
	asTable.to, m.OfView = c.at, kind == "VIEW"
	c.movedNames(m, kind == "DATABASE")
	m.Cluster = c.cluster()
	if !creates { // a definition is the server's to judge
		c.accept("PERMANENTLY")
		if !c.accept("SYNC") && !c.accept("NO DELAY") && drops {
			sync = edit{from: c.at, to: c.at, text: "\nSYNC "}
		}
		c.tail()
	}
	return asTable, sync, c.err == nil
}

func (c *cursor) movedNames(m *Move, databases bool) {
	read := func() {
		if databases {
			m.Databases = append(m.Databases, c.identifier())
		} else {
			m.Names = append(m.Names, c.name())
		}
		c.uuid()
	}
	for more := true; more; more = c.accept(",") {
		_ = c.accept("IF EXISTS") || c.accept("IF NOT EXISTS")
		c.accept("IF EMPTY")
		read()
		switch m.Verb {
		case "RENAME":
			c.expect("TO")
			read()
		case "EXCHANGE":
			c.expect("AND")
			read()
		}
	}
}
