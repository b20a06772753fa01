package incremental

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

func TestRepairsReachEveryDescendant(t *testing.T) {
	b := start(t, tb.Config{})
	const days = " AS SELECT day, k, n FROM d.a WHERE day >= refresh_from() AND day < refresh_to()"
	b.create("d.a", byDay+", keep_versions = 1 ORDER BY k"+daily)
	b.create("d.dim", yearly+"AS SELECT 1 AS x")
	b.create("d.ranged", yearly+"DEPENDS ON d.a SETTINGS range_column = 'day' ORDER BY day"+days)
	b.create("d.joined", " REFRESH DEPENDS ON d.a, d.dim AS SELECT sum(n) AS n FROM d.a")
	b.create("d.rare", yearly+"DEPENDS ON d.joined AS SELECT n FROM d.joined")
	b.create("d.appended", yearly+"DEPENDS ON d.a APPEND ORDER BY day"+days)
	const sums = "SELECT (SELECT sum(n) FROM d.ranged), (SELECT n FROM d.joined), (SELECT n FROM d.rare)"
	b.Is("52 52 52", sums)

	b.Exec("INSERT INTO d.events VALUES ('2024-01-29 01:00:00', 0, 1000)")
	b.backfill("d.a", "2024-01-29", "2024-01-30")
	b.Await("1052 1052 1052", sums)
	require.Contains(t, b.Text(tb.State("d.appended", "reason")), "2024-01-29 00:00:00 UTC to 2024-01-30 00:00:00 UTC are stale")
	scrape, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+b.Proxy.AdminAddr+"/metrics", nil)
	require.NoError(t, err)
	require.Contains(t, tb.Send(t, scrape), `chrefresh_view_lacks_repair{database="d",view="appended"} 1`)

	// The rollback keeps what others did outside the range since.
	b.Exec("INSERT INTO d.a VALUES ('2024-01-01', 9, 7)", "DELETE FROM d.a WHERE day = '2024-01-28' AND k = 0",
		"ALTER TABLE d.a ADD COLUMN note String DEFAULT 'none'", "ALTER TABLE d.a UPDATE note = 'mine' WHERE k = 9 SETTINGS mutations_sync = 1")
	b.rollback("d.a")
	b.Is("mine", "SELECT note FROM d.a WHERE k = 9")
	b.Await("52 55 55", sums)
	b.Direct.Await("0", tb.Staged)
}

func TestATableThatWasEmptiedStartsOver(t *testing.T) {
	b := start(t, tb.Config{})
	b.Exec("CREATE TABLE d.t (day Date, k UInt8, n Int64) ORDER BY k", "CREATE TABLE d.spare AS d.t")
	b.create("d.days", byDay+" PARTITION BY day ORDER BY k"+daily)
	b.create("d.steps", byDay+", start_from = '2024-01-28', max_step = '3 DAY' ORDER BY k"+daily)
	b.create("d.to", byDay+" TO d.t"+daily)
	b.Direct.Exec("TRUNCATE TABLE d.days", "TRUNCATE TABLE d.steps", "EXCHANGE TABLES d.t AND d.spare")
	for _, name := range []string{"d.days", "d.steps", "d.to"} {
		b.Refresh(name)
		b.current(name)
	}
	b.Exec("ALTER TABLE d.days DROP PARTITION '2024-01-28'")
	b.Refresh("d.days")
	b.Is("44", "SELECT sum(n) FROM d.days")
}
