package jobs

import (
	"strings"
	"testing"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

func recipe(t *testing.T, title string) []string {
	t.Helper()
	return tb.Examples(t, "docs/jobs.md", "### "+title)[0]
}

func TestRecipeArchiveAndPrune(t *testing.T) {
	s := start(t)
	s.Exec("CREATE DATABASE shop", "CREATE TABLE shop.events (ts DateTime, id UUID DEFAULT generateUUIDv4()) ORDER BY ts", "CREATE TABLE shop.events_archive AS shop.events",
		"INSERT INTO shop.events (ts) SELECT now()")
	// Seconds stand in for months, so the archive must not run for the same month again.
	hurry := strings.NewReplacer("EVERY 1 MONTH", "EVERY 1 SECOND", "suspend_on_error = 1", "suspend_on_error = 1, once = 1")
	for _, statement := range recipe(t, "Archive") {
		s.Exec(hurry.Replace(statement))
	}
	s.Await("1", "SELECT count() > 1 FROM system.view_refresh_log WHERE view = 'archive' AND outcome = 'Skipped'")
	const (
		old    = "INSERT INTO shop.events (ts) SELECT toStartOfMonth(today()) - INTERVAL 1 MONTH"
		counts = "SELECT (SELECT count() FROM shop.events), (SELECT count() FROM shop.events_archive)"
	)
	s.Exec("SYSTEM STOP VIEW shop.prune", old)
	s.Await("2 1", counts)
	s.Exec(old, "SYSTEM START VIEW shop.prune") // a late row
	s.Await("2 1", counts+" WHERE (SELECT count() FROM system.mutations WHERE is_done AND table = 'events')")
	s.Await("[archive prune]", "SELECT groupArray(view) FROM (SELECT view FROM system.view_refresh_log WHERE outcome = 'Success' ORDER BY start_time)")
	s.Refresh("shop.archive")
	s.Refresh("shop.prune")
	s.Is("1 2", counts)
}

func TestRecipeReloadADictionary(t *testing.T) {
	s := start(t)
	s.Exec("CREATE DATABASE shop", mv+"shop.products"+yearly+"AS SELECT x, toString(x) AS name FROM d.src", "SYSTEM WAIT VIEW shop.products",
		"CREATE DICTIONARY shop.names (x UInt64, name String) PRIMARY KEY x SOURCE(CLICKHOUSE(DB 'shop' TABLE 'products')) LIFETIME(0) LAYOUT(HASHED())")
	const known = "SELECT dictHas('shop.names', 4)"
	s.Is("0", known)
	s.Exec(recipe(t, "Reload")...)
	s.Exec("INSERT INTO d.src SELECT 4")
	s.Refresh("shop.products")
	s.Await("1", known)
}

func TestRecipeTableSizes(t *testing.T) {
	s := start(t)
	s.Exec("CREATE DATABASE shop")
	s.Exec(recipe(t, "Record")...)
	s.Exec("INSERT INTO shop.sizes SELECT yesterday() - 1, 'd', 'src', 10")
	s.Refresh("shop.measure")
	s.Is("0\n"+s.Text("SELECT sum(bytes_on_disk) - 10 FROM system.parts WHERE active AND table = 'src'"),
		"SELECT growth FROM shop.growth WHERE table = 'src' ORDER BY day")
}

func TestTheFirstExampleOfJobs(t *testing.T) {
	s := start(t)
	example := tb.Examples(t, "docs/jobs.md", "")[0]
	s.Exec("CREATE DATABASE db", "CREATE TABLE db.events AS d.src", example[0])
	s.Refresh("db.name")
	s.Exec(example[1])
	s.Is("0", "SELECT count() FROM system.view_refreshes")
}
