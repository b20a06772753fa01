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

// Keeper is Debian's ZooKeeper, which lives as long as its test.
type Keeper struct {
	Addr string

	config  string
	process *exec.Cmd
}

// StartKeeper starts one on a free port.
func StartKeeper(t testing.TB) *Keeper {
	t.Helper()
	dir := t.TempDir()
	k := &Keeper{Addr: FreeAddr(t), config: filepath.Join(dir, "zoo.cfg")}
	_, port, _ := net.SplitHostPort(k.Addr)
	require.NoError(t, os.WriteFile(k.config, fmt.Appendf(nil, keeperConfig, dir, port), 0o600))
	t.Cleanup(k.Kill)
	k.Restart(t)
	return k
}

// Kill is kill -9.
func (k *Keeper) Kill() {
	if k.process != nil {
		_ = k.process.Process.Kill()
		_ = k.process.Wait()
		k.process = nil
	}
}

// PID is the process id.
func (k *Keeper) PID() int { return k.process.Process.Pid }

// Restart kills it if it runs, and starts it on the same data and port.
func (k *Keeper) Restart(t testing.TB) {
	t.Helper()
	k.Kill()
	k.process = exec.CommandContext(t.Context(), "java", "-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
		"-cp", "/usr/share/java/zookeeper.jar", "org.apache.zookeeper.server.ZooKeeperServerMain", k.config)
	require.NoError(t, k.process.Start())
	require.Eventually(t, func() bool {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", k.Addr)
		if err != nil {
			return false
		}
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(time.Second))
		_, _ = io.WriteString(conn, "srvr")
		status, _ := io.ReadAll(conn)
		return strings.Contains(string(status), "standalone")
	}, Timeout, 50*time.Millisecond, "ZooKeeper does not start")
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
