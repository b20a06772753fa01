package parser

import (
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
)

func (c *cursor) system() (Statement, error) {
	c.expect("SYSTEM")
	s := &System{Verb: view.Verb(c.acceptAny(systemVerbs))}
	switches := s.Verb == view.Stop || s.Verb == view.Start
	switch {
	case s.Verb == "":
		return nil, nil
	case c.accept("VIEW"):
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

func (c *cursor) showCreate() (Statement, error) {
	c.expect("SHOW")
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

func (c *cursor) existsView() Statement {
	s := &ExistsView{Name: c.name(), Tail: c.tail()}
	if c.err != nil { // the server judges
		return nil
	}
	return s
}

func (c *cursor) call() (Statement, error) {
	call := &Call{Function: strings.ToLower(c.token(c.at + 1).text)}
	count, usage := callUsage(call.Function)
	usage = "the form is SELECT " + call.Function + "(" + usage + ")"
	if c.at > 0 {
		c.refuse(0, chsql.SyntaxError, "%s, without parentheses around it", usage)
	}
	c.at += 2
	name := c.at - 1
	for _, arg := range c.list() {
		if arg.stop != arg.at+1 || !arg.peek().isString() {
			c.refuse(arg.at, chsql.BadArguments, "each argument must be a plain string or a query parameter: %s", usage)
		}
		call.Args = append(call.Args, arg.text())
		if c.fail(arg.err); c.err != nil {
			break
		}
	}
	if len(call.Args) != count {
		c.refuse(name, chsql.BadArguments, "the number of arguments is %d, but %s", len(call.Args), usage)
	}
	if c.accept("AS") || c.peek().isName() && !c.peek().among(afterOperand) {
		call.Alias = c.identifier()
	}
	if !c.peek().among("FORMAT SETTINGS INTO") {
		c.expectEnd("the end of the statement: " + usage + ", with nothing else to select")
	}
	call.Tail = c.tail()
	return call, c.err
}

func callUsage(function string) (count int, arguments string) {
	switch function {
	case "chrefresh":
		return 1, "'statement'"
	case "chrefresh_backfill":
		return 3, "'db.view', 'from', 'to'"
	case "chrefresh_schedule":
		return 3, "'db.name', 'EVERY …', 'statement'"
	}
	return 1, "'db.name'"
}
