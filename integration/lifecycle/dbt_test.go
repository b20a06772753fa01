//go:build slow

package lifecycle

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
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

func TestSlowDbtPage(t *testing.T) {
	t.Parallel()
	dbt := filepath.Join(filepath.Dir(tb.Python(t, filepath.Join("testdata", "dbt", "requirements.txt"))), "dbt")
	page, err := os.ReadFile(filepath.Join(tb.Root(), "docs", "dbt.md"))
	require.NoError(t, err)
	models := regexp.MustCompile("(?s)`(models/\\w+.sql)`.*?```jinja\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	for driver, version := range map[string]tb.Version{"native": tb.LTS, "http": tb.Chosen()} {
		t.Run(driver, func(t *testing.T) {
			s, dir := tb.Start(t, tb.Config{Version: version}), t.TempDir()
			write := func(name, text string) {
				require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
			}
			// Each run is followed by an order, which both views must then have once.
			run := func(days, large string, flags ...string) {
				t.Helper()
				require.Contains(t, tb.Run(t, dbt, append([]string{"run", "--project-dir", dir, "--profiles-dir", dir}, flags...)...), "PASS=2 WARN=0 ERROR=0")
				s.Exec("INSERT INTO shop.orders SELECT now(), 100")
				s.Await("1", "SELECT now() > max(ts) FROM shop.orders")
				s.Refresh("shop.large_mv")
				s.Refresh("shop.daily_mv")
				s.Is(days, "SELECT count() = uniqExact(day), sum(amount) FROM shop.daily")
				s.Is(large, "SELECT count(), uniqExact(ts) FROM shop.large")
			}
			host, port, err := net.SplitHostPort(map[string]string{"native": s.Proxy.Addr, "http": s.Proxy.HTTPAddr}[driver])
			require.NoError(t, err)
			require.NoError(t, os.Mkdir(filepath.Join(dir, "models"), 0o750))
			write("dbt_project.yml", dbtProject)
			write("profiles.yml", strings.Replace(fmt.Sprintf(dbtProfile, driver, host, port), "schema: d", "schema: shop", 1))
			for _, model := range models {
				write(model[1], model[2])
			}
			s.Exec("CREATE DATABASE shop", "CREATE TABLE shop.orders ORDER BY ts AS SELECT toDateTime('2024-01-01') + number * 86400 AS ts, 50 * number AS amount FROM numbers(4)")
			run("1 400", "3 3")
			run("1 500", "4 4")
			write(models[0][1], strings.Replace(models[0][2], ">= 100", ">= 50", 1))
			run("1 600", "5 5")
			run("1 700", "7 7", "--full-refresh")
		})
	}
}
