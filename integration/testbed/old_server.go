package testbed

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

const oldConfig = `<yandex>
  <logger><level>error</level><log>log</log></logger>
  <listen_host>127.0.0.1</listen_host><tcp_port>%d</tcp_port><http_port>%d</http_port>
  <path>./</path><users_config>config.xml</users_config><mark_cache_size>5368709120</mark_cache_size>
  <timezone>UTC</timezone>
  <profiles><default/><readonly><readonly>1</readonly></readonly></profiles><quotas><default/></quotas>
  <users>%s</users>
  %s
</yandex>`

var errorLine = regexp.MustCompile(`<(Error|Fatal)>.*\n`)

// StartOldServer runs Debian's ClickHouse 18.16, which has no grants. Its users are
// "default", the read-only "bi", and "ann", who sees only the databases d and system.
func StartOldServer(t testing.TB) *Server {
	t.Helper()
	return StartServer(t, Config{Version: Old})
}

func (s *Server) startOld(t testing.TB) {
	t.Helper()
	var users string
	for name, own := range map[string]string{
		"default": "<profile>default</profile>",
		"bi":      "<profile>readonly</profile>",
		"ann":     "<profile>default</profile><allow_databases><database>d</database></allow_databases>",
	} {
		users += fmt.Sprintf("<%s><password/><networks><ip>127.0.0.1</ip></networks><quota>default</quota>%s</%[1]s>", name, own)
	}
	require.NoError(t, os.WriteFile(filepath.Join(s.Dir(), "config.xml"), fmt.Appendf(nil, oldConfig, s.options.TCPPort, s.options.HTTPPort, users, s.options.ConfigXML), 0o600))
	s.start = func(t testing.TB) process {
		cmd := exec.CommandContext(context.WithoutCancel(t.Context()), "clickhouse-server", "--config-file=config.xml")
		cmd.Dir = s.Dir()
		require.NoError(t, cmd.Start())
		s.process = oldProcess{cmd} // for Kill, should the wait fail
		Connect(t, s.Addr).Await("18.16", "SELECT substring(version(), 1, 5)")
		return s.process
	}
	t.Cleanup(func() {
		s.Kill()
		if log, _ := os.ReadFile(filepath.Join(s.Dir(), "log")); t.Failed() {
			t.Logf("the end of the log of %s:\n%s", s.Addr, bytes.Join(errorLine.FindAll(log[max(0, len(log)-8000):], -1), nil))
		}
	})
	s.Restart(t)
}

type oldProcess struct{ cmd *exec.Cmd }

func (p oldProcess) PID() int { return p.cmd.Process.Pid }

func (p oldProcess) Kill() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}
