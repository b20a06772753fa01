package parser

import (
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// cursor reads a source from left to right. It keeps the first error and finds
// nothing after it, so a rule reads straight through and is checked once.
type cursor struct {
	*source
	at, stop int
	err      error
}

// statement is a cursor over all but the trailing semicolons.
func (s *source) statement() *cursor {
	stop := len(s.tokens)
	for s.token(stop - 1).is(";") {
		stop--
	}
	return &cursor{source: s, stop: stop}
}

// within is a cursor of its own over the tokens [from, to).
func (s *source) within(from, to int) *cursor { return &cursor{source: s, at: from, stop: to} }

func (c *cursor) done() bool { return c.err != nil || c.at >= c.stop }

func (c *cursor) peek() token {
	if c.done() {
		return token{}
	}
	return c.token(c.at)
}

func (c *cursor) sees(phrase string) bool { return !c.done() && c.has(c.at, phrase) }

func (c *cursor) accept(phrase string) bool {
	if !c.sees(phrase) {
		return false
	}
	c.at += strings.Count(phrase, " ") + 1
	return true
}

// acceptAny takes one word of a list, and returns it in upper case.
func (c *cursor) acceptAny(list string) string {
	t := c.peek()
	if !t.among(list) {
		return ""
	}
	c.at++
	return strings.ToUpper(t.text)
}

func (c *cursor) expect(phrase string) {
	if !c.accept(phrase) {
		c.expected(phrase)
	}
}

func (c *cursor) expectEnd(expected string) {
	if !c.done() {
		c.expected(expected)
	}
}

func (c *cursor) expected(what string) {
	if c.err == nil {
		c.err = c.unexpected(c.at, what)
	}
}

func (c *cursor) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

// refuse fails at the token i.
func (c *cursor) refuse(i int, code chsql.Code, format string, args ...any) {
	if c.err == nil {
		c.err = c.errorAt(i, code, format, args...)
	}
}

// take returns the value of the next token, if it is of the wanted kind.
func (c *cursor) take(wanted bool, what string) string {
	if !wanted {
		c.expected(what)
		return ""
	}
	value, err := c.value(c.at)
	c.fail(err)
	c.at++
	return value
}

func (c *cursor) identifier() string {
	t := c.peek()
	return c.take(t.isName() && t.value() != "", "a name")
}

func (c *cursor) text() string { return c.take(c.peek().isString(), "a string") }

func (c *cursor) identifierOrText() string {
	if c.peek().isString() {
		return c.text()
	}
	return c.identifier()
}

func (c *cursor) name() chsql.Name {
	first := c.identifier()
	if c.accept(".") {
		return chsql.Name{Database: first, Table: c.identifier()}
	}
	return chsql.Name{Table: first}
}

func (c *cursor) uuid() string {
	if c.accept("UUID") {
		return c.text()
	}
	return ""
}

func (c *cursor) cluster() string {
	if c.accept("ON CLUSTER") {
		return c.identifierOrText()
	}
	return ""
}

// cut is the text of the tokens [from, to), proved and with its parameters filled in.
func (c *cursor) cut(from, to int) string {
	if c.err != nil {
		return ""
	}
	c.fail(c.prove(from, to))
	edits, err := c.fillings(from, to)
	c.fail(err)
	return strings.Trim(c.edited(from, to, edits), " ")
}

// list passes the parentheses at the cursor and returns a cursor for each item in them.
func (c *cursor) list() (items []*cursor) {
	if c.fail(c.prove(c.at, c.over(c.at))); c.err != nil {
		return nil
	}
	items = c.items(c.at)
	c.at = c.over(c.at)
	return items
}

// items splits what the bracket at open encloses at its commas. The last may trail.
func (s *source) items(open int) (items []*cursor) {
	for from, to := open+1, s.partner[open]; from < to; {
		comma := s.find(from, to, func(i int) bool { return s.token(i).is(",") })
		items = append(items, s.within(from, comma))
		from = comma + 1
	}
	return items
}

// tail reads the output clauses, which must end the statement.
func (c *cursor) tail() string {
	start := c.at
	if c.accept("INTO OUTFILE") {
		c.text()
		for c.acceptAny("AND STDOUT APPEND TRUNCATE COMPRESSION LEVEL") != "" {
			if k := c.peek().kind; k == literal || k == number {
				c.at++
			}
		}
	}
	for format, settings := false, false; ; {
		switch {
		case !format && c.accept("FORMAT"):
			format = true
			c.identifier()
		case !settings && c.accept("SETTINGS"):
			settings = true
			c.assignments()
		default:
			c.expectEnd("the end of the statement")
			return c.cut(start, c.at)
		}
	}
}

// assignment is one name = value of a SETTINGS clause, by the indexes of its tokens.
type assignment struct{ name, from, to int }

// assignments reads the list after SETTINGS. A name alone has an empty value.
func (c *cursor) assignments() (list []assignment) {
	for more := true; more; more = c.accept(",") {
		a := assignment{name: c.at}
		c.take(c.peek().isName(), "a setting's name")
		for c.accept(".") {
			c.identifier()
		}
		a.from = c.at
		if c.accept("=") {
			a.from = c.at
			c.settingValue()
		}
		a.to = c.at
		list = append(list, a)
	}
	return list
}

func (c *cursor) settingValue() {
	signed := c.acceptAny("+ - −") != ""
	switch t := c.peek(); {
	case t.kind == number || t.among("inf nan"):
		c.at++
	case !signed && (t.isString() || t.opens() || t.among("TRUE FALSE NULL DEFAULT")):
		c.at = c.over(c.at)
	case !signed && t.kind == word && c.token(c.at+1).is("(") && !t.is("AS"): // disk = disk(…)
		c.at = c.over(c.at + 1)
	default:
		c.expected("a number or a string")
	}
}
