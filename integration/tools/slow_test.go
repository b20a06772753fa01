//go:build slow

package tools

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

// startBoth gives a stack, and a server with the same table and no chrefresh.
func startBoth(t *testing.T) (*tb.Stack, *tb.Server) {
	config := tb.Config{Version: tb.LTS}
	s, bare := tb.Start(t, config), tb.StartServer(t, config)
	tb.Connect(t, bare.Addr).Exec("CREATE DATABASE d", "CREATE TABLE d.src ORDER BY x AS SELECT number + 1 AS x FROM numbers(3)")
	return s, bare
}

func TestSlowSuperset(t *testing.T) {
	s, bare := startBoth(t)
	dir, err := filepath.Abs(filepath.Join("testdata", "superset"))
	require.NoError(t, err)
	python := tb.Python(t, filepath.Join(dir, "requirements.txt"))
	superset, home := filepath.Join(filepath.Dir(python), "superset"), "SUPERSET_HOME="+t.TempDir()
	run := func(args ...string) string {
		return tb.Run(t, "env", append([]string{home, "PYTHONDONTWRITEBYTECODE=1", "SUPERSET_CONFIG_PATH=" + filepath.Join(dir, "superset_config.py")}, args...)...)
	}
	run(superset, "db", "upgrade")
	run(superset, "fab", "create-admin", "--username=admin", "--password=admin", "--firstname=a", "--lastname=b", "--email=admin@example.com")
	run(superset, "init")
	out := run(python, filepath.Join(dir, "drive.py"), bare.HTTPAddr, s.Proxy.HTTPAddr)
	var shown [2]map[string]json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(out[strings.LastIndex(out, "\n")+1:]), &shown))
	require.JSONEq(t, `[{"value": 10}]`, string(shown[0]["chart"]))
	require.JSONEq(t, `[true, [{"value": 1}], [{"n": 4}]]`, string(shown[1]["own"]))
	for what, direct := range shown[0] {
		require.JSONEq(t, string(direct), string(shown[1][what]), what)
	}
}

func TestSlowGoose(t *testing.T) {
	s, bare := startBoth(t)
	dir := filepath.Join("testdata", "goose")
	bin := tb.Installed(t, "goose", filepath.Join(dir, "version"), func(into string) {
		version, err := os.ReadFile(filepath.Join(dir, "version"))
		require.NoError(t, err)
		tb.Run(t, "env", "GOBIN="+into, "go", "install", "-tags=no_postgres no_mysql no_sqlite3 no_mssql no_redshift no_vertica no_ydb no_libsql no_azuresql",
			"github.com/pressly/goose/v3/cmd/goose@"+strings.TrimSpace(string(version)))
	})
	const state = "SELECT create_table_query, total_rows, (SELECT groupArray(next_refresh_time) FROM system.view_refreshes) FROM system.tables WHERE name = 'v'"
	direct := tb.Connect(t, bare.Addr)
	for _, step := range [][2]string{{"up-by-one", "6"}, {"up", "12"}, {"down", "6"}, {"reset", ""}, {"up", "12"}} {
		for addr, c := range map[string]*tb.Client{bare.Addr: direct, s.Proxy.Addr: s.Client} {
			tb.Run(t, filepath.Join(bin, "goose"), "-dir", dir, "clickhouse", "tcp://"+addr+"/d", step[0])
			if step[1] != "" {
				c.Is(step[1], "SELECT sum(x) FROM d.v")
			}
		}
		s.Is(direct.Text(state), state)
	}
}
