package history

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

const statesOfAll = "SELECT view, status, watermark, reason FROM system.view_refreshes ORDER BY view"

// stock makes one view of each kind, and then lets the source expire.
func (b bed) stock() {
	b.t.Helper()
	b.Exec("CREATE TABLE d.shared (ts DateTime, v UInt32) ORDER BY ts", "SELECT chrefresh_schedule('d.job', 'EVERY 100 YEAR', 'SELECT 1')")
	b.define("d.a", byDay+daily)
	b.define("d.copy", rarely+"APPEND TO d.shared"+copied)
	b.define("d.total", " REFRESH DEPENDS ON d.a AS SELECT sum(n) AS n FROM d.a")
	b.define("d.snapshots", rarely+"APPEND AS SELECT count() AS n FROM d.events")
	b.Exec("SYSTEM STOP VIEW d.snapshots")
	b.expire()
}

// goesOn checks that the views of stock have their rows, and take the next event once.
func (b bed) goesOn(database string) {
	b.t.Helper()
	b.has("1 10", "n", database+".snapshots")
	b.Direct.Exec("INSERT INTO " + database + ".events SELECT now(), 1")
	b.Direct.Await("1", "SELECT now() > max(ts) FROM "+database+".events")
	b.Refresh(database + ".copy")
	b.Refresh(database + ".a")
	b.has("11 11", "v", database+".shared")
	b.Await("11", "SELECT n FROM "+database+".total")
	b.Is("", "SELECT name FROM system.tables WHERE name LIKE 'chrefresh_restore%'")
}

func startWithBackups(t *testing.T, users ...tb.User) (b bed, file func(string) string) {
	dir := t.TempDir()
	b = start(t, tb.Config{Version: tb.Standalone(), ConfigXML: backups(dir), Users: users}, "--trusted-users=default")
	return b, func(name string) string { return "File('" + filepath.Join(dir, name) + "')" }
}

func TestADatabaseComesBackWithItsViews(t *testing.T) {
	b, file := startWithBackups(t)
	b.stock()
	before := b.Text(statesOfAll)
	require.Contains(t, b.Text("BACKUP DATABASE d TO "+file("d")), "BACKUP_CREATED")
	b.addEvent()
	b.Refresh("d.copy")
	b.Exec("DROP DATABASE d SYNC")
	require.Contains(t, b.Text("RESTORE DATABASE d FROM "+file("d")), "RESTORED")
	b.Is(before, statesOfAll)
	b.goesOn("d")

	b.Exec("RESTORE DATABASE d AS e FROM " + file("d") + " SETTINGS id = 'copy' ASYNC")
	b.goesOn("e")
	b.has("11 11", "v", "d.shared")
	b.Is("Disabled", tb.State("e.job", "status"))

	id := b.Text(tb.State("d.a", "uuid, watermark"))
	b.Exec("DROP TABLE d.a", "UNDROP TABLE d.a", "DROP VIEW d.copy", "UNDROP TABLE d.copy")
	b.Is(id, tb.State("d.a", "uuid, watermark"))
	b.Refresh("d.copy")
	b.has("11 11", "v", "d.shared")
}
