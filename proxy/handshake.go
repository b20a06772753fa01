package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/protocol"
)

const (
	maxHelloSize = 64 << 10
	// maxPacketSize bounds what is held of a packet that passes through, such as a Query's settings.
	maxPacketSize = 4 << 20
	// maxOwnAnswerSize bounds a packet in the answer to a query of ours.
	maxOwnAnswerSize = 64 << 20

	wrongPort = "HTTP/1.0 400 Bad Request\r\n\r\nThis port of chrefresh is for the native protocol. Use its HTTP port.\r\n"
)

// errLeaving ends a connection whose client has had its last packet.
var errLeaving = errors.New("the connection is ending")

func (c *conn) handshake(ctx context.Context) error {
	o := &c.proxy.options
	deadline := time.Now().Add(o.HandshakeTimeout)
	_ = c.client.SetDeadline(deadline)
	c.up.limit, c.down.limit = maxHelloSize, maxPacketSize
	if err := c.readHello(); err != nil {
		return err
	}
	if err := c.dial(ctx, deadline); err != nil {
		return c.proxy.unreachable(err)
	}
	if err := c.passGate(ctx, deadline); err != nil {
		return err
	}
	if c.hello.Method == protocol.BySecret {
		c.relayWhole()
	} else if err := c.greet(); err != nil {
		return err
	}
	c.up.limit = maxPacketSize
	return errors.Join(c.client.SetDeadline(time.Time{}), c.server.SetDeadline(time.Time{}))
}

// readHello leaves the packet in the reader of up.
func (c *conn) readHello() error {
	r := c.up.next()
	switch kind := r.Uvarint(); {
	case kind == 'G' || kind == 'P': // also a client's own PROXY line, which must not reach the server
		return c.leave([]byte(wrongPort))
	case kind != protocol.ClientHello:
		return chsql.Errorf(chsql.UnexpectedPacket, "Unexpected packet from client (expected Hello, got %d)", kind)
	}
	c.hello = protocol.ReadClientHello(r)
	if errors.Is(r.Err(), os.ErrDeadlineExceeded) {
		return chsql.Errorf(chsql.TimeoutExceeded, "chrefresh got no Hello within %s", c.proxy.options.HandshakeTimeout)
	}
	return r.Err()
}

func (c *conn) dial(ctx context.Context, deadline time.Time) error {
	o := &c.proxy.options
	var server net.Conn
	var err error
	routes := o.Routes()
	for i, route := range routes {
		// One that drops packets must leave time for the others.
		dialer := net.Dialer{Timeout: max(time.Millisecond, time.Until(deadline)/time.Duration(len(routes)-i))}
		c.route = route
		if server, err = dialer.DialContext(ctx, "tcp", route.Native); err == nil {
			break
		}
	}
	if err != nil {
		return err
	}
	c.mu.Lock()
	closed := c.closed
	c.wires = append(c.wires, server)
	c.mu.Unlock()
	if closed {
		_ = server.Close()
		return net.ErrClosed
	}
	_ = server.SetDeadline(deadline)
	if o.ProxyProtocol {
		if _, err := server.Write(AddressLine(c.client.RemoteAddr(), c.client.LocalAddr())); err != nil {
			return err
		}
	}
	if server, err = secure(ctx, server, c.route.Native, o.UpstreamTLS); err == nil {
		c.server.init(server)
	}
	return err
}

// secure encrypts a connection to addr, unless config is nil.
func secure(ctx context.Context, server net.Conn, addr string, config *tls.Config) (net.Conn, error) {
	if config == nil {
		return server, nil
	}
	if config.ServerName == "" {
		config = config.Clone()
		config.ServerName, _, _ = net.SplitHostPort(addr)
	}
	encrypted := tls.Client(server, config)
	return encrypted, encrypted.HandshakeContext(ctx)
}

// AddressLine is the PROXY v1 line that tells ClickHouse whom a connection is for.
func AddressLine(client, local net.Addr) []byte {
	from, _ := netip.ParseAddrPort(client.String())
	to, _ := netip.ParseAddrPort(local.String())
	family := "TCP6"
	if from.Addr().Is4() {
		family = "TCP4"
	}
	return fmt.Appendf(nil, "PROXY %s %s %s %d %d\r\n",
		family, from.Addr().WithZone(""), to.Addr().WithZone(""), from.Port(), to.Port())
}

// greet passes both Hello packets and the addendum.
func (c *conn) greet() error {
	r := &c.up.reader
	err := c.server.write(c.hello.Lowered(r.Consumed()))
	c.up.drop(r.Pos())
	if err != nil {
		return c.proxy.unreachable(err)
	}
	if c.hello.Method == protocol.BySSHKey {
		if err := c.passChallenge(); err != nil {
			return err
		}
	}

	var server protocol.Hello
	r = c.down.next()
	kind := r.Uvarint()
	switch kind {
	case protocol.ServerHello:
		server = protocol.ReadServerHello(r, c.hello.Told())
	case protocol.ServerException:
		protocol.ReadException(r)
	default:
		return c.proxy.unreachable(fmt.Errorf("%s does not answer in the native protocol", c.route.Native))
	}
	if r.Err() != nil {
		return c.proxy.unreachable(fmt.Errorf("no Hello from %s: %w", c.route.Native, r.Err()))
	}
	if kind == protocol.ServerException {
		return c.leave(r.Consumed())
	}
	agreed := min(c.hello.Told(), server.Revision)
	if agreed > protocol.Newest {
		return errTooNew(agreed)
	}
	c.format.Revision = agreed
	err = c.client.write(server.Lowered(r.Consumed()))
	c.down.drop(r.Pos())
	if err != nil {
		return err
	}

	// Some clients keep the addendum in their buffer until their first query,
	// so the login ends here. The server has its own limit on the wait.
	_, _ = c.client.SetDeadline(time.Time{}), c.server.SetDeadline(time.Time{})
	return nil
}

// passAddendum ends the handshake, and switches to chunks where the two sides
// agreed on them.
func (c *conn) passAddendum() error {
	r := c.up.next()
	addendum := protocol.ReadAddendum(r, c.format.Revision)
	if r.Err() != nil {
		return r.Err()
	}
	c.up.pass(r.Pos())
	if addendum == (protocol.Addendum{}) {
		return nil
	}
	c.pause()
	defer c.resume()
	if err := c.up.flush(); err != nil {
		return err
	}
	if addendum.ClientChunks {
		c.up.useChunks()
	}
	if addendum.ServerChunks {
		c.down.useChunks()
	}
	return nil
}

// relayWhole gives up reading the connection, for good.
func (c *conn) relayWhole() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.phase = result
	c.up.blind.Store(true)
	c.down.blind.Store(true)
}

// leave sends the client its last packet.
func (c *conn) leave(packet []byte) error {
	c.mu.Lock()
	c.leaving = true
	c.mu.Unlock()
	return errors.Join(errLeaving, c.client.write(packet))
}
