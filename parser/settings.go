package parser

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
)

const maxKeptVersions = 1000

// setters has every setting that the REFRESH clause knows.
func setters(clause *view.Clause) map[string]func(setting) {
	s := &clause.Settings
	return map[string]func(setting){
		"concurrency_group": func(v setting) { s.Group = v.text() },
		"max_concurrency":   func(v setting) { s.MaxConcurrency = int(v.whole(1, math.MaxInt32)) },
		"priority":          func(v setting) { s.Priority = new(v.whole(math.MinInt64, math.MaxInt64)) },

		"max_retries":         func(v setting) { s.MaxRetries = new(v.whole(-1, math.MaxInt64)) },
		"backoff_min_timeout": func(v setting) { s.BackoffMin = new(v.duration()) },
		"backoff_max_timeout": func(v setting) { s.BackoffMax = new(v.duration()) },
		"backoff_exponent":    func(v setting) { s.BackoffExponent = v.real(1) },
		"timeout":             func(v setting) { s.Timeout = v.duration() },

		"skip_update_after_seconds": func(v setting) { s.SkipAfter = v.duration() },
		"skip_update_after_ratio":   func(v setting) { s.SkipAfterRatio = v.real(0) },
		"catch_up":                  func(v setting) { s.CatchUp = v.flag() },

		"target_lag":     func(v setting) { s.TargetLag, s.Downstream = v.lag() },
		"depends_on_any": func(v setting) { s.DependsOnAny = v.flag() },

		"cron":     func(v setting) { s.Cron = v.text() },
		"timezone": func(v setting) { s.Timezone = v.text() },

		"host": func(v setting) { s.Host = v.text() },

		"run_if":           func(v setting) { s.RunIf = v.sql(CheckQuery) },
		"once":             func(v setting) { s.Once = v.flag() },
		"suspend_on_error": func(v setting) { s.SuspendOnError = v.flag() },

		"refresh_mode":      func(v setting) { s.RefreshMode = v.mode() },
		"skip_if_unchanged": func(v setting) { s.SkipIfUnchanged = v.flag() },
		"publish_if":        func(v setting) { s.PublishIf = v.sql(checkCondition) },
		"keep_versions":     func(v setting) { s.KeepVersions = int(v.whole(0, maxKeptVersions)) },

		"index_templates": func(v setting) { s.IndexTemplates = v.indexTemplates() },

		"unique_key": func(v setting) { s.UniqueKey = v.columns() },
		"delete_if":  func(v setting) { s.DeleteIf = v.sql(checkRowCondition) },

		"range_column":   func(v setting) { s.RangeColumn = v.text() },
		"align":          func(v setting) { s.Align = v.align() },
		"start_from":     func(v setting) { s.StartFrom = v.time(*clause) },
		"lookback":       func(v setting) { s.Lookback = v.interval() },
		"delay":          func(v setting) { s.Delay = v.interval() },
		"max_step":       func(v setting) { s.MaxStep = v.step() },
		"complete_until": func(v setting) { s.CompleteUntil = v.sql(CheckQuery) },

		// The built-in's. It retries without end for any negative number.
		"refresh_retries":                  func(v setting) { s.MaxRetries = new(max(-1, v.whole(math.MinInt64, math.MaxInt64))) },
		"refresh_retry_initial_backoff_ms": func(v setting) { s.BackoffMin = new(v.milliseconds()) },
		"refresh_retry_max_backoff_ms":     func(v setting) { s.BackoffMax = new(v.milliseconds()) },

		// The built-in's too, without a meaning here.
		"prefer_dependency_replica":          func(v setting) { v.flag() },
		"prefer_dependency_replica_delay_ms": func(v setting) { v.milliseconds() },
		"all_replicas": func(v setting) {
			if v.flag() {
				v.reject(chsql.NotImplemented, "= 1 is for a view that the server runs itself: drop this one, and create it with that setting")
			}
		},
	}
}

// settings reads the list after SETTINGS. Of several values for a name, the last counts.
func (c *cursor) settings(clause *view.Clause) {
	known := setters(clause)
	var list []setting
	for _, a := range c.assignments() {
		if c.err != nil {
			return
		}
		v := c.setting(a)
		if known[v.name] == nil {
			c.refuse(a.name, chsql.UnknownSetting, "the REFRESH clause has no setting %.64s. The nearest name is %s. "+
				"A setting of the query goes after the SELECT", chsql.ShortIdentifier(v.name), nearest(v.name, known))
		}
		list = slices.DeleteFunc(list, func(earlier setting) bool { return earlier.name == v.name })
		if !c.token(a.from).is("DEFAULT") {
			list = append(list, v)
		}
	}
	if c.err != nil {
		return
	}
	// The zone goes first, since start_from is read in it.
	if i := slices.IndexFunc(list, func(v setting) bool { return v.name == "timezone" }); i >= 0 {
		known["timezone"](list[i])
	}
	for i, v := range list {
		known[v.name](v)
		// SQL is shown as it is kept, so that a password in it can be found and masked.
		switch v.name {
		case "publish_if":
			list[i].value = clause.Settings.PublishIf
		case "complete_until":
			list[i].value = clause.Settings.CompleteUntil
		case "run_if":
			list[i].value = clause.Settings.RunIf
		}
	}
	clause.Settings.Text = chsql.List(list, setting.String)
}

// builtInSettings are those that the built-in's clause has too. The first three are other names for ours.
const builtInSettings = "refresh_retries refresh_retry_initial_backoff_ms refresh_retry_max_backoff_ms prefer_dependency_replica prefer_dependency_replica_delay_ms all_replicas"

func ourName(setting string) string {
	return cmp.Or(map[string]string{
		"refresh_retries": "max_retries", "refresh_retry_initial_backoff_ms": "backoff_min_timeout", "refresh_retry_max_backoff_ms": "backoff_max_timeout",
	}[setting], setting)
}

// Clause gives the one that a view has after the statement.
func (a *Alter) Clause(old view.Clause) (view.Clause, error) {
	clause := *cmp.Or(a.Refresh, &old)
	if len(a.Settings) == 0 && !a.KeepsSettings {
		return clause, nil
	}
	if a.KeepsSettings {
		clause.Settings.Text = old.Settings.Text
	}
	var list []string
	for c := tokenize(clause.Settings.Text, nil).statement(); !c.done(); {
		for _, one := range c.assignments() {
			name := c.token(one.name).value()
			isChanged := func(change string) bool { return ourName(tokenize(change, nil).token(0).value()) == ourName(name) }
			if !slices.ContainsFunc(a.Settings, isChanged) && (!a.KeepsSettings || !listed(name, builtInSettings)) {
				list = append(list, c.span(one.name, one.to))
			}
		}
	}
	clause.Settings.Text = strings.Join(append(list, a.Settings...), ", ")
	return ParseClause(clause.String())
}

func nearest(name string, known map[string]func(setting)) string {
	name = strings.ToLower(name[:min(len(name), 64)])
	return slices.MinFunc(slices.Sorted(maps.Keys(known)), func(a, b string) int {
		return levenshtein.ComputeDistance(name, a) - levenshtein.ComputeDistance(name, b)
	})
}

func checkCondition(expr string) error {
	_, err := SplitSubqueries(expr, func(subquery string) string { return subquery })
	return err
}

func checkRowCondition(expr string) error {
	bare, err := SplitSubqueries(expr, func(string) string { return "" })
	if err == nil && (!Same(bare, expr) || HasSecret(expr)) {
		return chsql.Errorf(chsql.BadArguments, "It can have no subquery and no password: compute that as a column of the query")
	}
	return err
}

// ParseTime reads a date, or a date and a time, in loc unless it names an
// offset; or a Unix time of nine or ten digits. The result is in UTC, and within
// the range of DateTime.
func ParseTime(text string, loc *time.Location) (time.Time, error) {
	text = strings.TrimSpace(text)
	t, ok := parseTime(strings.Replace(text, "T", " ", 1), loc)
	switch {
	case !ok:
		return time.Time{}, chsql.Errorf(chsql.BadArguments, "Cannot read a time: write it as '2026-01-31' or '2026-01-31 23:59:00'")
	case t.Year() < 1970 || t.Unix() > math.MaxUint32:
		return time.Time{}, chsql.Errorf(chsql.BadArguments, "The time %s is outside the range of DateTime, 1970 to 2106", t.Format(time.DateTime))
	}
	// East of Greenwich, 1970 began before the first DateTime.
	return time.Unix(max(0, t.Unix()), 0).UTC(), nil
}

func parseTime(text string, loc *time.Location) (time.Time, bool) {
	if n, ok := parseWhole(text); ok && (len(text) == 9 || len(text) == 10) && skip(text, 0, isDigit) == len(text) {
		return time.Unix(int64(n), 0).UTC(), true
	}
	for _, layout := range []string{time.DateOnly, time.DateTime, "2006-01-02 15:04", time.DateTime + "Z07:00"} {
		if t, err := time.ParseInLocation(layout, text, loc); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}
