package views

import (
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

const (
	// endless computes until it is killed.
	endless   = "AS SELECT sum(sleepEachRow(0.01)) AS x FROM numbers(1000000000) SETTINGS max_block_size = 1"
	refreshes = "SELECT count() FROM system.processes WHERE query LIKE 'INSERT%_query_%'"
)

func TestCancelAndStopEndTheQueryOnTheServer(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	s.Exec(mv + "d.v" + yearly + endless)
	s.Await("Running 1 1", tb.State("d.v", "status, read_rows > 0, progress > 0 AND progress < 1"))
	s.Direct.Is("1", refreshes)
	s.Exec("SYSTEM CANCEL VIEW d.v")
	require.Contains(t, s.Fails(730, "SYSTEM WAIT VIEW d.v"), "cancelled")
	s.Direct.Await("0", refreshes)
	s.Is("Scheduled cancelled", tb.State("d.v", "status, exception"))

	s.Exec("SYSTEM REFRESH VIEW d.v")
	s.Direct.Await("1", refreshes)
	s.Exec("SYSTEM STOP VIEW d.v")
	s.Fails(730, "SYSTEM WAIT VIEW d.v")
	s.Direct.Await("0", refreshes)
	s.Is("Disabled", tb.State("d.v", "status"))
	s.Is("[Cancelled Cancelled]", tb.History("d.v", "outcome"))
	s.Is("0", "SELECT count() FROM d.v")
	s.Direct.Await("0", tb.Staged)
}

func TestAPausedRefreshKeepsItsWorkAndGivesUpItsPlace(t *testing.T) {
	s, gate := tb.Start(t, tb.Config{}, "--max-concurrency=1"), tb.NewGate(t)
	s.Exec(mv + "d.v" + yearly + "AS SELECT x FROM " + gate.Table)
	gate.AwaitReads(1)
	s.Exec("SYSTEM PAUSE VIEW d.v", mv+"d.other"+yearly+"AS SELECT 1 AS x")
	s.Is("Queued", tb.State("d.other", "status"))
	gate.Pass()
	s.Exec("SYSTEM WAIT VIEW d.other")
	s.Is("Paused", tb.State("d.v", "status"))
	s.Is("0", "SELECT count() FROM d.v")

	s.Exec("SYSTEM START VIEW d.v", "SYSTEM WAIT VIEW d.v")
	s.Is("7", "SELECT x FROM d.v")
	reads, _ := gate.Counts()
	require.Equal(t, 1, reads)
}

func TestWaitCoversTheRequestedRefresh(t *testing.T) {
	s, gate := tb.Start(t, tb.Config{}), tb.NewGate(t)
	s.Exec(mv + "d.v" + yearly + "APPEND AS SELECT x FROM " + gate.Table)
	gate.AwaitReads(1)
	s.Exec("SYSTEM REFRESH VIEW d.v", "SYSTEM REFRESH VIEW d.v")
	gate.Open()
	s.Exec("SYSTEM WAIT VIEW d.v")
	s.Is("2", "SELECT count() FROM d.v")
}

func TestTheViewsForms(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	s.Exec(mv+"d.a"+yearly+"EMPTY AS SELECT 1 AS x", mv+"d.b"+yearly+"EMPTY AS SELECT 1 AS x")
	for _, step := range [][2]string{{"STOP", "Disabled"}, {"START", "Scheduled"}, {"PAUSE", "Paused"}, {"START", "Scheduled"}} {
		s.Exec("SYSTEM " + step[0] + " VIEWS")
		s.Is(step[1]+" 2", "SELECT status, count() FROM system.view_refreshes GROUP BY status")
	}
	for _, verb := range []string{"REFRESH", "WAIT", "STOP", "START", "CANCEL", "PAUSE"} {
		require.Contains(t, s.Fails(36, "SYSTEM "+verb+" VIEW d.src"), "d.src doesn't exist")
		s.Fails(81, "SYSTEM "+verb+" VIEW missing.v")
	}
}

func TestViewRefreshesIsATableLikeAnyOther(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	model := s.Direct
	if s.Server.Version.Before(tb.Embedded) { // the table has the newer columns on every version
		model = tb.Connect(t, tb.StartServer(t, tb.Config{Version: tb.Embedded}).Addr)
	}
	s.Exec(mv+"d.v"+yearly+"SETTINGS priority = 3 AS SELECT x FROM d.src", "SYSTEM WAIT VIEW d.v")
	builtIn := model.Text("SELECT name, type FROM system.columns WHERE database = 'system' AND table = 'view_refreshes'")
	s.Exec("CREATE TABLE d.copy ENGINE = Memory AS SELECT * FROM system.view_refreshes")
	s.Is(builtIn+"\nreason String\nconcurrency_group String\npriority Nullable(Int64)\nwatermark Nullable(DateTime)\nsources Array(String)\nscheduler String\nbehind_since Nullable(DateTime)\nrefresh_key String\nreads_views Array(String)",
		"SELECT name, type FROM system.columns WHERE database = 'd' AND table = 'copy'")

	s.Is("v 3 3 3", "WITH r AS (SELECT * FROM system.view_refreshes) SELECT t.name, t.total_rows, r.written_rows, r.priority "+
		"FROM r JOIN system.tables AS t ON t.database = r.database AND t.name = r.view")
	s.Is("1", "SELECT count() FROM `system`.\"view_refreshes\" AS a WHERE a.view IN (SELECT system.view_refreshes.view FROM system.view_refreshes)")
	s.Exec("USE system")
	s.Is("v", "SELECT view FROM view_refreshes")
}

func TestStatementsInsideTheFunction(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	for _, sql := range []string{mv + "d.v" + yearly + "AS SELECT \\'a\\' AS x", "SYSTEM WAIT VIEW d.v", "SYSTEM STOP VIEWS"} {
		s.Is("Ok", "SELECT chrefresh('"+sql+"')")
	}
	s.Is("a", "SELECT x FROM d.v")
	s.Is("Disabled", "SELECT chrefresh('SELECT status FROM system.view_refreshes')")
	require.Contains(t, s.Text("SELECT chrefresh('SHOW CREATE d.v')"), "REFRESH EVERY 100 YEAR")
	s.Fails(36, "SELECT chrefresh('SYSTEM WAIT VIEW d.missing')")
	s.Fails(36, "SELECT chrefresh('SELECT 1')")
	s.Is("Ok", "SELECT chrefresh('DROP VIEW d.v')")
	s.Is("src", "SHOW TABLES FROM d")
}
