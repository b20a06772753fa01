package crash

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

func TestAnAppendThatFeedsAViewIsOnce(t *testing.T) { testFeeding(t, current) }

// testFeeding strikes when the first of an append's 30 blocks are there.
func testFeeding(t *testing.T, s site) {
	r := newRig(t, s, killProxy)
	r.Exec("CREATE TABLE d.t (n UInt64, kind Enum8('JSON' = 1)) ORDER BY n", mv+"d.fed ORDER BY n AS SELECT n FROM d.t WHERE NOT sleep(0.05)",
		mv+"d.v"+yearly+"APPEND TO d.t EMPTY AS SELECT number AS n FROM numbers(2000000) SETTINGS min_insert_block_size_rows = 1, min_insert_block_size_bytes = 1")
	const counts = "SELECT (SELECT count() FROM d.t), (SELECT count() FROM d.fed)"
	r.Exec("SYSTEM REFRESH VIEW d.v")
	r.Direct.Await("1", "SELECT count() > 0 FROM d.t")
	r.Proxy.Kill()
	r.revive()
	r.Exec("SYSTEM WAIT VIEW d.v")
	r.Is("2000000 2000000", counts)

	r.Exec("SYSTEM REFRESH VIEW d.v")
	r.Direct.Await("1", "SELECT count() > 2000000 FROM d.t")
	r.Server.Kill()
	r.fault = killServer
	r.revive()
	r.Await("Disabled", tb.State("d.v", "status"))
	require.Regexp(t, "unknown which rows were appended.*d.t and the views that it feeds.*SYSTEM START VIEW", r.Text(tb.State("d.v", "reason")))
	r.Is("1", "SELECT count() < 4000000 FROM d.t")
}

func TestAnAppendThatIsRefusedHalfway(t *testing.T) { testRefusedHalfway(t, tb.Chosen()) }

func testRefusedHalfway(t *testing.T, v tb.Version) {
	s := tb.Start(t, tb.Config{Version: v})
	const query = " EMPTY AS SELECT number AS n FROM numbers(2)"
	s.Exec("CREATE TABLE d.t (n UInt64) PARTITION BY n ORDER BY n"+unmerged+", parts_to_throw_insert = 2", "INSERT INTO d.t VALUES (0), (1)",
		mv+"d.v"+yearly+"SETTINGS max_retries = 0 APPEND TO d.t"+query)
	s.Refresh("d.v")
	require.Contains(t, s.RefreshFails("d.v"), "Too many parts")
	s.Is("[0 0 1 1]", "SELECT arraySort(groupArray(n)) FROM d.t")

	// The fed view refuses the third block, when the table has the first.
	s.Exec("CREATE TABLE d.u (n UInt64) ORDER BY n", mv+"d.fed ORDER BY n AS SELECT n FROM d.u WHERE NOT throwIf(n > 190000)",
		mv+"d.w"+yearly+"APPEND TO d.u AS SELECT number AS n FROM numbers(200000) SETTINGS min_insert_block_size_rows = 1, min_insert_block_size_bytes = 1")
	require.Contains(t, s.Fails(730, "SYSTEM WAIT VIEW d.w"), "the server refused the INSERT halfway")
	s.Is("1 Disabled", "SELECT count() = uniqExact(n), ("+tb.State("d.w", "status")+") FROM d.u")
}

func TestABusyServerCostsNoSlot(t *testing.T) {
	s := tb.Start(t, tb.Config{Version: tb.Standalone(), ConfigXML: "<max_concurrent_queries>4</max_concurrent_queries>"})
	const views = 12
	// patiently is a user who tries again when the server is full.
	patiently := func(c *tb.Client, sql string) error {
		err := c.Try(sql)
		for tb.Code(err) == 202 {
			err = c.Try(sql)
		}
		return err
	}
	for i := range views {
		require.NoError(t, patiently(s.Client, fmt.Sprintf("%sd.v%d%sSETTINGS max_retries = 0 APPEND TO d.src AS SELECT toUInt64(100 + sleep(0.05)) AS x", mv, i, yearly)))
	}
	s.Direct.Await(fmt.Sprint(3+views), "SELECT count() FROM d.src")

	// The views wait while users take all places.
	gate, ended := tb.NewGate(t), make(chan error)
	for i := range views {
		require.NoError(t, patiently(s.Client, fmt.Sprintf("SYSTEM REFRESH VIEW d.v%d", i)))
	}
	for range 4 {
		client := tb.Connect(t, s.Server.Addr)
		go func() { ended <- patiently(client, "SELECT * FROM "+gate.Table) }()
	}
	gate.AwaitReads(4)
	s.Direct.Fails(202, "SELECT 1")
	gate.Open()
	for range 4 {
		require.NoError(t, <-ended)
	}
	s.Await(fmt.Sprint(2*views, 2*views), "SELECT count(), countIf(outcome = 'Success') FROM system.view_refresh_log")
	s.Await(fmt.Sprint(3+2*views), "SELECT count() FROM d.src")
	s.Await("0", "SELECT count() FROM system.view_refresh_log AS a, system.view_refresh_log AS b WHERE a.start_time > b.start_time AND a.start_time < b.finish_time")
}
