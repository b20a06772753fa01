package parser

import (
	"github.com/chrefresh/chrefresh/internal/chsql"
)

// JobStatement proves that sql is one statement for the server, and gives it
// without the blanks, comments and semicolon around it.
func JobStatement(sql string) (string, error) {
	s, err := tokenizeWithin(sql)
	if err != nil {
		return "", err
	}
	c := s.statement()
	if c.done() {
		return "", chsql.Errorf(chsql.SyntaxError, "The job's statement is empty")
	}
	if err := c.prove(0, c.stop); err != nil {
		return "", err
	}
	if c.refuseParallel("a job's statement"); c.err != nil {
		return "", c.err
	}
	return c.span(0, c.stop), nil
}

// Mutated gives the table of an ALTER, a DELETE or an UPDATE, which may go on in
// the background after the statement has ended.
func Mutated(sql string) (table chsql.Name, ok bool) {
	c := tokenize(sql, nil).statement()
	if !c.accept("ALTER TABLE") && !c.accept("DELETE FROM") && !c.accept("UPDATE") {
		return table, false
	}
	table = c.name()
	return table, c.err == nil
}

// HasData reports whether a statement is an INSERT that brings its rows along.
func HasData(sql string) bool { return withoutData(sql) != sql }
