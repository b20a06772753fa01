package proxy

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chrefresh/chrefresh/protocol"
	"github.com/chrefresh/chrefresh/proxy/session"
)

// progressInterval keeps a waiting client inside a receive timeout of a second.
const progressInterval = 500 * time.Millisecond

// intercept gives a statement to the handler and obeys its reply. held is the
// Query, of the given size, and the end of data unless the client brings tables.
func (c *conn) intercept(ctx context.Context, q protocol.Query, held []byte, size int) error {
	held = slices.Clone(held)
	if err := c.up.flush(); err != nil {
		return err
	}
	c.up.drop(len(held))
	packet, hasTables := held[:size], len(held) == size

	c.pause()
	s := &nativeSession{conn: c, request: protocol.Request{
		Client: c.hello, QuotaKey: q.QuotaKey(packet),
		Settings: q.Settings(packet, func(name string) bool { return !shapesResult(name) }),
	}}
	statement := session.Statement{Text: string(q.Text(packet)), Params: q.Parameters(packet), Upstream: c.route.number}
	handling, stop := c.attend(ctx, s, takesProgress(statement.Text))
	reply, err := c.proxy.handle(handling, s, statement)
	cancelled, gone := stop()
	switch lost := s.end(); {
	case gone != nil:
		return gone
	case lost != nil:
		return lost
	case err != nil && cancelled: // the server ends a cancelled query without an error
		return c.answer(hasTables, nil)
	case err != nil || !reply.Forward && reply.Query == "":
		return c.answer(hasTables, err)
	case !reply.Forward:
		rewritten := q.WithText(packet, reply.Query)
		for _, table := range reply.Tables {
			rewritten = protocol.AppendTable(rewritten, q.Format, table.Name, table.Columns, table.Rows)
		}
		held = append(rewritten, held[size:]...)
	}
	if cancelled {
		held = append(held, protocol.ClientCancel)
	}
	// The server may fail the query at once, and by then the client's side has
	// to be marked as it will be.
	c.up.blind.Store(hasTables)
	err = c.server.write(held)
	c.resume()
	return err
}

// takesProgress is false for a client that waits for an INSERT's header, before
// which drivers accept no Progress.
func takesProgress(sql string) bool {
	const insert = "INSERT"
	sql = strings.TrimSpace(sql)
	return !strings.EqualFold(sql[:min(len(sql), len(insert))], insert)
}

// attend keeps both sides company while the handler runs. The returned context
// ends on a Cancel, and when either side is gone.
func (c *conn) attend(ctx context.Context, s *nativeSession, progress bool) (handling context.Context, stop func() (cancelled bool, gone error)) {
	handling, cancel := context.WithCancel(ctx)
	var group sync.WaitGroup
	var cancelled bool
	var gone error
	group.Go(func() {
		for {
			r := c.up.next()
			next := r.Peek(1)
			if err := r.Err(); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
				gone = err
				cancel()
			}
			if next == nil || next[0] != protocol.ClientCancel {
				return // behind a client's tables, only a failed Progress shows that it left
			}
			c.up.drop(1)
			cancelled = true
			cancel()
		}
	})
	stopProgress := every(progressInterval, func() {
		if progress && c.client.write(protocol.AppendProgress(nil, c.format.Revision)) != nil {
			cancel()
		}
	})
	stopPings := every(progressInterval, func() {
		if !s.ping() {
			cancel()
		}
	})
	return handling, func() (bool, error) {
		cancel()
		stopProgress()
		stopPings()
		_ = c.client.SetReadDeadline(time.Now())
		group.Wait()
		_ = c.client.SetReadDeadline(time.Time{})
		return cancelled, gone
	}
}

// answer ends a statement that the server never sees, with outcome or success.
func (c *conn) answer(hasTables bool, outcome error) error {
	packet := []byte{protocol.ServerEndOfStream}
	if outcome != nil {
		packet = exception(outcome)
	}
	c.pause()
	if hasTables && !c.discardTables() {
		return c.leave(packet)
	}
	c.endQuery(true)
	err := c.client.write(packet)
	c.resume()
	return err
}

// discardTables gets past the tables of a statement that we answer ourselves.
// Only the server can find their end, so they go to a query that ignores them.
func (c *conn) discardTables() bool {
	query := protocol.AppendQuery(nil, c.format, protocol.Request{Client: c.hello, Text: "SELECT 1"})
	if c.server.write(query) != nil {
		return false
	}
	c.up.blind.Store(true)
	var group sync.WaitGroup
	group.Go(func() {
		if err := c.up.await(); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			c.close()
		}
	})
	_, failure, err := c.collect(c.format)
	c.up.blind.Store(false)
	_ = c.client.SetReadDeadline(time.Now())
	if failure != nil || err != nil {
		_ = c.server.Close()
	}
	group.Wait()
	_ = c.client.SetReadDeadline(time.Time{})
	return failure == nil && err == nil
}
