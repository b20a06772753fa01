package admin

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/store/catalog"
)

// groupCollector has the series of each concurrency group that has a member.
type groupCollector struct {
	catalog               *catalog.Catalog
	now                   func() time.Time
	running, queued, wait *prometheus.Desc
}

func newGroupCollector(views *catalog.Catalog, now func() time.Time) *groupCollector {
	desc := func(name, help string) *prometheus.Desc {
		return prometheus.NewDesc("chrefresh_group_"+name, help, []string{"group"}, nil)
	}
	return &groupCollector{
		catalog: views, now: now,
		running: desc("running", "Views of the concurrency group that are refreshing."),
		queued:  desc("queued", "Views of the concurrency group that are due and wait for a place."),
		wait:    desc("queue_wait_seconds", "The longest that a view now in the group's queue has waited."),
	}
}

func (c *groupCollector) Describe(out chan<- *prometheus.Desc) {
	out <- c.running
	out <- c.queued
	out <- c.wait
}

func (c *groupCollector) Collect(out chan<- prometheus.Metric) {
	type load struct{ running, queued, wait float64 }
	groups, now := map[string]load{}, c.now()
	for _, r := range c.catalog.All() {
		if r.State.Detached {
			continue
		}
		name := labelValue(r.Definition.Refresh.Settings.GroupName())
		g := groups[name]
		g.running += number(r.State.Status == view.Running)
		if r.State.Status == view.Queued {
			g.queued, g.wait = g.queued+1, max(g.wait, age(queuedSince(&r.State, now), now))
		}
		groups[name] = g
	}
	for name, g := range groups {
		out <- prometheus.MustNewConstMetric(c.running, prometheus.GaugeValue, g.running, name)
		out <- prometheus.MustNewConstMetric(c.queued, prometheus.GaugeValue, g.queued, name)
		out <- prometheus.MustNewConstMetric(c.wait, prometheus.GaugeValue, g.wait, name)
	}
}

// queuedSince is when a queued view's work became due, but not before its last
// attempt ended or its parents let it go.
func queuedSince(s *view.State, now time.Time) time.Time {
	due := s.Requested
	if s.Halt == "" && s.WaitsFor == 0 && !s.NextRefresh.IsZero() && !s.NextRefresh.After(now) {
		due = earliest(due, slices.MaxFunc([]time.Time{s.NextRefresh, s.Triggered}, time.Time.Compare))
	}
	if due.IsZero() && len(s.Backfills) > 0 {
		due = s.Backfills[0].Queued
	}
	return slices.MaxFunc([]time.Time{due, s.LastRefresh}, time.Time.Compare)
}
