package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/protocol"
)

const (
	// cancelTime is how long the server gets to end a cancelled query of ours.
	cancelTime = 10 * time.Second
	pongTime   = time.Minute
)

var errSessionEnded = errors.New("the statement has ended, and its session with it")

// nativeSession runs the handler's queries on the client's own connection to the
// server, in the place of the client's statement.
type nativeSession struct {
	conn    *conn
	request protocol.Request

	mu   sync.Mutex
	lost error // why the connection can take no more queries
}

func (s *nativeSession) Run(ctx context.Context, queryID, sql string) ([][]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := errors.Join(s.lost, ctx.Err()); err != nil {
		return nil, err
	}
	c, request := s.conn, s.request
	request.ID, request.Text = queryID, sql
	format := protocol.Format{Revision: c.format.Revision}
	if err := c.server.write(protocol.AppendEndOfData(protocol.AppendQuery(nil, format, request), format)); err != nil {
		return nil, s.lose(err)
	}

	sent := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(sent)
		_ = c.server.SetReadDeadline(time.Now().Add(cancelTime))
		_ = c.server.write([]byte{protocol.ClientCancel}) // a failure shows in the read
	})
	rows, failure, err := c.collect(format)
	cancelled := !stop()
	if cancelled {
		<-sent
		_ = c.server.SetReadDeadline(time.Time{})
	}
	switch {
	case err != nil:
		return nil, s.lose(err)
	case cancelled: // the rows may be only some
		return nil, ctx.Err()
	case failure != nil:
		return nil, failure
	}
	return rows, nil
}

// ping keeps the server from closing the connection as idle, and reports whether
// it is still there.
func (s *nativeSession) ping() bool {
	if !s.mu.TryLock() {
		return true // a query is running
	}
	defer s.mu.Unlock()
	if s.lost != nil {
		return false
	}
	c := s.conn
	_ = c.server.SetReadDeadline(time.Now().Add(pongTime))
	defer c.server.SetReadDeadline(time.Time{}) //nolint:errcheck // the next read fails too
	err := c.server.write([]byte{protocol.ClientPing})
	if r := c.down.next(); err == nil && r.Uvarint() != protocol.ServerPong {
		err = cmp.Or(r.Err(), protocol.ErrMalformed)
	}
	if err != nil {
		_ = s.lose(err)
		return false
	}
	c.down.drop(1)
	return true
}

func (s *nativeSession) lose(cause error) error {
	s.lost = chsql.Errorf(chsql.NetworkError, "chrefresh lost its connection to ClickHouse: %v", cause)
	return s.lost
}

// end gives the connection back, and says why if it is of no more use.
func (s *nativeSession) end() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	lost := s.lost
	s.lost = errSessionEnded
	return lost
}

// collect reads the answer to a query of ours, of which the client sees nothing.
func (c *conn) collect(format protocol.Format) (rows [][]string, failure *chsql.Error, err error) {
	for {
		r := c.down.next()
		r.Bound(maxOwnAnswerSize)
		kind := r.Uvarint()
		switch kind {
		case protocol.ServerData:
			rows = protocol.ReadRows(r, format, rows)
		case protocol.ServerTotals, protocol.ServerExtremes:
			protocol.ReadRows(r, format, nil)
		case protocol.ServerException:
			e := protocol.ReadException(r)
			failure = &chsql.Error{Code: chsql.Code(e.Code), Message: e.Message}
		default:
			if !protocol.SkipServerPacket(r, kind, format) && r.Err() == nil {
				return nil, nil, fmt.Errorf("unexpected packet %d", kind)
			}
		}
		if r.Err() != nil {
			return nil, nil, r.Err()
		}
		if kind == protocol.ServerPong { // for a Ping that the client did not wait on
			c.down.pass(r.Pos())
			if err := c.down.flush(); err != nil {
				return nil, nil, err
			}
			continue
		}
		c.down.drop(r.Pos())
		if failure != nil || kind == protocol.ServerEndOfStream {
			return rows, failure, nil
		}
	}
}
