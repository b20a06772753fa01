package parser

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

func seeds() []string {
	all := slices.Concat(notOurs(), builtInForms(), slices.Sorted(maps.Keys(refusals())),
		slices.Sorted(maps.Keys(commands())), slices.Sorted(maps.Keys(moves())), slices.Sorted(maps.Keys(reads())))
	for _, storage := range storages() {
		all = append(all, hourly+storage+" AS SELECT {s:String}, {a:Array(String)} FROM {t:Identifier}")
	}
	return all
}

func FuzzLexer(f *testing.F) {
	for _, piece := range awkwardPieces() {
		f.Add("1" + piece + "a" + piece)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		l, at := lexer{sql: sql}, 0
		for token := l.next(); token.kind != end; token = l.next() {
			require.True(t, token.pos >= at && token.text != "" && sql[token.pos:token.after()] == token.text)
			at = token.after()
			token.value()
		}
		quotedForms := tokenize(chsql.Literal(sql)+" "+chsql.Identifier(sql), nil).tokens
		require.Len(t, quotedForms, 2)
		require.Equal(t, []string{sql, sql}, []string{quotedForms[0].value(), quotedForms[1].value()})
		if CheckQuery(sql) == nil {
			requireEnclosed(t, sql)
		}
	})
}

// requireEnclosed puts the text twice, since one could close what the other opens.
func requireEnclosed(t *testing.T, text string) {
	s := tokenize("("+text+"\n) ("+text+"\n)", nil)
	half := len(s.tokens) / 2
	require.Equal(t, half-1, s.partner[0], text)
	require.Equal(t, len(s.tokens)-1, s.partner[half], text)
}

func FuzzParse(f *testing.F) {
	for _, sql := range seeds() {
		f.Add(sql)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		statement, err := Parse(sql, testParams())
		if ungated, refusal := parse(tokenize(withoutData(sql), testParams())); ungated != nil || refusal != nil {
			require.True(t, statement != nil || err != nil)
			require.True(t, MayBeOurs([]byte(sql)))
		}
		if err != nil {
			require.IsType(t, &chsql.Error{}, err)
		}
		switch s := statement.(type) {
		case *CreateView:
			require.NoError(t, CheckQuery(s.Query))
			requireEnclosed(t, s.Query)
			requireEnclosed(t, s.Table.Storage)
			for _, e := range s.Table.Elements {
				requireEnclosed(t, e.Text)
			}
			_ = CheckTable(s.Table)
		case *Alter:
			if s.Err == nil && s.Query != nil {
				require.NoError(t, CheckQuery(*s.Query))
			}
		case *Read:
			require.Equal(t, sql, s.Rewrite(nil))
			if place := s.Places()[0]; !place.Fixed {
				require.Contains(t, s.Rewrite(map[Place]string{place: "(SELECT 7)"}), "(SELECT 7)")
			}
		}
	})
}

func FuzzQueryHelpers(f *testing.F) {
	for _, sql := range slices.Sorted(maps.Keys(reads())) {
		f.Add(sql)
	}
	f.Add("arrayMap(f, a) IN (SELECT refresh_to() SETTINGS a = 1) + CASE WHEN x THEN INTERVAL 1 DAY END")
	f.Fuzz(func(t *testing.T, sql string) {
		Sources(sql, "d")
		StatementSettings(sql)
		Reaches(sql)
		_ = CheckExpression(sql)
		_, _ = ParseTable(sql)
		if bound := (Times{HasFractions: true}).Fix(sql); CheckQuery(sql) == nil {
			requireEnclosed(t, bound)
			requireEnclosed(t, FixUser(sql, "it's"))
		}
		if expr, err := SplitSubqueries(sql, func(string) string { return "0" }); err == nil {
			requireEnclosed(t, expr)
		}
	})
}

func FuzzClause(f *testing.F) {
	f.Add(everySetting())
	for _, schedule := range schedules() {
		f.Add(schedule)
	}
	f.Fuzz(func(t *testing.T, text string) {
		clause, err := ParseClause(text)
		if err != nil {
			require.IsType(t, &chsql.Error{}, err)
			return
		}
		again, err := ParseClause(clause.String())
		require.NoError(t, err, clause.String())
		require.Equal(t, clause, again)
	})
}
