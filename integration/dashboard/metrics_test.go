package dashboard

import (
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

// scrape gives our series, without the prefix of their names.
func scrape(v visitor) map[string]float64 {
	series := map[string]float64{}
	for _, match := range regexp.MustCompile(`(?m)^chrefresh_(.*) (\S+)$`).FindAllStringSubmatch(v.get("metrics"), -1) {
		value, err := strconv.ParseFloat(match[2], 64)
		require.NoError(v.t, err)
		series[match[1]] = value
	}
	return series
}

func TestMetrics(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	gate, anyone := tb.NewGate(t), visit(t, s.Proxy, "", "")
	const heavy = yearly + "SETTINGS concurrency_group = 'heavy' AS SELECT x FROM "
	s.Exec(mv+"d.good"+yearly+"SETTINGS delay = '1 HOUR', target_lag = '2 HOUR' APPEND AS SELECT x, refresh_to() AS t FROM d.src", "SYSTEM WAIT VIEW d.good",
		mv+"d.bad"+yearly+"AS SELECT throwIf(x > 0) AS x FROM d.src", mv+"d.first"+heavy+gate.Table, mv+"d.second"+heavy+"d.src")
	s.Fails(730, "SYSTEM WAIT VIEW d.bad")
	s.Exec("SYSTEM STOP VIEW d.bad")
	gate.AwaitReads(1)

	const good, bad = `{database="d",view="good"}`, `{database="d",view="bad"}`
	series := scrape(anyone)
	for name, want := range map[string]float64{
		"leader": 1, "upstream_up": 1, "views": 4, `refreshes_total{mode="append"}`: 1,
		`view_attempts_total{database="d",outcome="success",view="good"}`: 1,
		`view_attempts_total{database="d",outcome="failed",view="bad"}`:   3,
		"view_written_rows_total" + good:                                  3, "view_staleness_seconds" + good: 0,
		"view_failing" + good: 0, "view_failing" + bad: 1, "view_stopped" + good: 0, "view_stopped" + bad: 1, "view_lacks_repair" + good: 0,
		"view_target_lag_seconds" + good: 7200, "view_misses_lag" + good: 0, "view_behind_seconds" + good: 0,
		`group_running{group="heavy"}`: 1, `group_queued{group="heavy"}`: 1, `group_queued{group=""}`: 0,
	} {
		assert.Contains(t, series, name)
		assert.Equal(t, want, series[name], name)
	}
	for _, name := range []string{
		"view_read_rows_total" + good, "view_attempt_seconds_total" + good, "view_last_success_duration_seconds" + good,
		`view_staleness_seconds{database="d",view="second"}`, `group_queue_wait_seconds{group="heavy"}`,
		"connections_open", "received_bytes_total", "sent_bytes_total", "intercepted_statements_total",
	} {
		assert.Positive(t, series[name], name)
	}
	assert.InDelta(t, 3600, series["view_watermark_lag_seconds"+good], tb.Timeout.Seconds())
	s.Is(strconv.Itoa(int(series["view_last_success_timestamp_seconds"+good])), tb.State("d.good", "toUInt32(last_success_time)"))
	assert.NotContains(t, series, "view_last_success_timestamp_seconds"+bad)

	text := anyone.get("metrics")
	for _, file := range []string{"deploy/alerts.yml", "deploy/alerts_test.yml", "deploy/grafana.json", "docs/monitoring.md"} {
		content, err := os.ReadFile("../../" + file)
		require.NoError(t, err)
		names := regexp.MustCompile(`chrefresh_\w+`).FindAllString(string(content), -1)
		require.NotEmpty(t, names, file)
		for _, name := range names {
			assert.True(t, name == "chrefresh_restore" || strings.Contains(text, "# TYPE "+name+" "), "%s names %s, which /metrics lacks", file, name)
		}
	}

	gate.Open()
	s.Exec("RENAME TABLE d.good TO d.better", "DROP TABLE d.first", "DROP TABLE d.second", "DETACH TABLE d.bad")
	require.NotRegexp(t, `"(good|first|second|bad|heavy)"`, anyone.get("metrics"))
	require.Equal(t, 3.0, scrape(anyone)[`view_written_rows_total{database="d",view="better"}`])
}
