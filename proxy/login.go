package proxy

import (
	"context"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/protocol"
	"github.com/chrefresh/chrefresh/proxy/session"
)

// passGate ends a login that the account's HOST rules do not admit. Between servers,
// those are applied to the address that each query names.
func (c *conn) passGate(ctx context.Context, deadline time.Time) error {
	o := &c.proxy.options
	if o.Gate == nil || o.ProxyProtocol || c.hello.Method == protocol.BySecret {
		return nil
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	login := session.Login{From: addressOf(c.client.Conn), User: c.hello.User, ByToken: c.hello.Method == protocol.ByToken, Upstream: c.route.number}
	switch admitted, err := o.Gate.Admits(ctx, login); {
	case err != nil:
		return chsql.AsError(err)
	case admitted:
		return nil
	}
	name, suffix := login.Stranger()
	if err := c.server.write(c.hello.As(c.up.reader.Consumed(), name)); err != nil {
		return c.proxy.unreachable(err)
	}
	r := c.down.next()
	if r.Uvarint() == protocol.ServerException {
		if protocol.ReadException(r); r.Err() == nil {
			return c.leave(protocol.WithoutInException(r.Consumed(), suffix))
		}
	}
	return chsql.Errorf(chsql.AuthenticationFailed, "%s: Authentication failed", login.User)
}
