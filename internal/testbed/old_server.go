package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

const oldConfig = `<yandex>
  <logger><level>error</level><console>1</console></logger>
  <listen_host>127.0.0.1</listen_host><tcp_port>%d</tcp_port><http_port>%d</http_port>
  <path>./</path><users_config>config.xml</users_config><mark_cache_size>5368709120</mark_cache_size>
  <profiles><default/></profiles><quotas><default/></quotas>
  <users><default>
    <password/><networks><ip>127.0.0.1</ip></networks><profile>default</profile><quota>default</quota>
  </default></users>
</yandex>`

// StartOldServer runs Debian's ClickHouse 18.16. Only the addresses of the result are of use.
func StartOldServer(t *testing.T) *Server {
	t.Helper()
	dir, port, httpPort := t.TempDir(), FreePort(t), FreePort(t)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "config.xml"), fmt.Appendf(nil, oldConfig, port, httpPort), 0o600))
	cmd := exec.CommandContext(t.Context(), "clickhouse-server", "--config-file=config.xml")
	cmd.Dir = dir
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	server := &Server{Addr: fmt.Sprint("127.0.0.1:", port), HTTPAddr: fmt.Sprint("127.0.0.1:", httpPort)}
	Connect(t, server.Addr).Await("18.16", "SELECT substring(version(), 1, 5)")
	return server
}
