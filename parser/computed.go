package parser

// Computed is the type that a column declares, and the expression that gives its value
// where an INSERT has none. Each may be "".
func (e Element) Computed() (columnType, expression string) {
	c := tokenize(e.Text, nil).statement()
	c.at = c.find(1, c.stop, func(i int) bool {
		return c.token(i).among("NULL NOT DEFAULT MATERIALIZED ALIAS EPHEMERAL COMMENT CODEC STATISTICS TTL PRIMARY SETTINGS")
	})
	columnType = c.span(1, c.at)
	c.accept("NOT")
	if c.accept("NULL"); c.acceptAny("DEFAULT MATERIALIZED ALIAS") == "" {
		return columnType, ""
	}
	start := c.at
	c.expression()
	return columnType, c.span(start, c.at)
}

// Aliases gives the expressions that a single SELECT names with AS in its list of columns.
func Aliases(query string) map[string]string {
	s := tokenize(query, nil)
	next := func(from int, words string) int {
		return s.find(from, len(s.tokens), func(i int) bool { return s.token(i).among(words) && !s.token(i-1).among(". AS") })
	}
	if next(0, "UNION EXCEPT INTERSECT") < len(s.tokens) {
		return nil
	}
	aliases := map[string]string{}
	start := next(0, "SELECT") + 1
	if s.token(start).is("DISTINCT") {
		start++
	}
	for stop := next(start, "FROM"); start < stop; {
		comma := min(stop, next(start, ","))
		if s.token(comma - 2).is("AS") {
			aliases[s.token(comma-1).value()] = s.span(start, comma-2)
		}
		start = comma + 1
	}
	return aliases
}

// Mentions gives the names in an expression that could be columns. What follows a dot
// counts on its own too.
func Mentions(expression string) (names []string) {
	s := tokenize(expression, nil)
	for i, t := range s.tokens {
		isSyntax := t.among("INTERVAL AS CASE WHEN THEN ELSE END NOT IS NULL TRUE FALSE") || t.among(binaryWords) ||
			s.token(i-1).among(":: AS") || isUnit(t) && (s.token(i-1).kind == number || s.token(i-1).isString())
		if t.isName() && !s.token(i+1).is("(") && !isSyntax {
			names = append(names, t.value())
		}
	}
	return names
}
