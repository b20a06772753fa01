package crash

import (
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

func TestAServerThatDiesAtPublishingHoldsBackOnlyAnAppend(t *testing.T) {
	for name, statement := range map[string]string{"replace": "REPLACE PARTITION", "append": "_passage` (`x`) SELECT"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, replicas, killServer)
			mode := map[string]string{"append": "APPEND"}[name]
			r.Exec(mv + r.name("v") + yearly + mode + r.engine("v") + "ORDER BY x EMPTY AS SELECT 7 AS x")
			r.Proxy.Restart(t, r.flags(r.wire.Addrs)...) // so that the first server is the leader's
			disarm := r.wire.arm(func(s string) bool { return strings.Contains(s, statement) }, false, r.Server.Kill)
			r.As("default").Exec("SYSTEM REFRESH VIEW d.v")
			other := tb.Connect(t, r.servers[1].Addr)
			if name == "append" {
				r.As("default").Await("1", tb.State("d.v", "reason LIKE '%only the server on which it was writing%is down%'"))
				other.Is("0", "SELECT count() FROM d.v")
				r.Server.Restart(t)
			}
			r.As("default").Await("['Success']", "SELECT toString(groupArray(outcome)) FROM system.view_refresh_log WHERE outcome != 'Cancelled'")
			require.NotEmpty(t, disarm())
			other.Await("7", "SELECT x FROM d.v")
		})
	}
}

// onShards has a view of each kind whose refresh gives both shards rows, and the statement that publishes it.
func onShards() map[string][2]string {
	const query = " TO d.t EMPTY AS SELECT toDateTime(refresh_to() - 1) AS ts, number AS x FROM numbers(4)"
	return map[string][2]string{
		"replace": {strings.Replace(query, "refresh_to()", "now()", 1), "EXCHANGE TABLES"},
		"append":  {"APPEND" + query, "MOVE PARTITION"},
		"range":   {"SETTINGS range_column = 'ts', lookback = '1 DAY'" + query, "EXCHANGE TABLES"},
	}
}

// The wire holds the first shard's statement back until the second has published, and a standby has taken over.
func TestEveryShardIsFinishedAndADeposedLeaderPublishesOnNone(t *testing.T) {
	r := newRig(t, plainShards, killProxy)
	flags := append(r.flags(r.wire.Addrs), "--lease=2s")
	standby := tb.StartProxy(t, r.Server, append(r.flags([]string{r.Server.Addr}), "--lease=2s")...)
	second := tb.Connect(t, r.all[1].Addr)
	r.Direct.Exec(r.table("t", "ts DateTime, x UInt64", "ORDER BY x", "x")...)
	for kind, view := range onShards() {
		standby.Stop()
		r.Proxy.Restart(t, flags...)
		r.As("default").Exec("TRUNCATE TABLE d.t_local ON CLUSTER main", mv+"d."+kind+yearly+view[0])
		standby.Restart(t)
		var isHeld atomic.Bool
		release := make(chan struct{})
		r.wire.with(func() {
			r.wire.rewrite = func(request []byte) []byte {
				if strings.Contains(string(request), view[1]) && !isHeld.Swap(true) {
					<-release
				}
				return request
			}
		})
		r.As("default").Exec("SYSTEM REFRESH VIEW d." + kind)
		second.Await("2", "SELECT count() FROM d.t_local")
		require.Eventually(t, isHeld.Load, tb.Timeout, time.Millisecond)
		r.Proxy.Signal(t, syscall.SIGSTOP)
		r.Direct.Is("0", "SELECT count() FROM d.t_local")

		c := tb.Connect(t, standby.Addr)
		c.Exec("SYSTEM WAIT VIEW d." + kind)
		published := c.Text("SELECT uuid FROM system.tables WHERE name = 't_local'")
		close(release)
		r.Proxy.Signal(t, syscall.SIGCONT)
		awaitLead(t, r.Proxy, false)
		r.awaitNoStage(t)
		c.Is("[0 1 2 3] 1", "SELECT arraySort(groupArray(x)), uniqExact(ts) FROM d.t")
		c.Is(published, "SELECT uuid FROM system.tables WHERE name = 't_local'")
		c.Is("['Success']", "SELECT toString(groupArray(outcome)) FROM system.view_refresh_log WHERE view = '"+kind+"'")
		c.Exec("DROP VIEW d." + kind)
	}
}
