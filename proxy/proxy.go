// Package proxy owns clients' connections, native and HTTP. It forwards them to
// ClickHouse unchanged, and hands the statements that may be ours to a handler.
//
// Its API serves chrefresh's own command: it is no promise to other programs.
package proxy

import (
	"cmp"
	"crypto/tls"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/chrefresh/chrefresh/proxy/session"
)

// The limits that a zero in Options stands for.
const (
	DefaultMaxConnections   = 10_000
	DefaultMaxStatementSize = 64 << 20
	DefaultHandshakeTimeout = 10 * time.Second
	DefaultDrainTimeout     = 30 * time.Second
)

// lookSize is how much of a statement Intercepts sees at first.
const lookSize = 1 << 20

// Options configures a Proxy.
type Options struct {
	// Upstream is the host:port of ClickHouse's native listener.
	Upstream string
	// UpstreamTLS, if set, encrypts connections to Upstream.
	UpstreamTLS *tls.Config
	// ProxyProtocol starts each connection to Upstream with a PROXY v1 line that
	// names the client. Upstream must then be ClickHouse's tcp_with_proxy_port.
	ProxyProtocol bool
	// HTTPUpstream is ClickHouse's HTTP listener.
	HTTPUpstream *url.URL
	// HTTPUpstreamTLS serves an https HTTPUpstream. If nil, the roots of
	// UpstreamTLS do, and failing that the system's. Neither may hold a client
	// certificate that ClickHouse takes for a login: every client would have it.
	HTTPUpstreamTLS *tls.Config
	// Fallbacks are further servers, reached as those two are, for new connections
	// while the ones before them are down.
	Fallbacks []Route
	// IsUp says whether a server passed its last health check. Upstream is number 0.
	IsUp func(server int) bool
	// TLS, if set, encrypts both listeners.
	TLS *tls.Config

	// Gate, if set, judges each login by the client's address, unless the server is told that.
	Gate session.Gate
	// Handler gets the statements for which Intercepts says yes.
	Handler session.Handler
	// Intercepts sees the first MiB of each statement and must not keep it. For
	// a text of that size it must say yes unless the rest cannot matter. If nil,
	// everything is forwarded.
	Intercepts func(sql []byte) bool

	// MaxConnections bounds the clients of both listeners together.
	MaxConnections int
	// MaxStatementSize bounds, in bytes, a statement that Handler has to see.
	// It is at least 1 MiB. What is past the first waits in a temporary file.
	MaxStatementSize int
	// HandshakeTimeout bounds a native login, and an HTTP request's headers.
	HandshakeTimeout time.Duration
	// DrainTimeout is how long running queries get once serving ends.
	DrainTimeout time.Duration

	Log zerolog.Logger
}

// Proxy serves clients. It may serve several listeners at once.
type Proxy struct {
	options Options

	open, total, refused    atomic.Int64
	fromClients, toClients  atomic.Int64
	intercepted, dialErrors atomic.Int64
}

// New makes a Proxy. It connects to nothing until a client does.
func New(o Options) *Proxy {
	o.MaxConnections = cmp.Or(o.MaxConnections, DefaultMaxConnections)
	o.MaxStatementSize = max(lookSize, cmp.Or(o.MaxStatementSize, DefaultMaxStatementSize))
	o.HandshakeTimeout = cmp.Or(o.HandshakeTimeout, DefaultHandshakeTimeout)
	o.DrainTimeout = cmp.Or(o.DrainTimeout, DefaultDrainTimeout)
	if o.Intercepts == nil {
		o.Intercepts = func([]byte) bool { return false }
	}
	return &Proxy{options: o}
}

// Stats counts over both protocols. All but OpenConnections only grow.
type Stats struct {
	OpenConnections, TotalConnections int64
	// RefusedConnections came while MaxConnections were open.
	RefusedConnections               int64
	BytesFromClients, BytesToClients int64
	// Intercepted statements went to the handler, which may have forwarded them.
	Intercepted int64
	// UpstreamErrors counts the times that ClickHouse could not be reached.
	UpstreamErrors int64
}

// Stats reads the counters.
func (p *Proxy) Stats() Stats {
	return Stats{
		OpenConnections: p.open.Load(), TotalConnections: p.total.Load(), RefusedConnections: p.refused.Load(),
		BytesFromClients: p.fromClients.Load(), BytesToClients: p.toClients.Load(),
		Intercepted: p.intercepted.Load(), UpstreamErrors: p.dialErrors.Load(),
	}
}

// admit counts a new client in, unless that would pass the limit.
func (p *Proxy) admit() bool {
	if p.open.Add(1) > int64(p.options.MaxConnections) {
		p.open.Add(-1)
		p.refused.Add(1)
		return false
	}
	p.total.Add(1)
	return true
}
