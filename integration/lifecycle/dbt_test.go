//go:build slow

package lifecycle

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

const (
	dbtProject = "{name: shop, profile: shop, flags: {send_anonymous_usage_stats: false}}"
	dbtProfile = "shop: {target: test, outputs: {test: {type: clickhouse, driver: %s, host: %s, port: %s, user: default, schema: d}}}"
	dbtTotal   = `{{ config(materialized='materialized_view', engine='MergeTree()', order_by='x',
		on_schema_change='append_new_columns', refreshable={'interval': '%s'}) }}
		-- one row
		select %s from d.src`
	dbtHistory = `{{ config(materialized='materialized_view', engine='MergeTree()', order_by='x', catchup=False,
		refreshable={'interval': 'EVERY 50 YEAR', 'randomize': '1 MINUTE', 'append': True,
			'depends_on': ['d.total_mv'], 'depends_on_validation': True}) }}
		select x from {{ ref('total') }}`
)

func TestSlowDbt(t *testing.T) {
	t.Parallel()
	dbt := filepath.Join(filepath.Dir(tb.Python(t, filepath.Join("testdata", "dbt", "requirements.txt"))), "dbt")
	for _, driver := range []string{"native", "http"} {
		t.Run(driver, func(t *testing.T) {
			s, dir := tb.Start(t, tb.Config{}), t.TempDir()
			write := func(name, text string) {
				require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
			}
			run := func(flags ...string) {
				t.Helper()
				out := tb.Run(t, dbt, append([]string{"run", "--project-dir", dir, "--profiles-dir", dir}, flags...)...)
				require.Contains(t, out, "PASS=2 WARN=0 ERROR=0")
				s.Exec("SYSTEM WAIT VIEW d.total_mv", "SYSTEM WAIT VIEW d.history_mv")
			}
			host, port, err := net.SplitHostPort(map[string]string{"native": s.Proxy.Addr, "http": s.Proxy.HTTPAddr}[driver])
			require.NoError(t, err)
			require.NoError(t, os.Mkdir(filepath.Join(dir, "models"), 0o750))
			write("dbt_project.yml", dbtProject)
			write("profiles.yml", fmt.Sprintf(dbtProfile, driver, host, port))
			write("models/total.sql", fmt.Sprintf(dbtTotal, "EVERY 50 YEAR", "sum(x) as x"))
			write("models/history.sql", dbtHistory)

			run()
			s.Is("history_mv chrefresh\ntotal_mv chrefresh", "SELECT view, scheduler FROM system.view_refreshes ORDER BY view")
			s.Is("[6]", rows("d.total"))
			s.Await("[6]", rows("d.history"))

			const states = "SELECT view, uuid, last_success_time, (SELECT count() FROM system.view_refresh_log) FROM system.view_refreshes ORDER BY view"
			s.Exec("INSERT INTO d.src SELECT 4")
			before := s.Text(states)
			run()
			s.Is(before, states)
			s.Is("[6]", rows("d.total"))

			write("models/total.sql", fmt.Sprintf(dbtTotal, "EVERY 100 YEAR", "sum(x) * 10 as x, count() as n"))
			run()
			require.Contains(t, s.Text("SHOW CREATE d.total_mv"), "EVERY 100 YEAR")
			s.Is("[6]", rows("d.total"))
			s.Refresh("d.total_mv")
			s.Is("100 4", "SELECT * FROM d.total")

			s.Exec("INSERT INTO d.src SELECT 5")
			run("--full-refresh")
			s.Is("150 5", "SELECT * FROM d.total")
			s.Await("[150]", rows("d.history"))
			s.Exec("INSERT INTO d.src SELECT 6")
			s.Refresh("d.total_mv")
			s.Is("210 6", "SELECT * FROM d.total")
			s.Is("history\nhistory_mv\nsrc\ntotal\ntotal_mv", "SHOW TABLES FROM d")
			s.Direct.Is("0", "SELECT count() FROM system.view_refreshes")
			awaitNoLeftovers(s, "2")
		})
	}
}
