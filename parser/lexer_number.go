package parser

import "strings"

// Where a number ends decides whether x'…' or $tag$ after it starts a string.

func scanNumber(s string, afterDot bool) (kind, int) {
	var n int
	if afterDot { // a tuple's element, as in t.1.2
		n = skipDigits(s, 0, isDigit)
	} else {
		digit, exponent := isDigit, byte('e')
		if len(s) > 2 && s[0] == '0' {
			if s[1]|0x20 == 'x' && isHexDigit(s[2]) {
				n, digit, exponent = 2, isHexDigit, 'p'
			} else if s[1]|0x20 == 'b' && isBit(s[2]) {
				n = 2
			}
		}
		n = skipDigits(s, n, digit)
		if n < len(s) && s[n] == '.' {
			n = skipDigits(s, n+1, digit)
		}
		n = skipExponent(s, n, exponent)
	}
	switch all := skip(s, n, isWordByte); {
	case all == n:
		return number, n
	case strings.ContainsAny(s[:n], ".+-"):
		return invalid, all
	default:
		return word, all // a name may start with digits
	}
}

func (l *lexer) scanDot(s string) (kind, int) {
	p := l.previous
	qualifies := p.kind == word || p.kind == quoted || p.kind == number || p.is(")") || p.is("]")
	if l.pos > 0 && (qualifies || len(s) == 1 || !isDigit(s[1])) {
		return symbol, 1
	}
	return number, skipExponent(s, skipDigits(s, 1, isDigit), 'e')
}

// skipDigits passes digits, and single underscores between them.
func skipDigits(s string, start int, digit func(byte) bool) int {
	i := start
	for i < len(s) && (digit(s[i]) || s[i] == '_' && i > start && i+1 < len(s) && digit(s[i+1])) {
		i++
	}
	return i
}

func skipExponent(s string, i int, letter byte) int {
	if i+1 >= len(s) || s[i]|0x20 != letter {
		return i
	}
	if i++; i+1 < len(s) && (s[i] == '+' || s[i] == '-') {
		i++
	}
	return skipDigits(s, i, isDigit)
}
