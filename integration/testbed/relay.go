package testbed

import (
	"context"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Listen opens a loopback port for as long as the test runs.
func Listen(t testing.TB) net.Listener {
	t.Helper()
	l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

// Relay connects each client of l to target, through pass, and returns l's
// address. When either direction ends, both do.
func Relay(t testing.TB, l net.Listener, target string, pass func(to io.Writer, from io.Reader, toServer bool)) string {
	t.Helper()
	var running sync.WaitGroup
	t.Cleanup(func() {
		_ = l.Close()
		running.Wait()
	})
	running.Go(func() {
		for {
			client, err := l.Accept()
			if err != nil {
				return
			}
			running.Go(func() {
				defer client.Close()
				server, err := new(net.Dialer).DialContext(t.Context(), "tcp", target)
				if err != nil {
					return
				}
				end := func() { _, _ = client.Close(), server.Close() }
				defer context.AfterFunc(t.Context(), end)()
				defer end()
				running.Go(func() {
					defer end()
					pass(client, server, false)
				})
				pass(server, client, true)
			})
		}
	})
	return l.Addr().String()
}

// Unchanged is the pass of a Relay that only copies.
func Unchanged(to io.Writer, from io.Reader, _ bool) { _, _ = io.Copy(to, from) }

// Shuffler returns the address of a relay to target that splits and joins the
// stream at random, so that no read on either side shows where a packet ends.
func Shuffler(t testing.TB, target string, seed uint64) string {
	t.Helper()
	return Relay(t, Listen(t), target, func(to io.Writer, from io.Reader, toServer bool) {
		stream := uint64(0)
		if toServer {
			stream = 1
		}
		random := rand.New(rand.NewPCG(seed, stream))
		buf := make([]byte, 1<<20)
		for {
			if random.IntN(8) == 0 {
				time.Sleep(time.Millisecond) // lets writes pile up
			}
			n, err := from.Read(buf)
			for rest := buf[:n]; len(rest) > 0 && err == nil; {
				// Pieces of every order of size are equally likely.
				piece := 1 + random.IntN(max(1, len(rest)>>random.IntN(8)))
				_, err = to.Write(rest[:piece])
				if rest = rest[piece:]; len(rest) > 0 && random.IntN(4) == 0 {
					time.Sleep(50 * time.Microsecond) // lets the reader see the piece alone
				}
			}
			if err != nil {
				return
			}
		}
	})
}
