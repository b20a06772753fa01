package parser

import (
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

const (
	maxSize  = 1 << 20
	maxDepth = 1000 // the server's default max_parser_depth
)

// source is a text, split into tokens.
type source struct {
	sql    string
	tokens []token
	// partner holds, for each opening bracket, the index of the token that closes
	// it: len(tokens) if none does. For any other token it holds its own index.
	partner []int
	params  map[string]string
	places  []place // made for the first error
}

func tokenize(sql string, params map[string]string) *source {
	s := &source{sql: sql, params: params}
	l := lexer{sql: sql}
	for t := l.next(); t.kind != end; t = l.next() {
		s.tokens = append(s.tokens, t)
	}
	s.joinParameters()
	s.pairBrackets()
	return s
}

// tokenizeWithin is tokenize for a text that must keep to the limit of size.
func tokenizeWithin(sql string) (*source, error) {
	if len(sql) > maxSize {
		return nil, tooLong()
	}
	return tokenize(sql, nil), nil
}

func tooLong() error {
	return chsql.Errorf(chsql.SyntaxError, "Max query size exceeded: chrefresh reads statements of up to %d bytes", maxSize)
}

func (s *source) pairBrackets() {
	s.partner = make([]int, len(s.tokens))
	var open []int
	for i, t := range s.tokens {
		s.partner[i] = i
		switch {
		case t.opens():
			s.partner[i] = len(s.tokens)
			open = append(open, i)
		case t.closes() && len(open) > 0:
			s.partner[open[len(open)-1]] = i
			open = open[:len(open)-1]
		}
	}
}

// token is the end token outside the text.
func (s *source) token(i int) token {
	if i < 0 || i >= len(s.tokens) {
		return token{pos: len(s.sql)}
	}
	return s.tokens[i]
}

// over is the index that follows token i and, for a bracket, all that it encloses.
func (s *source) over(i int) int {
	if i >= len(s.tokens) {
		return len(s.tokens)
	}
	return min(s.partner[i]+1, len(s.tokens))
}

// has reports whether the words of a phrase stand at i.
func (s *source) has(i int, phrase string) bool {
	for w := range strings.SplitSeq(phrase, " ") {
		if !s.token(i).is(w) {
			return false
		}
		i++
	}
	return true
}

// keyword is has, unless a dot makes the first word a name.
func (s *source) keyword(i int, phrase string) bool {
	return s.has(i, phrase) && !s.token(i-1).is(".")
}

// find is the first index in [from, to) and outside brackets that matches, or to.
func (s *source) find(from, to int, matches func(int) bool) int {
	for i := from; i < to && i < len(s.tokens); i = s.over(i) {
		if matches(i) {
			return i
		}
	}
	return to
}

// findKeyword is find for a phrase.
func (s *source) findKeyword(from, to int, phrase string) int {
	return s.find(from, to, func(i int) bool { return s.keyword(i, phrase) })
}

// span is the text of the tokens [from, to), as typed.
func (s *source) span(from, to int) string {
	if from >= to {
		return ""
	}
	return s.sql[s.token(from).pos:s.token(to-1).after()]
}

// edit replaces the tokens [from, to) with text.
type edit struct {
	from, to int
	text     string
}

// apply returns the bytes [start, stop) with edits, which are in order.
func (s *source) apply(start, stop int, edits []edit) string {
	var b strings.Builder
	for _, e := range edits {
		b.WriteString(s.sql[start:s.token(e.from).pos])
		b.WriteString(e.text)
		start = s.token(e.to - 1).after()
	}
	b.WriteString(s.sql[start:stop])
	return b.String()
}

// prove checks that the tokens [from, to) cannot reach out of parentheses that
// are put around them, whatever text comes before and after.
func (s *source) prove(from, to int) error {
	var closers []string
	for i := from; i < to; i++ {
		switch t := s.token(i); {
		case t.kind == invalid || t.kind == excess || t.is(";") || t.is(`\G`):
			return s.unexpected(i, "the rest of the statement")
		case t.kind != literal && strings.HasPrefix(t.text, "$"):
			// A later $ in the text around it could turn this into the start of a string.
			return s.errorAt(i, chsql.SyntaxError, "a $tag$ string is not closed, or a name that starts with $ is not quoted")
		case t.opens():
			if len(closers) == maxDepth {
				return s.errorAt(i, chsql.TooDeepRecursion, "brackets are nested more than %d deep", maxDepth)
			}
			n := strings.Index("([{", t.text)
			closers = append(closers, ")]}"[n:n+1])
		case t.closes() && len(closers) == 0:
			return s.errorAt(i, chsql.SyntaxError, "found %s, which closes nothing", t.text)
		case t.closes():
			if want := closers[len(closers)-1]; t.text != want {
				return s.unexpected(i, want)
			}
			closers = closers[:len(closers)-1]
		}
	}
	if len(closers) > 0 {
		return s.unexpected(to, closers[len(closers)-1])
	}
	return nil
}
