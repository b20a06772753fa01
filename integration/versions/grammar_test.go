package versions

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/internal/chsql"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
	"github.com/chrefresh/chrefresh/internal/upstream"
)

// deaf is an LTS version of which no build listens.
const deaf tb.Version = "26.3"

// askDeaf runs one query there. That build ends well after an error too, so another query follows.
func askDeaf(t *testing.T, sql string) (rows string, succeeded bool) {
	t.Helper()
	program := deaf.Program(t, "local")
	return strings.CutSuffix(strings.TrimSpace(tb.Run(t, program[0], append(program[1:], "--path="+t.TempDir(), "--query="+sql+"; SELECT 'end'")...)), "end")
}

// checkOnDeaf takes all that a server has parsed, which its query_log must have whole.
func checkOnDeaf(t *testing.T, server *tb.Server) {
	t.Helper()
	direct := tb.Connect(t, server.Addr)
	direct.Exec("SYSTEM FLUSH LOGS")
	lines := func(values string) string {
		path := filepath.Join(t.TempDir(), "values")
		text := direct.Text("SELECT DISTINCT hex(arrayJoin(" + values + ")) FROM system.query_log WHERE exception_code != 62")
		require.Greater(t, strings.Count(text, "\n"), 30, values)
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return "(SELECT unhex(line) AS value FROM file(" + chsql.Literal(path) + ", LineAsString))"
	}
	for what, strangers := range map[string]string{
		"statements": lines("[query]") + " WHERE formatQueryOrNull(value) IS NULL",
		// clickhouse-local has no log.
		"columns": lines("arrayFilter(c -> c LIKE 'system.%' AND c NOT LIKE 'system.query\\_log.%', columns)") +
			" WHERE replaceAll(value, '`', '') NOT IN (SELECT concat('system.', table, '.', name) FROM system.columns WHERE database = 'system')",
		"functions": lines("used_functions") + " WHERE value NOT IN (SELECT name FROM system.functions)",
	} {
		rows, succeeded := askDeaf(t, "SELECT value FROM "+strangers)
		assert.True(t, succeeded, what)
		assert.Empty(t, rows, what)
	}
}

func TestTheProbesFindWhatTheManualSaysOfAVersionThatCannotListen(t *testing.T) {
	t.Parallel()
	for _, p := range upstream.Probes() {
		_, succeeded := askDeaf(t, p.SQL)
		assert.Equal(t, inManual(t, deaf, p.Feature), succeeded, p.Feature)
	}
}
