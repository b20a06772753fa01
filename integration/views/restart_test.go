package views

import (
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

func TestTheScheduleGoesOnAfterAKill(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	s.Exec(mv+"d.fresh"+yearly+"APPEND AS SELECT x FROM d.src", "SYSTEM WAIT VIEW d.fresh",
		mv+"d.after REFRESH AFTER 1 HOUR APPEND AS SELECT x FROM d.src", "SYSTEM WAIT VIEW d.after",
		mv+"d.empty"+yearly+"EMPTY AS SELECT x FROM d.src",
		mv+"d.stopped REFRESH EVERY 1 SECOND AS SELECT x FROM d.src", "SYSTEM WAIT VIEW d.stopped", "SYSTEM STOP VIEW d.stopped",
		mv+"d.clock REFRESH EVERY 1 SECOND APPEND AS SELECT 1 AS x")
	s.Await("Disabled", tb.State("d.stopped", "status"))
	const (
		state   = "SELECT view, status, last_success_time, next_refresh_time FROM system.view_refreshes WHERE view != 'clock' ORDER BY view"
		history = "SELECT count() FROM system.view_refresh_log WHERE view != 'clock'"
	)
	rows := s.Text(history)
	before := s.Text(state)

	s.Proxy.Restart(t)
	s.Await("1", "SELECT count() > "+s.Direct.Text("SELECT count() + 1 FROM d.clock")+" FROM d.clock")
	s.Is(before, state)
	s.Is(rows, history)
	s.Is("3 3 0", "SELECT (SELECT count() FROM d.fresh), (SELECT count() FROM d.after), (SELECT count() FROM d.empty)")
}

func TestStartStopped(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	s.Exec(mv + "d.v REFRESH EVERY 1 SECOND APPEND AS SELECT 1 AS x")
	s.Proxy.Stop()
	s.Proxy.Restart(t, "--start-stopped")
	s.Await("Disabled", tb.State("d.v", "status"))
	require.Contains(t, s.Text(tb.State("d.v", "reason")), "start-stopped")
	rows := s.Text("SELECT count() FROM d.v")
	s.Await("1", "SELECT now() > "+s.Text("SELECT toUInt32(now()) + 1"))
	s.Is(rows, "SELECT count() FROM d.v")
	s.Exec("SYSTEM START VIEWS")
	s.Await("1", "SELECT count() > "+rows+" FROM d.v")
}
