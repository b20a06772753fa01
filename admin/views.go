package admin

import (
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/store/catalog"
)

// totals is what this process has seen of a view's attempts.
type totals struct {
	attempts      [4]float64 // in the order of outcomes
	seconds       float64
	read, written float64
}

// sample is what a view's series are made from.
type sample struct {
	*view.Record
	totals
	now time.Time
}

func (s sample) lag() time.Duration { return s.Definition.Refresh.Settings.TargetLag }

// series is a metric with one value for each view, or none if it has no meaning there.
type series struct {
	desc  *prometheus.Desc
	kind  prometheus.ValueType
	value func(sample) (v float64, ok bool)
}

// viewCollector reads the catalog at each scrape, so that the series of a
// dropped view end with it and those of a renamed view follow it.
type viewCollector struct {
	catalog  *catalog.Catalog
	now      func() time.Time
	series   []series
	attempts *prometheus.Desc

	mu      sync.Mutex
	totals  map[view.ID]totals
	pruneAt int // the number of totals at which those of dropped views go
}

func newViewCollector(views *catalog.Catalog, now func() time.Time) *viewCollector {
	desc := func(name, help string, more ...string) *prometheus.Desc {
		return prometheus.NewDesc("chrefresh_view_"+name, help, append([]string{"database", "view"}, more...), nil)
	}
	const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue
	succeeded := func(s sample) bool { return !s.State.LastSuccess.IsZero() }
	return &viewCollector{
		catalog: views, now: now, totals: map[view.ID]totals{},
		attempts: desc("attempts_total", "The view's attempts that ended, and slots that were skipped, by outcome.", "outcome"),
		series: []series{
			{desc("last_success_timestamp_seconds", "When the last successful refresh started."), gauge,
				func(s sample) (float64, bool) { return float64(s.State.LastSuccess.UnixMilli()) / 1000, succeeded(s) }},
			{desc("last_success_duration_seconds", "How long the last successful refresh took."), gauge,
				func(s sample) (float64, bool) { return s.State.LastSuccessDuration.Seconds(), succeeded(s) }},
			{desc("staleness_seconds", "How long ago the oldest refresh that is still owed was due; 0 if none is."), gauge,
				func(s sample) (float64, bool) { return age(owedSince(s.Record), s.now), true }},
			{desc("watermark_lag_seconds", "How far the watermark of an incremental view is behind the clock."), gauge,
				func(s sample) (float64, bool) { return age(s.State.Watermark, s.now), !s.State.Watermark.IsZero() }},
			{desc("behind_seconds", "How long ago the oldest change of a source was seen that the view does not have; 0 if there is none."), gauge,
				func(s sample) (float64, bool) {
					return age(s.State.BehindSince(), s.now), !s.State.Reads.Blind && !s.Definition.IsJob()
				}},
			{desc("target_lag_seconds", "The view's target_lag."), gauge,
				func(s sample) (float64, bool) { return s.lag().Seconds(), s.lag() > 0 }},
			{desc("misses_lag", "1 if the view does not keep its target_lag."), gauge,
				func(s sample) (float64, bool) { return number(s.State.MissesLag(s.Definition, s.now)), s.lag() > 0 }},
			{desc("failing", "1 if no refresh has ended well since one failed."), gauge,
				func(s sample) (float64, bool) { return number(s.State.Failing), true }},
			{desc("stopped", "1 if the view is stopped or paused."), gauge,
				func(s sample) (float64, bool) { return number(s.State.Halt != ""), true }},
			{desc("lacks_repair", "1 if the view holds rows from before a backfill or a rollback further up."), gauge,
				func(s sample) (float64, bool) { return number(s.State.LacksRepair()), true }},
			{desc("attempt_seconds_total", "Time that the view's attempts took."), counter,
				func(s sample) (float64, bool) { return s.seconds, true }},
			{desc("read_rows_total", "Rows that the view's attempts read."), counter,
				func(s sample) (float64, bool) { return s.read, true }},
			{desc("written_rows_total", "Rows that the view's successful attempts wrote."), counter,
				func(s sample) (float64, bool) { return s.written, true }},
		},
	}
}

func (c *viewCollector) observe(entry view.LogEntry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.totals) > c.pruneAt {
		maps.DeleteFunc(c.totals, func(id view.ID, _ totals) bool { _, ok := c.catalog.Get(id); return !ok })
		c.pruneAt = 2 * len(c.totals)
	}
	t, known := c.totals[entry.View], outcomes()
	if i := slices.Index(known[:], entry.Outcome); i >= 0 {
		t.attempts[i]++
	}
	t.seconds += age(entry.Started, entry.Finished)
	t.read += float64(entry.Progress.ReadRows)
	if entry.Outcome == view.Success {
		t.written += float64(entry.Progress.WrittenRows)
	}
	c.totals[entry.View] = t
}

func (c *viewCollector) Describe(out chan<- *prometheus.Desc) {
	out <- c.attempts
	for _, s := range c.series {
		out <- s.desc
	}
}

func (c *viewCollector) Collect(out chan<- prometheus.Metric) {
	now := c.now()
	for _, r := range c.catalog.All() {
		if r.State.Detached {
			continue
		}
		c.mu.Lock()
		s := sample{&r, c.totals[r.Definition.ID], now}
		c.mu.Unlock()
		database, name := labelValue(r.Definition.Name.Database), labelValue(r.Definition.Name.Table)
		for _, one := range c.series {
			if value, ok := one.value(s); ok {
				out <- prometheus.MustNewConstMetric(one.desc, one.kind, value, database, name)
			}
		}
		for i, outcome := range outcomes() {
			out <- prometheus.MustNewConstMetric(c.attempts, prometheus.CounterValue, s.attempts[i], database, name, label(outcome))
		}
	}
}

// owedSince is when the oldest scheduled refresh that has not ended well was, or
// will be, due. Unlike the age of the last success, it does not depend on the
// view's period, so one threshold serves all views.
func owedSince(r *view.Record) time.Time {
	s := &r.State
	due := earliest(s.First, s.NextRefresh)
	if s.Open != nil {
		due = earliest(due, s.Open.Slot)
	}
	// The schedule has moved on from a slot that failed or was missed, but the rows have not.
	if (s.Failing || s.Missed) && !s.Covered.IsZero() {
		if slots, err := r.Definition.Refresh.Slots(s.Covered); err == nil {
			for slot := range slots {
				return earliest(due, slot)
			}
		}
	}
	return due
}

// earliest takes the zero time for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// age is in seconds, and 0 for a time that is unset or yet to come.
func age(t, now time.Time) float64 {
	if t.IsZero() {
		return 0
	}
	return max(0, now.Sub(t).Seconds())
}

// labelValue quotes a name that is not UTF-8, which ClickHouse takes and Prometheus does not.
func labelValue(name string) string {
	if utf8.ValidString(name) {
		return name
	}
	return strconv.Quote(name)
}
