package jobs

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

const yearly = " REFRESH EVERY 1 YEAR "

func command(t *testing.T, verb, addr string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), tb.Chrefresh(t), append([]string{verb, "--upstream=clickhouse://default@" + addr}, args...)...)
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	return cmd
}

func adopt(t *testing.T, s *tb.Stack, views ...string) string {
	t.Helper()
	out, err := command(t, "adopt", s.Server.Addr, views...).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

func TestAdoptKeepsTheRowsAndLeavesNoGap(t *testing.T) {
	s := tb.Start(t, tb.Config{Version: tb.AtLeast(tb.Embedded)}) // for AFTER 0 SECOND
	views := []string{"d.own", "d.added", "d.memory", "d.to", "d.busy"}
	s.Direct.Exec("CREATE TABLE d.t (x UInt64) ORDER BY x",
		mv+"d.own"+yearly+"(x UInt64, INDEX i x TYPE minmax) PARTITION BY x ORDER BY x AS SELECT x FROM d.src COMMENT 'kept'",
		mv+"d.added"+yearly+"APPEND ORDER BY x AS SELECT x FROM d.src",
		mv+"d.memory"+yearly+"ENGINE = Memory AS SELECT x FROM d.src",
		mv+"d.to"+yearly+"TO d.t AS SELECT x FROM d.src",
		mv+"d.busy REFRESH AFTER 0 SECOND ORDER BY x AS SELECT x FROM d.src")
	var shown []string
	for _, view := range views {
		s.Direct.Await("3", "SELECT count() FROM "+view)
		shown = append(shown, s.Direct.Text("SHOW CREATE "+view))
	}
	s.Direct.Exec("SYSTEM STOP VIEW d.memory")

	var done atomic.Bool
	var reader sync.WaitGroup
	reader.Go(func() {
		for ok := true; ok && !done.Load(); {
			for _, view := range views[:4] {
				rows, err := s.Direct.TryText("SELECT count() FROM " + view)
				ok = assert.NoError(t, err) && assert.Equal(t, "3", rows, view) && ok
			}
		}
	})
	out := adopt(t, s, views...)
	done.Store(true)
	reader.Wait()
	require.Contains(t, out, "d.memory is adopted, and stays stopped")

	s.Direct.Is("0", "SELECT count() FROM system.view_refreshes")
	s.Is("[added busy memory own src t to]", "SELECT arraySort(groupArray(name)) FROM system.tables WHERE database = 'd'")
	s.Is("memory", "SELECT view FROM system.view_refreshes WHERE status = 'Disabled'")
	s.Exec("INSERT INTO d.src SELECT 4")
	for i, view := range views {
		s.Is(shown[i], "SHOW CREATE "+view)
		s.Refresh(view)
	}
	s.Is("4 7 4", "SELECT (SELECT count() FROM d.own), (SELECT count() FROM d.added), (SELECT count() FROM d.t)")
	require.Contains(t, adopt(t, s, "d.own"), "already")
}

func TestAdoptWithoutARunningInstance(t *testing.T) {
	s := tb.Start(t, tb.Config{Version: tb.AtLeast("25.5")})
	s.Exec("SYSTEM START VIEWS")
	s.Proxy.Stop()
	s.Direct.Exec(mv+"d.v"+yearly+"ORDER BY x AS SELECT x FROM d.src", "SYSTEM WAIT VIEW d.v", mv+"d.null"+yearly+"ENGINE = Null AS SELECT 1 AS x")
	out, err := command(t, "adopt", s.Server.Addr, "d.null", "d.src", "d.missing", "d.v").CombinedOutput()
	require.Error(t, err)
	for _, line := range []string{"d.`null`: Code: 48", "d.src is not a refreshable view", "d.missing does not exist", "d.v is adopted"} {
		require.Contains(t, string(out), line)
	}
	s.Proxy.Restart(t)
	s.Await("null Scheduled clickhouse\nv Scheduled chrefresh", "SELECT view, status, scheduler FROM system.view_refreshes ORDER BY view")
}

func TestAdoptEvaluatesNothingOfAnUntrustedUsersTable(t *testing.T) {
	s := tb.Start(t, tb.Config{Version: tb.AtLeast("25.5"), Users: []tb.User{{Name: "team", Grants: []string{"ALL ON d.*", "TABLE ENGINE ON *"}}}})
	s.Direct.Exec("CREATE TABLE d.j (k UInt64, v UInt64) ENGINE = Join(ANY, LEFT, k)",
		mv+"d.v"+yearly+"(x UInt64, y UInt64 MATERIALIZED joinGet('d.j', 'v', x)) ENGINE = Memory DEFINER = team AS SELECT x FROM d.src",
		"SYSTEM WAIT VIEW d.v")
	out, err := command(t, "adopt", s.Server.Addr, "d.v").CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(out), "joinGet")
	s.Direct.Exec("SYSTEM FLUSH LOGS")
	s.Direct.Is("0", "SELECT count() FROM system.query_log WHERE query LIKE 'INSERT INTO %chrefresh_adopt%'")
	s.Direct.Await("Scheduled", tb.State("d.v", "status"))
}

func TestAdoptCanBeRunAgainAfterAnInterruption(t *testing.T) {
	s, gate := tb.Start(t, tb.Config{Version: tb.AtLeast("25.5")}), tb.NewGate(t)
	s.Direct.Exec(mv + "d.v" + yearly + "APPEND ORDER BY x AS SELECT x FROM " + gate.Table)
	gate.AwaitReads(1)
	first := command(t, "adopt", s.Server.Addr, "d.v") // waits for the refresh, having paused the view
	require.NoError(t, first.Start())
	s.Direct.Await("1", "SELECT count() > 0 FROM system.tables WHERE name LIKE 'chrefresh_adopt%'")
	require.NoError(t, first.Process.Kill())
	require.Error(t, first.Wait())
	gate.Open()

	require.Equal(t, "d.v is adopted\n", adopt(t, s, "d.v"))
	s.Is("7", "SELECT x FROM d.v")
	s.Is("Scheduled", tb.State("d.v", "status"))
	s.Is("0", "SELECT count() FROM system.tables WHERE name LIKE 'chrefresh_adopt%'")
}

func TestExportRebuildsEverythingOnAnEmptyServer(t *testing.T) {
	s := start(t)
	s.Exec("CREATE DATABASE `a b`", "CREATE VIEW d.plain AS SELECT x FROM d.src",
		mv+"d.z"+yearly+"SETTINGS priority = 2 ORDER BY x AS SELECT x FROM d.plain COMMENT 'it''s;\nlong'",
		mv+"`a b`.child REFRESH DEPENDS ON d.z APPEND TO d.out AS SELECT x FROM d.z",
		mv+"d.stopped"+yearly+"AS SELECT 1 AS x", "SYSTEM STOP VIEW d.stopped",
		schedule("system.trim", rarely, "SELECT 1"), "USE d", schedule("`a b`.job", "EVERY 1 DAY DEPENDS ON `a b`.child", "INSERT INTO out\nSELECT 1, 'a''b' || @@TODAY@@"))
	exported, err := command(t, "export", s.Server.Addr).Output()
	require.NoError(t, err)

	empty := tb.StartServer(t, tb.Config{})
	rebuilt := tb.Connect(t, tb.StartProxy(t, empty).Addr)
	rebuilt.Exec(strings.Split(strings.TrimSuffix(string(exported), ";\n"), ";\n")...)
	for _, name := range []string{"d.z", "`a b`.child", "d.stopped", "`a b`.job", "system.trim"} {
		rebuilt.Is(s.Text("SHOW CREATE "+name), "SHOW CREATE "+name)
	}
	rebuilt.Is("stopped", "SELECT view FROM system.view_refreshes WHERE status = 'Disabled'")
	rebuilt.Refresh("`a b`.job")
	again, err := command(t, "export", empty.Addr).Output()
	require.NoError(t, err)
	state := regexp.MustCompile(`SELECT chrefresh_set_watermark.*\n|EMPTY `)
	require.Equal(t, state.ReplaceAllString(string(exported), ""), state.ReplaceAllString(string(again), ""))
	rebuilt.Is("1", tb.State("d.z", "last_success_time IS NOT NULL"))
}
