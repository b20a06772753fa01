package parser

import (
	"cmp"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
)

// definesView reports whether the cursor is at the definition of a refreshable
// view, even a malformed one. It does not move.
func (c *cursor) definesView() bool {
	if !c.peek().among("CREATE ATTACH") {
		return false
	}
	kind := c.find(c.at+1, c.stop, func(i int) bool {
		return c.has(i, "MATERIALIZED VIEW") || c.token(i).among("( AS TABLE VIEW") && !c.token(i-1).among("= @ DEFINER")
	})
	if !c.has(kind, "MATERIALIZED VIEW") {
		return false
	}
	i := kind + 2
	if c.has(i, "IF NOT EXISTS") {
		i += 3
	}
	if i++; c.token(i).is(".") {
		i += 2
	}
	if c.token(i).is("UUID") {
		i += 2
	}
	if c.has(i, "ON CLUSTER") {
		i += 3
	}
	if i < c.stop && c.token(i).is("REFRESH") {
		return true
	}
	// Out of its place, it takes more than the word to tell the clause from a name.
	query := c.findKeyword(kind, c.stop, "AS")
	return c.stop > c.find(kind, c.stop, func(i int) bool {
		return c.keyword(i, "REFRESH") && (c.token(i+1).among("EVERY AFTER") && (i < query || c.token(i+2).kind == number) ||
			i < query && c.has(i+1, "DEPENDS ON") || c.has(i+1, "RANDOMIZE FOR"))
	})
}

// serversForm names what makes a definition one that only the server can run, or gives "".
func (c *cursor) serversForm() string {
	query := c.findKeyword(c.at, c.stop, "AS")
	for _, phrase := range []string{"APPEND INCREMENTAL", "TO INNER UUID"} {
		if c.findKeyword(c.at, query, phrase) < query {
			return phrase
		}
	}
	isOn := func(i int) bool {
		value := c.token(i + 2)
		return c.token(i).isName() && c.token(i).value() == "all_replicas" && c.token(i-1).among("SETTINGS ,") && c.token(i+1).is("=") && listed(value.value(), "1 true")
	}
	if c.find(c.at, query, isOn) < query {
		return "all_replicas = 1"
	}
	return ""
}

func (c *cursor) serversView(form string) (_ Statement, err error) {
	v := &ServersView{Form: form}
	query := c.findKeyword(c.at, c.stop, "AS")
	parents := c.within(c.findKeyword(c.at, query, "DEPENDS ON"), query)
	for more := parents.accept("DEPENDS ON"); more; more = parents.accept(",") {
		v.Parents = append(v.Parents, parents.name())
	}
	if !c.sees("CREATE") || c.sees("CREATE OR REPLACE") {
		v.Then, err = c.move()
	} else {
		v.Then, err = asStatement(findRead(c.source))
	}
	return v, cmp.Or(parents.err, err)
}

func (c *cursor) createView() (Statement, error) {
	if form := c.serversForm(); form != "" {
		return c.serversView(form)
	}
	v := &CreateView{}
	c.fail(c.prove(0, c.stop))
	v.Attaches = c.acceptAny("CREATE ATTACH") == "ATTACH"
	v.OrReplace = !v.Attaches && c.accept("OR REPLACE")
	hasSecurity := c.security(&v.Security)
	c.expect("MATERIALIZED VIEW")
	v.IfNotExists = !v.OrReplace && c.accept("IF NOT EXISTS")
	if c.sees("IF NOT EXISTS") {
		c.refuse(c.at, chsql.SyntaxError, "OR REPLACE and IF NOT EXISTS do not go together")
	}
	v.Name = c.name()
	v.UUID = c.uuid()
	v.Cluster = c.cluster()
	if !c.accept("REFRESH") {
		c.expected("REFRESH, which comes right after the view's name")
	}
	v.Refresh = c.clause(view.Settings{})
	c.target(v)

	populated := c.population(v)
	if !hasSecurity {
		c.security(&v.Security)
	}
	hasComment := c.comment(&v.Table)
	if !populated {
		c.population(v)
	}
	if !c.accept("AS") {
		c.expected("AS, or a clause in the order EVERY or AFTER, RANDOMIZE FOR, DEPENDS ON, SETTINGS, APPEND, TO, " +
			"columns, ENGINE, EMPTY, DEFINER, SQL SECURITY, COMMENT")
	}
	v.Query = c.query()
	if hasComment && c.sees("COMMENT") {
		c.refuse(c.at, chsql.SyntaxError, "the view has a COMMENT already")
	}
	c.comment(&v.Table)
	c.tail()
	return v, c.err
}

// target reads what says where the rows go.
func (c *cursor) target(v *CreateView) {
	if c.accept("TO") {
		v.To = c.name()
		c.uuid()
	}
	v.Table.Elements = c.elements()
	start := c.at
	if c.storage(&v.Table); !v.To.IsZero() && c.at > start {
		c.refuse(start, chsql.SyntaxError, "a view with TO has no ENGINE or other storage clause of its own")
	}
}

func (c *cursor) population(v *CreateView) bool {
	if c.sees("POPULATE") && !v.To.IsZero() {
		c.refuse(c.at, chsql.SyntaxError, "TO and POPULATE do not go together")
	}
	v.Empty = c.accept("EMPTY")
	return v.Empty || c.accept("POPULATE")
}

func (c *cursor) comment(t *Table) bool {
	if !c.accept("COMMENT") {
		return false
	}
	t.Comment = c.text()
	return true
}

// security reads DEFINER and SQL SECURITY, in either order.
func (c *cursor) security(s *Security) bool {
	for hasDefiner, hasMode := false, false; ; {
		switch {
		case !hasDefiner && c.accept("DEFINER"):
			hasDefiner = true
			if c.accept("="); !c.accept("CURRENT_USER") {
				start := c.at
				c.userName()
				s.Definer = c.definer(c.within(start, c.at))
			}
		case !hasMode && c.accept("SQL SECURITY"):
			hasMode = true
			if s.Mode = c.acceptAny("DEFINER INVOKER NONE"); s.Mode == "" {
				c.expected("DEFINER, INVOKER or NONE")
			}
		default:
			return hasDefiner || hasMode
		}
	}
}

// userName passes name or name@host.
func (c *cursor) userName() {
	if c.at++; c.accept("@") {
		c.at++
	}
}

func (c *cursor) definer(user *cursor) string {
	name := user.identifierOrText()
	if user.accept("@") {
		if host := user.identifierOrText(); host != "%" {
			name += "@" + host
		}
	}
	if name == "" && user.err == nil { // it would stand for CURRENT_USER
		c.refuse(user.at-1, chsql.SyntaxError, "the definer's name is empty")
	}
	c.fail(user.err)
	return name
}
