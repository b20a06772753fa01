package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/protocol"
)

const (
	// lingerTime is how long a client that we are leaving may pause before it
	// reads our last words.
	lingerTime = 2 * time.Second
	// quietTime of silence means that an unread result has ended: a server at
	// work reports progress ten times a second.
	quietTime = time.Second
)

// phase is where a connection stands in the protocol's turns.
type phase uint8

const (
	idle    phase = iota
	running       // a query is under way, and its end will be seen
	result        // the server's side is blind, so only the client's next request shows the end
)

// conn is a native client and its own connection to the server.
//
// Packets have no length, and rows are never decoded. Both sides are read until
// one sends rows. That side is then relayed blind, until the other side says
// something that it can only say once the rows have ended.
type conn struct {
	proxy  *Proxy
	cancel context.CancelFunc
	hello  protocol.Hello
	route  Route

	client, server socket
	up, down       stream        // from the client, and from the server
	answers        chan struct{} // closed when the reader of down ends

	mu       sync.Mutex
	phase    phase
	format   protocol.Format // of the latest query
	sawData  bool            // that query's header has passed
	paused   bool            // the reader of down is to give way
	leaving  bool            // the client has had its last packet
	draining bool
	wires    []net.Conn // both connections, beneath any TLS
	closed   bool

	quietSince time.Time // only drain uses these two
	quietAt    int64
}

func newConn(s *nativeServer, client net.Conn, cancel context.CancelFunc) *conn {
	p := s.proxy
	c := &conn{proxy: p, cancel: cancel, wires: []net.Conn{client}}
	if p.options.TLS != nil {
		client = tls.Server(client, p.options.TLS)
	}
	c.client.init(client)
	c.client.received, c.client.sent = &p.fromClients, &p.toClients
	c.up.from, c.up.to, c.up.pipes = &c.client, &c.server, &s.pipes
	c.down.from, c.down.to, c.down.pipes = &c.server, &c.client, &s.pipes
	return c
}

func (c *conn) serve(ctx context.Context) {
	defer c.close()
	err := c.handshake(ctx)
	if err == nil {
		c.resume()
		err = c.readRequests(ctx)
	}
	if c.up.broken && c.answers != nil {
		// A server that hangs up on a client's rows has said why, and that is still on its way.
		_ = c.client.SetWriteDeadline(time.Now().Add(lingerTime))
		<-c.answers
	}
	if errors.Is(err, protocol.ErrMalformed) || errors.Is(err, protocol.ErrTooLarge) {
		err = chsql.Errorf(chsql.UnexpectedPacket, "chrefresh cannot read this connection: %v", err)
	}
	c.mu.Lock()
	leaving, midResult := c.leaving, c.phase == result
	c.mu.Unlock()
	refusal, refused := errors.AsType[*chsql.Error](err)
	if refused && !leaving && !midResult {
		c.proxy.options.Log.Debug().Stringer("client", c.client.RemoteAddr()).Int32("code", int32(refusal.Code)).Msg("closing a connection")
		_ = c.client.SetWriteDeadline(time.Now().Add(lingerTime))
		c.pause()
		leaving = c.client.write(exception(refusal)) == nil
	}
	if leaving {
		c.linger()
	}
	c.close()
	c.pause()
}

// turnAway tells a client that there are too many.
func (c *conn) turnAway() {
	defer c.close()
	_ = c.client.SetDeadline(time.Now().Add(lingerTime))
	if c.client.write(exception(c.proxy.tooMany())) == nil {
		closeWrite(c.client.Conn)
		_, _ = io.Copy(io.Discard, c.client.Conn)
	}
}

// linger discards what the client still sends. Closing on unread bytes would
// reset the connection, and the client would lose the exception.
func (c *conn) linger() {
	if c.server.Conn != nil {
		_ = c.server.Close()
	}
	closeWrite(c.client.Conn)
	for {
		_ = c.client.SetReadDeadline(time.Now().Add(lingerTime))
		_, err := io.CopyN(io.Discard, c.client.Conn, bufferSize)
		if loggedIn := c.format.Revision != 0; err != nil || !loggedIn {
			return
		}
	}
}

func exception(err error) []byte {
	e := chsql.AsError(err)
	return protocol.AppendException(nil, protocol.Exception{Code: int32(e.Code), Message: e.Message})
}

// close ends both connections and whatever waits on them. It never blocks.
func (c *conn) close() {
	c.cancel()
	c.mu.Lock()
	wires := c.wires
	c.wires, c.closed = nil, true
	c.mu.Unlock()
	for _, wire := range wires {
		_ = wire.Close()
	}
}

// drain bars further queries, and reports whether none is running.
func (c *conn) drain(now time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.draining = true
	if c.phase == running {
		return false
	}
	moves := c.up.moves.Load() + c.down.moves.Load()
	if moves != c.quietAt || c.quietSince.IsZero() || c.up.writing.Load() || c.down.writing.Load() {
		c.quietAt, c.quietSince = moves, now
		return false
	}
	if c.phase == idle {
		return true
	}
	last := c.down.lastByte.Load()
	ended := last == protocol.ServerEndOfStream || last == protocol.ServerPong || last == unseenByte
	return ended && now.Sub(c.quietSince) >= quietTime
}
