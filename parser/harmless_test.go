package parser

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/testbed"
)

// knowsTheFunctions fails for a function that nobody has judged. Read what it does, and add
// it to harmless.txt or to testdata/refused.txt.
func knowsTheFunctions(t *testing.T, server *testbed.Client) {
	text, err := os.ReadFile("testdata/refused.txt")
	require.NoError(t, err)
	refused := strings.Fields(string(text))
	for line := range strings.Lines(server.Text("SELECT name, alias_to, case_insensitive FROM system.functions")) {
		row := strings.Split(strings.TrimSuffix(line, "\n"), " ")
		function, aliasOf, want := row[0], row[1], slices.Contains(refused, row[0])
		assert.Equal(t, want, isPrivileged(function), function)
		assert.True(t, aliasOf == "" || isPrivileged(aliasOf) == want, "%s is %s", function, aliasOf)
		assert.True(t, row[2] == "0" || isPrivileged(strings.ToUpper(function)) == want, "%s in any letter case", function)
	}
	for name := range strings.Lines(server.Text("SELECT name FROM system.data_type_families UNION ALL " +
		"SELECT 'sum' || name FROM system.aggregate_function_combinators WHERE NOT is_internal")) {
		assert.NoError(t, CheckExpression(name+"(1)"))
	}
	// isValue takes such a call for no table.
	server.Is("", "SELECT name FROM system.table_functions WHERE startsWith(name, 'to')")
}

func knowsTheKindsOfFunctions(t *testing.T, server *testbed.Client) {
	for _, name := range strings.Fields(server.Text("SELECT name FROM system.functions WHERE higher_order")) {
		assert.True(t, isHigherOrder(name), "%s takes a function", name)
	}
	for _, name := range strings.Fields(server.Text("SELECT name FROM system.functions WHERE categories IN ('Dictionary', 'Embedded Dictionary', 'Introspection', 'AI')")) {
		assert.True(t, isPrivileged(name), "%s reaches out", name)
	}
	for _, name := range strings.Fields(server.Text("SELECT name FROM system.codecs UNION ALL SELECT name FROM system.data_skipping_index_types " +
		"UNION ALL SELECT name FROM system.tokenizers")) {
		assert.False(t, isPrivileged(name), name)
	}
}
