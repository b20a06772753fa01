package crash

import (
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

func leads(t *testing.T, p *tb.Proxy) bool {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+p.AdminAddr+"/metrics", nil)
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return strings.Contains(string(metrics), "\nchrefresh_leader 1\n")
}

func awaitLead(t *testing.T, p *tb.Proxy, wanted bool) {
	t.Helper()
	require.Eventually(t, func() bool { return leads(t, p) == wanted }, tb.Timeout, tb.Timeout/3000)
}

// startPair gives a stack whose proxy leads, and a standby.
func startPair(t *testing.T, lease string) (s *tb.Stack, standby *tb.Proxy, other *tb.Client) {
	t.Helper()
	s = tb.Start(t, tb.Config{}, "--lease="+lease)
	s.Exec("SYSTEM START VIEWS") // returns once there is a lease
	standby = tb.StartProxy(t, s.Server, tb.Upstream(s.Server.Addr), "--lease="+lease)
	return s, standby, tb.Connect(t, standby.Addr)
}

func TestAStandbyAcceptsEveryStatementAndShowsTheSameState(t *testing.T) {
	s, standby, other := startPair(t, "1h")
	other.Exec(mv+"d.v"+yearly+"SETTINGS keep_versions = 1 AS SELECT count() AS n FROM d.src", "SYSTEM WAIT VIEW d.v", "INSERT INTO d.src SELECT 4")
	other.Refresh("d.v")
	s.Is("4", "SELECT n FROM d.v")
	other.Exec("SELECT chrefresh_rollback('d.v')", "RENAME TABLE d.v TO d.w")
	s.Exec("ALTER TABLE d.w MODIFY REFRESH EVERY 50 YEAR")
	for _, sql := range []string{"SELECT * FROM system.view_refreshes", "SHOW CREATE d.w", "SELECT * FROM system.view_refresh_log ORDER BY ALL"} {
		other.Is(s.Text(sql), sql)
	}
	other.Is("3", "SELECT n FROM d.w")
	other.Fails(36, mv+"d.x REFRESH DEPENDS ON d.x APPEND AS SELECT refresh_to() AS x")
	s.Exec("DROP VIEW d.w")
	other.Fails(36, "SYSTEM WAIT VIEW d.w")
	require.False(t, leads(t, standby))
}

// With a lease of an hour, neither of these can be waiting for its end.
func TestTheLeadPassesAtOnceOnAShutdownAndARestart(t *testing.T) {
	s, standby, other := startPair(t, "1h")
	gate := tb.NewGate(t)
	s.Exec(mv + "d.v" + yearly + "APPEND AS SELECT x FROM " + gate.Table)
	gate.AwaitReads(1)
	s.Proxy.Stop()
	gate.AwaitReads(2)
	standby.Restart(t)
	gate.AwaitReads(3)
	gate.Open()
	other.Await("7", "SELECT x FROM d.v")
}

func TestAStandbyTakesOverFromADeadLeader(t *testing.T) {
	s, _, other := startPair(t, "2s")
	s.Exec(mv+"d.v"+yearly+"APPEND AS SELECT x FROM d.src", "SYSTEM WAIT VIEW d.v")
	s.Proxy.Kill()
	other.Await("1", "SELECT count() FROM system.databases WHERE name = 'chrefresh_stage_2'")
	other.Refresh("d.v")
	other.Is("6", "SELECT count() FROM d.v")
}

func TestACommandLeftForADeadLeaderGoesToItsSuccessor(t *testing.T) {
	s, _, other := startPair(t, "4s")
	other.Exec(mv+"d.v"+yearly+"AS SELECT 1 AS x", "SYSTEM WAIT VIEW d.v", "SYSTEM START VIEW d.v")
	s.Proxy.Kill()
	other.Exec("SYSTEM STOP VIEW d.v")
	other.Is("Disabled", tb.State("d.v", "status"))
}

func TestAFrozenLeaderThatWakesPublishesNothing(t *testing.T) {
	s, standby, other := startPair(t, "2s")
	gate := tb.NewGate(t)
	s.Exec(mv + "d.v" + yearly + "APPEND AS SELECT x FROM " + gate.Table)
	gate.AwaitReads(1)
	s.Proxy.Signal(t, syscall.SIGSTOP)
	gate.Open() // its rows are staged, and it has only to publish them
	awaitLead(t, standby, true)
	other.Exec("SYSTEM WAIT VIEW d.v")
	s.Proxy.Signal(t, syscall.SIGCONT)
	awaitLead(t, s.Proxy, false)
	s.Is("7", "SELECT x FROM d.v")
	s.Refresh("d.v")
	s.Is("2", "SELECT count() FROM d.v")
	s.Direct.Await("0", tb.Staged)
}

func TestInstancesThatStartTogetherElectOne(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	s.Server.Kill()
	s.Server.Wipe(t)
	s.Proxy.Restart(t) // so that none has led before
	proxies := []*tb.Proxy{s.Proxy, tb.StartProxy(t, s.Server, tb.Upstream(s.Server.Addr)), tb.StartProxy(t, s.Server, tb.Upstream(s.Server.Addr))}
	s.Server.Restart(t)
	leaders := 0
	for _, p := range proxies {
		tb.Connect(t, p.Addr).Await("0", "SELECT count() FROM system.view_refresh_log")
	}
	for _, p := range proxies {
		if leads(t, p) {
			leaders++
		}
	}
	require.Equal(t, 1, leaders)
}
