package proxy_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/testbed"
	"github.com/chrefresh/chrefresh/protocol"
	"github.com/chrefresh/chrefresh/proxy"
)

const challenge = "a challenge"

// signature covers what a real one does.
func signature(revision protocol.Revision, user string) string {
	return fmt.Sprint(revision, user, challenge)
}

// takingKeys stands before a real server, since the builds here have no SSH. It does
// a server's part of the login, and goes on by password if the signature holds.
func takingKeys(t *testing.T, server *testbed.Server) string {
	return testbed.Relay(t, testbed.Listen(t), server.Addr, func(to io.Writer, from io.Reader, toServer bool) {
		if toServer {
			client := &wire{from: from}
			client.next()
			h := protocol.ReadClientHello(&client.reader)
			if client.next() != protocol.ClientChallengeRequest {
				return
			}
			_, _ = from.(io.Writer).Write(append([]byte{protocol.ServerChallenge}, texts(challenge)...))
			if client.next() != protocol.ClientChallengeResponse {
				return
			}
			if signed := client.reader.Take(client.reader.Uvarint()); string(signed) != signature(h.Revision, h.User) {
				h.User = "nobody"
			}
			_, _ = to.Write(hello(h.Revision, h.User))
		}
		_, _ = io.Copy(to, from)
	})
}

func (w *wire) sign(revision protocol.Revision, user string) {
	w.t.Helper()
	w.send([]byte{protocol.ClientChallengeRequest})
	require.EqualValues(w.t, protocol.ServerChallenge, w.next())
	require.Equal(w.t, challenge, string(w.reader.Take(w.reader.Uvarint())))
	w.send([]byte{protocol.ClientChallengeResponse}, texts(signature(revision, user)))
}

func TestALoginBySSHKeyIsFollowed(t *testing.T) {
	const byKey = " SSH KEY AUTHENTICATION default"
	server := testbed.StartServer(t, testbed.Config{Version: testbed.LTS, ConfigXML: "<validate_tcp_client_information>true</validate_tcp_client_information>"})
	f := startProxy(t, server, proxy.Options{Upstream: takingKeys(t, server)})
	for _, revision := range []protocol.Revision{54466, protocol.Newest, protocol.Newest + 10} {
		w := open(t, f.addr)
		w.user, w.signs = byKey, "default"
		w.logIn(protocol.Format{Revision: revision})
		w.isStillSeen()
		w.is("[[[[default]]]]", "/* ours: run SELECT currentUser() */")
	}

	forged := open(t, f.addr)
	forged.send(hello(protocol.Newest, byKey))
	forged.sign(protocol.Newest, "another")
	forged.gets("exception 516")

	hasty := open(t, f.addr)
	hasty.format.Revision = protocol.Newest
	hasty.send(hello(protocol.Newest, byKey), hasty.query(seen))
	hasty.gets("exception 101")

	// The real server refuses before it sends a challenge.
	unknown := open(t, startProxy(t, server, proxy.Options{}).addr)
	unknown.send(hello(protocol.Newest, byKey+"s"), []byte{protocol.ClientChallengeRequest})
	unknown.gets("exception 516")

	// Where both sides are newer than we are, nothing could be read.
	newer := testbed.Relay(t, testbed.Listen(t), takingKeys(t, server), func(to io.Writer, from io.Reader, toServer bool) {
		if !toServer {
			answers := &wire{from: from}
			answers.next()
			protocol.SkipSigned(&answers.reader)
			_, _ = to.Write(answers.reader.Consumed())
			answers.next()
			own := protocol.ReadServerHello(&answers.reader, protocol.Newest).Revision
			number := func(r protocol.Revision) []byte { return binary.AppendUvarint(nil, uint64(r)) }
			_, _ = to.Write(bytes.Replace(answers.reader.Consumed(), number(own), number(protocol.Newest+1), 1))
		}
		_, _ = io.Copy(to, from)
	})
	w := open(t, startProxy(t, server, proxy.Options{Upstream: newer}).addr)
	w.send(hello(protocol.Newest+10, byKey))
	w.sign(protocol.Newest+10, "default")
	w.gets("exception 48")
}
