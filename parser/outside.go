package parser

import (
	"crypto/sha256"
	"fmt"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// Outside is a statement that runs a query with the time functions at once, outside any view.
type Outside struct {
	source *source
	start  int
	data   string // an INSERT's inline data
}

func (*Outside) statement() {}

func findOutside(s *source) *Outside {
	start, ok := readStart(s)
	if !ok || s.token(1).among(callNames) {
		return nil
	}
	for i := start; i < len(s.tokens); i++ {
		if s.callsTime(i) {
			return &Outside{source: s, start: start}
		}
	}
	return nil
}

// Fix gives the statement with values for the functions.
func (o *Outside) Fix(t Times) string {
	at := o.source.token(o.start).pos
	return o.source.sql[:at] + t.Fix(o.source.sql[at:]) + o.data
}

// Fill is an INSERT … SELECT or a CREATE TABLE … AS SELECT.
type Fill struct {
	Into  chsql.Name
	Query string
	Text  string // the whole, with its parameters filled in
}

// Fill gives false for any other statement.
func (o *Outside) Fill() (Fill, bool) {
	c := o.source.statement()
	switch {
	case c.accept("INSERT INTO"):
		c.accept("TABLE")
	case c.accept("CREATE"):
		c.accept("OR REPLACE")
		c.expect("TABLE")
	default:
		return Fill{}, false
	}
	if c.sees("FUNCTION") || c.sees("IF NOT EXISTS") || o.data != "" {
		return Fill{}, false
	}
	into := c.name()
	c.at = c.find(max(c.at, o.start), c.stop, func(i int) bool { return c.token(i).among("SELECT WITH") || c.opensQuery(i) })
	f := Fill{Into: into, Query: c.cut(c.at, c.stop), Text: c.cut(0, c.stop)}
	return f, c.err == nil
}

// Gist is a digest of a query that runs in a database. Tools wrap a model's query in parentheses, in a
// SELECT of its columns or in settings of their own, which make no difference. It is "" if there may be a password.
func Gist(query, database string) string {
	if HasSecret(query) {
		return ""
	}
	c := tokenize(query, nil).statement()
	for {
		c.stop = c.find(c.at, c.stop, c.startsSettings)
		open := c.at
		if c.sees("SELECT") {
			open = c.find(c.at+1, c.stop, func(i int) bool { return c.token(i).is("FROM") || !c.token(i).isName() && !c.token(i).among(", *") }) + 1
		}
		if !c.opensQuery(open) || c.over(open) != c.stop || open != c.at && !c.token(open-1).is("FROM") {
			break
		}
		c.at, c.stop = open+1, c.stop-1
	}
	if !HasUnqualifiedTable(query) {
		database = ""
	}
	return Digest(c.span(c.at, c.stop), chsql.Literal(database))
}

// Digest is the same for texts that differ only in layout and comments.
func Digest(texts ...string) string {
	sum := sha256.New()
	for _, text := range texts {
		for _, t := range tokenize(text, nil).tokens {
			fmt.Fprintf(sum, "%d %s", len(t.text), t.text)
		}
		sum.Write([]byte{0})
	}
	return fmt.Sprintf("%.12x", sum.Sum(nil))
}
