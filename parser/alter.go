package parser

import (
	"cmp"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
)

// ourModifications are the words after MODIFY that make an ALTER an *Alter.
const ourModifications = "REFRESH QUERY COMMENT DEFINER SQL"

func (c *cursor) alter() Statement {
	if !c.accept("ALTER TABLE") {
		return nil
	}
	a := &Alter{Name: c.name(), Cluster: c.cluster()}
	if c.err != nil {
		return nil
	}
	first, ours := c.at, false
	c.fail(c.prove(first, c.stop))
	c.refuseParallel("ALTER of a refreshable view")
	for from := first; from < c.stop; {
		to := c.find(from, c.stop, func(i int) bool { return c.token(i).is(",") && c.startsAction(i+1) })
		action, rest := c.within(from, to), c.within(to, to)
		if action.sees("(") {
			action, rest = c.within(from+1, min(c.partner[from], to)), c.within(c.over(from), to)
		}
		ours = ours || action.sees("MODIFY") && c.token(action.at+1).among(ourModifications) || action.namesClauseSetting()
		if c.err == nil {
			action.action(a)
			c.endAction(action, rest.done() && action.stop == c.stop)
			c.endAction(rest, to == c.stop)
		}
		from = to + 1
	}
	switch reshapes := mayReshape(c.sql); {
	case ours:
		var tooMany error
		a.Read, tooMany = findRead(c.source)
		a.Err, a.Reshapes = cmp.Or(c.err, tooMany), reshapes && len(a.Others) > 0
		return a
	case reshapes:
		return &Reshape{Name: a.Name}
	}
	return nil
}

// endAction checks what is left of an action: after the last, output clauses may be.
func (c *cursor) endAction(left *cursor, last bool) {
	if last {
		left.tail()
	}
	left.expectEnd("the next action")
	c.fail(left.err)
}

// startsAction tells a comma between actions from one inside a query or a list.
func (s *source) startsAction(i int) bool {
	if s.token(i).is("(") {
		i++
	}
	verb, object := s.token(i), s.token(i+1)
	switch {
	case s.has(i, "MODIFY COMMENT"):
		return s.token(i + 2).isString()
	case s.has(i, "MODIFY QUERY"):
		return s.token(i+2).among("SELECT WITH (") || s.token(i+2).kind == end
	case verb.is("UPDATE"):
		return object.isName() && s.token(i+2).is("=")
	case verb.is("DELETE"):
		return object.is("WHERE") || s.has(i+1, "IN PARTITION")
	case verb.among("MODIFY REMOVE MATERIALIZE") && object.among("REFRESH DEFINER SQL TTL SAMPLE ORDER"):
	case !verb.among("ADD DROP MODIFY ALTER RENAME CLEAR COMMENT MATERIALIZE RESET ATTACH DETACH MOVE REPLACE FREEZE FETCH"):
		return false
	case !object.among("COLUMN INDEX PROJECTION CONSTRAINT STATISTICS SETTING PARTITION PART DETACHED"):
		return false
	}
	// In SELECT a, comment column FROM t, the two words are a column and its alias.
	return !s.token(i + 2).among(", FROM")
}

func (c *cursor) isClauseSetting(i int) bool {
	return c.token(i).isName() && setters(&view.Clause{})[c.token(i).value()] != nil
}

// namesClauseSetting reports whether the action is MODIFY or RESET SETTING, with a setting of the REFRESH clause.
func (c *cursor) namesClauseSetting() bool {
	return (c.sees("MODIFY SETTING") || c.sees("RESET SETTING")) &&
		c.find(c.at+2, c.stop, func(i int) bool { return c.token(i-1).among("SETTING ,") && c.isClauseSetting(i) }) < c.stop
}

// settingActions leaves the other settings to the table.
func (c *cursor) settingActions(a *Alter) {
	verb := c.acceptAny("MODIFY RESET")
	c.expect("SETTING")
	var others []string
	for _, one := range c.assignments() {
		switch {
		case !c.isClauseSetting(one.name):
			others = append(others, c.cut(one.name, one.to))
		case verb == "RESET":
			a.Settings = append(a.Settings, c.token(one.name).value()+" = DEFAULT")
		default:
			a.Settings = append(a.Settings, c.setting(one).String())
		}
	}
	if len(others) > 0 {
		a.Others = append(a.Others, verb+" SETTING "+strings.Join(others, ", "))
	}
}

func (c *cursor) action(a *Alter) {
	start, repeated := c.at, false
	switch {
	case c.accept("MODIFY REFRESH"):
		repeated, a.Refresh = a.Refresh != nil, new(c.clause(view.Settings{}))
		a.KeepsSettings = c.findKeyword(start, c.at, "SETTINGS") == c.at
	case c.namesClauseSetting():
		c.settingActions(a)
	case c.accept("MODIFY QUERY"):
		repeated, a.Query = a.Query != nil, new(c.query())
	case c.accept("MODIFY COMMENT"):
		a.Comment = new(c.text())
	case c.sees("MODIFY DEFINER") || c.sees("MODIFY SQL"):
		c.at++
		repeated, a.Security = a.Security != nil, &Security{}
		if !c.security(a.Security) {
			c.expected("SQL SECURITY")
		}
	default:
		c.at = c.find(start, c.stop, c.endsQuery)
		if c.sees("COMMENT") { // part of a column's definition
			c.at = c.stop
		}
		a.Others = append(a.Others, c.cut(start, c.at))
	}
	if repeated {
		c.refuse(start, chsql.BadArguments, "the statement has this action twice")
	}
}
