package history

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

type project struct {
	bed
	dir string
}

func (p project) write(name, text string) {
	p.t.Helper()
	require.NoError(p.t, os.MkdirAll(filepath.Dir(filepath.Join(p.dir, name)), 0o750))
	require.NoError(p.t, os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o600))
}

// gives runs plan or apply, and checks its exit status and parts of its output.
func (p project) gives(status int, command string, parts ...string) {
	p.t.Helper()
	out, exit := run(p.t, append(strings.Fields(command), "--server=clickhouse://default@"+p.Proxy.Addr, p.dir)...)
	require.Equal(p.t, status, exit, out)
	for _, part := range parts {
		require.Contains(p.t, strings.ReplaceAll(out, p.dir+"/", ""), part)
	}
}

func TestFilesAreTheTruth(t *testing.T) {
	p := project{start(t, tb.Config{}, "--trusted-users=default"), t.TempDir()}
	const total = "\ufeff-- it's first; by name\r\nUSE d;\r\ncreate materialized view if not exists total\r\nrefresh depends on z\r\nas select sum(%s) as n\r\nfrom z;\r\n" +
		"SELECT chrefresh_schedule('job', 'EVERY 100 YEAR', 'SELECT\r\n1') /* no semicolon */"
	p.write("A.SQL", fmt.Sprintf(total, "n"))
	p.write("sub/z.sql", "CREATE MATERIALIZED VIEW d.z"+byDay+daily)
	p.write("sub/copy.sql", "CREATE MATERIALIZED VIEW d.copy"+rarely+"APPEND ORDER BY ts"+copied+"COMMENT 'all'")
	p.write("notes.txt", "not SQL")
	p.gives(2, "plan", "+ d.z is new (sub/z.sql:1)", "Downstream: d.total", "4 new")
	p.Is("0", "SELECT count() FROM system.view_refreshes")

	for text, cause := range map[string]string{
		"\nCREATE MATERIALIZED VIEW d.x REFRESH EVERY 1 DAY\nAS SELECT n,\n  missing FROM d.z": "wrong.sql:4: Unknown expression identifier",
		"\nCREATE MATERIALIZED VIEW d.x\nREFRESH EVERY 1 DAYY AS SELECT 1":                     "wrong.sql:3: Syntax error",
		"CREATE MATERIALIZED VIEW d.x REFRESH EVERY 1 DAY ORDER BY y AS SELECT 1 AS x":         "wrong.sql:1: Missing columns",
		"CREATE MATERIALIZED VIEW d.x REFRESH DEPENDS ON d.typo AS SELECT 1 AS x":              "d.typo, which is no view",
		"CREATE MATERIALIZED VIEW d.z" + byDay + daily:                                         "d.z is defined in sub/z.sql:1 too",
		"USE d;\n\nDROP TABLE events":                                                          "wrong.sql:3: expected CREATE",
	} {
		p.write("wrong.sql", text)
		p.gives(1, "apply", cause)
	}
	p.write("wrong.sql", "-- nothing")
	p.Is("0", "SELECT count() FROM system.view_refreshes")

	p.gives(0, "apply", "d.z: Ready", "Apply complete")
	p.Is("10", "SELECT n FROM d.total")
	p.gives(0, "plan", "No changes: 4 unchanged")
	p.write("sub/z.sql", strings.ToLower("CREATE MATERIALIZED VIEW d.z"+byDay)+" engine = MergeTree"+daily)
	p.gives(0, "plan")

	p.write("sub/z.sql", "CREATE MATERIALIZED VIEW d.z"+byDay+strings.Replace(daily, "sum(v) AS n", "sum(v) * 2 AS twice", 1))
	p.gives(1, "plan", "A.SQL:3: Unknown expression")
	p.write("A.SQL", fmt.Sprintf(total, "twice"))
	p.write("sub/copy.sql", "CREATE MATERIALIZED VIEW d.copy REFRESH EVERY 99 YEAR APPEND ORDER BY ts"+copied+"COMMENT 'all'")
	p.define("d.extra", rarely+"AS SELECT 1 AS x")
	p.gives(2, "plan --prune", "-/+ d.z will be rebuilt", "-     sum(v) AS n", "+     sum(v) * 2 AS twice", "~ d.copy will be altered", "- d.extra will be dropped, with its rows")
	p.gives(0, "apply --prune")
	p.Is("20 0", "SELECT n, (SELECT count() FROM system.tables WHERE name = 'extra') FROM d.total")

	exported := project{p.bed, t.TempDir()}
	out, exit := run(t, "export", "--upstream=clickhouse://default@"+p.Server.Addr, "--dir", exported.dir, "d")
	require.Zero(t, exit, out)
	exported.gives(0, "plan --prune", "4 unchanged")

	p.expire()
	p.write("sub/z.sql", "CREATE MATERIALIZED VIEW d.z"+byDay+strings.Replace(daily, "sum(v) AS n", "sum(v) * 3 AS twice", 1))
	p.gives(1, "apply", "sub/z.sql:1: d.z: Refresh failed", "'discard'")
	p.gives(2, "plan", "its rebuild is not published yet")
	exported.gives(0, "apply")
	p.has("10 20", "twice", "d.z")
}
