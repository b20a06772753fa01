package parser

import (
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// Distribution is what a Distributed table says of its rows' places.
type Distribution struct {
	Cluster string
	Local   chsql.Name // without a database if each server has its own default
	Key     string
}

// Distribution reads the engine's arguments as the server shows them. ok is false for another engine.
func (t Table) Distribution() (d Distribution, ok bool) {
	if t.Engine != "Distributed" || len(t.EngineArgs) < 3 {
		return d, false
	}
	for i, to := range []*string{&d.Cluster, &d.Local.Database, &d.Local.Table} {
		*to, _ = tokenize(t.EngineArgs[i], nil).statement().constant()
	}
	if len(t.EngineArgs) > 3 {
		d.Key = t.EngineArgs[3]
	}
	return d, true
}

// Grouping is a query that groups the rows of one table, and gives a row for each group, whatever the others are.
type Grouping struct {
	Source chsql.Name

	read    *Read
	keys    []string
	aliases map[string]string
}

// ParseGrouping takes a query as the server shows it. It errs toward !ok.
func ParseGrouping(query string) (g Grouping, ok bool) {
	sources, complete := Sources(query, "")
	s := tokenize(query, nil)
	for i, t := range s.tokens {
		if i > 0 && t.among("SELECT WITH JOIN HAVING QUALIFY LIMIT OFFSET FETCH TOP OVER WINDOW GROUPING ROLLUP CUBE SAMPLE UNION") ||
			t.isName() && strings.HasPrefix(t.value(), "_") {
			return g, false
		}
	}
	references := s.references(0, func(chsql.Name) bool { return true })
	start := s.findKeyword(0, len(s.tokens), "GROUP BY") + 2
	if !complete || len(references) != 1 || len(sources) != 1 || !s.token(0).is("SELECT") || s.token(1).is("DISTINCT") || start > len(s.tokens) {
		return g, false
	}
	g = Grouping{Source: sources[0], read: &Read{source: s, references: references}, aliases: Aliases(query)}
	stop := s.find(start, len(s.tokens), func(i int) bool { return s.keyword(i, "ORDER BY") || s.keyword(i, "SETTINGS") })
	for start < stop {
		comma := s.find(start, stop, func(i int) bool { return s.token(i).is(",") })
		g.keys, start = append(g.keys, s.span(start, comma)), comma+1
	}
	return g, true
}

// Reading is the query for another table with the same columns.
func (g Grouping) Reading(table chsql.Name) string {
	return g.read.Rewrite(map[Place]string{{}: table.SQL()})
}

// Key gives the expression of a result's column, if the rows are grouped by it.
func (g Grouping) Key(column string) (expression string, ok bool) {
	if expression = g.aliases[column]; expression == "" {
		expression = chsql.Identifier(column)
	}
	names := Mentions(expression)
	return expression, slices.ContainsFunc(g.keys, func(key string) bool {
		return IsColumn(key, column) || Same(key, expression) || key == "ALL" && len(names) == 1 && g.aliases[names[0]] == "" && IsColumn(expression, names[0])
	})
}
