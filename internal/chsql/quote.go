package chsql

import (
	"regexp"
	"strings"
)

// All text that we put into SQL passes through this file.

// Masked stands for a password in what the server shows, and in what we do.
const Masked = "[HIDDEN]"

// Literal quotes s as a string.
func Literal(s string) string { return quote(s, '\'') }

// Identifier quotes s as a name.
func Identifier(s string) string { return quote(s, '`') }

// ShortIdentifier is Identifier, except that a plain word stays bare.
func ShortIdentifier(s string) string {
	for i, c := range []byte(s) {
		letter := c == '_' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
		if !letter && (i == 0 || c < '0' || c > '9') {
			return Identifier(s)
		}
	}
	switch strings.ToLower(s) {
	case "", "null", "all", "distinct", "table", "select", "from", "values", "true", "false":
		return Identifier(s)
	}
	return s
}

// List quotes each item and joins them with commas.
func List[T any](items []T, quote func(T) string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = quote(item)
	}
	return strings.Join(quoted, ", ")
}

func quote(s string, mark byte) string {
	var b strings.Builder
	b.Grow(len(s) + 2)
	b.WriteByte(mark)
	for _, c := range []byte(s) {
		switch c {
		case mark, '\\':
			b.WriteByte('\\')
			b.WriteByte(c)
		case '\n':
			b.WriteString(`\n`)
		case '\r':
			b.WriteString(`\r`)
		case 0:
			b.WriteString(`\0`)
		default:
			b.WriteByte(c)
		}
	}
	b.WriteByte(mark)
	return b.String()
}

var (
	breakInBracket = regexp.MustCompile(`(\()\n *|\n(\))`)
	lineBreak      = regexp.MustCompile(`\n *`)
)

// OneLine undoes the layout of a type or a statement that the server shows. The
// line breaks of strings and names are shown escaped.
func OneLine(shown string) string {
	return lineBreak.ReplaceAllString(breakInBracket.ReplaceAllString(shown, "$1$2"), " ")
}

// Comment is text that the server ignores.
func Comment(text string) string { return "/* " + strings.ReplaceAll(text, "*", " * ") + " */" }
