package testbed

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Gate is a source that keeps its readers waiting until the test lets them go.
// It starts closed.
type Gate struct {
	// Table is a table function with the column x and one row, 7.
	Table string

	t             testing.TB
	mu            sync.Mutex
	open          chan struct{}
	waiting, most int
	reads         int
}

// NewGate serves a gate for as long as the test runs.
func NewGate(t testing.TB) *Gate {
	t.Helper()
	g := &Gate{t: t, open: make(chan struct{})}
	server := httptest.NewServer(http.HandlerFunc(g.serve))
	t.Cleanup(server.Close)
	g.Table = fmt.Sprintf("url('%s', CSV, 'x UInt64')", server.URL)
	return g
}

func (g *Gate) serve(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet {
		return
	}
	g.mu.Lock()
	open := g.open
	g.reads, g.waiting = g.reads+1, g.waiting+1
	g.most = max(g.most, g.waiting)
	g.mu.Unlock()
	select {
	case <-open:
	case <-r.Context().Done():
	case <-g.t.Context().Done():
	}
	g.mu.Lock()
	g.waiting--
	g.mu.Unlock()
	fmt.Fprintln(w, 7)
}

// Open lets all readers through, until Close.
func (g *Gate) Open() {
	g.mu.Lock()
	defer g.mu.Unlock()
	close(g.open)
}

// Close holds back the readers that come next.
func (g *Gate) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.open = make(chan struct{})
}

// Pass lets only the readers through that wait now.
func (g *Gate) Pass() {
	g.mu.Lock()
	defer g.mu.Unlock()
	close(g.open)
	g.open = make(chan struct{})
}

// Counts gives the readers so far, and the most that waited at once.
func (g *Gate) Counts() (reads, most int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.reads, g.most
}

// AwaitReads returns once n readers have come, in all.
func (g *Gate) AwaitReads(n int) {
	g.t.Helper()
	require.Eventually(g.t, func() bool { reads, _ := g.Counts(); return reads >= n }, Timeout, Timeout/10_000, "reader %d does not come", n)
}
