package proxy

import (
	"bytes"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
)

// webListener counts HTTP clients in and out.
type webListener struct {
	net.Listener
	proxy *Proxy
}

func (l webListener) Accept() (net.Conn, error) {
	wire, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &webClient{Conn: wire, proxy: l.proxy, admitted: l.proxy.admit()}
	if config := l.proxy.options.TLS; config != nil {
		c.Conn = tls.Server(wire, config)
	}
	return c, nil
}

type webClientKey struct{}

func webClientOf(r *http.Request) *webClient { return r.Context().Value(webClientKey{}).(*webClient) }

// webClient is an HTTP client's connection, above any TLS.
//
// ClickHouse keeps a waiting client alive by starting its response early and
// adding progress headers one by one. net/http sends a head only whole, so those
// lines are written here, and the status line that follows them is left out.
type webClient struct {
	net.Conn
	proxy    *Proxy
	admitted bool
	closing  sync.Once

	mu      sync.Mutex
	started bool // the response's status line has gone out ahead of it
}

func (c *webClient) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.proxy.fromClients.Add(int64(n))
	return n, err
}

func (c *webClient) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	rest := p
	if c.started {
		_, rest, _ = bytes.Cut(p, []byte("\n"))
		c.started = false
	}
	n, err := c.write(rest)
	return len(p) - len(rest) + n, err
}

func (c *webClient) write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.proxy.toClients.Add(int64(n))
	return n, err
}

// sendEarly writes header lines ahead of the response, whose status is then 200.
func (c *webClient) sendEarly(lines []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.started {
		lines = append([]byte("HTTP/1.1 200 OK\r\n"), lines...)
		c.started = true
	}
	_, _ = c.write(lines) // net/http notices a client that left
}

func (c *webClient) hasStarted() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.started
}

// CloseWrite lets net/http end a connection without losing its last response.
func (c *webClient) CloseWrite() error {
	closeWrite(c.Conn)
	return nil
}

func (c *webClient) Close() error {
	if c.admitted {
		c.closing.Do(func() { c.proxy.open.Add(-1) })
	}
	return c.Conn.Close()
}
