package parser

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

type place struct{ line, column int }

// place finds the places of all tokens at once, so that a text on which many
// guesses fail is still read in linear time.
func (s *source) place(i int) place {
	if s.places == nil {
		at, p := 0, place{1, 1}
		for j := range len(s.tokens) + 1 {
			for _, r := range s.sql[at:s.token(j).pos] {
				if p.column++; r == '\n' {
					p = place{p.line + 1, 1}
				}
			}
			at, s.places = s.token(j).pos, append(s.places, p)
		}
	}
	return s.places[min(i, len(s.tokens))]
}

func (s *source) unexpected(i int, expected string) error {
	return s.errorAt(i, chsql.SyntaxError, "found %s, expected %s", s.token(i).describe(), expected)
}

func (s *source) errorAt(i int, code chsql.Code, format string, args ...any) error {
	what, p := "Error", s.place(i)
	if code == chsql.SyntaxError {
		what = "Syntax error"
	}
	return chsql.Errorf(code, "%s at position %d (line %d, column %d): %s",
		what, s.token(i).pos+1, p.line, p.column, fmt.Sprintf(format, args...))
}

// describe never shows what is in quotes, since that may be a password.
func (t token) describe() string {
	switch t.kind {
	case end:
		return "the end of the text"
	case literal:
		return "a string"
	case quoted:
		return "a quoted name"
	case parameter:
		return "a query parameter"
	case excess:
		return "too many $tag$ strings that are not closed"
	case invalid:
		return describeInvalid(t.text)
	default:
		return fmt.Sprintf("%.64s", t.text)
	}
}

func describeInvalid(text string) string {
	first, _ := utf8.DecodeRuneInString(text)
	switch {
	case first == '/':
		return "a comment that is not closed"
	case isDigit(text[0]):
		return "a malformed number"
	case isWordByte(text[0]):
		return "a malformed string of bytes"
	case strings.ContainsRune("'\"`‘“", first):
		return "a quote that is not closed"
	}
	return fmt.Sprintf("the character %q", first)
}
