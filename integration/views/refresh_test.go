package views

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

const (
	mv     = "CREATE MATERIALIZED VIEW "
	yearly = " REFRESH EVERY 100 YEAR "
)

func TestAViewRefreshesInOurScheduler(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	s.Exec(mv + "d.v REFRESH EVERY 1 SECOND ENGINE = MergeTree ORDER BY n AS SELECT sum(x) AS n FROM d.src")
	s.Await("6", "SELECT n FROM d.v")
	s.Exec("INSERT INTO d.src SELECT 10")
	s.Direct.Await("16", "SELECT n FROM d.v")
	s.Is("chrefresh [d.src]", tb.State("d.v", "scheduler, sources"))
	s.Direct.Is("0", "SELECT count() FROM system.view_refreshes")

	s.Exec("DROP VIEW d.v")
	s.Fails(60, "SELECT * FROM d.v")
	s.Direct.Await("0", tb.Staged)
	s.Direct.Await("0", tb.Hidden)
}

func TestEachAllowedEngine(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	for i, engine := range []string{
		"", "ORDER BY x", "ENGINE = ReplacingMergeTree ORDER BY x", "ENGINE = SummingMergeTree ORDER BY x", "ENGINE = Memory",
		"ENGINE = Log", "ENGINE = TinyLog", "ENGINE = StripeLog", "ENGINE = Join(ANY, LEFT, x)", "ENGINE = EmbeddedRocksDB PRIMARY KEY x",
	} {
		for j, mode := range []string{"", "APPEND "} {
			name := fmt.Sprintf("d.v%d_%d", i, j)
			s.Exec(mv+name+yearly+mode+engine+" AS SELECT x, x * 2 AS y FROM d.src", "SYSTEM WAIT VIEW "+name)
			s.Is("12", "SELECT sum(y) FROM "+name)
		}
	}
	s.Exec(mv+"d.set"+yearly+"ENGINE = Set AS SELECT x FROM d.src", "SYSTEM WAIT VIEW d.set")
	s.Is("1 0", "SELECT toUInt64(3) IN d.set, toUInt64(4) IN d.set")
}

func TestClausesOfCreate(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	s.Exec(mv+"d.empty"+yearly+"EMPTY AS SELECT x FROM d.src", "SYSTEM WAIT VIEW d.empty")
	s.Is("0", "SELECT count() FROM d.empty")
	s.Is("Scheduled NULL 2070-01-01 00:00:00", tb.State("d.empty", "status, last_success_time, next_refresh_time"))

	s.Exec(mv+"IF NOT EXISTS d.empty"+yearly+"AS SELECT 1 AS other", mv+"IF NOT EXISTS d.src"+yearly+"AS SELECT 1 AS other")
	s.Is("x", "SELECT name FROM system.columns WHERE table = 'empty'")

	// Columns go by name, and are cast.
	s.Exec(mv+"d.listed"+yearly+"(b String, c UInt8 DEFAULT a + 1, a UInt8) ORDER BY a AS SELECT 1 AS a, 2 AS b", "SYSTEM WAIT VIEW d.listed")
	s.Is("2 2 1", "SELECT * FROM d.listed")

	s.Exec("CREATE TABLE d.t (note String DEFAULT 'n', x UInt32) ORDER BY x", "INSERT INTO d.t SELECT 'old', 9",
		mv+"d.to"+yearly+"TO d.t AS SELECT x FROM d.src", "SYSTEM WAIT VIEW d.to")
	s.Is("n 1\nn 2\nn 3", "SELECT * FROM d.t ORDER BY x")
	s.Direct.Is("6", "SELECT sum(x) FROM d.to")
	s.Exec("DROP TABLE d.to")
	s.Is("3", "SELECT count() FROM d.t")
}

func TestNamesUseTheSessionsDatabase(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	s.Exec("CREATE DATABASE e", "CREATE TABLE e.src (x UInt64) ORDER BY x", "USE d",
		"create /* a */ materialized view e.v\r\nrefresh every 100 years -- b\r\nas select count() n from src;", "SYSTEM WAIT VIEW e.v",
		mv+"w"+yearly+"AS SELECT 1 AS n", "system wait view w")
	s.Is("3", "SELECT n FROM e.v")
	s.Is("d w\ne v", "SELECT database, view FROM system.view_refreshes ORDER BY ALL")
}

func TestUsersTextStaysText(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	const name = "`we'ird \\` db`.`v\"; DROP TABLE d.src -- {a:String} ? $1\\n`"
	s.Exec("CREATE DATABASE `we'ird \\` db`",
		mv+name+yearly+"SETTINGS concurrency_group = 'a\\'b' AS SELECT '); \\\\ {b:String} ?' AS `c\\`'1` COMMENT 'it\\'s'", "SYSTEM WAIT VIEW "+name)
	s.Refresh(name)
	s.Is(`); \ {b:String} ?`, "SELECT * FROM "+name)
	s.Is("we'ird ` db v\"; DROP TABLE d.src -- {a:String} ? $1\n a'b", "SELECT database, view, concurrency_group FROM system.view_refreshes")
	s.Proxy.Restart(t)
	s.Await("2", "SELECT count() FROM system.view_refresh_log WHERE outcome = 'Success'")
	s.Refresh(name)
	s.Is("3", "SELECT count() FROM d.src")
}

func TestReadersSeeTheOldRowsOrTheNew(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	s.Exec(mv + "d.v REFRESH AFTER 0 SECOND PARTITION BY n % 4 ORDER BY n AS SELECT number AS n, randConstant() AS run FROM numbers(1000)")
	s.Await("1000", "SELECT count() FROM d.v")
	var readers sync.WaitGroup
	for _, reader := range []*tb.Client{s.As("default"), s.Direct} {
		readers.Go(func() {
			for runs := map[string]bool{}; len(runs) < 25; {
				text, err := reader.TryText("SELECT count(), uniqExact(run), any(run) FROM d.v")
				if !assert.NoError(t, err) || !assert.True(t, strings.HasPrefix(text, "1000 1 "), text) {
					return
				}
				runs[text] = true
			}
		})
	}
	readers.Wait()
}

func TestAFailedRefreshLeavesTheOldRows(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	s.Exec(mv+"d.v"+yearly+"AS SELECT x + throwIf(x = 4, 'four') AS x FROM d.src", "SYSTEM WAIT VIEW d.v", "INSERT INTO d.src SELECT 4")
	require.Contains(t, s.RefreshFails("d.v"), "four")
	s.Is("3", "SELECT count() FROM d.v")
	s.Is("Scheduled 1 1", tb.State("d.v", "status, exception LIKE 'Code: 395%four%', reason LIKE '%four%'"))
	s.Direct.Await("0", tb.Staged)

	s.Exec("DELETE FROM d.src WHERE x > 2")
	s.Refresh("d.v")
	s.Is("2", "SELECT count() FROM d.v")
	s.Is(" ", tb.State("d.v", "exception, reason"))
}

func TestBadInputLeavesNothingBehind(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	for _, c := range []struct {
		code       int
		sql, cause string
	}{
		{62, "d.v REFRESH EVERY HOUR AS SELECT 1", "position 44"},
		{62, "d.v" + yearly + "AS SELECT 1 FROM d.src WHERE ORDER BY 1", "position 88"},
		{36, "d.v REFRESH EVERY 0 SECOND AS SELECT 1", "positive"},
		{36, "d.v REFRESH EVERY 1 HOUR OFFSET 1 HOUR AS SELECT 1", "OFFSET"},
		{36, "d.v REFRESH EVERY 1 DAY SETTINGS cron = '0 0 30 2 *' AS SELECT 1", "never matches"},
		{36, "d.v REFRESH EVERY 1 DAY SETTINGS timezone = 'Mars/Base' AS SELECT 1", "Mars/Base"},
		{115, "d.v" + yearly + "SETTINGS priorty = 1 AS SELECT 1", "priority"},
		{36, "d.v" + yearly + "SETTINGS host = 'a' AS SELECT 1", "host"},
		{36, "d.v" + yearly + "DEPENDS ON d.v APPEND AS SELECT refresh_to() AS t", "cycle of incremental"},
		{60, "d.v" + yearly + "AS SELECT * FROM d.missing", "missing"},
		{47, "d.v" + yearly + "AS SELECT y FROM d.src", "y"},
		{8, "d.v" + yearly + "(y UInt8) AS SELECT x FROM d.src", "'x'"},
		{47, "d.v" + yearly + "ORDER BY y AS SELECT x FROM d.src", "y"},
		{60, "d.v" + yearly + "TO d.missing AS SELECT 1", "d.missing"},
		{81, "missing.v" + yearly + "AS SELECT 1", "missing"},
		{57, "d.src" + yearly + "AS SELECT 1", "d.src"},
		{192, "d.v" + yearly + "DEFINER = nobody AS SELECT 1", "nobody"},
		{701, "d.v ON CLUSTER nowhere" + yearly + "AS SELECT 1", "nowhere"},
		{36, "chrefresh.v" + yearly + "AS SELECT 1", "own state"},
		{36, "d.v" + yearly + "AS SELECT refresh_time()", "alias"},
		{36, "d.v" + yearly + "AS SELECT least((SELECT 1), (SELECT 2))", "alias"},
	} {
		assert.Contains(t, s.Fails(c.code, mv+c.sql), c.cause, c.sql)
	}
	s.Is("src", "SHOW TABLES FROM d")
	s.Is("0", "SELECT count() FROM system.view_refreshes")
	s.Direct.Await("0", tb.Hidden)
}

func TestTextThatOnlyLooksLikeOursIsForwarded(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	s.Is("SYSTEM STOP VIEW system.view_refreshes", "/* SYSTEM WAIT VIEW x */ SELECT 'SYSTEM STOP VIEW system.view_refreshes'")
	s.Exec(mv+"d.refresh ORDER BY refresh AS SELECT x AS refresh FROM d.src -- REFRESH EVERY 1 HOUR", "INSERT INTO d.src SELECT 9")
	s.Is("9", "SELECT * FROM d.refresh")
	s.Is("0", "SELECT count() FROM system.view_refreshes")
}
