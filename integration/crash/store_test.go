package crash

import (
	"bytes"
	"context"
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

func TestAFullDiskDelaysRefreshesAndSaysWhy(t *testing.T) {
	s := tb.Start(t, tb.Config{Version: tb.AtLeast("25.5")}) // for the setting that makes a disk full
	s.Exec(mv+"d.v REFRESH EVERY 1 SECOND SETTINGS catch_up = 1 APPEND AS SELECT refresh_time() AS slot", "SYSTEM WAIT VIEW d.v")
	s.Direct.Exec("ALTER TABLE chrefresh.state MODIFY SETTING min_free_disk_ratio_to_perform_insert = 1")
	s.Await("1", tb.State("d.v", "reason LIKE '%cannot write to its store%Code: 243%'"))
	s.Is("3", "SELECT count() FROM d.src")
	rows := s.Text("SELECT count() FROM d.v")
	standby := tb.StartProxy(t, s.Server, tb.Upstream(s.Server.Addr), "--lease=1h")
	for _, c := range []*tb.Client{s.Client, tb.Connect(t, standby.Addr)} {
		c.Is("1", "SELECT count() > 0 FROM system.view_refresh_log")
	}
	standby.Stop()

	s.Direct.Exec("ALTER TABLE chrefresh.state RESET SETTING min_free_disk_ratio_to_perform_insert")
	s.Await("1", "SELECT count() > "+rows+" + 1 FROM d.v")
	s.Is("1 1", "SELECT count() = uniqExact(slot), count() = max(slot) - min(slot) + 1 FROM d.v")
}

func TestAStoreOfANewerFormatIsLeftUntouched(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	s.Exec(mv+"d.v REFRESH EVERY 1 SECOND AS SELECT 1 AS x", "SYSTEM WAIT VIEW d.v")
	standby := tb.StartProxy(t, s.Server, tb.Upstream(s.Server.Addr))
	tb.Connect(t, standby.Addr).Is("v", "SELECT view FROM system.view_refreshes")
	s.Direct.Exec("CREATE OR REPLACE VIEW chrefresh.format AS SELECT 99 AS version")
	s.Proxy.Stop()
	standby.AwaitLog(t, "format 99")
	require.NotContains(t, standby.Log(t), "leading")
	const store = "SELECT (SELECT max(version) FROM chrefresh.state), " +
		"(SELECT arraySort(groupArray(database || name)) FROM system.tables WHERE database LIKE 'chrefresh%')"
	before := s.Direct.Text(store)

	s.Proxy.Restart(t)
	require.Contains(t, s.Fails(48, "SYSTEM REFRESH VIEW d.v"), "format 99")
	s.Is("3", "SELECT count() FROM d.src")
	s.Proxy.Stop()
	s.Direct.Is(before, store)
}

func TestASilentStoreHoldsNoOtherStatementUp(t *testing.T) {
	s, gate := tb.Start(t, tb.Config{}), tb.NewGate(t)
	s.Exec("SYSTEM START VIEWS")
	s.Proxy.Stop()
	s.Direct.Exec("CREATE OR REPLACE VIEW chrefresh.format (version UInt64) DEFINER = default SQL SECURITY DEFINER AS SELECT x - 6 AS version FROM " + gate.Table)
	s.Proxy.Restart(t)
	s.Proxy.AwaitLog(t, "cannot use the store")

	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second) // each would wait 10 for the store
	defer cancel()
	for _, sql := range []string{"SHOW CREATE d.src", "ALTER TABLE d.src ADD COLUMN y UInt8", "RENAME TABLE d.src TO d.t", "DROP TABLE d.t"} {
		require.NoError(t, s.Conn.Exec(ctx, sql), sql)
	}
	gate.Open()
	s.Await("0", "SELECT count() FROM system.view_refresh_log")
}

func TestWritesOfStateAreShared(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	for i := range 20 {
		s.Exec(fmt.Sprintf("%sd.v%d REFRESH AFTER 0 SECOND ENGINE = Memory AS SELECT 1 AS x", mv, i))
	}
	const counts = "SELECT (SELECT count() FROM chrefresh.refresh_log), (SELECT max(max_block_number) FROM system.parts WHERE table = 'state')"
	var refreshes, writes int
	_, err := fmt.Sscan(s.Text(counts), &refreshes, &writes)
	require.NoError(t, err)
	s.Await("1", fmt.Sprintf("SELECT count() > %d + 100 FROM chrefresh.refresh_log", refreshes))
	s.Is("1", fmt.Sprintf("SELECT (t.1 - %d) > (t.2 - %d) FROM (SELECT (%s) AS t)", refreshes, writes, counts))
}

func TestAWriteThatIsSwallowedTimesOut(t *testing.T) {
	r := newRig(t, current, cutConnection)
	r.Proxy.Restart(t, append(r.flags(r.wire.Addrs), "--lease=3s")...)
	c := r.As("default")
	c.Exec(mv+"d.v REFRESH EVERY 1 SECOND SETTINGS catch_up = 1 APPEND AS SELECT refresh_time() AS slot", "SYSTEM WAIT VIEW d.v")
	r.wire.with(func() {
		r.wire.rewrite = func(request []byte) []byte {
			if !bytes.Contains(request, []byte("`.`state_")) {
				return request
			}
			r.wire.rewrite = nil
			return nil
		}
	})
	r.Proxy.AwaitLog(t, "no answer in time.*cannot write to the store")
	c.Await("1", "SELECT count() > "+c.Text("SELECT count() FROM d.v")+" + 1 FROM d.v")
	c.Is("1 1", "SELECT count() = uniqExact(slot), count() = max(slot) - min(slot) + 1 FROM d.v")
}

// Epochs begin again, so the second leader's term has the number of the first one's.
func TestALeaderDoesNotOutliveAWipedServer(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	s.Exec(mv+"d.v REFRESH EVERY 1 SECOND AS SELECT 1 AS x", "SYSTEM WAIT VIEW d.v")
	s.Proxy.Signal(t, syscall.SIGSTOP)
	s.Server.Kill()
	s.Server.Wipe(t)
	s.Server.Restart(t)
	second := tb.StartProxy(t, s.Server, tb.Upstream(s.Server.Addr))
	second.AwaitLog(t, "leading")
	s.Proxy.Signal(t, syscall.SIGCONT)
	s.Proxy.AwaitLog(t, "another instance leads")
	for _, addr := range []string{second.Addr, s.Proxy.Addr} {
		tb.Connect(t, addr).Await("0", "SELECT count() FROM system.view_refreshes")
	}
}
