package proxy

import (
	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/protocol"
)

// passChallenge relays what comes between the two Hellos of a login by SSH key. It stops
// at an answer that is no challenge, which is then the server's refusal.
func (c *conn) passChallenge() error {
	if err := c.passLoginPacket(protocol.ClientChallengeRequest); err != nil {
		return err
	}
	r := c.down.next()
	if r.Uvarint() != protocol.ServerChallenge {
		return nil
	}
	if protocol.SkipSigned(r); r.Err() != nil {
		return c.proxy.unreachable(r.Err())
	}
	c.down.pass(r.Pos())
	if err := c.down.flush(); err != nil {
		return err
	}
	return c.passLoginPacket(protocol.ClientChallengeResponse)
}

func (c *conn) passLoginPacket(want uint64) error {
	r := c.up.next()
	switch kind := r.Uvarint(); {
	case r.Err() == nil && kind != want:
		return chsql.Errorf(chsql.UnexpectedPacket, "Unexpected packet %d received from client in a login by SSH key", kind)
	case kind == protocol.ClientChallengeResponse:
		protocol.SkipSigned(r)
	}
	if r.Err() != nil {
		return r.Err()
	}
	c.up.pass(r.Pos())
	return c.up.flush()
}

// errTooNew is for two sides that would agree on packets that we cannot read. Relayed unread,
// their CREATE … REFRESH would make a view of the server's own.
func errTooNew(agreed protocol.Revision) error {
	return chsql.Errorf(chsql.NotImplemented, "chrefresh cannot follow this login by SSH key: the key signs the client's protocol revision, "+
		"so client and server would use %d, and chrefresh reads up to %d. Log in with a password, or use an older client such as 25.8", agreed, protocol.Newest)
}
