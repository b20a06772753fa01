// Package admin owns the operator's HTTP port: metrics, liveness, readiness,
// and the way to the dashboard.
package admin

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const (
	readyTimeout = 2 * time.Second
	// maxScrapes bounds the memory that requests without a login can take.
	maxScrapes = 8
)

// Serve answers on the listener until ctx ends. ready says why clients should
// go to another instance, or nil. trouble says why the store cannot be used, which is no such cause.
func Serve(ctx context.Context, listener net.Listener, metrics prometheus.Gatherer, dashboard http.Handler,
	ready func(context.Context) error, trouble func() error, errorLog *log.Logger,
) error {
	mux := http.NewServeMux()
	mux.Handle("/", dashboard)
	// One series that cannot be written must not cost the others.
	mux.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, MaxRequestsInFlight: maxScrapes}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
		defer cancel()
		if err := ready(ctx); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		if err := trouble(); err != nil {
			fmt.Fprintln(w, "queries are forwarded, but chrefresh cannot use its store:", err)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, ErrorLog: errorLog}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
