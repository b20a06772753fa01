package crash

import (
	"context"
	"fmt"
	"os"
	"strings"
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

	s.Direct.Exec("ALTER TABLE chrefresh.state RESET SETTING min_free_disk_ratio_to_perform_insert")
	s.Await("1", "SELECT count() > "+rows+" + 1 FROM d.v")
	s.Is("1 1", "SELECT count() = uniqExact(slot), count() = max(slot) - min(slot) + 1 FROM d.v")
}

func TestAStoreOfANewerFormatIsLeftUntouched(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	s.Exec(mv+"d.v REFRESH EVERY 1 SECOND AS SELECT 1 AS x", "SYSTEM WAIT VIEW d.v")
	s.Proxy.Stop()
	s.Direct.Exec("CREATE OR REPLACE VIEW chrefresh.format AS SELECT 99 AS version")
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
	s.Await("1", fmt.Sprintf("SELECT count() > %d + 200 FROM chrefresh.refresh_log", refreshes))
	s.Is("1", fmt.Sprintf("SELECT (t.1 - %d) > (t.2 - %d) FROM (SELECT (%s) AS t)", refreshes, writes, counts))
}

func TestAStoreOfTheFirstFormatOpens(t *testing.T) {
	t.Parallel()
	stored, err := os.ReadFile("testdata/format1.sql")
	require.NoError(t, err)
	server := tb.StartServer(t, tb.Config{Version: tb.Embedded})
	tb.Connect(t, server.Addr).Exec(strings.Split(strings.TrimSpace(string(stored)), "\n")[1:]...)
	c := tb.Connect(t, tb.StartProxy(t, server).Addr)

	c.Is("added Scheduled NULL\nchanged Disabled NULL\njob Scheduled NULL\nkept Scheduled NULL\nranged Scheduled 2026-01-02 10:00:01",
		"SELECT view, status, watermark FROM system.view_refreshes ORDER BY view")
	c.Is("g 3", tb.State("d.kept", "concurrency_group, priority"))
	c.Is("[Success Success]", tb.History("d.kept", "outcome"))
	c.Is("SCHEDULE", "SELECT action FROM system.view_control_log WHERE view = 'job'")
	require.Contains(t, c.Text("SHOW CREATE d.kept"), "COMMENT 'a comment'")

	c.Exec("SELECT chrefresh_rollback('d.kept')")
	c.Is("1", "SELECT x FROM d.kept")
	c.Exec("INSERT INTO d.src SELECT '2026-01-02 11:00:00', 4")
	for _, view := range []string{"kept", "added", "ranged", "changed", "job"} {
		c.Refresh("d." + view)
	}
	c.Is("3\n7\n100", "SELECT x FROM d.t ORDER BY x")
	c.Is("1\n6", "SELECT x FROM d.ranged ORDER BY day")
	c.Is("2 3", "SELECT a, b FROM d.changed")
}
