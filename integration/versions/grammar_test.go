package versions

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/internal/testbed"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
)

// deaf is an LTS version of which no build listens.
const deaf tb.Version = "26.3"

// askDeaf runs one query there.
func askDeaf(t *testing.T, sql string) string {
	t.Helper()
	program := deaf.Program(t, "local")
	return tb.Run(t, program[0], append(program[1:], "--path="+t.TempDir(), "--query="+sql)...)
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
		return "(SELECT unhex(line) AS value FROM file(" + view.Literal(path) + ", LineAsString))"
	}
	assert.Empty(t, askDeaf(t, "SELECT value FROM "+lines("[query]")+" WHERE formatQueryOrNull(value) IS NULL"), "statements")
	// clickhouse-local has no log.
	assert.Empty(t, askDeaf(t, "SELECT value FROM "+lines("arrayFilter(c -> c LIKE 'system.%' AND c NOT LIKE 'system.query\\_log.%', columns)")+
		" WHERE replaceAll(value, '`', '') NOT IN (SELECT concat('system.', table, '.', name) FROM system.columns WHERE database = 'system')"), "columns")
	assert.Empty(t, askDeaf(t, "SELECT value FROM "+lines("used_functions")+" WHERE value NOT IN (SELECT name FROM system.functions)"), "functions")
}

func TestTheProbesFindWhatTheManualSaysOfAVersionThatCannotListen(t *testing.T) {
	t.Parallel()
	program := deaf.Program(t, "local")
	for _, p := range upstream.Probes() {
		_, err := tb.Try(t, program[0], append(program[1:], "--path="+t.TempDir(), "--query="+p.SQL)...)
		assert.Equal(t, inManual(t, deaf, p.Feature), err == nil, "%s: %v", p.Feature, err)
	}
}
