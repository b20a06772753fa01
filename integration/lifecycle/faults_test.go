package lifecycle

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

// Each test here is a failure that users meet with the built-in's views. For DROP
// and STOP during a refresh that hangs, see TestStatementsDuringAStuckRefresh.

func TestARestartRepeatsNoRefresh(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	create(s.Client, "d.a", "APPEND AS SELECT x FROM d.src")
	for i := range 12 {
		create(s.Client, fmt.Sprint("d.v", i), "AS SELECT x FROM d.src")
	}
	const successes = "SELECT count() FROM system.view_refresh_log WHERE outcome = 'Success'"
	s.Is("13", successes)
	s.Proxy.Kill()
	s.Server.Restart(t)
	s.Proxy.Restart(t)
	s.Await("13", "SELECT count() FROM system.view_refreshes WHERE status = 'Scheduled' AND next_refresh_time > now()")
	create(s.Client, "d.later", "AS SELECT 1") // by now the scheduler has looked at them all
	s.Is("14", successes)
	s.Is("[1 2 3]", rows("d.a"))
}

func TestAFailedAppendAddsNothing(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	s.Exec("CREATE TABLE d.t (x UInt64) ORDER BY x",
		mv+"d.a"+rarely+"APPEND TO d.t AS SELECT number + throwIf(number = 2500000) x FROM numbers(3000000)")
	s.Fails(730, "SYSTEM WAIT VIEW d.a")
	s.Is("[Failed Failed Failed]", tb.History("d.a", "outcome"))
	s.Is("0", "SELECT count() FROM d.t")
}

func TestAStoppedViewRefreshesOnRequest(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	s.Exec(mv+"d.a"+rarely+"APPEND EMPTY AS SELECT x FROM d.src", "SYSTEM STOP VIEW d.a")
	s.Refresh("d.a")
	s.Is("[1 2 3]", rows("d.a"))
	s.Is("Disabled", tb.State("d.a", "status"))
	s.Fails(36, "SYSTEM STOP VIEW d.misspelt")
}

func TestADependentWaitsWhileItsParentFails(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	s.Exec(mv+"d.p REFRESH EVERY 1 SECOND SETTINGS max_retries = 0 AS SELECT x + throwIf(x = 3, 'bad three') AS x FROM d.src",
		mv+"d.c REFRESH EVERY 1 SECOND DEPENDS ON d.p AS SELECT x FROM d.p")
	s.Await("1", "SELECT uniqExact(scheduled_time) > 3 FROM system.view_refresh_log WHERE view = 'p'")
	s.Await("WaitingForDependencies NULL 1", tb.State("d.c", "status, last_success_time, reason LIKE '%d.p%bad three%'"))
	s.Exec("DELETE FROM d.src WHERE x = 3")
	s.Await("[1 2]", rows("d.c"))
}

func TestOrReplaceKeepsTheOldRowsMeanwhile(t *testing.T) {
	s, gate := tb.Start(t, tb.Config{}), tb.NewGate(t)
	create(s.Client, "d.v", "AS SELECT x FROM d.src")
	s.Exec(replace + "d.v" + rarely + "AS SELECT throwIf(x = 3, 'three') AS x FROM d.src")
	require.Contains(t, s.Fails(730, "SYSTEM WAIT VIEW d.v"), "three")
	s.Is("[1 2 3]", rows("d.v"))
	s.Exec(replace + "d.v" + rarely + "AS SELECT x FROM " + gate.Table)
	gate.AwaitReads(1)
	s.Is("[1 2 3]", rows("d.v"))
	gate.Open()
	s.Await("[7]", rows("d.v"))
}
