package parser

import (
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// FixDatabase names a database wherever SQL leaves it to the current one, but for tables
// and plain dictGet, which the server qualifies as it creates a view.
func FixDatabase(sql, database string) string {
	s := tokenize(sql, nil)
	var edits []edit
	for _, r := range s.references(0, func(name chsql.Name) bool { return name.Database == "" }) {
		// A view with parameters. The server shows a qualified one as a single name.
		if r.function && s.token(r.to+1).isName() && s.token(r.to+2).is("=") && !strings.Contains(r.name.Table, ".") {
			edits = append(edits, edit{r.from, r.to, chsql.Name{Database: database, Table: r.name.Table}.SQL()})
		}
	}
	for i := 0; i < len(s.tokens); i++ {
		if s.token(i).isName() && s.token(i+1).is("(") && !s.token(i-1).is(".") {
			if e, ok := s.fixCall(i, database); ok {
				edits, i = append(edits, e), e.to-1
			}
		}
	}
	slices.SortFunc(edits, func(a, b edit) int { return a.from - b.from })
	last := 0
	return s.apply(0, len(sql), slices.DeleteFunc(edits, func(e edit) (within bool) {
		within, last = e.from < last, max(last, e.to)
		return within
	}))
}

func (s *source) fixCall(i int, database string) (edit, bool) {
	name, literal := s.token(i).value(), chsql.Literal(database)
	isGetter := strings.HasPrefix(name, "dictGet") || listed(name, "dictHas dictIsIn")
	switch {
	case listed(name, "currentDatabase current_database database schema current_schema") && s.token(i+2).is(")"):
		return edit{i, i + 3, " toString(" + literal + ")"}, true
	case listed(name, "currentSchemas current_schemas"):
		return edit{i, s.over(i + 1), " array(" + literal + ")"}, true
	case listed(name, "merge loop") && s.isEmptyArgument(i+2):
		return edit{i + 2, i + 3, literal}, true
	case listed(name, "cluster clusterAllReplicas remote remoteSecure") && s.token(i+3).is(",") && s.isEmptyArgument(i+4):
		return edit{i + 4, i + 5, literal}, true
	case !isGetter && !listed(name, "merge loop joinGet joinGetOrNull dictionary"):
		return edit{}, false
	}
	args := s.items(i + 1)
	if len(args) == 0 || listed(name, "merge loop") && len(args) > 1 {
		return edit{}, false
	}
	first := args[0]
	e, text := edit{from: first.at, to: first.stop}, s.span(first.at, first.stop)
	switch table, known := first.constant(); {
	case listed(name, "merge"):
		e.text = literal + ", " + FixDatabase(text, database)
	case known && table != "" && (isGetter || strings.Contains(table, ".")), listed(name, "loop") && !known:
		return e, false
	case known && table != "" && s.token(first.at).isString():
		e.text = chsql.Literal(database + "." + table)
	case known && table != "":
		e.text = chsql.Name{Database: database, Table: table}.SQL()
	default:
		e.text = "replaceRegexpOne(" + FixDatabase(text, database) + "\n, '^[^.]*$', " + chsql.Literal(strings.ReplaceAll(database, `\`, `\\`)+`.\0`) + ")"
	}
	return e, true
}

// isEmptyArgument finds an empty string before another argument. As a database it is the current one.
func (s *source) isEmptyArgument(i int) bool {
	return s.token(i).isString() && s.token(i).value() == "" && s.token(i+1).is(",")
}
