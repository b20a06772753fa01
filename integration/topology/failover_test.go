package topology

import (
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

const replicaName = "SELECT substitution FROM system.macros WHERE macro = 'replica'"

// awaitSettled returns once both replicas have all that is stored and published.
func (p *pair) awaitSettled() {
	p.t.Helper()
	p.Exec("SYSTEM START VIEWS")
	p.onBoth("0", "SELECT count() FROM system.replicas WHERE inserts_in_queue + queue_size - merges_in_queue > 0 OR log_pointer <= log_max_index AND log_max_index > 0")
}

func TestClientsAndRefreshesFailOverAndComeBack(t *testing.T) {
	p := startPairOf(t, tb.Config{Version: tb.LTS, DefaultProfileXML: "<alter_sync>2</alter_sync>"}, nil)
	p.Exec(mv+"d.v"+onCluster+yearly+"APPEND"+replicated("v")+"ORDER BY x AS SELECT x FROM d.src", "SYSTEM WAIT VIEW d.v",
		mv+"d.pinned"+onCluster+yearly+"SETTINGS host = '"+p.A.Addr+"', max_retries = 0"+replicated("pinned")+"ORDER BY x AS SELECT x FROM d.src",
		"SYSTEM WAIT VIEW d.pinned")
	p.Exec(mv+"d.whole"+onCluster+yearly+replicated("whole")+"ORDER BY x AS SELECT x FROM d.src", "SYSTEM WAIT VIEW d.whole")
	p.awaitSettled()
	p.Exec("SYSTEM STOP VIEW d.v")
	p.Is("r0", replicaName)

	p.A.Kill()
	// Neither waits for a health check.
	require.Equal(t, "r1", post(t, p.proxy.HTTPAddr, replicaName))
	c := tb.Connect(t, p.proxy.Addr)
	c.Is("r1", replicaName)

	p.proxy.AwaitLog(t, `"epoch":[2-9]`)
	c.Is("Disabled", tb.State("d.v", "status"))
	c.Refresh("d.v")
	c.Is("6", "SELECT count() FROM d.v")
	for range 5 { // which the other has to replay
		c.Refresh("d.whole")
	}
	require.Contains(t, c.RefreshFails("d.pinned"), p.A.Addr+", which the setting host names, is down")
	require.Contains(t, c.Fails(210, mv+"d.w"+yearly+"APPEND TO d.src AS SELECT 1 AS x"), "needs all of them")
	c.Exec("ALTER TABLE d.v MODIFY REFRESH EVERY 50 YEAR APPEND")
	get(t, "http://"+p.proxy.AdminAddr+"/readyz")
	require.Contains(t, get(t, "http://"+p.proxy.AdminAddr+"/metrics"), "\nchrefresh_upstreams_down 1\n")

	p.A.Restart(t)
	p.proxy.AwaitLog(t, "an upstream is back")
	p.Client, p.a = tb.Connect(t, p.proxy.Addr), tb.Connect(t, p.A.Addr)
	p.a.Is("0", "SELECT count() FROM system.replication_queue WHERE type = 'REPLACE_RANGE'")
	p.Is("r0", replicaName)
	p.Refresh("d.pinned")
	p.onBoth("6", "SELECT count() FROM d.v")
	p.onBoth("1", "SELECT count() FROM system.databases WHERE name LIKE 'chrefresh_stage%'")

	// All that was stored meanwhile has reached it.
	p.awaitSettled()
	p.B.Kill()
	p.proxy.Restart(t)
	c = tb.Connect(t, p.proxy.Addr)
	c.Await("['Success','Success']", "SELECT toString(groupArray(outcome)) FROM system.view_refresh_log WHERE view = 'v'")
	require.Contains(t, c.Text("SHOW CREATE TABLE d.v"), "EVERY 50 YEAR")
}

func TestARefreshLeavesAFrozenServer(t *testing.T) {
	p := startPair(t, nil, "--lease=6s")
	gate := tb.NewGate(t)
	p.Exec(mv + "d.v" + onCluster + yearly + "APPEND" + replicated("v") + "ORDER BY x AS SELECT x FROM " + gate.Table)
	gate.AwaitReads(1)
	p.awaitSettled()
	require.NoError(t, syscall.Kill(p.A.PID(), syscall.SIGSTOP))
	gate.AwaitReads(2)
	gate.Open()
	c := tb.Connect(t, p.proxy.Addr)
	c.Is("r1", replicaName)
	c.Exec("SYSTEM WAIT VIEW d.v")

	require.NoError(t, syscall.Kill(p.A.PID(), syscall.SIGCONT))
	p.onBoth("0", tb.Staged)
	p.onBoth("7", "SELECT x FROM d.v")
}

func TestTheSchedulerLeavesAServerThatLostItsKeeper(t *testing.T) {
	var cut atomic.Bool
	p := startPair(t, cutFirst(t, &cut), "--lease=6s")
	p.Exec(mv+"d.v"+onCluster+yearly+"APPEND"+replicated("v")+"ORDER BY x AS SELECT x FROM d.src", "SYSTEM WAIT VIEW d.v")
	p.awaitSettled()
	cut.Store(true)
	p.proxy.AwaitLog(t, `"epoch":[2-9]`)
	p.Refresh("d.v")
	p.b.Is("6", "SELECT count() FROM d.v")
	cut.Store(false)
	p.a.Await("6", "SELECT count() FROM d.v")
}

// The standby prefers the other server, and cannot reach the leader's.
func TestALeaderThatCannotBeFencedPublishesNothing(t *testing.T) {
	p := startPair(t, nil, "--lease=4s")
	gate := tb.NewGate(t)
	p.Exec(mv + "d.v" + onCluster + yearly + "APPEND" + replicated("v") + "ORDER BY x AS SELECT x FROM " + gate.Table)
	gate.AwaitReads(1)
	p.awaitSettled()
	standby := p.startProxy("--upstream=clickhouse://default@"+p.B.Addr+","+tb.FreeAddr(t), "--lease=4s")
	other := tb.Connect(t, standby.Addr)
	other.Await("Running", tb.State("d.v", "status"))

	p.proxy.Signal(t, syscall.SIGSTOP)
	gate.Open()                                           // its rows are staged, and it has only to publish them
	p.a.Exec("SYSTEM STOP FETCHES chrefresh.refresh_log") // the log is read from the leader's server, and not from a replica that lags
	standby.AwaitLog(t, `"leading"`)
	other.Exec("SYSTEM WAIT VIEW d.v")
	p.proxy.Signal(t, syscall.SIGCONT)
	p.proxy.AwaitLog(t, "another instance leads")
	p.Refresh("d.v")
	p.onBoth("2", "SELECT count() FROM d.v")
	p.Is("2", "SELECT count() FROM system.view_refresh_log WHERE outcome = 'Success'")
}

func TestAnAppendToAReadOnlyReplicaFailsAndCanBeDropped(t *testing.T) {
	t.Parallel()
	var cut atomic.Bool
	r := tb.StartReplicas(t, tb.LTS, cutFirst(t, &cut))
	c := tb.Connect(t, tb.StartProxy(t, r.A).Addr)
	c.Exec("CREATE TABLE d.t (x UInt8)"+replicated("t")+"ORDER BY x", mv+"d.v"+yearly+"APPEND TO d.t AS SELECT 7 AS x", "SYSTEM WAIT VIEW d.v")
	cut.Store(true)
	c.Await("1", "SELECT max(is_readonly) FROM system.replicas")
	require.Contains(t, c.RefreshFails("d.v"), "read-only")
	c.Exec("DROP VIEW d.v")
	c.Is("7", "SELECT x FROM d.t")
}

func TestAStatementOnTheClusterOutlivesItsServer(t *testing.T) {
	p := startPairOf(t, tb.Config{Version: tb.Old}, nil, "--lease=4s")
	p.Exec(mv+"d.v"+onCluster+yearly+replicated("v")+"ORDER BY x AS SELECT x FROM d.src", "SYSTEM WAIT VIEW d.v")
	p.awaitSettled()
	// A reader keeps the other server from finishing the statement.
	gate := tb.NewGate(t)
	var clients sync.WaitGroup
	defer clients.Wait()
	clients.Go(func() { _ = p.b.Try("SELECT x FROM d.v UNION ALL SELECT x FROM " + gate.Table) })
	gate.AwaitReads(1)
	clients.Go(func() { _ = p.Try("RENAME TABLE d.v TO d.w" + onCluster) })
	p.a.Await("1", "EXISTS TABLE d.w")
	p.A.Kill()
	gate.Open()
	c := tb.Connect(t, p.proxy.Addr)
	c.Await("w", "SELECT view FROM system.view_refreshes")
	c.Refresh("d.w")
}
