package parser

import "strings"

// Piece is one statement of a script.
type Piece struct {
	Text string
	Line int // on which it begins, from 1
}

// Split cuts a script at its semicolons. A quote or a comment that is not closed goes to the last piece, whose parser says so.
func Split(script string) (pieces []Piece) {
	l := lexer{sql: script}
	line, counted, start, stop := 1, 0, -1, 0
	for {
		t := l.next()
		switch ends := t.kind == end || t.is(";"); {
		case !ends && start < 0:
			start, stop = t.pos, t.after()
		case !ends:
			stop = t.after()
		case start >= 0:
			line += strings.Count(script[counted:start], "\n")
			pieces, counted, start = append(pieces, Piece{Text: script[start:stop], Line: line}), start, -1
		}
		if t.kind == end {
			return pieces
		}
	}
}

// LineOf counts the lines before the first that has a name, or the last part of one. It is 0 if none has.
func LineOf(sql, name string) int {
	name = name[strings.LastIndexByte(name, '.')+1:]
	for _, t := range tokenize(sql, nil).tokens {
		if t.isName() && t.value() == name {
			return strings.Count(sql[:t.pos], "\n")
		}
	}
	return 0
}

// ParseUse gives the database of a USE statement, and false for any other.
func ParseUse(sql string) (database string, ok bool) {
	c := tokenize(sql, nil).statement()
	c.expect("USE")
	if !c.done() && c.stop > c.at+1 {
		c.expect("DATABASE")
	}
	database = c.identifier()
	c.expectEnd("")
	return database, c.err == nil
}

// Replacing makes a definition one with OR REPLACE, and with empty one with EMPTY. Its lines stay where they are.
func Replacing(sql string, empty bool) string {
	c := tokenize(sql, nil).statement()
	var edits []edit
	if !c.has(1, "OR REPLACE") {
		edits = append(edits, edit{0, 1, "CREATE OR REPLACE"})
	}
	if i := c.findKeyword(0, c.stop, "VIEW"); c.has(i+1, "IF NOT EXISTS") {
		edits = append(edits, edit{i + 1, i + 2, ""}, edit{i + 2, i + 3, ""}, edit{i + 3, i + 4, ""})
	}
	as := c.find(0, c.stop, func(i int) bool { return c.keyword(i, "AS") && c.token(i+1).among("SELECT WITH FROM (") })
	if statement, _ := parse(c.source); empty && as < c.stop {
		if v, ok := statement.(*CreateView); ok && !v.Empty {
			edits = append(edits, edit{as, as + 1, "EMPTY AS"})
		}
	}
	return c.apply(0, len(sql), edits)
}
