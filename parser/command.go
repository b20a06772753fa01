package parser

import (
	"github.com/chrefresh/chrefresh/internal/view"
)

// Test is the verb of the built-in's own tests.
const Test view.Verb = "TEST"

func (c *cursor) system() (Statement, error) {
	if c.expect("SYSTEM"); c.accept("TEST VIEW") {
		return &System{Verb: Test, Name: c.name()}, c.err
	}
	s := &System{Verb: view.Verb(c.acceptAny(systemVerbs))}
	switches := s.Verb == view.Stop || s.Verb == view.Start
	switch {
	case s.Verb == "":
		return nil, nil
	case c.accept("VIEW"), switches && c.accept("REPLICATED VIEW"):
		s.Name = c.name()
	case (switches || s.Verb == view.Pause) && c.accept("VIEWS"):
	case s.Verb == view.Wait, switches && c.peek().among("MERGES FETCHES MOVES CLEANUP LISTEN"):
		return nil, nil
	default:
		if s.Bare = true; !c.accept("ALL BACKGROUND") {
			s.Name = c.name()
		}
		if c.err != nil || !c.done() {
			return nil, nil //nolint:nilerr // it may be another SYSTEM statement
		}
	}
	c.refuseParallel("SYSTEM " + string(s.Verb))
	c.expectEnd("the end of the statement")
	return s, c.err
}

func (c *cursor) show() (Statement, error) {
	if c.expect("SHOW"); c.peek().among("TABLES FULL") {
		return asStatement(c.showTables())
	}
	create := c.accept("CREATE")
	if c.acceptAny("TABLE VIEW") == "" {
		const others = "DATABASE DICTIONARY TEMPORARY USER USERS ROLE ROLES QUOTA QUOTAS POLICY POLICIES PROFILE PROFILES"
		if !create || c.peek().among(others) && !c.token(c.at+1).is(".") {
			return nil, nil
		}
	}
	s := &ShowCreate{Name: c.name(), Tail: c.tail()}
	if c.err != nil {
		return nil, nil //nolint:nilerr // the server judges
	}
	return s, nil
}

func (c *cursor) exists() Statement {
	kind := c.acceptAny("VIEW TABLE")
	name, tail := c.name(), c.tail()
	switch {
	case c.err != nil: // the server judges
	case kind == "VIEW":
		return &ExistsView{Name: name, Tail: tail}
	case IsOwnTable(name.Table):
		return &ExistsTable{Name: name, Tail: tail}
	}
	return nil
}
