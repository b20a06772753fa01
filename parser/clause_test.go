package parser

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
)

const withSettings = "EVERY 1 HOUR SETTINGS "

func TestIntervals(t *testing.T) {
	for text, want := range map[string]view.Interval{
		"0 SECOND": {}, "2 hours": {Seconds: 7200}, "30 MI 1 hh": {Seconds: 5400}, "1 SQL_TSI_WEEK": {Seconds: 604800},
		"1 M 1 N": {Months: 1, Seconds: 60}, "1 YY 2 QQ 1 D": {Months: 18, Seconds: 86400},
		"+0x10 S": {Seconds: 16}, "010 S": {Seconds: 10}, "1_000 S": {Seconds: 1000},
	} {
		got, err := ParseClause("refresh after " + text + ";")
		require.NoError(t, err, text)
		assert.Equal(t, view.Clause{Schedule: view.Schedule{Kind: view.After, Period: want}}, got, text)
	}
}

func everySetting() string {
	return withSettings + `concurrency_group = 'etl', max_concurrency = 2, priority = -1, max_retries = -1,
		backoff_min_timeout = 0.25, backoff_max_timeout = '1 HOUR 30 minute', backoff_exponent = 1.5, timeout = '90',
		skip_update_after_seconds = 1e2, skip_update_after_ratio = .5, catch_up, cron = '0 3 * * *',
		start_from = '2026-01-01', timezone = 'Europe/Berlin', skip_if_unchanged = TRUE,
		publish_if = $$count() > 0 -- not empty$$, keep_versions = 0x2, range_column = 'day', align = '1 MONTH',
		lookback = '3 DAY', delay = 60, max_step = '1 WEEK', complete_until = 'SELECT ''a''; '`
}

func TestEverySetting(t *testing.T) {
	got, err := ParseClause(everySetting())
	require.NoError(t, err)
	assert.Equal(t, view.Settings{
		Text: "concurrency_group = 'etl', max_concurrency = 2, priority = -1, max_retries = -1, " +
			"backoff_min_timeout = 0.25, backoff_max_timeout = '1 HOUR 30 minute', backoff_exponent = 1.5, timeout = '90', " +
			"skip_update_after_seconds = 1e2, skip_update_after_ratio = .5, catch_up = true, cron = '0 3 * * *', " +
			"start_from = '2026-01-01', timezone = 'Europe/Berlin', skip_if_unchanged = true, " +
			"publish_if = 'count() > 0', keep_versions = 2, range_column = 'day', align = '1 MONTH', " +
			`lookback = '3 DAY', delay = 60, max_step = '1 WEEK', complete_until = 'SELECT \'a\''`,
		Group: "etl", MaxConcurrency: 2, Priority: new(int64(-1)), MaxRetries: new(int64(-1)),
		BackoffMin: new(250 * time.Millisecond), BackoffMax: new(90 * time.Minute), BackoffExponent: 1.5,
		Timeout: 90 * time.Second, SkipAfter: 100 * time.Second, SkipAfterRatio: 0.5, CatchUp: true,
		Cron: "0 3 * * *", Timezone: "Europe/Berlin", SkipIfUnchanged: true, PublishIf: "count() > 0", KeepVersions: 2,
		RangeColumn: "day", Align: view.Align{Interval: view.Interval{Months: 1}, Unit: view.Month}, StartFrom: time.Date(2025, 12, 31, 23, 0, 0, 0, time.UTC),
		Lookback: view.Interval{Seconds: 3 * 86400}, Delay: view.Interval{Seconds: 60},
		MaxStep: view.Interval{Seconds: 7 * 86400}, CompleteUntil: "SELECT 'a'",
	}, got.Settings)

	again, err := ParseClause(got.String())
	require.NoError(t, err)
	assert.Equal(t, got, again)
}

func TestBuiltInSettings(t *testing.T) {
	got, err := ParseClause(withSettings + "refresh_retries = 1, priority = 1, refresh_retries = '-5', priority = DEFAULT, " +
		"refresh_retry_initial_backoff_ms = 0, `refresh_retry_max_backoff_ms` = 1500, all_replicas = 0, " +
		"prefer_dependency_replica = 1, prefer_dependency_replica_delay_ms = 10")
	require.NoError(t, err)
	assert.Equal(t, view.Settings{
		Text: "refresh_retries = '-5', refresh_retry_initial_backoff_ms = 0, refresh_retry_max_backoff_ms = 1500, " +
			"all_replicas = 0, prefer_dependency_replica = 1, prefer_dependency_replica_delay_ms = 10",
		MaxRetries: new(int64(-1)), BackoffMin: new(time.Duration(0)), BackoffMax: new(1500 * time.Millisecond),
	}, got.Settings)
}

func TestBadSettings(t *testing.T) {
	for code, list := range map[chsql.Code][]string{
		27: {"refresh_retries = 'a'", "timeout = 'soon'", "lookback = '3 DAYZ'", "delay = '1 DAY; x'", "backoff_exponent = ''"},
		36: {
			"max_concurrency = 0", "max_retries = -2", "priority = 1.5", "priority = 99999999999999999999", "priority = NULL",
			"priority = [1]", "timeout = -1", "timeout = 1e30", "timeout = inf", "timeout = nan", "timeout = '1 MONTH'",
			"timeout = '9999999999999 WEEK'", "backoff_exponent = 0.5", "catch_up = 2", "concurrency_group = ''", "cron = 5",
			"cron = '0 0 31 2 *'", "timezone = 'Mars/Base'", "keep_versions = -1", "align = 0", "align = '1 MONTH 1 DAY'",
			"delay = 0.5", "max_step = '0 DAY'", "lookback = 1e18", "start_from = 'yesterday'", "start_from = '2026-02-30'",
			"start_from = '1900-01-01'", "refresh_retry_max_backoff_ms = 9999999999999999",
		},
		48:  {"all_replicas = 1"},
		62:  {"", "priority =", "priority = 1,", "cron = daily", "publish_if = '1) OR (1'", "publish_if = '1 FROM t'", "complete_until = '1; 2'"},
		115: {"max_threads = 1", "Priority = 1", "priority.x = 1", "nothing = DEFAULT"},
	} {
		for _, settings := range list {
			_, err := ParseClause(withSettings + settings)
			assert.Equal(t, code, codeOf(err), "%s\n%v", settings, err)
		}
	}
}

func TestUnknownSettingNamesTheNearest(t *testing.T) {
	for typed, want := range map[string]string{"max_retires": "max_retries", "TIME_ZONE": "timezone", "look_back": "lookback"} {
		_, err := ParseClause(withSettings + typed + " = 1")
		assert.ErrorContains(t, err, "no setting "+typed+". The nearest name is "+want+".")
	}
}

func TestParseTime(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	for text, want := range map[string]string{
		"2026-07-01": "2026-06-30 22:00:00", "2026-01-01 12:30:15": "2026-01-01 11:30:15", "2026-01-01T12:30": "2026-01-01 11:30:00",
		"2026-01-01T00:00:00Z": "2026-01-01 00:00:00", "2026-01-01 00:00:00.000-02:00": "2026-01-01 02:00:00",
		"1767225600": "2026-01-01 00:00:00", "1970-01-01": "1970-01-01 00:00:00",
	} {
		got, err := ParseTime(text, berlin)
		require.NoError(t, err, text)
		assert.Equal(t, want, got.Format(time.DateTime), text)
	}
	for _, text := range []string{"", "20260101", "01.02.2026", "2026-13-01", "1969-12-31", "2107-01-01"} {
		_, err := ParseTime(text, berlin)
		assert.Equal(t, chsql.BadArguments, codeOf(err), text)
	}
}
