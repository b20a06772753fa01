package parser

import (
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// Asks is what a query wants of the server's catalogs. All other queries of them pass untouched.
type Asks struct {
	// Definitions is for one that may show how a view is defined, or that looks for views.
	Definitions bool
	// Files is for one that looks for the tables' files, as a backup tool does.
	Files bool
	// Tables is for one that looks for what holds rows, by an engine that it wants or leaves out.
	Tables bool
	// Listing is for one that looks into the database system.
	Listing bool

	now bool // it is not stored
}

func (s *source) asks() Asks {
	a, ids, states, negated := Asks{now: true}, false, false, false
	for i, t := range s.tokens {
		value, _ := s.value(i) // a parameter that is not set names nothing
		previous := s.token(i - 1)
		negated = t.among("!= <> NOT notIn notLike") || negated && (t.isString() || t.among("IN LIKE ILIKE ( [ ,"))
		switch {
		case selectsAll(s.token(i-2), previous, t):
			a.Definitions = true
		case t.isName():
			a.Definitions = a.Definitions || value == "create_table_query" || value == "as_select"
			a.Files, ids, states = a.Files || value == "data_paths", ids || value == "uuid", states || value == "view_refreshes"
		case t.isString():
			a.Definitions = a.Definitions || isViewEngine(value) && !negated
			a.Tables = a.Tables || isViewEngine(value) && negated || strings.Contains(value, "MergeTree") && !negated
			a.Listing = a.Listing || IsOwnTable(value) || value == "system" && (previous.among("= == LIKE ILIKE") || s.has(i-2, "IN (") && !s.token(i-3).is("NOT"))
		}
	}
	a.Definitions = a.Definitions || ids && states // which it may join by
	return a
}

// selectsAll reports whether t may stand for every column.
func selectsAll(before, previous, t token) bool {
	return t.is("*") && (previous.among("SELECT DISTINCT ALL , .") || previous.is("(") && !before.is("count")) || t.is("(") && previous.is("COLUMNS")
}

// isViewEngine is for 'MaterializedView', and the patterns that people write for it.
func isViewEngine(text string) bool {
	return strings.Contains(text, "Materialized") || strings.Contains(text, "View") && strings.Contains(text, "%")
}

// wants reports whether a name may be that of a table which needs us.
func (a Asks) wants(name chsql.Name) bool {
	in := func(database string) bool { return name.Database == "" || name.Database == database }
	switch name.Table {
	case "tables":
		if in("system") && (a.Definitions || a.Listing) {
			return true
		}
	case "columns":
		return in("system") && a.Listing
	case "views", "VIEWS", "TABLES":
	default:
		return in("system") && IsOwnTable(name.Table)
	}
	return a.now && (name.Database == "information_schema" || name.Database == "INFORMATION_SCHEMA" || name.Database == "" && a.Definitions)
}

// mayAskCatalog is the quick test for asks and wants together.
func mayAskCatalog(sql string) bool {
	if !hasWord(sql, "ta", "Bb", "les") && !hasWord(sql, "vie", "Ww", "s") && !strings.Contains(sql, "columns") {
		return false
	}
	var names, asks, inFrom bool
	l := lexer{sql: sql}
	for before, previous, t := (token{}), (token{}), l.next(); t.kind != end; before, previous, t = previous, t, l.next() {
		text := strings.Trim(t.text, "`\"'")
		inFrom = t.is("FROM") || inFrom && !t.among("SELECT WHERE BY")
		names = names || listed(strings.TrimPrefix(text, "system."), "tables columns views") && (previous.among("FROM JOIN") || inFrom && previous.is(",") || listed(strings.Trim(before.text, "`\""), "system information_schema"))
		asks = asks || selectsAll(before, previous, t) || t.is("{") || t.kind == literal && (text == "system" || isViewEngine(text)) ||
			listed(text, "information_schema view_definition")
	}
	return names && asks
}

// showTables turns SHOW TABLES FROM system into the query that it stands for.
func (c *cursor) showTables() (*Read, error) {
	query := "SELECT name"
	if c.accept("FULL") {
		query += ", engine"
	}
	if c.expect("TABLES"); c.acceptAny("FROM IN") == "" || c.identifier() != "system" {
		return nil, nil
	}
	query += " FROM system.tables WHERE database = 'system'"
	rest := c.find(c.at, c.stop, func(i int) bool { return c.token(i).among("LIMIT FORMAT SETTINGS INTO") })
	if c.accept("WHERE") {
		query += " AND (" + c.cut(c.at, rest) + "\n)"
	} else if c.at < rest {
		query += " AND name " + c.cut(c.at, rest)
	}
	if query += "\nORDER BY name " + c.cut(rest, c.stop); c.err != nil {
		return nil, nil //nolint:nilerr // the server judges
	}
	return findRead(tokenize(query, nil))
}
