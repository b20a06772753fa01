package proxy

import (
	"bufio"
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/protocol"
	"github.com/chrefresh/chrefresh/proxy/session"
)

// progressInterval keeps a waiting client inside a receive timeout of a second.
const progressInterval = 500 * time.Millisecond

// intercept gives a statement to the handler and obeys its reply. r stands before the text.
func (c *conn) intercept(ctx context.Context, q protocol.Query, r *protocol.Reader) error {
	ctx, release := context.WithCancel(ctx)
	defer release()
	held, err := c.hold(ctx, q, r)
	if err != nil {
		return err
	}
	if held.refusal != nil {
		return c.answer(held.hasTables(), held.refusal)
	}

	c.pause()
	s := &nativeSession{conn: c, request: protocol.Request{
		Client: c.hello, QuotaKey: q.QuotaKey(held.head),
		Settings: q.Settings(held.head, func(name string) bool { return !shapesResult(name) }),
	}}
	statement := held.statement()
	statement.Upstream = c.route.number
	progress := takesProgress(statement.Text)
	handling, stop := c.attend(ctx, s, progress)
	reply, err := c.proxy.handle(handling, s, statement)
	cancelled, gone := stop()
	switch lost := s.end(); {
	case gone != nil:
		return gone
	case lost != nil:
		return lost
	case err != nil && cancelled: // the server ends a cancelled query without an error
		return c.answer(held.hasTables(), nil)
	case err != nil || !reply.Forward && reply.Query == "":
		return c.answer(held.hasTables(), err)
	}
	return c.send(ctx, held, reply, cancelled, progress)
}

// send lets the server answer a Query that was held. A Cancel that comes meanwhile waits
// for the last row, or the server might run the statement on some of them.
func (c *conn) send(ctx context.Context, held *heldQuery, reply session.Reply, cancelled, progress bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stopProgress := c.showProgress(progress, cancel)
	server := &serverWriter{to: &c.server}
	w := bufio.NewWriterSize(server, bufferSize)
	err := held.write(ctx, w, reply)
	stopProgress()
	switch {
	case err != nil && !server.begun:
		return c.answer(held.hasTables(), err)
	case err != nil && !server.failed: // only a closed connection takes back the start of a Query
		return chsql.AsError(err)
	case cancelled:
		_ = w.WriteByte(protocol.ClientCancel) // Flush has its error
	}
	// The server may fail the query at once, and by then the client's side has
	// to be marked as it will be.
	c.up.blind.Store(held.hasTables())
	err = w.Flush()
	c.up.broken = err != nil
	c.resume()
	return err
}

// serverWriter tells the server's failures from those of what is being sent.
type serverWriter struct {
	to            *socket
	begun, failed bool
}

func (w *serverWriter) Write(p []byte) (int, error) {
	err := w.to.write(p)
	if w.begun, w.failed = true, err != nil; w.failed {
		return 0, err
	}
	return len(p), nil
}

// showProgress keeps a client waiting, if it takes that, and calls gone when it has left.
func (c *conn) showProgress(takes bool, gone func()) (stop func()) {
	return every(progressInterval, func() {
		if takes && c.client.write(protocol.AppendProgress(nil, c.format.Revision)) != nil {
			gone()
		}
	})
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
	stopProgress := c.showProgress(progress, cancel)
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
