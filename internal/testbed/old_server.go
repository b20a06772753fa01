package testbed

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

const oldConfig = `<yandex>
  <logger><level>error</level><log>log</log></logger>
  <listen_host>127.0.0.1</listen_host><tcp_port>%s</tcp_port><http_port>%s</http_port>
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
	s := &Server{Addr: FreeAddr(t), HTTPAddr: FreeAddr(t)}
	s.startOld(t, "")
	return s
}

// Replicas are two servers like StartOldServer's, with a Keeper. They are the one shard of
// the cluster "replicas" and the two of "shards", and each has the macros {shard} and {replica}.
type Replicas struct{ A, B *Server }

// StartReplicas gives each server a database d. Their connections to the Keeper
// go to the address that route gives for its own, if route is not nil.
func StartReplicas(t testing.TB, route func(keeper string) string) Replicas {
	t.Helper()
	keeper := StartKeeper(t)
	r := Replicas{A: &Server{Addr: FreeAddr(t), HTTPAddr: FreeAddr(t)}, B: &Server{Addr: FreeAddr(t), HTTPAddr: FreeAddr(t)}}
	a, b := "<replica>"+addressXML(r.A.Addr)+"</replica>", "<replica>"+addressXML(r.B.Addr)+"</replica>"
	for i, s := range []*Server{r.A, r.B} {
		way := keeper
		if route != nil {
			way = route(keeper)
		}
		s.startOld(t, fmt.Sprintf(`%s<interserver_http_host>127.0.0.1</interserver_http_host><interserver_http_port>%d</interserver_http_port>
			<macros><shard>s</shard><replica>r%d</replica></macros><distributed_ddl><path>/ddl</path></distributed_ddl>
			<remote_servers><replicas><shard><internal_replication>true</internal_replication>%s%s</shard></replicas><shards><shard>%[4]s</shard><shard>%[5]s</shard></shards></remote_servers>`,
			KeeperXML(way), FreePort(t), i, a, b))
		Connect(t, s.Addr).Exec("CREATE DATABASE d")
	}
	return r
}

func (s *Server) startOld(t testing.TB, moreXML string) {
	t.Helper()
	var users string
	for name, own := range map[string]string{
		"default": "<profile>default</profile>",
		"bi":      "<profile>readonly</profile>",
		"ann":     "<profile>default</profile><allow_databases><database>d</database></allow_databases>",
	} {
		users += fmt.Sprintf("<%s><password/><networks><ip>127.0.0.1</ip></networks><quota>default</quota>%s</%[1]s>", name, own)
	}
	_, port, _ := net.SplitHostPort(s.Addr)
	_, httpPort, _ := net.SplitHostPort(s.HTTPAddr)
	s.Version, s.options.Dir = Old, t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(s.Dir(), "config.xml"), fmt.Appendf(nil, oldConfig, port, httpPort, users, moreXML), 0o600))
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
