package parser

import (
	"github.com/chrefresh/chrefresh/internal/chsql"
)

// Parse returns nil and no error for a statement that is not ours, which
// includes one that is malformed but not clearly ours: the server judges that.
// params holds the query parameters, escaped as they are over HTTP. An error is
// a *view.Error.
func Parse(sql string, params map[string]string) (Statement, error) {
	head := withoutData(sql)
	switch {
	case len(head) > maxSize && looksOurs(head, namesOurTable):
		return nil, tooLong()
	case len(head) > maxSize || !looksOurs(head, mayRewrite) && !mayReshape(head):
		return nil, nil
	}
	statement, err := parse(tokenize(head, params))
	if err != nil {
		return nil, err
	}
	switch s := statement.(type) {
	case *Read:
		s.data = sql[len(head):]
	case *Outside:
		s.data = sql[len(head):]
	}
	return statement, nil
}

func parse(s *source) (Statement, error) {
	c := s.statement()
	if err := refuseHiddenView(c); err != nil {
		return nil, err
	}
	if outside := findOutside(s); outside != nil {
		return outside, nil
	}
	switch first := c.peek(); {
	case first.among("BACKUP RESTORE"):
		return c.backup(), nil
	case c.accept("UNDROP TABLE"):
		return c.undrop(), nil
	case c.definesView():
		return c.createView()
	case first.is("SYSTEM"):
		return c.system()
	case first.is("SHOW"):
		return c.show()
	case c.accept("EXISTS"):
		return c.exists(), nil
	case first.is("ALTER"):
		return c.alter(), nil
	case first.among("DROP RENAME EXCHANGE DETACH ATTACH REPLACE") || c.sees("CREATE OR REPLACE") || c.sees("TRUNCATE DATABASE"):
		return c.move()
	}
	for c.accept("(") {
		continue
	}
	if c.sees("SELECT") && c.token(c.at+1).among(callNames) && c.token(c.at+2).is("(") {
		return c.call()
	}
	return asStatement(findRead(s))
}

func asStatement(read *Read, err error) (Statement, error) {
	if read == nil {
		return nil, err
	}
	return read, nil
}

// refuseHiddenView keeps a refreshable view from reaching the built-in
// scheduler inside a statement that we cannot run.
func refuseHiddenView(c *cursor) error {
	if c.sees("EXPLAIN") && c.findParallel(0, c.stop) == c.stop {
		return nil
	}
	if last := c.stop - 1; c.token(last).kind == excess && mayDefineView(c.sql) {
		return c.unexpected(last, "the rest of the statement")
	}
	for from := 0; from < c.stop; {
		to := c.findParallel(from, c.stop)
		part, wrapper := c.within(from, to), ""
		if from > 0 || to < c.stop {
			wrapper = "PARALLEL WITH"
		}
		for part.accept("EXECUTE AS") {
			wrapper = "EXECUTE AS"
			part.userName()
		}
		if wrapper != "" && part.definesView() {
			return chsql.Errorf(chsql.NotImplemented, "chrefresh does not support %s for the definition of a refreshable "+
				"view: send CREATE MATERIALIZED VIEW as a statement of its own", wrapper)
		}
		from = to + 2
	}
	return nil
}

// findParallel finds PARALLEL WITH, but not ORDER BY parallel WITH FILL.
func (s *source) findParallel(from, to int) int {
	return s.find(from, to, func(i int) bool {
		return s.keyword(i, "PARALLEL WITH") && !s.token(i+2).among("FILL TOTALS ROLLUP CUBE TIES")
	})
}

// refuseParallel is for a statement of ours that has another one after it.
func (c *cursor) refuseParallel(what string) {
	if i := c.findParallel(c.at, c.stop); i < c.stop {
		c.refuse(i, chsql.NotImplemented, "chrefresh does not support PARALLEL WITH after %s: send the statements one by one", what)
	}
}

// ParseName reads "view" or "db.view", with or without quotes.
func ParseName(text string) (chsql.Name, error) {
	s, err := tokenizeWithin(text)
	if err != nil {
		return chsql.Name{}, err
	}
	c := s.within(0, len(s.tokens))
	name := c.name()
	if c.expectEnd("the end of the name"); c.err != nil {
		return chsql.Name{}, c.err
	}
	return name, nil
}
