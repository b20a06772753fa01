package parser

import (
	"strings"
	"unsafe"
)

// cutSize is the length from which a text may be only the start of a statement.
const cutSize = 1_000_000

const (
	systemVerbs  = "REFRESH WAIT STOP START CANCEL PAUSE"
	readingVerbs = "SELECT WITH FROM INSERT EXPLAIN DESCRIBE DESC CREATE"
)

// MayBeOurs reports whether Parse could claim or refuse the statement. It does
// not allocate, and does not read an INSERT's inline data. A text of a million
// bytes or more may have been cut off: the answer is then yes, unless inline
// data starts within it.
func MayBeOurs(sql []byte) bool {
	text := unsafe.String(unsafe.SliceData(sql), len(sql)) // nothing keeps it
	head := withoutData(text)
	if len(head) < min(len(text), cutSize) && !hasQuery(head) {
		return mayDefineView(head) // a plain INSERT reads nothing, whatever it names
	}
	return len(head) >= cutSize || looksOurs(head, mayRewrite) || mayReshape(head)
}

func hasQuery(sql string) bool {
	l := lexer{sql: sql}
	for t := l.next(); t.kind != end; t = l.next() {
		if t.among("SELECT WITH FROM") {
			return true
		}
	}
	return false
}

func looksOurs(sql string, reads func(sql string) bool) bool {
	l := lexer{sql: sql}
	first := l.next()
	for first.is("(") {
		first = l.next()
	}
	return startsOurs(first, l) || mayDefineView(sql) || reads(sql) && first.among(readingVerbs)
}

func startsOurs(first token, l lexer) bool {
	switch second := l.next(); {
	case first.is("SELECT"):
		return second.among(callNames) && l.next().is("(")
	case first.is("SYSTEM"):
		return second.among(systemVerbs) || second.is("TEST")
	case first.is("SHOW"):
		return second.among("CREATE TABLE VIEW") || second.among("TABLES FULL") && strings.Contains(l.sql, "system")
	case first.is("EXISTS"):
		return second.is("VIEW") || strings.Contains(l.sql, "_log") && strings.Contains(l.sql, "view_")
	case first.is("TRUNCATE"):
		return second.is("DATABASE")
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
	return first.among("DROP RENAME EXCHANGE DETACH ATTACH REPLACE UNDROP BACKUP RESTORE")
}

func mayReshape(sql string) bool {
	l := lexer{sql: sql}
	if !l.next().is("ALTER") {
		return false
	}
	for previous, t := l.next(), l.next(); t.kind != end; previous, t = t, l.next() {
		if previous.among("ADD DROP MODIFY ALTER RENAME COMMENT RESET REMOVE") &&
			t.among("COLUMN INDEX PROJECTION CONSTRAINT STATISTICS TTL SETTING ORDER SAMPLE") {
			return true
		}
	}
	return false
}

// mayDefineView looks for MATERIALIZED VIEW … REFRESH in any statement, since
// PARALLEL WITH can follow any.
func mayDefineView(sql string) bool {
	if !hasWord(sql, "MATERIALI", "Zz", "ED") {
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

// hasWord finds a word in any letter case by its rarest letter, which is given in both.
func hasWord(sql, before, rare, after string) bool {
	for _, letter := range [...]byte{rare[0], rare[1]} {
		for i := len(before); i < len(sql); i++ {
			n := strings.IndexByte(sql[i:], letter)
			if n < 0 {
				break
			}
			if i += n; i+len(after) < len(sql) && strings.EqualFold(sql[i-len(before):i], before) && strings.EqualFold(sql[i+1:i+1+len(after)], after) {
				return true
			}
		}
	}
	return false
}

func mayRewrite(sql string) bool { return mayRead(sql) || mayCallTime(sql) }

func mayCallTime(sql string) bool { return hasWord(sql, "re", "Ff", "resh_") }

func mayRead(sql string) bool {
	return strings.Contains(sql, "view_refresh") || strings.Contains(sql, "view_control_log") || strings.Contains(sql, "create_table_query") ||
		strings.Contains(sql, "as_select") || strings.Contains(sql, "Identifier") && strings.Contains(sql, "{") ||
		mayAskCatalog(sql) || strings.Contains(sql, "system") && mayMerge(sql)
}

func mayMerge(sql string) bool {
	l := lexer{sql: sql}
	for previous, t := (token{}), l.next(); t.kind != end; previous, t = t, l.next() {
		if previous.is("merge") && t.is("(") {
			return true
		}
	}
	return false
}

// namesOurTable is a slower and closer mayRead, for a text too long to tokenize.
func namesOurTable(sql string) bool {
	if !mayRead(sql) {
		return false
	}
	l := lexer{sql: sql}
	for t := l.next(); t.kind != end; t = l.next() {
		if isOurName(t) {
			return true
		}
	}
	return false
}

func isOurName(t token) bool {
	return t.isName() && len(t.text) >= len("as_select") &&
		listed(t.value(), "view_refreshes view_refresh_log view_control_log create_table_query as_select")
}
