package parser

import (
	"strings"
	"unsafe"
)

// cutSize is the length from which a text may be only the start of a statement.
const cutSize = 1_000_000

const (
	systemVerbs  = "REFRESH WAIT STOP START CANCEL PAUSE"
	callNames    = "chrefresh chrefresh_backfill chrefresh_rollback chrefresh_schedule chrefresh_unschedule"
	readingVerbs = "SELECT WITH FROM INSERT EXPLAIN DESCRIBE DESC CREATE"
)

// MayBeOurs reports whether Parse could claim or refuse the statement. It does
// not allocate, and does not read an INSERT's inline data. A text of a million
// bytes or more may have been cut off: the answer is then yes, unless inline
// data starts within it.
func MayBeOurs(sql []byte) bool {
	text := unsafe.String(unsafe.SliceData(sql), len(sql)) // nothing keeps it
	head := withoutData(text)
	return len(head) >= cutSize || looksOurs(head)
}

func looksOurs(sql string) bool {
	l := lexer{sql: sql}
	first := l.next()
	for first.is("(") {
		first = l.next()
	}
	return startsOurs(first, l) || mayDefineView(sql) || mayRead(sql) && first.among(readingVerbs)
}

func startsOurs(first token, l lexer) bool {
	switch second := l.next(); {
	case first.is("SELECT"):
		return second.among(callNames) && l.next().is("(")
	case first.is("SYSTEM"):
		return second.among(systemVerbs)
	case first.is("SHOW"):
		return second.among("CREATE TABLE VIEW")
	case first.is("CREATE"):
		return second.is("OR")
	case first.is("ALTER"):
		for previous, t := second, l.next(); t.kind != end; previous, t = t, l.next() {
			if previous.is("MODIFY") && t.among(ourModifications) {
				return true
			}
		}
		return false
	}
	return first.among("DROP RENAME EXCHANGE DETACH ATTACH REPLACE")
}

// mayDefineView looks for MATERIALIZED VIEW … REFRESH in any statement, since
// PARALLEL WITH can follow any.
func mayDefineView(sql string) bool {
	if !hasMaterialized(sql, 'Z') && !hasMaterialized(sql, 'z') {
		return false
	}
	l := lexer{sql: sql}
	inView := false
	for previous, t := (token{}), l.next(); t.kind != end; previous, t = t, l.next() {
		if t.kind == excess || inView && t.is("REFRESH") {
			return true
		}
		inView = inView || previous.is("MATERIALIZED") && t.is("VIEW")
	}
	return false
}

// hasMaterialized finds the word in any letter case by its rarest letter.
func hasMaterialized(sql string, z byte) bool {
	const before, after = len("MATERIALI"), len("ZED")
	for i := before; i < len(sql); i++ {
		n := strings.IndexByte(sql[i:], z)
		if n < 0 {
			break
		}
		if i += n; i+after <= len(sql) && strings.EqualFold(sql[i-before:i+after], "MATERIALIZED") {
			return true
		}
	}
	return false
}

func mayRead(sql string) bool {
	return strings.Contains(sql, "view_refresh") || strings.Contains(sql, "create_table_query") ||
		strings.Contains(sql, "as_select") || strings.Contains(sql, "Identifier") && strings.Contains(sql, "{")
}

// withoutData cuts an INSERT off where its inline data starts.
func withoutData(sql string) string {
	l := lexer{sql: sql}
	first := l.next()
	if first.is("INSERT") || first.is("WITH") && strings.Contains(sql[:min(len(sql), cutSize)], "input") {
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
			hasInput = hasInput || previous.is("input")
		case t.closes():
			depth--
		case t.kind != word || previous.among(". INTO TABLE"):
		case t.is("INTO"):
			inserts = inserts || previous.is("INSERT")
		case t.is("SELECT"):
			selects = selects || inserts && (depth == 0 || l.peek().kind != symbol)
		case depth > 0 || !inserts || !t.among("VALUES FORMAT"):
		case selects && (!hasInput || t.is("VALUES") || awaitsOperand(previous) || l.peek().among(afterOperand)):
			// Only input() gives a SELECT data; otherwise this is a column.
		default:
			if t.is("FORMAT") {
				l.next()
			}
			if l.peek().is("PARALLEL") { // the server takes it for a second statement
				return len(l.sql)
			}
			return l.pos
		}
	}
	return len(l.sql)
}
