package fresh

import (
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

func TestTheGraphThatNobodyDeclared(t *testing.T) { testGraph(t, tb.Chosen()) }

func testGraph(t *testing.T, v tb.Version) {
	s := tb.Start(t, tb.Config{Version: v, Users: []tb.User{
		{Name: "ann", Grants: []string{"SELECT, SYSTEM VIEWS ON d.c", "SELECT, SYSTEM VIEWS ON d.b"}},
		{Name: "bob", Grants: []string{"SELECT ON d.*", "SYSTEM VIEWS ON d.c"}},
	}})
	gate := tb.NewGate(t)
	s.Exec(mv+"d.a"+yearly+"SETTINGS max_retries = 0"+stored+"AS SELECT throwIf(max(src.x) > 90) + max(src.x) AS x FROM d.src AS src, "+gate.Table+" AS gate",
		mv+"d.b"+yearly+stored+"AS SELECT x + 1 AS x FROM d.a", mv+"d.c REFRESH DEPENDS ON d.b APPEND"+stored+"AS SELECT x + 1 AS x FROM d.b")
	s.Is("WaitingForDependencies The view waits for d.a, which is refreshing.", tb.State("d.b", "status, reason"))
	s.As("ann").Is("[] The view waits for a view that you may not see.", tb.State("d.b", "reads_views, reason"))
	gate.Open()
	s.Exec("SYSTEM WAIT VIEW d.b")
	s.Is("4", "SELECT x FROM d.b")
	s.Await("5", "SELECT x FROM d.c")

	require.NotContains(t, s.As("ann").Fails(497, "SELECT chrefresh_refresh('d.c', 'upstream')"), "`a`")
	require.Contains(t, s.As("bob").Fails(497, "SELECT chrefresh_refresh('d.c', 'upstream')"), "SYSTEM VIEWS")
	s.Fails(36, "SELECT chrefresh_refresh('d.c', 'sideways')")
	s.Is("3", "SELECT count() FROM system.view_refresh_log")

	const rows = "SELECT groupArray(x) FROM (SELECT x FROM d.c ORDER BY x)"
	s.Exec("INSERT INTO d.src VALUES (10)", "SELECT chrefresh_refresh('d.c', 'UPSTREAM')")
	s.Is("[5 12]", rows)
	s.Exec("INSERT INTO d.src VALUES (20)", "SELECT chrefresh_refresh('d.a', 'downstream')")
	s.Is("[5 12 22]", rows)
	s.Exec("INSERT INTO d.src VALUES (30)")
	s.As("ann").Exec("SELECT chrefresh_refresh('d.b', 'downstream')")
	s.Is("[5 12 22 22]", rows)
	s.Is("8", "SELECT count() FROM system.view_control_log WHERE action = 'REFRESH'")
	s.Exec("INSERT INTO d.src VALUES (99)")
	require.Contains(t, s.Fails(730, "SELECT chrefresh_refresh('d.a', 'downstream')"), "Refresh of d.a failed: Code: 395")
	s.Is("4", runs("c"))

	s.Exec("ALTER TABLE d.a MODIFY QUERY SELECT max(x) AS x FROM d.c", "SELECT chrefresh_refresh('d.a', 'downstream')")
	s.Is("[5 12 22 22 24]", rows)

	s.Exec(mv+"d.any REFRESH DEPENDS ON d.a, d.never SETTINGS depends_on_any = 1"+stored+"EMPTY AS SELECT 1 AS x", mv+"d.never"+yearly+stored+"EMPTY AS SELECT 1 AS x")
	s.Refresh("d.a")
	s.Await("1", "SELECT x FROM d.any")
}
