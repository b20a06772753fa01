package views

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

const statuses = "SELECT countIf(status = 'Running'), countIf(status = 'Queued') FROM system.view_refreshes"

func TestLimitsHoldForFirstAndManualRefreshesAndAfterARestart(t *testing.T) {
	s, grouped, free := tb.Start(t, tb.Config{}, "--max-concurrency=3"), tb.NewGate(t), tb.NewGate(t)
	for i := range 4 {
		s.Exec(fmt.Sprintf("%sd.g%d%sSETTINGS concurrency_group = 'g', max_concurrency = %d AS SELECT x FROM %s", mv, i, yearly, 2+i, grouped.Table))
	}
	grouped.AwaitReads(2)
	s.Is("2 2", statuses)
	require.Contains(t, s.Text(tb.State("d.g3", "reason")), "group")
	for i := range 2 {
		s.Exec(fmt.Sprintf("%sd.f%d%sAS SELECT x FROM %s", mv, i, yearly, free.Table))
	}
	free.AwaitReads(1)
	s.Is("3 3", statuses)

	s.Proxy.Restart(t)
	s.Await("3 3", statuses)
	grouped.Open()
	free.Open()
	s.Await("0 0", statuses)
	s.Is("6", "SELECT count() FROM system.view_refreshes WHERE last_success_time IS NOT NULL")

	grouped.Close()
	s.Exec("SYSTEM REFRESH VIEW d.g0", "SYSTEM REFRESH VIEW d.g1", "SYSTEM REFRESH VIEW d.g2")
	s.Is("2 1", statuses)
}

func TestRetriesServeOneSlotAndAddNothing(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	s.Exec(mv + "d.v" + yearly + "SETTINGS refresh_retries = 2, backoff_min_timeout = 0.2 APPEND " +
		"AS SELECT number + throwIf(number = 900) AS x FROM numbers(1000) SETTINGS max_block_size = 10, min_insert_block_size_rows = 10")
	s.Fails(730, "SYSTEM WAIT VIEW d.v")
	s.Is("0", "SELECT count() FROM d.v")
	s.Is("3", tb.State("d.v", "retry"))
	s.Is("[1 2 3] 1 1", "SELECT arraySort(groupArray(attempt)), uniqExact(scheduled_time), "+
		"dateDiff('millisecond', min(finish_time), max(start_time)) >= 600 FROM system.view_refresh_log WHERE outcome = 'Failed'")

	ids := s.Text("SELECT toString(groupArray(query_id)) FROM system.view_refresh_log")
	s.Direct.Exec("SYSTEM FLUSH LOGS")
	s.Direct.Is("refresh of d.v\nrefresh of d.v (attempt 2)\nrefresh of d.v (attempt 3)",
		"SELECT DISTINCT log_comment FROM system.query_log WHERE has("+ids+", query_id) AND query_id LIKE '%d.v%' ORDER BY 1")
}

func TestTimeoutFailsTheAttempt(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	s.Exec(mv + "d.v" + yearly + "SETTINGS timeout = 0.3, max_retries = 0 " + endless)
	require.Contains(t, s.Fails(730, "SYSTEM WAIT VIEW d.v"), "Code: 159")
	s.Direct.Await("0", refreshes)
}

func TestTheReasonNamesTheRootCause(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	s.Exec(mv+"d.d REFRESH AFTER 0 SECOND DEPENDS ON d.c AS SELECT x FROM d.src",
		mv+"d.c REFRESH DEPENDS ON d.b AS SELECT x FROM d.src",
		mv+"d.b REFRESH EVERY 1 SECOND DEPENDS ON d.a AS SELECT x FROM d.src")
	s.Is("MissingDependencies", tb.State("d.b", "status"))
	require.Regexp(t, `d\.c.*d\.b.*d\.a, which does not exist`, s.Text(tb.State("d.d", "reason")))
	s.Exec(mv + "d.a REFRESH DEPENDS ON d.d AS SELECT 1 AS x")
	require.Contains(t, s.Text(tb.State("d.a", "reason")), "d.a -> d.d -> d.c -> d.b -> d.a")
	s.Exec("DROP VIEW d.a")

	s.Exec(mv + "d.a REFRESH EVERY 1 SECOND SETTINGS max_retries = 0 AS SELECT throwIf(x = 3, 'a three') AS x FROM d.src")
	s.Await("1", "SELECT count() >= 3 FROM system.view_refresh_log WHERE view = 'a'")
	s.Await("1", tb.State("d.d", "match(reason, 'd.c.*d.b.*d.a.*a three')"))
	s.Is("0", "SELECT count() FROM system.view_refresh_log WHERE view != 'a'")

	s.Exec("DELETE FROM d.src WHERE x = 3")
	s.Await("2", "SELECT count() FROM d.d")
}

func TestCalendars(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	s.Exec(mv+"d.cron REFRESH EVERY 1 MINUTE SETTINGS cron = '25 3 * * 1-5', timezone = 'Asia/Tokyo' EMPTY AS SELECT 1 AS x",
		mv+"d.spread"+yearly+"RANDOMIZE FOR 100 DAY EMPTY AS SELECT 1 AS x")
	s.Is("03:25 1", tb.State("d.cron", "formatDateTime(next_refresh_time, '%R', 'Asia/Tokyo'), toDayOfWeek(next_refresh_time, 0, 'Asia/Tokyo') <= 5"))
	s.Is("1", tb.State("d.spread", "abs(next_refresh_time - toDateTime('2070-01-01')) <= 50 * 86400"))
}

func TestTheLogIsKeptForItsRetention(t *testing.T) {
	s := tb.Start(t, tb.Config{}, "--log-retention=1s")
	s.Exec(mv+"d.v"+yearly+"AS SELECT x FROM d.src", "SYSTEM WAIT VIEW d.v")
	s.Text(tb.History("d.v", "outcome")) // stores the row
	s.Proxy.Restart(t, "--log-retention=1h")
	s.Refresh("d.v")
	s.Await("1", "SELECT now() > "+s.Text("SELECT toUInt32(now()) + 1"))
	s.Direct.Exec("OPTIMIZE TABLE chrefresh.refresh_log FINAL")
	s.Is("[Success]", tb.History("d.v", "outcome"))
}
