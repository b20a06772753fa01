package parser

import "strings"

type kind uint8

const (
	end       kind = iota
	word           // a keyword or a bare name
	quoted         // a name in quotes
	number         // not necessarily a well-formed one
	literal        // a string, in any of its forms
	symbol         // an operator, a bracket or punctuation
	parameter      // {name:Type}; made from several tokens by tokenize
	invalid        // what the server's lexer rejects
	excess         // the rest of a text that would take too long to split
)

// maxOpenTags bounds the searches for the end of a $tag$ that has none, each of
// which reads the whole text.
const maxOpenTags = 32

type token struct {
	kind kind
	text string
	pos  int
}

func (t token) after() int { return t.pos + len(t.text) }

// is compares with a keyword, in any letter case, or with a symbol.
func (t token) is(s string) bool {
	return (t.kind == word || t.kind == symbol) && len(t.text) == len(s) && strings.EqualFold(t.text, s)
}

// among is is for a list that is separated by spaces.
func (t token) among(list string) bool {
	if t.kind != word && t.kind != symbol {
		return false
	}
	for s := range strings.SplitSeq(list, " ") {
		if t.is(s) {
			return true
		}
	}
	return false
}

func (t token) opens() bool  { return t.kind == symbol && strings.IndexByte("([{", t.text[0]) >= 0 }
func (t token) closes() bool { return t.kind == symbol && strings.IndexByte(")]}", t.text[0]) >= 0 }

// lexer cuts text where the server's lexer does. The proofs that users' text
// stays inside our brackets rest on the two agreeing. It does not allocate.
type lexer struct {
	sql      string
	pos      int
	previous token
	openTags int
}

// next returns the next token that is neither space nor a comment.
func (l *lexer) next() token {
	for l.pos < len(l.sql) {
		rest := l.sql[l.pos:]
		if n := blankLength(rest); n > 0 {
			l.pos += n
			continue
		}
		k, n := l.scan(rest)
		l.previous = token{kind: k, text: rest[:n], pos: l.pos}
		l.pos += n
		return l.previous
	}
	return token{pos: len(l.sql)}
}

func (l *lexer) peek() token {
	ahead := *l
	return ahead.next()
}

func (l *lexer) scan(s string) (kind, int) {
	c := s[0]
	switch {
	case isDigit(c):
		return scanNumber(s, l.previous.is("."))
	case len(s) > 2 && s[1] == '\'' && (c|0x20 == 'x' || c|0x20 == 'b'):
		return scanBytes(s)
	case isWordByte(c):
		return word, skip(s, 1, isNameByte)
	case c == '\'':
		return scanQuoted(s, literal)
	case c == '"' || c == '`':
		return scanQuoted(s, quoted)
	case c == '$':
		return l.scanDollar(s)
	case c == '.':
		return l.scanDot(s)
	case c >= 0x80:
		return scanUnicode(s)
	}
	return scanSymbol(s)
}

func scanSymbol(s string) (kind, int) {
	if strings.IndexByte("()[]{},;+*%?^", s[0]) >= 0 {
		return symbol, 1
	}
	if strings.HasPrefix(s, "/*") { // one that is closed is a blank
		return invalid, len(s)
	}
	for _, operator := range [...]string{"<=>", "<=", "<>", ">=", "==", "!=", "->", "::", "||", "@@", `\G`} {
		if strings.HasPrefix(s, operator) {
			return symbol, len(operator)
		}
	}
	if strings.IndexByte("-/=<>:|@", s[0]) >= 0 {
		return symbol, 1
	}
	return invalid, 1
}

func scanQuoted(s string, k kind) (kind, int) {
	for i := 1; i < len(s); i++ {
		switch s[i] {
		case '\\':
			i++
		case s[0]:
			if i++; i == len(s) || s[i] != s[0] {
				return k, i
			}
		}
	}
	return invalid, len(s)
}

// scanBytes reads x'4142' or b'0101'.
func scanBytes(s string) (kind, int) {
	digit := isHexDigit
	if s[0]|0x20 == 'b' {
		digit = isBit
	}
	if n := skip(s, 2, digit); n < len(s) && s[n] == '\'' {
		return literal, n + 1
	}
	return invalid, len(s)
}

func (l *lexer) scanDollar(s string) (kind, int) {
	n := skip(s, 1, isWordByte)
	if n < len(s) && s[n] == '$' {
		tag := s[:n+1]
		if length := strings.Index(s[len(tag):], tag); length >= 0 {
			return literal, length + 2*len(tag)
		}
		if l.openTags++; l.openTags > maxOpenTags {
			return excess, len(s)
		}
	}
	if n == 1 {
		return symbol, 1
	}
	return word, skip(s, n, isNameByte)
}

func scanUnicode(s string) (kind, int) {
	if strings.HasPrefix(s, "−") {
		return symbol, len("−")
	}
	for _, q := range [...]struct {
		open, close string
		kind        kind
	}{{"‘", "’", literal}, {"“", "”", quoted}} {
		if !strings.HasPrefix(s, q.open) {
			continue
		}
		if n := strings.Index(s, q.close); n >= 0 {
			return q.kind, n + len(q.close)
		}
		return invalid, len(s)
	}
	return invalid, skip(s, 1, func(c byte) bool { return c&0xC0 == 0x80 })
}

func skip(s string, i int, while func(byte) bool) int {
	for i < len(s) && while(s[i]) {
		i++
	}
	return i
}

func isBit(c byte) bool      { return c == '0' || c == '1' }
func isDigit(c byte) bool    { return '0' <= c && c <= '9' }
func isHexDigit(c byte) bool { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'f' }
func isWordByte(c byte) bool { return isDigit(c) || c == '_' || 'a' <= c|0x20 && c|0x20 <= 'z' }
func isNameByte(c byte) bool { return isWordByte(c) || c == '$' }
