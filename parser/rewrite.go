package parser

import (
	"cmp"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// Rewrite returns the statement with what stands for each of its Places, where that is given:
// a name, a table function or a query in parentheses. The rest stays as it was typed.
func (r *Read) Rewrite(standIns map[Place]string) string {
	s := r.source
	var edits []edit
	var replaced []reference
	for _, ref := range r.references {
		text, ok := standIns[ref.place]
		if !ok {
			continue
		}
		if ref.aliasable {
			replaced = append(replaced, ref)
			if s.alias(ref) == "" {
				text += " AS " + chsql.ShortIdentifier(ref.name.Table)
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

// ReplaceTable puts a subquery wherever a query that runs in database reads the table.
func ReplaceTable(query, database string, table chsql.Name, subquery string) string {
	isTable := func(name chsql.Name) bool { return name.In(database) == table }
	s := tokenize(query, nil)
	var finals []edit // and what else a subquery does not take
	joined := -1
	for i := range s.tokens {
		switch {
		case s.keyword(i, "FINAL"):
			finals = append(finals, edit{i, i + 1, ""})
		case s.keyword(i, "PREWHERE"):
			finals = append(finals, edit{i, i + 1, "WHERE"})
			joined = s.find(i+1, len(s.tokens), func(j int) bool { return s.token(j).closes() || s.token(j).among("WHERE SELECT") })
		case i == joined && s.token(i).is("WHERE"):
			finals = append(finals, edit{i, i + 1, "AND"})
		}
	}
	s = tokenize(s.apply(0, len(query), finals), nil)
	r := &Read{source: s, references: slices.DeleteFunc(s.references(0, isTable), func(r reference) bool { return r.function || r.remote || r.common })}
	return r.Rewrite(map[Place]string{{}: "(" + subquery + ")"})
}

// qualifiers mends system.table.column and table.column, since a subquery is
// known by its alias alone.
func (r *Read) qualifiers(replaced []reference) (edits []edit) {
	s := r.source
	// A bare name is ours to mend only if nothing else in the query has it.
	others := map[string]int{}
	for i, t := range s.tokens {
		if t.isName() && !s.token(i+1).is(".") {
			name, _ := s.value(i)
			others[name]++
		}
	}
	for _, ref := range replaced {
		if s.alias(ref) != "" {
			others[ref.name.Table]--
		}
	}
	for i, t := range s.tokens {
		if !t.isName() || !s.token(i+1).is(".") || s.token(i-1).is(".") {
			continue
		}
		table, _ := s.value(i)
		to := i + 1
		if listed(table, "system information_schema") && s.token(i+3).is(".") {
			table, _ = s.value(i + 2)
			to = i + 3
		} else if others[table] > 0 {
			continue
		}
		if ref, ok := innermost(replaced, table, i); ok && !s.token(i-1).among("FROM JOIN INTO") {
			text := cmp.Or(s.alias(ref), table)
			if before := s.token(i - 1); before.kind != symbol && before.after() == t.pos {
				text = " " + text
			}
			edits = append(edits, edit{i, to, text})
		}
	}
	return edits
}

// innermost is the reference to table that a column at i belongs to.
func innermost(references []reference, table string, i int) (nearest reference, ok bool) {
	for _, ref := range references {
		if ref.name.Table == table && ref.query.contains(i) && (!ok || ref.query.from > nearest.query.from) {
			nearest, ok = ref, true
		}
	}
	return nearest, ok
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
