package proxy

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
)

const progressHeader = "X-ClickHouse-Progress"

// webUpstream is an HTTP connection to the server, above any TLS.
type webUpstream struct {
	net.Conn
	watcher atomic.Pointer[progressRelay] // of the request whose response starts next
}

func (c *webUpstream) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if watcher := c.watcher.Load(); watcher != nil && !watcher.see(p[:n]) {
		c.watcher.CompareAndSwap(watcher, nil)
	}
	return n, err
}

// progressRelay passes a response's progress headers on as they come, while
// net/http still waits for the end of the head.
type progressRelay struct {
	client *webClient

	mu    sync.Mutex
	line  []byte // the start of one that has not ended
	sent  int
	ended bool
}

// see takes the next bytes of the response, and reports whether it wants more.
func (p *progressRelay) see(b []byte) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.line) > 0 {
		b, p.line = append(p.line, b...), nil
	}
	var early []byte
	var lines int
	for line := range bytes.Lines(b) {
		switch {
		case p.ended || string(line) == "\r\n":
			return false
		case line[len(line)-1] != '\n':
			p.line = bytes.Clone(line)
		case bytes.HasPrefix(line, []byte(progressHeader+":")):
			early, lines = append(early, line...), lines+1
		}
	}
	if lines > 0 {
		p.client.sendEarly(early)
		p.sent += lines
	}
	return true
}

// end stops the relay, and says how many headers the client already has.
func (p *progressRelay) end() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ended = true
	return p.sent
}
