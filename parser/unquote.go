package parser

import (
	"slices"
	"strconv"
	"strings"
)

// value is what a name or a string stands for.
func (t token) value() string {
	s := t.text
	if t.kind != quoted && t.kind != literal {
		return s
	}
	switch s[0] {
	case '\'', '"', '`':
		return unescape(s[1:len(s)-1], s[:1])
	case '$':
		tag := strings.IndexByte(s[1:], '$') + 2
		return s[tag : len(s)-tag]
	case 'x', 'X':
		return decodeDigits(s[2:len(s)-1], 16, 2)
	case 'b', 'B':
		return decodeDigits(s[2:len(s)-1], 2, 8)
	}
	return s[len("‘") : len(s)-len("’")]
}

// decodeDigits makes bytes from the right, so that the first may be short of digits.
func decodeDigits(digits string, base, perByte int) string {
	var decoded []byte
	for i := len(digits); i > 0; i -= perByte {
		b, _ := strconv.ParseUint(digits[max(0, i-perByte):i], base, 8) // the lexer checked the digits
		decoded = append(decoded, byte(b))
	}
	slices.Reverse(decoded)
	return string(decoded)
}

// unescape resolves backslashes, and the doubling of quote if there is one.
func unescape(s, quote string) string {
	if !strings.ContainsAny(s, `\`+quote) {
		return s
	}
	var b strings.Builder
	for i := 0; i < len(s); i++ {
		switch {
		case s[i:i+1] == quote:
			b.WriteString(quote)
			i++
		case s[i] != '\\' || i+1 == len(s):
			b.WriteByte(s[i])
		case s[i+1] == 'x' && i+3 < len(s):
			b.WriteByte(hexValue(s[i+2])<<4 + hexValue(s[i+3]))
			i += 3
		default:
			i++
			b.WriteString(escaped(s[i : i+1]))
		}
	}
	return b.String()
}

func escaped(c string) string {
	const letters, controls = "abefnrtv0", "\a\b\x1b\f\n\r\t\v\x00"
	switch i := strings.Index(letters, c); {
	case i >= 0:
		return controls[i : i+1]
	case c == "N":
		return ""
	case c < " " || strings.ContainsAny(c, "\\'\"`/="):
		return c
	}
	return `\` + c // as in LIKE '100\%'
}

// hexValue follows the server even for what is no digit: '\x7Z' spells the same
// name here as there.
func hexValue(c byte) byte {
	switch {
	case isDigit(c):
		return c - '0'
	case isHexDigit(c):
		return c | 0x20 - 'a' + 10
	}
	return 0xFF
}
