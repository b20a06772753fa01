package parser

import (
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// Read is a query that reads system.view_refreshes or one of our two logs,
// or that reads system.tables and names create_table_query or as_select.
type Read struct {
	source     *source
	references []reference
	data       string // an INSERT's inline data
}

func (*Read) statement() {}

// findRead returns nil if the statement is no Read.
func findRead(s *source) (*Read, error) {
	start, ok := readStart(s)
	if !ok || !mayRead(s.sql) {
		return nil, nil
	}
	showsDefinitions := false
	for i, t := range s.tokens {
		if t.isName() {
			name, _ := s.value(i) // a parameter that is not set names nothing
			showsDefinitions = showsDefinitions || name == "create_table_query" || name == "as_select"
		}
	}
	found := s.references(start, func(name chsql.Name) bool {
		ours := name.Table == "view_refreshes" || name.Table == "view_refresh_log" || name.Table == "view_control_log" ||
			name.Table == "tables" && showsDefinitions
		return ours && (name.Database == "system" || name.Database == "")
	})
	if len(found) > maxReferences {
		return nil, chsql.Errorf(chsql.BadArguments, "The query reads chrefresh's system tables more than %d times", maxReferences)
	}
	stop := s.findParallel(start, len(s.tokens))
	found = slices.DeleteFunc(found, func(r reference) bool { return r.function || r.remote || r.common || r.from > stop })
	if len(found) == 0 {
		return nil, nil
	}
	return &Read{source: s, references: found}, nil
}

// readStart finds the part of a statement that runs a query now. One that is
// stored, as a view's is, must keep its tables' names.
func readStart(s *source) (start int, ok bool) {
	first := 0
	for s.token(first).is("(") {
		first++
	}
	if !s.token(first).among(readingVerbs) {
		return 0, false
	}
	if s.token(0).is("EXPLAIN") {
		first = s.find(1, len(s.tokens), func(i int) bool { return s.token(i).among("SELECT WITH FROM INSERT CREATE ATTACH ALTER (") })
		if !s.token(first).among("SELECT WITH FROM INSERT (") {
			return 0, false
		}
	}
	if !s.token(first).is("CREATE") {
		return 0, true
	}
	c := s.within(first+1, len(s.tokens))
	c.accept("OR REPLACE")
	c.accept("TEMPORARY")
	return s.findKeyword(c.at, c.stop, "AS"), c.accept("TABLE")
}

// Tables gives each table once. A name without a database is one of ours only
// if the session's database is system.
func (r *Read) Tables() (tables []chsql.Name) {
	for _, ref := range r.references {
		if !slices.Contains(tables, ref.name) {
			tables = append(tables, ref.name)
		}
	}
	return tables
}
