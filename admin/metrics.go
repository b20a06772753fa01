package admin

import (
	"context"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/proxy"
	"github.com/chrefresh/chrefresh/scheduler/instance"
	"github.com/chrefresh/chrefresh/store/catalog"
)

// Metrics is what /metrics shows.
type Metrics struct {
	*prometheus.Registry
	attempts, modes *prometheus.CounterVec
	views           *viewCollector
}

// NewMetrics has the metrics of the process and of refreshes. Watch adds the rest.
func NewMetrics(views *catalog.Catalog) *Metrics {
	m := &Metrics{Registry: prometheus.NewRegistry(), views: newViewCollector(views, time.Now)}
	m.MustRegister(m.views, newGroupCollector(views, time.Now))
	m.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m.attempts = promauto.With(m).NewCounterVec(prometheus.CounterOpts{
		Name: "chrefresh_attempts_total", Help: "Attempts that ended, and slots that were skipped, by outcome.",
	}, []string{"outcome"})
	for _, outcome := range outcomes() {
		m.attempts.WithLabelValues(label(outcome))
	}
	m.modes = promauto.With(m).NewCounterVec(prometheus.CounterOpts{
		Name: "chrefresh_refreshes_total", Help: "Attempts that succeeded, by the mode that the refresh log shows.",
	}, []string{"mode"})
	return m
}

func outcomes() [4]view.Outcome {
	return [...]view.Outcome{view.Success, view.Failed, view.Cancelled, view.Skipped}
}

func label(outcome view.Outcome) string { return strings.ToLower(string(outcome)) }

// Observe counts a row of the refresh log.
func (m *Metrics) Observe(entry view.LogEntry) {
	if entry.Outcome == view.Interrupted { // as the log shows it
		entry.Outcome = view.Cancelled
	}
	m.attempts.WithLabelValues(label(entry.Outcome)).Inc()
	if entry.Outcome == view.Success {
		m.modes.WithLabelValues(strings.ToLower(entry.Mode)).Inc()
	}
	m.views.observe(entry)
}

// Watch adds the metrics that are read when they are asked for.
func (m *Metrics) Watch(p *proxy.Proxy, i *instance.Instance, servers upstream.Servers) {
	factory := promauto.With(m)
	gauge := func(name, help string, value func() float64) {
		factory.NewGaugeFunc(prometheus.GaugeOpts{Name: "chrefresh_" + name, Help: help}, value)
	}
	counter := func(name, help string, value func(proxy.Stats) int64) {
		factory.NewCounterFunc(prometheus.CounterOpts{Name: "chrefresh_" + name + "_total", Help: help},
			func() float64 { return float64(value(p.Stats())) })
	}
	count := func(counts func(view.State) bool) func() float64 {
		return func() (n float64) {
			for _, r := range m.views.catalog.All() {
				n += number(!r.State.Detached && counts(r.State))
			}
			return n
		}
	}
	gauge("leader", "1 if this instance runs the refreshes.", func() float64 { return number(i.Leads()) })
	gauge("upstream_up", "1 if ClickHouse answers the service account.", func() float64 {
		ctx, cancel := context.WithTimeout(context.Background(), readyTimeout)
		defer cancel()
		return number(servers.Ping(ctx) == nil)
	})
	gauge("upstreams_down", "Upstreams, of several, that fail their health check.", func() float64 { return float64(len(servers) - len(servers.Up())) })
	gauge("store_up", "1 if the store can be read and written.", func() float64 { return number(i.Trouble() == nil) })
	gauge("views", "Views.", count(func(view.State) bool { return true }))
	gauge("views_running", "Views that are refreshing.", count(func(s view.State) bool { return s.Status == view.Running }))
	gauge("views_queued", "Views that are due and wait for a place.", count(func(s view.State) bool { return s.Status == view.Queued }))
	gauge("views_failing", "Views that have not succeeded since they failed.", count(func(s view.State) bool { return s.Failing }))

	gauge("views_to_restore", "Tables that were restored without their views, and wait for chrefresh_restore.", func() float64 { return float64(len(m.views.catalog.Strays())) })
	gauge("connections_open", "Clients that are connected.", func() float64 { return float64(p.Stats().OpenConnections) })
	counter("connections", "Clients that were accepted.", func(s proxy.Stats) int64 { return s.TotalConnections })
	counter("connections_refused", "Clients that came past the limit.", func(s proxy.Stats) int64 { return s.RefusedConnections })
	counter("received_bytes", "Bytes from clients.", func(s proxy.Stats) int64 { return s.BytesFromClients })
	counter("sent_bytes", "Bytes to clients.", func(s proxy.Stats) int64 { return s.BytesToClients })
	counter("intercepted_statements", "Statements that were looked at for being ours.", func(s proxy.Stats) int64 { return s.Intercepted })
	counter("upstream_errors", "Times that ClickHouse could not be reached for a client.", func(s proxy.Stats) int64 { return s.UpstreamErrors })
}

func number(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
