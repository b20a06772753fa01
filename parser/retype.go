package parser

import (
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// Types gives those of the columns among elements that the server shows.
func Types(elements []Element) map[string]string {
	types := map[string]string{}
	for _, e := range elements {
		if e.Column != "" {
			types[e.Column] = e.Definition().Type
		}
	}
	return types
}

// Retyped is a table that the server shows, with other types for some columns.
func (t Table) Retyped(types map[string]string) Table {
	t.Elements = slices.Clone(t.Elements)
	for i, e := range t.Elements {
		if kind, ok := types[e.Column]; ok {
			name := tokenize(e.Text, nil).token(0)
			rest := strings.TrimPrefix(strings.TrimSpace(e.Text[name.after():]), e.Definition().Type)
			t.Elements[i].Text = chsql.Column{Name: e.Column, Type: kind}.SQL() + rest
		}
	}
	return t
}

// Same reports whether two texts differ only in their layout.
func Same(a, b string) bool {
	return slices.EqualFunc(tokenize(a, nil).tokens, tokenize(b, nil).tokens, func(a, b token) bool { return a.text == b.text })
}

// SameWords is Same, but for the letter case of the keywords that most queries have.
func SameWords(a, b string) bool {
	const keywords = afterOperand + " " + binaryWords + " BY DISTINCT CASE NULL INTERVAL TRUE FALSE"
	return slices.EqualFunc(tokenize(a, nil).tokens, tokenize(b, nil).tokens, func(a, b token) bool { return a.text == b.text || a.among(keywords) && b.is(a.text) })
}

// Beyond is what a table has and an earlier one lacks: its other elements, engine arguments and clauses.
func (t Table) Beyond(earlier Table) (rest Table) {
	t, earlier = t.Local(), earlier.Local()
	same := func(text, old string) bool { return Same(text, old) && !HidesExpression(text) }
	rest.Elements = slices.DeleteFunc(slices.Clone(t.Elements), func(e Element) bool {
		return slices.ContainsFunc(earlier.Elements, func(old Element) bool { return same(e.Text, old.Text) })
	})
	if !slices.EqualFunc(t.EngineArgs, earlier.EngineArgs, same) {
		rest.EngineArgs = t.EngineArgs
	}
	for _, keywords := range storageClauses() {
		if clause := t.Clause(keywords); !same(clause, earlier.Clause(keywords)) && clause != "" {
			rest.Storage += keywords + " " + clause + " "
		}
	}
	return rest
}
