package testbed

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const keeperConfig = `tickTime=500
maxSessionTimeout=60000
dataDir=%s
clientPortAddress=127.0.0.1
clientPort=%s
forceSync=no
admin.enableServer=false
`

// StartKeeper runs Debian's ZooKeeper for as long as the test does, and gives its address.
func StartKeeper(t testing.TB) string {
	t.Helper()
	dir, addr := t.TempDir(), FreeAddr(t)
	_, port, _ := net.SplitHostPort(addr)
	config := filepath.Join(dir, "zoo.cfg")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, keeperConfig, dir, port), 0o600))
	cmd := exec.CommandContext(t.Context(), "java", "-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
		"-cp", "/usr/share/java/zookeeper.jar", "org.apache.zookeeper.server.ZooKeeperServerMain", config)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	require.Eventually(t, func() bool {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", addr)
		if err != nil {
			return false
		}
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(time.Second))
		_, _ = io.WriteString(conn, "srvr")
		status, _ := io.ReadAll(conn)
		return strings.Contains(string(status), "standalone")
	}, Timeout, 50*time.Millisecond, "ZooKeeper does not start")
	return addr
}

// KeeperXML is the part of a server's configuration that names its Keeper.
func KeeperXML(addr string) string {
	return "<zookeeper><node>" + addressXML(addr) + "</node>" +
		"<session_timeout_ms>10000</session_timeout_ms><operation_timeout_ms>5000</operation_timeout_ms></zookeeper>"
}

func addressXML(addr string) string {
	host, port, _ := net.SplitHostPort(addr)
	return "<host>" + host + "</host><port>" + port + "</port>"
}
