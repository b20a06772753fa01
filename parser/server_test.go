package parser

import (
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/testbed"
	"github.com/chrefresh/chrefresh/internal/chsql"
)

func TestAgainstTheServer(t *testing.T) {
	chosen := testbed.StartServer(t, testbed.Config{})
	reference := chosen // whose grammar we follow, before a server of any version
	if chosen.Version != testbed.Embedded {
		reference = testbed.StartServer(t, testbed.Config{Version: testbed.Embedded})
	}
	recent := chosen // has tokenizeQuery and system.functions.higher_order
	if chosen.Version.Before(testbed.Embedded) {
		recent = reference
	}
	run := func(label string, server *testbed.Server, test func(*testing.T, *testbed.Client)) {
		t.Run(label, func(t *testing.T) { test(t, testbed.Connect(t, server.Addr)) })
	}
	run("statements", reference, sameVerdicts)
	run("tokens", recent, sameTokens)
	run("functions", chosen, knowsTheFunctions)
	run("kinds of functions", recent, knowsTheKindsOfFunctions)
	run("strings", chosen, sameStrings)
	run("parameters", chosen, sameParameters)
	run("tables", chosen, readsStoredTables)
	run("rewriting", chosen, rewritesToValidSQL)
}

func unhex(text string) string { return fmt.Sprintf("unhex('%x')", text) }

func sameVerdicts(t *testing.T, server *testbed.Client) {
	for _, sql := range builtInForms() {
		formatted, want := server.TryText("SELECT formatQuerySingleLine(" + unhex(sql) + ")")
		statement, err := Parse(sql, nil)
		assert.True(t, statement != nil || err != nil, "not claimed: %s", sql)
		if a, ok := statement.(*Alter); ok {
			err = a.Err
		}
		assert.Equal(t, testbed.Code(want), int(codeOf(err)), "%s\nserver: %v\nwe: %v", sql, want, err)
		if v, ok := statement.(*CreateView); ok && want == nil {
			assert.Equal(t, mustParse[*CreateView](t, formatted).Refresh, v.Refresh, sql)
		}
	}
}

func awkwardTexts(seed uint64, count int) []string {
	random, pieces := rand.New(rand.NewPCG(seed, 0)), awkwardPieces()
	texts := make([]string, count)
	for i := range texts {
		for range 1 + random.IntN(9) {
			texts[i] += pieces[random.IntN(len(pieces))]
		}
	}
	return texts
}

// sameTokens compares where tokens start and end, up to the first bad one.
func sameTokens(t *testing.T, server *testbed.Client) {
	const batch = 2000
	for seed := range uint64(15) {
		texts := awkwardTexts(seed, batch)
		lines := strings.Split(server.Text(`SELECT arrayStringConcat(arrayMap(
				t -> if(startsWith(toString(t.3), 'Error'), 'bad', concat(t.1, '-', t.2)),
				arrayFilter(t -> toString(t.3) NOT IN ('Whitespace', 'Comment'), tokenizeQuery(unhex(text)))), ' ')
			FROM system.one ARRAY JOIN [`+chsql.List(texts, func(s string) string { return fmt.Sprintf("'%x'", s) })+`] AS text`), "\n")
		require.Len(t, lines, batch)
		for i, text := range texts {
			var got []string
			l := lexer{sql: text}
			for token := l.next(); token.kind != end; token = l.next() {
				if token.kind == invalid {
					got = append(got, "bad")
					break
				}
				got = append(got, fmt.Sprintf("%d-%d", token.pos, token.after()))
			}
			want := lines[i]
			if before, _, bad := strings.Cut(want, "bad"); bad {
				want = before + "bad"
			}
			require.Equal(t, want, strings.Join(got, " "), "%q", text)
		}
	}
}

func sameStrings(t *testing.T, server *testbed.Client) {
	literals := []string{`'\a\b\e\f\n\r\t\v\0\x41\N\/\=\"\q\_'`, "x'414'", "b'100000001'", "x''", `‘a\n''’`, `$t$\n$$t$`}
	if !testbed.Embedded.Before(testbed.Chosen()) { // later ones make another byte of this, which is no number
		literals = append(literals, `'\x7Z'`)
	}
	for _, text := range awkwardTexts(99, 3000) {
		if tokens := tokenize("'"+text+"'", nil).tokens; len(tokens) == 1 && tokens[0].kind == literal && !strings.Contains(text, `\x`) {
			literals = append(literals, tokens[0].text)
		}
	}
	values := strings.Split(server.Text("SELECT lower(hex(arrayJoin(["+strings.Join(literals, ", ")+"])))"), "\n")
	require.Len(t, values, len(literals))
	for i, text := range literals {
		assert.Equal(t, values[i], hex.EncodeToString([]byte(tokenize(text, nil).tokens[0].value())), "%q", text)
	}
}

func sameParameters(t *testing.T, server *testbed.Client) {
	v := mustParse[*CreateView](t, hourly+"AS SELECT {s:String}, {n:UInt8} + 1, toTypeName({n:Decimal(9, 2)}), "+
		"{a:Array(String)}[1], isNull({null:Nullable(Int8)}), {s:Nullable(String)} AS {t:Identifier} "+
		"LIMIT {n:UInt8} SETTINGS max_threads = {n:UInt8}")
	server.Is("it's\ta\\ 6 Decimal(9, 2) x'y 1 it's\ta\\", "SELECT * FROM ("+v.Query+"\n)")

	v = mustParse[*CreateView](t, hourly+"AS (SELECT getSetting('max_threads')) SETTINGS max_threads = 7")
	server.Is("7", "SELECT * FROM ("+v.Query+"\n)")
}

func readsStoredTables(t *testing.T, server *testbed.Client) {
	projected := "`from`"
	if testbed.Chosen().Before(testbed.Embedded) { // these print it bare, which the guard must take for the keyword
		projected = "`index`"
	}
	server.Exec("CREATE DATABASE d", "CREATE TABLE d.t (key UInt8 COMMENT 'a, b', file String DEFAULT if(key IN (1, 2), 'a', 'b'), "+
		"day Date, n Nested(a Int8), `index` Int8, `from` Int8, INDEX i file TYPE set(0), "+
		"PROJECTION p (SELECT "+projected+", count() GROUP BY "+projected+"), "+
		"CONSTRAINT c CHECK key NOT IN (7)) ENGINE = MergeTree PARTITION BY day ORDER BY (key, file) "+
		"TTL day + INTERVAL 1 YEAR WHERE key = 1, day + INTERVAL 2 YEAR GROUP BY key SET day = max(day) COMMENT 'c'")
	for i, show := range []string{"SHOW CREATE d.t", "SELECT create_table_query FROM system.tables WHERE database = 'd' AND name = 't'"} {
		table, err := ParseTable(server.Text(show))
		require.NoError(t, err)
		require.NoError(t, CheckTable(table))
		duplicate := fmt.Sprintf("d.t%d", i)
		server.Exec("CREATE TABLE " + duplicate + " (" + chsql.List(table.Elements, func(e Element) string { return e.Text }) + ") " +
			table.Storage + " COMMENT " + chsql.Literal(table.Comment))
		server.Is(strings.Replace(server.Text("SHOW CREATE d.t"), "d.t", duplicate, 1), "SHOW CREATE "+duplicate)
	}
}

// knowsTheFunctions fails when a new server brings functions that the guard should look at.
func rewritesToValidSQL(t *testing.T, server *testbed.Client) {
	subqueries := map[Place]string{{Name: name("system", "view_refreshes")}: "(SELECT 'v' AS view)"}
	for _, sql := range []string{
		"SELECT %.view FROM %", "SELECT %.* FROM % AS r", "SELECT view_refreshes.view FROM system.one, %",
		"SELECT view_refreshes.view FROM % r", "SELECT 'v' WHERE 'v' IN % AND 'v' IN (%)",
		"SELECT b.view FROM % JOIN % b USING view", "WITH r AS (FROM % SELECT view) SELECT * FROM r",
	} {
		server.Is("v", mustParse[*Read](t, expand(sql)).Rewrite(subqueries))
	}
	assert.Contains(t, server.Text(mustParse[*Read](t, expand("DESCRIBE TABLE %")).Rewrite(subqueries)), "view String")
}
