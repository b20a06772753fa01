package topology

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

func TestARenameThatFailsHalfwayKeepsTheOldTable(t *testing.T) {
	s := tb.StartOld(t)
	s.Exec(mv+"d.v"+yearly+"AS SELECT x FROM d.src", "SYSTEM WAIT VIEW d.v", "INSERT INTO d.src SELECT 4")
	obstacle := filepath.Join(s.Server.Dir(), "data", "d", "v")
	blocked := filepath.Join(s.Server.Dir(), "metadata", "d", "v.sql.tmp")
	require.NoError(t, os.WriteFile(blocked, nil, 0o600))
	s.Exec("SYSTEM REFRESH VIEW d.v")
	s.Await("1", tb.State("d.v", "reason LIKE '%keeps trying%old table at chrefresh_stage%_old%'"))
	s.Proxy.Restart(t)
	s.Client = s.As("default")
	s.Await("1", "SELECT count() FROM system.databases WHERE name LIKE 'chrefresh_stage%' AND name != 'chrefresh_stage_1'")
	s.Direct.Await("0", "SELECT count() FROM system.databases WHERE name = 'chrefresh_stage_1'")
	old := s.Direct.Text("SELECT concat(database, '.`', name, '`') FROM system.tables WHERE endsWith(name, '_old')")

	// The server has left the new table's files at the name, so it takes an operator.
	require.NoError(t, os.Remove(blocked))
	require.NoError(t, os.RemoveAll(obstacle))
	s.Direct.Exec("RENAME TABLE " + old + " TO d.v")
	s.Await("10", "SELECT sum(x) FROM d.v")
}

func TestAShutdownDoesNotCutAnAppendShort(t *testing.T) {
	s := tb.StartOld(t)
	// Each of the sixteen blocks takes a second, which is more than a shutdown waits.
	s.Exec("CREATE TABLE d.t (x UInt64) ENGINE = MergeTree ORDER BY x", mv+"d.slow ENGINE = Null AS SELECT count() + sleep(1) AS n FROM d.t",
		mv+"d.v"+yearly+"APPEND TO d.t AS SELECT number AS x FROM numbers(1000000) SETTINGS min_insert_block_size_rows = 1")
	s.Direct.Await("1", "SELECT count() > 0 FROM d.t")
	s.Proxy.Stop()
	s.Direct.Is("1", "SELECT count() < 1000000 FROM d.t")
	s.Proxy.Restart(t)
	s.As("default").Exec("SYSTEM WAIT VIEW d.v")
	s.Direct.Is("1000000", "SELECT count() FROM d.t")
}

func TestACrashAfterARangeBringsNoOldRowsBack(t *testing.T) {
	s := tb.StartOld(t)
	s.Exec(mv+"d.v"+yearly+"SETTINGS range_column = 'ts', start_from = '2001-01-01', lookback = '1 DAY' ENGINE = MergeTree PARTITION BY n ORDER BY n "+
		"AS SELECT toDateTime(refresh_to() - 60) AS ts, number AS n FROM numbers(3)", "SYSTEM WAIT VIEW d.v",
		"INSERT INTO d.v SELECT toDateTime('2000-01-01 00:00:00'), number FROM numbers(2)")
	s.Refresh("d.v")
	s.Proxy.Kill()
	s.Server.Restart(t)
	tb.Connect(t, s.Server.Addr).Is("2 3", "SELECT countIf(toYear(ts) = 2000), countIf(toYear(ts) > 2000) FROM d.v")
}
