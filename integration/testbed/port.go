package testbed

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

// FreePort returns a loopback port for a process that the test starts. It lies
// below the kernel's ephemeral range, so no outgoing connection takes it before
// the process binds it or while the process restarts. A UDP socket on the same
// number reserves it against other tests.
func FreePort(t testing.TB) int {
	t.Helper()
	var config net.ListenConfig
	for range 100 {
		port := 10000 + rand.IntN(20000)
		addr := fmt.Sprintf("127.0.0.1:%d", port)
		claim, err := config.ListenPacket(t.Context(), "udp", addr)
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = claim.Close() })
		if l, err := config.Listen(t.Context(), "tcp", addr); err == nil && l.Close() == nil {
			return port
		}
	}
	t.Fatal("no free port")
	return 0
}

// FreeAddr is FreePort as an address.
func FreeAddr(t testing.TB) string {
	t.Helper()
	return fmt.Sprintf("127.0.0.1:%d", FreePort(t))
}
