package parser

import (
	"cmp"
	"slices"

	"github.com/chrefresh/chrefresh/internal/view"
)

// Read is a query that reads system.view_refreshes or system.view_refresh_log,
// or that reads system.tables and names create_table_query or as_select.
type Read struct {
	source     *source
	references []reference
	data       string // an INSERT's inline data
}

func (*Read) statement() {}

// findRead returns nil if the statement is no Read.
func findRead(s *source) *Read {
	start, ok := readStart(s)
	if !ok || !mayRead(s.sql) {
		return nil
	}
	showsDefinitions := false
	for i, t := range s.tokens {
		if t.isName() {
			name, _ := s.value(i) // a parameter that is not set names nothing
			showsDefinitions = showsDefinitions || name == "create_table_query" || name == "as_select"
		}
	}
	stop := s.findParallel(start, len(s.tokens))
	found := slices.DeleteFunc(s.references(start), func(r reference) bool {
		ours := r.name.Table == "view_refreshes" || r.name.Table == "view_refresh_log" || r.name.Table == "tables" && showsDefinitions
		return !ours || r.name.Database != "system" && r.name.Database != "" || r.function || r.remote || r.common || r.from > stop
	})
	if len(found) == 0 {
		return nil
	}
	return &Read{source: s, references: found}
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
func (r *Read) Tables() (tables []view.Name) {
	for _, ref := range r.references {
		if !slices.Contains(tables, ref.name) {
			tables = append(tables, ref.name)
		}
	}
	return tables
}

// Rewrite returns the statement with a subquery in the place of each table that
// has one, under its name from Tables. The rest stays as it was typed.
func (r *Read) Rewrite(subqueries map[view.Name]string) string {
	s := r.source
	var edits []edit
	var replaced []reference
	for _, ref := range r.references {
		subquery, ok := subqueries[ref.name]
		if !ok {
			continue
		}
		text := "(" + subquery + ")"
		if ref.aliasable {
			replaced = append(replaced, ref)
			if s.alias(ref) == "" {
				text += " AS " + ref.name.Table
			}
		}
		if next := s.token(ref.to); next.kind == word && next.pos == s.token(ref.to-1).after() {
			text += " "
		}
		edits = append(edits, edit{ref.from, ref.to, text})
	}
	edits = append(edits, r.qualifiers(replaced)...)
	slices.SortFunc(edits, func(a, b edit) int { return a.from - b.from })
	return s.apply(0, len(s.sql), edits) + r.data
}

// qualifiers mends system.table.column, since a subquery has no database.
func (r *Read) qualifiers(replaced []reference) (edits []edit) {
	s := r.source
	for i, t := range s.tokens {
		if !t.isName() || !s.token(i+1).is(".") || !s.token(i+3).is(".") || s.token(i-1).is(".") {
			continue
		}
		name := s.within(i, i+3).name()
		var nearest *reference
		for j, ref := range replaced {
			if name.Database == "system" && name.Table == ref.name.Table && ref.query.contains(i) &&
				(nearest == nil || ref.query.from > nearest.query.from) {
				nearest = &replaced[j]
			}
		}
		if nearest == nil {
			continue
		}
		text := cmp.Or(s.alias(*nearest), name.Table)
		if before := s.token(i - 1); before.kind != symbol && before.after() == t.pos {
			text = " " + text
		}
		edits = append(edits, edit{i, i + 3, text})
	}
	return edits
}

// alias is the alias that follows a table, as it was typed.
func (s *source) alias(r reference) string {
	switch next := s.token(r.to); {
	case next.is("AS"):
		return s.token(r.to + 1).text
	case next.isName() && !next.among(afterOperand):
		return next.text
	}
	return ""
}
