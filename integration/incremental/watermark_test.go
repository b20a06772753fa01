package incremental

import (
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

func TestAppendAddsEachRangeOnce(t *testing.T) {
	b := start(t, tb.Config{})
	const rows = " AS SELECT ts, k, n + throwIf(n = 13, 'unlucky') AS m FROM d.events WHERE" + inRange
	b.Exec("CREATE TABLE d.fed (ts DateTime, k UInt8, m Int64) ORDER BY ts", mv+"d.fan ORDER BY k AS SELECT k FROM d.fed")
	views := map[string]string{"d.parts": "PARTITION BY toDate(ts) ORDER BY ts", "d.log": "ENGINE = Log", "d.feeder": "TO d.fed"}
	for name, table := range views {
		b.create(name, yearly+"SETTINGS start_from = '2024-02-01', "+clocked+" APPEND "+table+rows)
	}
	b.create("d.days", yearly+"SETTINGS align = '1 DAY', "+clocked+" APPEND ORDER BY day"+daily)
	b.watermark("d.days", "2024-02-03 00:00:00")

	b.Exec("INSERT INTO d.events VALUES ('2024-02-04 01:00:00', 0, 13)")
	b.clock("2024-02-05 06:00:00")
	for name := range views {
		require.Contains(t, b.RefreshFails(name), "unlucky")
		b.watermark(name, "2024-02-03 12:00:00")
	}
	b.Exec("DELETE FROM d.events WHERE n = 13")
	b.Proxy.Restart(t)
	b.Await("4", "SELECT count() FROM system.view_refreshes")
	for name := range views {
		b.Refresh(name)
		b.Refresh(name) // with nothing new
		b.same("SELECT * FROM "+name, "SELECT * FROM d.events WHERE ts >= '2024-02-01' AND ts < '2024-02-05 06:00:00'")
		b.ranges(name, "02-01 00/02-03 12, 02-03 12/02-05 06")
	}
	b.Is("34", "SELECT count() FROM d.fan")
	b.Refresh("d.days")
	b.Is("16 [4]", "SELECT count(), groupUniqArray(n) FROM d.days")
}

func TestDelayAndSteps(t *testing.T) {
	b := start(t, tb.Config{})
	b.create("d.delayed", " REFRESH EVERY 1 SECOND SETTINGS delay = '1 HOUR' APPEND ORDER BY slot"+
		" AS SELECT refresh_time() AS slot, refresh_from() AS since, refresh_to() AS until")
	b.create("d.steps", byDay+", start_from = '2024-01-29', max_step = '2 DAY' ORDER BY k"+daily)
	b.ranges("d.steps", "01-29 00/01-31 00, 01-31 00/02-02 00, 02-02 00/02-03 12")
	b.Is("44 2024-01-29", "SELECT sum(n), toString(min(day)) FROM d.steps")
	require.Contains(t, b.Text(tb.State("d.steps", "reason")), "complete_until")

	b.Await("1", "SELECT count() >= 3 FROM d.delayed")
	b.Is("[3600] 1", "SELECT groupUniqArray(slot - until), arrayPopFront(groupArray(since)) = arrayPopBack(groupArray(until)) "+
		"FROM (SELECT * FROM d.delayed ORDER BY slot)")
}

func TestCompleteUntil(t *testing.T) {
	b := start(t, tb.Config{})
	b.Exec("CREATE TABLE d.done (t Nullable(DateTime64(3))) ORDER BY tuple()", "USE d")
	b.create("d.v", yearly+"SETTINGS range_column = 'day', complete_until = '-- the loader writes it\r\nselect t from done;' ORDER BY k"+daily)
	b.watermark("d.v", "NULL")
	b.Exec("INSERT INTO d.done SELECT NULL")
	b.Refresh("d.v")
	b.Await("[Skipped Skipped]", tb.History("d.v", "outcome::String"))

	b.Exec("TRUNCATE TABLE d.done", "INSERT INTO d.done SELECT '2024-02-03 12:00:00.999'")
	b.Refresh("d.v")
	b.watermark("d.v", "2024-02-03 12:00:00")

	// A source that falls back takes no rows away.
	b.Exec("TRUNCATE TABLE d.done", "INSERT INTO d.done SELECT '2024-02-03 01:00:00'")
	b.Refresh("d.v")
	b.current("d.v")
	b.backfill("d.v", "2024-02-03", "2024-02-04")
	b.Await("1", tb.State("d.v", "reason LIKE '%gave up its backfill%not complete%'"))
	b.current("d.v")

	b.Exec("INSERT INTO d.done SELECT '2024-02-05 00:00:00'")
	require.Contains(t, b.RefreshFails("d.v"), "complete_until")

	b.create("d.relative", yearly+"SETTINGS complete_until = 'refresh_from() + INTERVAL 1 DAY', start_from = '2024-02-01' APPEND ORDER BY day"+daily)
	b.watermark("d.relative", "2024-02-02 00:00:00")
}

func TestChains(t *testing.T) {
	b := start(t, tb.Config{})
	const rollUp = " ORDER BY day AS SELECT day, k, sum(n) AS n FROM d.parent WHERE day >= refresh_from() AND day < refresh_to() GROUP BY day, k"
	b.create("d.parent", byDay+" PARTITION BY day ORDER BY k"+daily)
	b.create("d.child", " REFRESH DEPENDS ON d.parent SETTINGS range_column = 'day'"+rollUp)
	b.create("d.archive", " REFRESH DEPENDS ON d.parent APPEND"+rollUp)
	b.create("d.grandchild", " REFRESH DEPENDS ON d.child SETTINGS range_column = 'month', align = '1 MONTH' ORDER BY month"+
		" AS SELECT toStartOfMonth(day) AS month, sum(n) AS n FROM d.child WHERE day >= refresh_from() AND day < refresh_to() GROUP BY month")
	b.Refresh("d.child") // a request does not pass the parent either
	b.watermark("d.child", "2024-02-03 12:00:00")
	b.watermark("d.archive", "2024-02-03 00:00:00") // the parent is still filling that day

	const months = "SELECT groupArray(n) FROM (SELECT n FROM d.grandchild ORDER BY month)"
	b.clock("2024-02-05 00:00:00")
	b.Refresh("d.parent")
	b.Await("[32 32]", months)
	b.Await("2024-02-05 00:00:00", tb.State("d.archive", "watermark"))
	b.current("d.archive")

	b.Exec("DELETE FROM d.events WHERE toDate(ts) = '2024-01-29'", "INSERT INTO d.events VALUES ('2024-01-30 10:00:00', 0, 100)")
	b.backfill("d.parent", "2024-01-29", "2024-01-31")
	b.Await("[124 32]", months)
	b.current("d.child")
	b.Is("64", "SELECT sum(n) FROM d.archive")
}

func TestBackfill(t *testing.T) {
	b := start(t, tb.Config{})
	gate, query := gated(t)
	b.create("d.v", byDay+" PARTITION BY toYYYYMM(day) ORDER BY k"+query)
	const doubled = "SELECT count() FROM d.v WHERE n = 8"
	b.Exec("ALTER TABLE d.events UPDATE n = 2 WHERE ts < '2024-02-01' SETTINGS mutations_sync = 1")
	reads, _ := gate.Counts()
	gate.Close()
	b.backfill("d.v", "2024-01-28 05:00:00", "2024-01-31 05:00:00")
	gate.AwaitReads(reads + 1)
	b.Exec("SYSTEM REFRESH VIEW d.v") // it goes before the second step
	gate.Pass()
	gate.AwaitReads(reads + 2)
	gate.Pass()
	gate.AwaitReads(reads + 3)
	b.ranges("d.v", "01-01 00/02-03 12, 01-28 00/01-29 00, 02-03 00/02-03 12")
	b.Is("The view is backfilling from 2024-01-28 00:00:00 UTC to 2024-02-01 00:00:00 UTC, 25% done.", tb.State("d.v", "reason"))
	b.Is("2", doubled)

	b.Proxy.Restart(t)
	gate.AwaitReads(reads + 4)
	gate.Pass()
	gate.AwaitReads(reads + 5)
	b.Await("1", tb.State("d.v", "reason LIKE '%50% done%'"))
	b.Exec("SYSTEM CANCEL VIEW d.v")
	b.Await("Scheduled cancelled", tb.State("d.v", "status, exception"))
	b.Is("4", doubled)

	gate.Open()
	b.backfill("d.v", "2024-01-30", "2030-01-01")
	b.Exec("SYSTEM WAIT VIEW d.v")
	b.current("d.v")
	b.watermark("d.v", "2024-02-03 12:00:00")

	b.create("d.whole", yearly+"AS SELECT 1 AS x")
	for arguments, cause := range map[string]string{
		"'d.whole', '2024-01-01', '2024-01-02'": "neither range_column",
		"'d.v', '2024-01-02', '2024-01-02'":     "empty",
		"'d.v', 'yesterday', '2024-01-02'":      "Cannot read a time",
		"'d.v', '2025-01-01', '2025-01-02'":     "complete only up to",
		"'d.none', '2024-01-01', '2024-01-02'":  "doesn't exist",
	} {
		require.Contains(t, b.Fails(36, "SELECT chrefresh_backfill("+arguments+")"), cause)
	}

	// A view that is always due makes room for its backfills.
	b.create("d.busy", " REFRESH AFTER 0 SECOND SETTINGS range_column = 'day', "+clocked+" ORDER BY k"+daily)
	b.Exec("DELETE FROM d.events WHERE ts < '2024-01-30'")
	b.backfill("d.busy", "2024-01-28", "2024-01-30")
	b.Await("2024-01-30", "SELECT toString(min(day)) FROM d.busy")
}
