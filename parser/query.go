package parser

import (
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// query reads a SELECT, up to the clauses that belong to the statement around it.
func (c *cursor) query() string {
	start := c.at
	first := start
	for c.token(first).is("(") {
		first++
	}
	if first >= c.stop || !c.token(first).among("SELECT WITH FROM") {
		c.fail(c.unexpected(first, "SELECT"))
	}
	if c.err != nil {
		return ""
	}
	c.at = c.find(start, c.findParallel(start, c.stop), c.endsQuery)
	if c.at == first+1 {
		c.expected("the rest of the query")
	}
	// The server takes (SELECT …) SETTINGS … as a statement, but not in parentheses.
	settings := c.find(start, c.at, func(i int) bool {
		return c.token(i).is("(") && c.isUnionMember(i, start) && c.startsSettings(c.over(i))
	})
	if settings < c.at {
		settings = c.over(settings)
		return "SELECT * FROM (" + c.cut(start, settings) + ") " + c.cut(settings, c.at)
	}
	return c.cut(start, c.at)
}

func (c *cursor) endsQuery(i int) bool {
	next := c.token(i + 1)
	switch {
	case c.keyword(i, "COMMENT"):
		return next.isString()
	case c.keyword(i, "FORMAT"):
		following := c.token(i + 2)
		return next.isName() && !next.among(afterOperand) && !awaitsOperand(c.token(i-1)) &&
			(i+2 == c.stop || following.among("SETTINGS COMMENT FORMAT"))
	}
	return c.keyword(i, "INTO OUTFILE")
}

// isUnionMember reports whether the bracket at i holds a whole SELECT of the
// query that begins at start, rather than a subquery.
func (s *source) isUnionMember(i, start int) bool {
	if s.token(i-1).among("ALL DISTINCT") && i > start {
		i--
	}
	return i == start || s.token(i-1).among("UNION INTERSECT") ||
		s.token(i-1).is("EXCEPT") && (s.token(i).kind == word || s.token(i+1).among("SELECT WITH FROM ("))
}

// CheckQuery proves that query cannot reach out of "(" + query + "\n)": its
// quotes and comments are closed, its brackets balance, and it has no semicolon.
func CheckQuery(query string) error {
	s, err := tokenizeWithin(query)
	if err != nil {
		return err
	}
	if len(s.tokens) == 0 {
		return s.unexpected(0, "a query")
	}
	return s.prove(0, len(s.tokens))
}

// QuerySettings gives the value of each setting in the query's own SETTINGS
// clauses, as it was typed, with the quotes of a string. The last one counts.
func QuerySettings(query string) map[string]string {
	s := tokenize(query, nil)
	settings := map[string]string{}
	for i, start := 0, 0; i < len(s.tokens); {
		switch {
		case s.token(i).is("(") && s.isUnionMember(i, start):
			i++
			start = i
		case s.startsSettings(i):
			c := s.within(i+1, len(s.tokens))
			for _, a := range c.assignments() {
				if a.from < a.to {
					settings[s.token(a.name).value()] = s.span(a.from, a.to)
				}
			}
			i = c.at
		default:
			i = s.over(i)
		}
	}
	return settings
}

// StatementSettings gives the settings that the server would apply to the whole of a query that a
// client sent: those of its last SELECT. Strings are unquoted, and a truth is a number.
func StatementSettings(query string) map[string]string {
	s, last := tokenize(query, nil), 0
	for i := 0; i < len(s.tokens); i = s.over(i) {
		if s.keyword(i, "UNION") {
			last = i
		}
	}
	settings := QuerySettings(s.span(last, len(s.tokens)))
	for name, typed := range settings {
		if settings[name] = plainValue(typed); tokenize(typed, nil).token(0).is("DEFAULT") {
			delete(settings, name)
		}
	}
	return settings
}

func plainValue(typed string) string {
	switch value := tokenize(typed, nil).token(0); {
	case value.is("TRUE") || value.isString() && value.value() == "true":
		return "1"
	case value.is("FALSE") || value.isString() && value.value() == "false":
		return "0"
	case value.isString():
		return value.value()
	}
	return typed
}

// EverySetting gives the names and values in all of a query's SETTINGS clauses, at any depth.
func EverySetting(query string) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		s := tokenize(query, nil)
		for i := range s.tokens {
			if !s.startsSettings(i) {
				continue
			}
			for _, a := range s.within(i+1, len(s.tokens)).assignments() {
				if !yield(s.token(a.name).value(), plainValue(s.span(a.from, a.to))) {
					return
				}
			}
		}
	}
}

// Strings gives the values of the strings in a text.
func Strings(text string) (values []string) {
	for _, t := range tokenize(text, nil).tokens {
		if t.isString() {
			values = append(values, t.value())
		}
	}
	return values
}

// IsMasked reports whether the server has left a password out of SQL that it shows.
func IsMasked(shown string) bool {
	return slices.ContainsFunc(Strings(shown), func(value string) bool { return strings.Contains(value, chsql.Masked) })
}

var subqueryName = regexp.MustCompile(`^_subquery_?\d+$`)

// NamesSubquery reports whether the name that the server gave a query's column has its name for
// a subquery in it, which changes from one analysis to the next.
func NamesSubquery(column, query string) bool {
	return slices.ContainsFunc(tokenize(column, nil).tokens, func(t token) bool {
		return t.isName() && subqueryName.MatchString(t.value()) && !slices.Contains(Mentions(query), t.value())
	})
}

// MayGive reports whether a query may have a column of a name, without knowing its tables.
func MayGive(query, column string) bool {
	s := tokenize(query, nil)
	first, _, _ := strings.Cut(column, ".")
	return chsql.ShortIdentifier(first) != first || slices.ContainsFunc(s.tokens, func(t token) bool {
		return t.among("* COLUMNS untuple") || t.isName() && (t.value() == first || t.value() == column)
	})
}

// OutputFormat is the one that a statement names, or "".
func OutputFormat(sql string) string {
	c := tokenize(withoutData(sql), nil).statement()
	at := c.find(0, c.stop, func(i int) bool { return c.token(i).is("FORMAT") && c.endsQuery(i) })
	return c.token(at + 1).text
}
