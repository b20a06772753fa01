package dashboard

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/admin"
	"github.com/chrefresh/chrefresh/admin/dashboard"
	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/proxy/control"
	"github.com/chrefresh/chrefresh/scheduler/instance"
	"github.com/chrefresh/chrefresh/scheduler/leader"
	"github.com/chrefresh/chrefresh/store/catalog"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/proxy"
	"github.com/chrefresh/chrefresh/store"
)

// The views are made up and put straight into the catalog, in chains of four.
// All from there on is real: the handler, the server and the pages.
func BenchmarkTenThousandViews(b *testing.B) {
	server := tb.StartServer(b, tb.Config{})
	conn, err := upstream.Open(clickhouse.Options{Addr: []string{server.Addr}})
	require.NoError(b, err)
	state, views := store.New(upstream.Servers{conn}, "chrefresh", time.Hour), catalog.New()
	i := instance.New(instance.Options{Leader: leader.Options{Store: state, Catalog: views, Instance: "bench", Lease: time.Hour}})
	done := make(chan struct{})
	go func() { i.Run(b.Context()); close(done) }()
	b.Cleanup(func() { <-done; _ = conn.Close() })
	require.Eventually(b, i.Leads, tb.Timeout, 10*time.Millisecond)

	records := make([]view.Record, 10_000)
	for n := range records {
		d := &view.Definition{ID: view.ID(uuid.NewString()), Name: chsql.Name{Database: "d", Table: fmt.Sprint("v", n)}, Body: &view.Body{}}
		if n%4 > 0 {
			d.Refresh.DependsOn = []chsql.Name{records[n-1].Definition.Name}
		}
		records[n] = view.Record{Definition: d, State: view.State{Status: view.Scheduled, LastSuccess: time.Now(), NextRefresh: time.Now().Add(time.Hour)}}
	}
	views.Reset(records)

	mux := http.NewServeMux()
	mux.Handle("/", dashboard.New(&control.Handler{Store: state, Catalog: views, Leader: i}, proxy.Options{Upstream: server.Addr}))
	mux.Handle("/metrics", promhttp.HandlerFor(admin.NewMetrics(views), promhttp.HandlerOpts{}))
	web := httptest.NewServer(mux)
	defer web.Close()
	for name, path := range map[string]string{"list": "", "graph": "graph", "metrics": "metrics"} {
		b.Run(name, func(b *testing.B) {
			v, size := visitor{b, web.URL + "/", "default", "", &http.Transport{DisableCompression: true}}, 0
			for b.Loop() {
				size = len(v.get(path))
			}
			b.ReportMetric(float64(size)/1000, "kB")
		})
	}
}
