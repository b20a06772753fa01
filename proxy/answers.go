package proxy

import (
	"errors"
	"os"
	"slices"
	"time"

	"github.com/chrefresh/chrefresh/protocol"
)

const (
	// An exception is held back for up to probeTime, until the client has sent
	// nothing for probePause. The server then has probeTime to answer a Ping.
	probePause = 50 * time.Millisecond
	probeTime  = time.Second
)

// resume starts the reader of the server's side.
func (c *conn) resume() {
	done := make(chan struct{})
	c.answers = done
	go func() {
		defer close(done)
		err := c.readAnswers()
		c.mu.Lock()
		paused := c.paused
		c.mu.Unlock()
		switch {
		case paused && errors.Is(err, os.ErrDeadlineExceeded):
		case errors.Is(err, errLeaving):
			// Both calls wake the reader of the client's side, which lingers.
			_, _ = c.server.Close(), c.client.SetReadDeadline(time.Now())
		default:
			c.close()
		}
	}()
}

// pause ends that reader, which leaves the server's side to the caller.
func (c *conn) pause() {
	if c.answers == nil {
		return
	}
	c.setPaused(true, time.Now())
	<-c.answers
	c.answers = nil
	c.setPaused(false, time.Time{})
}

func (c *conn) setPaused(paused bool, deadline time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.paused = paused
	_ = c.server.SetReadDeadline(deadline)
}

// setAnswerDeadline is for the reader of the server's side. It must not undo the
// deadline that is there to pause it.
func (c *conn) setAnswerDeadline(deadline time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.paused {
		_ = c.server.SetReadDeadline(deadline)
	}
}

func (c *conn) readAnswers() error {
	for {
		if err := c.down.await(); err != nil {
			return err
		}
		if err := c.readAnswer(); err != nil {
			return err
		}
	}
}

// readAnswer switches the client's side before it passes on the packet that
// lets the client speak.
func (c *conn) readAnswer() error {
	r := c.down.next()
	kind := r.Uvarint()
	c.mu.Lock()
	format, isHeader := c.format, kind == protocol.ServerData && !c.sawData
	c.sawData = c.sawData || isHeader
	c.mu.Unlock()

	if isHeader {
		protocol.SkipBlock(r, format)
	} else if !protocol.SkipServerPacket(r, kind, format) {
		// The server has read all that the client had for it.
		return c.beginResult(true)
	}
	switch err := r.Err(); {
	case isHeader && errors.Is(err, protocol.ErrTooLarge): // a column is named after its expression, however long
		return c.beginResult(true)
	case errors.Is(err, protocol.ErrMalformed) || errors.Is(err, protocol.ErrTooLarge):
		c.proxy.options.Log.Debug().Err(err).Msg("relaying an answer unread")
		return c.beginResult(false)
	case err != nil:
		return err
	case kind == protocol.ServerEndOfStream:
		c.endQuery(true)
	case kind == protocol.ServerException && !c.endQuery(false):
		return c.failRows(r.Consumed())
	}
	c.down.pass(r.Pos())
	return nil
}

// beginResult turns the server's side blind. rowsEnded says that the client's
// side is at a boundary; without one there is no way back to either.
func (c *conn) beginResult(rowsEnded bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !rowsEnded && c.up.blind.Load() {
		c.proxy.options.Log.Warn().Msg("closing a connection: an answer to the client's rows could not be read")
		return protocol.ErrMalformed
	}
	c.phase = result
	c.up.blind.Store(false)
	c.down.blind.Store(true)
	return nil
}

// endQuery reports false, and does nothing, if the client may be inside its rows.
func (c *conn) endQuery(rowsEnded bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !rowsEnded && c.up.blind.Load() {
		return false
	}
	c.phase = idle
	c.up.blind.Store(false)
	return true
}

// failRows delivers an exception that came while the client's side was blind.
// The client's next Query could be anywhere in what follows, so the connection
// goes on only if a boundary is proven first.
func (c *conn) failRows(packet []byte) error {
	packet = slices.Clone(packet)
	if err := c.down.flush(); err != nil {
		return err
	}
	c.down.drop(len(packet))
	if c.probe() {
		return c.client.write(packet)
	}
	return c.leave(packet)
}

// probe waits for a pause in the client's rows, and puts a Ping after them. Only
// a server that stands between two packets answers with a Pong. Otherwise the
// byte lands in rows that the server is already discarding.
func (c *conn) probe() bool {
	for start := time.Now(); ; {
		moves := c.up.moves.Load()
		time.Sleep(probePause)
		if moves == c.up.moves.Load() && c.up.relaying.TryLock() {
			break
		}
		if time.Since(start) > probeTime {
			return false
		}
	}
	defer c.up.relaying.Unlock()
	deadline := time.Now().Add(probeTime)
	c.setAnswerDeadline(deadline)
	defer c.setAnswerDeadline(time.Time{})
	_ = c.server.SetWriteDeadline(deadline)
	if c.server.write([]byte{protocol.ClientPing}) != nil {
		return false
	}
	_ = c.server.SetWriteDeadline(time.Time{})
	return c.readPong() && c.endQuery(true)
}

// readPong drops the reports that 24.8 still sends on the blocks that it discards.
func (c *conn) readPong() bool {
	c.mu.Lock()
	format := c.format
	c.mu.Unlock()
	for {
		r := c.down.next()
		kind := r.Uvarint()
		if kind != protocol.ServerPong && kind != protocol.ServerProfileEvents && kind != protocol.ServerLog {
			return false
		}
		if protocol.SkipServerPacket(r, kind, format); r.Err() != nil {
			return false
		}
		c.down.drop(r.Pos())
		if kind == protocol.ServerPong {
			return true
		}
	}
}
