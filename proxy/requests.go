package proxy

import (
	"context"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/protocol"
)

// readRequests relays the client's side until the connection has to end.
func (c *conn) readRequests(ctx context.Context) error {
	if c.hello.Method != protocol.BySecret {
		if err := c.passAddendum(); err != nil {
			return err
		}
	}
	for {
		if err := c.up.await(); err != nil {
			return err
		}
		if err := c.readRequest(ctx); err != nil {
			return err
		}
	}
}

func (c *conn) readRequest(ctx context.Context) error {
	r := c.up.next()
	switch kind := r.Uvarint(); kind {
	case protocol.ClientQuery:
		return c.readQuery(ctx, r)
	case protocol.ClientData:
		if !protocol.ReadEndOfData(r, c.format) && r.Err() == nil {
			return c.expectRows()
		}
	case protocol.ClientScalar, protocol.ClientQueryPlan:
		return c.expectRows()
	case protocol.ClientCancel:
	case protocol.ClientPing:
		c.endResult()
	case protocol.ClientTablesStatus:
		protocol.SkipTablesStatus(r)
		c.endResult()
	case protocol.ClientIgnoredParts:
		protocol.SkipUUIDs(r)
	case protocol.ClientReadTask, protocol.ClientMergeTreeReadTask, protocol.ClientRangesAnswer:
		// Two servers share out a query and talk at the same time, so neither
		// shows where the other stops.
		if c.down.blind.Load() {
			c.relayWhole()
			return nil
		}
		fallthrough
	default:
		if r.Err() == nil {
			return chsql.Errorf(chsql.UnexpectedPacket, "Unexpected packet %d received from client", kind)
		}
	}
	if r.Err() == nil {
		c.up.pass(r.Pos())
	}
	return r.Err()
}

// endResult notes a request that a client sends only after a whole answer.
func (c *conn) endResult() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.phase == result {
		c.phase = idle
		c.down.blind.Store(false)
	}
}

// expectRows turns the client's side blind. That is safe only while the server's
// side is read, and has yet to show the query's end.
func (c *conn) expectRows() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch c.phase {
	case idle:
		// These are the rest of a failed INSERT, whose exception the client has.
		// A second one would be taken for the answer to its next request.
		c.leaving = true
		return errLeaving
	case result:
		return chsql.Errorf(chsql.UnexpectedPacket, "Unexpected packet Data received from client")
	case running:
		c.up.blind.Store(true)
	}
	return nil
}

func (c *conn) beginQuery(format protocol.Format) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.phase == running || c.leaving {
		return chsql.Errorf(chsql.UnexpectedPacket, "Unexpected packet Query received from client")
	}
	c.phase, c.format.Compressed, c.sawData = running, format.Compressed, false
	c.down.blind.Store(false)
	if c.draining {
		return chsql.Errorf(chsql.NetworkError, "chrefresh is shutting down, and did not start this query")
	}
	return nil
}

// readQuery holds a Query back until the packet after it shows whether the
// client brings tables. That keeps it to one write, and the server cannot answer
// before we know which side is blind.
func (c *conn) readQuery(ctx context.Context, r *protocol.Reader) error {
	q := protocol.ReadQuery(r, c.format.Revision)
	if r.Err() != nil {
		return r.Err()
	}
	if err := c.beginQuery(q.Format); err != nil {
		return err
	}
	q.Lower(r.Consumed(), c.hello)
	start := r.Peek(min(q.TextSize, lookSize))
	if r.Err() != nil {
		return r.Err()
	}
	if c.proxy.options.Intercepts(start) {
		return c.intercept(ctx, q, r)
	}
	for size, more := q.TextSize, true; more; _, size, more = protocol.ReadParameter(r, q.Format.Revision) {
		if size <= lookSize && uint64(r.Pos())+size <= lookSize {
			r.Take(size)
			continue
		}
		c.up.pass(r.Pos())
		if err := c.up.skip(size); err != nil {
			return err
		}
		r = c.up.next()
	}
	size := r.Pos()
	if r.Uvarint() == protocol.ClientData && protocol.ReadEndOfData(r, q.Format) {
		size = r.Pos()
	}
	if r.Err() == nil {
		c.up.pass(size)
	}
	return r.Err()
}
