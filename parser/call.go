package parser

import (
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

const callNames = "chrefresh chrefresh_backfill chrefresh_rollback chrefresh_schedule chrefresh_unschedule chrefresh_rebuild " +
	"chrefresh_set_watermark chrefresh_explain chrefresh_restore chrefresh_forget chrefresh_plan chrefresh_refresh"

func callUsage(function string) (least, most int, arguments string) {
	switch function {
	case "chrefresh", "chrefresh_plan":
		return 1, 1, "'statement'"
	case "chrefresh_backfill":
		return 3, 3, "'db.view', 'from', 'to'"
	case "chrefresh_schedule":
		return 3, 3, "'db.name', 'EVERY …', 'statement'"
	case "chrefresh_rebuild":
		return 1, 2, "'db.view'[, 'discard']"
	case "chrefresh_refresh":
		return 1, 2, "'db.view'[, 'upstream' or 'downstream']"
	case "chrefresh_set_watermark":
		return 2, 3, "'db.view', 'time'[, rows]"
	case "chrefresh_restore":
		return 0, 2, "['db' or 'db.view'[, 'backup']]"
	}
	return 1, 1, "'db.name'"
}

func (c *cursor) call() (Statement, error) {
	call := &Call{Function: strings.ToLower(c.token(c.at + 1).text)}
	least, most, usage := callUsage(call.Function)
	usage = "the form is SELECT " + call.Function + "(" + usage + ")"
	if c.at > 0 {
		c.refuse(0, chsql.SyntaxError, "%s, without parentheses around it", usage)
	}
	c.at += 2
	name := c.at - 1
	items := c.list()
	if len(items) < least || len(items) > most {
		c.refuse(name, chsql.BadArguments, "the number of arguments is %d, but %s", len(items), usage)
		items = nil
	}
	for _, arg := range items {
		call.Args = append(call.Args, arg.argument())
		c.fail(arg.err)
	}
	if c.accept("AS") || c.peek().isName() && !c.peek().among(afterOperand) {
		call.Alias = c.identifier()
	}
	c.limit(call)
	if !c.peek().among("FORMAT SETTINGS INTO") {
		c.expectEnd("the end of the statement: " + usage + ", with nothing else to select")
	}
	call.Tail = c.tail()
	return call, c.err
}

func (c *cursor) argument() Argument {
	if c.done() {
		c.expected("an argument")
	}
	if c.stop == c.at+1 && c.peek().isString() {
		return Argument{Text: c.text()}
	}
	if c.peek().isName() && c.nameEnd(c.at) == c.stop {
		c.refuse(c.at, chsql.BadArguments, "a name goes in single quotes, as a string")
	}
	start := c.at
	c.expression()
	c.expectEnd("the end of the argument")
	text := c.cut(start, c.stop)
	if HasSecret(strings.Join(Strings(text), " ")) { // the server would log it
		c.refuse(start, chsql.BadArguments, "an argument that may hold a password must be a plain string or a query parameter")
	}
	return Argument{Text: text, IsExpression: true}
}

func (c *cursor) limit(call *Call) {
	start := c.at
	if !c.accept("LIMIT") {
		return
	}
	count := func() string { return c.take(c.peek().kind == number || c.peek().isValueParameter(), "a number") }
	rows := count()
	if c.accept(",") {
		rows = count()
	} else if c.accept("OFFSET") {
		count()
	}
	call.Limit, call.NoRows = c.cut(start, c.at), rows == "0"
}
