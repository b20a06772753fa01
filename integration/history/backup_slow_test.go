//go:build slow

package history

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

func TestSlowEverythingComesBackOnAFreshServer(t *testing.T) {
	b, file := startWithBackups(t)
	b.stock()
	before := b.Text(statesOfAll)
	b.Exec("BACKUP ALL EXCEPT DATABASES system, default TO "+file("all"), "BACKUP TABLE d.a TO "+file("a")+" ASYNC")
	b.Await("2", "SELECT count() FROM system.backups WHERE status = 'BACKUP_CREATED'")
	wipe := func() {
		b.Proxy.Stop()
		b.Server.Kill()
		b.Server.Wipe(t)
		b.Server.Restart(t)
		b.Proxy.Restart(t)
		b.Client, b.Direct = tb.Connect(t, b.Proxy.Addr), tb.Connect(t, b.Server.Addr)
		b.Await("", statesOfAll)
	}
	wipe()
	b.Exec("RESTORE ALL FROM " + file("all"))
	b.Is(before, statesOfAll)
	b.goesOn("d")

	wipe()
	b.Exec("CREATE DATABASE d", "RESTORE TABLE d.a FROM "+file("a"), createEvents) // before its source
	b.Refresh("d.a")
	b.has("10 10", "n", "d.a")
	b.Exec("RESTORE TABLE d.a AS d.other FROM " + file("all"))
	b.Refresh("d.other")

	wipe()
	b.Direct.Exec("RESTORE DATABASE d FROM " + file("all"))
	b.Proxy.AwaitLog(t, `d.a was restored without chrefresh`)
	b.Await("5", "SELECT count() FROM system.view_refreshes WHERE reason LIKE '%chrefresh_restore%'")
	b.Is("5", "SELECT chrefresh_restore('d')")
	b.Is(before, statesOfAll)
	b.goesOn("d")

	wipe()
	b.Direct.Exec("CREATE DATABASE d", createEvents, "RESTORE TABLE d.a FROM "+file("a"))
	b.Is("1", "SELECT chrefresh_restore('d.a', $$"+file("a")+"$$)")
	b.Refresh("d.a")
	b.has("10 10", "n", "d.a")
}

func TestSlowABackupMadeWithoutChrefresh(t *testing.T) {
	b, file := startWithBackups(t)
	b.stock()
	b.Direct.Exec("BACKUP DATABASE d TO " + file("d"))
	b.addEvent()
	b.Refresh("d.copy")
	b.Exec("DROP DATABASE d SYNC")
	b.Direct.Exec("RESTORE DATABASE d FROM " + file("d"))
	b.Await("4", "SELECT count() FROM system.view_refreshes WHERE exception LIKE '%chrefresh_restore%'")
	b.Is("1", "SELECT chrefresh_forget('d.total')")
	b.Is("3", "SELECT chrefresh_restore()")
	b.define("d.total", " REFRESH DEPENDS ON d.a AS SELECT sum(n) AS n FROM d.a")
	b.goesOn("d")

	// Rows of an earlier time, under views that go on.
	b.Exec("TRUNCATE TABLE d.shared", "RESTORE TABLE d.shared FROM "+file("d"))
	b.Refresh("d.copy")
	b.has("11 11", "v", "d.shared")
	b.Direct.Exec("DROP TABLE d.a SYNC", "RESTORE TABLE d.a FROM "+file("d"))
	b.Await("1", tb.State("d.a", "reason LIKE '%chrefresh_restore%'"))
	b.define("d.a", byDay+daily)
	b.Refresh("d.a")
	b.has("11 11", "n", "d.a")
}

func TestSlowARestoredRangeIsNotEmptied(t *testing.T) {
	b, file := startWithBackups(t)
	b.define("d.a", byDay+", complete_until = 'SELECT max(ts) + 1 FROM d.events'"+daily)
	b.Exec("BACKUP TABLE d.a TO "+file("a"), "DROP TABLE d.a SYNC", "TRUNCATE TABLE d.events", "RESTORE TABLE d.a FROM "+file("a"))
	b.addEvent()
	require.Contains(t, b.RefreshFails("d.a"), "restored rows that it would replace begin at 2024-01-10")
	b.has("10 10", "n", "d.a")
	b.Exec("SELECT chrefresh_set_watermark('d.a', '2024-01-11')")
	b.Refresh("d.a")
	b.has("11 11", "n", "d.a")
}

func TestSlowRestoringGivesNoRights(t *testing.T) {
	b, file := startWithBackups(t, tb.User{Name: "team", Grants: []string{"ALL ON d.*", "TABLE ENGINE ON *"}})
	team := b.As("team")
	b.Exec("CREATE DATABASE vault", "CREATE TABLE vault.keys ENGINE = Memory AS SELECT 42 AS x", "SELECT chrefresh_schedule('d.job', 'EVERY 100 YEAR', 'SELECT 1')")
	b.define("d.bosses", rarely+"AS SELECT x FROM vault.keys")
	team.Exec(replace+"d.own"+byDay+daily, "SYSTEM WAIT VIEW d.own", "BACKUP DATABASE d TO "+file("d"), "DROP DATABASE d SYNC")
	refusal := team.Fails(497, "RESTORE DATABASE d FROM "+file("d"))
	require.Contains(t, refusal, "d.bosses")
	require.Contains(t, refusal, "d.job")
	b.Is("own", "SELECT view FROM system.view_refreshes WHERE exception = ''")
	team.Fails(497, "SELECT chrefresh_restore('d')")

	// Cards of the user's own making, which an operator would run.
	card := `{"format":2,"definition":{"name":{"database":"d","table":"loot"},"refresh":{"schedule":{"kind":"AFTER"}},` +
		`"body":{"text":"SELECT x FROM vault.keys","columns":["x"],"definer":"%s"}}}`
	team.Exec("CREATE TABLE d.loot (x UInt8) ENGINE = Memory")
	for _, definer := range []string{"default", "team", ""} {
		team.Exec("CREATE OR REPLACE VIEW d.chrefresh_restore_1 DEFINER = team SQL SECURITY DEFINER AS SELECT '" + fmt.Sprintf(card, definer) + "' AS card")
		require.Contains(t, b.Fails(497, "SELECT chrefresh_restore('d')"), "may be forged")
	}
	require.Contains(t, b.Text("SHOW CREATE d.bosses"), "DEFINER = default")
	b.Is("0", "SELECT count() FROM system.view_refreshes WHERE view = 'loot'")
}

func TestSlowARestoreKeepsWhatIsOwed(t *testing.T) {
	b, file := startWithBackups(t)
	b.define("d.a", byDay+daily)
	b.expire()
	b.Exec("ALTER TABLE d.a MODIFY QUERY SELECT toDate(ts) AS day, sum(v) AS n FROM d.events GROUP BY day, RESET SETTING range_column")
	b.Fails(730, "SYSTEM WAIT VIEW d.a")
	b.Exec("BACKUP DATABASE d TO "+file("d"), "DROP DATABASE d SYNC", "RESTORE DATABASE d FROM "+file("d"))
	require.Contains(t, b.RefreshFails("d.a"), "begins at 2024-01-08")
	b.has("10 10", "n", "d.a")

	// A view whose table is drained, and which the backup lacks.
	b.define("d.queue", rarely+"APPEND ORDER BY ts"+copied)
	b.Exec("TRUNCATE TABLE d.queue", "RESTORE DATABASE d FROM "+file("d")+" SETTINGS structure_only = 1")
	b.Refresh("d.queue")
	b.Is("0 Scheduled", "SELECT count(), ("+tb.State("d.queue", "status")+") FROM d.queue")
}
