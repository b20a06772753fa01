package parser

import "strings"

// withoutData cuts an INSERT off where its inline data starts. The data is not
// SQL: it must be neither searched nor rewritten.
func withoutData(sql string) string {
	l := lexer{sql: sql}
	first := l.next()
	if first.among("INSERT EXPLAIN EXECUTE") || first.is("WITH") && strings.Contains(sql, "input") {
		return sql[:dataStart(first, l)]
	}
	return sql
}

func dataStart(previous token, l lexer) int {
	var depth int
	var inserts, selects, hasInput bool
	for t := l.next(); t.kind != end; previous, t = t, l.next() {
		switch {
		case t.opens():
			depth++
			hasInput = hasInput || strings.Trim(previous.text, "`\"") == "input"
		case t.closes():
			depth--
		case t.kind != word || depth > 0:
		case !inserts:
			inserts = previous.is("INSERT") && t.is("INTO")
		case previous.is("INTO") && t.among("TABLE FUNCTION"):
		case previous.among(". INTO TABLE FUNCTION AS SETTINGS"):
			t.kind = number // a name, so no keyword for the token after it
		case t.among("SELECT WITH") || t.is("FROM") && !l.peek().is("INFILE"):
			selects = true
		case awaitsOperand(previous):
		case t.is("VALUES") && !selects:
			return endOfInsert(l)
		case t.is("FORMAT") && (!selects || hasInput) && l.peek().kind != symbol && !l.peek().among(afterOperand):
			l.next() // after a SELECT, only input() takes data
			return endOfInsert(l)
		}
	}
	return len(l.sql)
}

// endOfInsert is where the lexer stands, unless PARALLEL WITH is in the place of
// the data, or could be in the rest of a text that was cut off.
func endOfInsert(l lexer) int {
	start := l.pos
	if l.next().is("PARALLEL") && l.next().is("WITH") || l.pos == len(l.sql) {
		return len(l.sql)
	}
	return start
}
