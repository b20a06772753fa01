package incremental

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

// recipe is a section of docs/recipes.md, on a stack of its own.
type recipe struct {
	*tb.Stack
	blocks [][]string
}

func cook(t *testing.T, title string) recipe {
	t.Helper()
	s := tb.Start(t, tb.Config{})
	s.Exec("CREATE DATABASE shop")
	return recipe{Stack: s, blocks: tb.Examples(t, "docs/recipes.md", "## "+title)}
}

// run runs a block, and fills its tables before it creates the first view.
func (r recipe) run(block int, fill ...string) {
	for _, statement := range r.blocks[block] {
		if strings.Contains(statement, mv) {
			r.Exec(fill...)
			fill = nil
		}
		r.Exec(statement)
	}
}

// awaitRefresh checks a query after a refresh in the next second, since a row of
// this one lies beyond any range that ends now.
func (r recipe) awaitRefresh(name, want, query string) {
	nextSecond(r.Client)
	r.Refresh(name)
	r.Is(want, query)
}

func TestAutomaticPage(t *testing.T) {
	r := cook(t, "Totals over all time")
	r.blocks = tb.Examples(t, "docs/automatic.md", "")
	r.run(0, "INSERT INTO shop.orders VALUES ('2024-03-01 10:00:00', 'a', 1), ('2025-03-01 10:00:00', 'a', 2)")
	r.Exec("SYSTEM WAIT VIEW shop.daily", "SYSTEM STOP VIEW shop.daily", "INSERT INTO shop.orders VALUES ('2024-03-01 11:00:00', 'a', 10)")
	require.Contains(t, r.Text(r.blocks[1][0]), "mode Partial")
	r.Refresh("shop.daily")
	r.Is("13", "SELECT sum(amount) FROM shop.daily")
	require.Contains(t, r.Text(r.blocks[1][1]), "Success Partial 1 value of day has changed")
}

func TestRecipeTotalsOverAllTime(t *testing.T) {
	r := cook(t, "Totals over all time")
	r.run(0, "INSERT INTO shop.orders VALUES ('2024-03-01 10:00:00', 'a', 1), ('2025-03-01 10:00:00', 'a', 1)")
	r.Await("a 1", "SELECT * FROM shop.buyers")
	r.Exec("INSERT INTO shop.orders VALUES ('2024-03-09 10:00:00', 'a', 2)")
	r.Refresh("shop.months")
	r.Await("a 2", "SELECT * FROM shop.buyers")
	r.Is("1", "SELECT count() FROM system.view_refresh_log WHERE view = 'months' AND mode = 'Partial' AND outcome = 'Success'")
}

func TestRecipeHoursIntoDays(t *testing.T) {
	r := cook(t, "Hours rolled up into days")
	const total = "SELECT sum(amount) FROM shop.daily"
	r.run(0, "INSERT INTO shop.orders VALUES ('2023-12-31 23:59:59', 'a', 1000), ('2024-03-01 10:00:00', 'a', 1), ('2024-03-01 11:30:00', 'a', 2)")
	r.Await("2024-03-01 a 3", "SELECT toString(day), product, amount FROM shop.daily")
	r.Exec("INSERT INTO shop.orders VALUES (now() - INTERVAL 5 HOUR, 'b', 10), ('2024-03-01 12:00:00', 'a', 100)")
	r.Refresh("shop.hourly")
	r.Await("13", total)
	r.run(1)
	r.Await("113", total)
}

func TestRecipeWaitingForSources(t *testing.T) {
	r := cook(t, "Waiting for a replica or a dictionary")
	const name, rows = "shop.visits_by_country", "SELECT groupArray(country) FROM (SELECT country FROM shop.visits_by_country ORDER BY ts)"
	r.run(0, "INSERT INTO shop.customers VALUES (1, 'NL', '2024-01-03 00:00:00')",
		"INSERT INTO shop.visits VALUES ('2024-01-01 10:00:00', 1), ('2024-01-02 10:00:00', 1), ('2024-01-03 10:00:00', 2), ('2024-01-04 10:00:00', 1)")
	r.Exec("SYSTEM WAIT VIEW "+name, "INSERT INTO shop.customers VALUES (2, 'JP', '2024-01-09 00:00:00')")
	r.Refresh(name)
	r.Is("[NL NL]", rows)
	r.Is("2024-01-03 00:00:00", tb.State(name, "watermark"))

	r.Exec("SYSTEM RELOAD DICTIONARY shop.countries")
	r.Refresh(name)
	r.Is("[NL NL JP]", rows)
	r.Is("2024-01-04 10:00:00", tb.State(name, "watermark"))

	r.Exec("INSERT INTO shop.visits VALUES ('2024-01-04 10:00:00', 1), ('2024-01-06 00:00:00', 2)")
	r.Refresh(name)
	r.Is("[NL NL JP NL NL]", rows)
}

func TestRecipeMySQL(t *testing.T) {
	r := cook(t, "Pulling from MySQL")
	maria := tb.StartMariaDB(t)
	maria.Exec("USE shop; SET GLOBAL time_zone = '+00:00'; SET GLOBAL log_output = 'TABLE'; SET GLOBAL general_log = 1;" +
		"CREATE TABLE payments (id INT PRIMARY KEY, status TEXT NOT NULL, updated_at DATETIME NOT NULL, INDEX (updated_at));" +
		"INSERT INTO payments VALUES (1, 'open', '2024-01-01'), (2, 'open', '2024-01-02'), (3, 'too new', UTC_TIMESTAMP() + INTERVAL 1 HOUR)")
	for i, statement := range r.blocks[0] {
		r.blocks[0][i] = strings.NewReplacer("mysql.example:3306", maria.Addr, "'password'", "'"+tb.MariaPassword+"'").Replace(statement)
	}
	r.run(0)
	r.Exec("SYSTEM WAIT VIEW shop.payments", "SYSTEM STOP VIEW shop.payments")
	const rows = "SELECT id, status FROM shop.payments ORDER BY id"
	r.Is("1 open\n2 open", rows)

	watermark := r.Text(tb.State("shop.payments", "watermark"))
	maria.Exec("UPDATE shop.payments SET status = 'paid', updated_at = '" + watermark + "' WHERE id = 2")
	r.awaitRefresh("shop.payments", "1 open\n2 paid", rows)
	require.Regexp(t, ">= '"+watermark+"'.* < '",
		maria.Exec("SELECT argument FROM mysql.general_log WHERE user_host LIKE '%reader%' AND argument LIKE 'SELECT `id`%'"))
}

func TestRecipeSnowflakeIDs(t *testing.T) {
	r := cook(t, "A source keyed by Snowflake IDs")
	r.run(0, "INSERT INTO shop.messages SELECT dateTimeToSnowflakeID(toDateTime('2024-01-01') + number * 2) + 5, 'old' FROM numbers(86400)")
	r.Exec("SYSTEM WAIT VIEW shop.messages_per_day", "INSERT INTO shop.messages VALUES (generateSnowflakeID(), 'new')")
	r.awaitRefresh("shop.messages_per_day", "old 43200\nold 43200\nnew 1", "SELECT channel, messages FROM shop.messages_per_day ORDER BY day")
	r.Is("1", tb.State("shop.messages_per_day", "read_rows < 20000"))
}

func TestRecipeUpserts(t *testing.T) {
	r := cook(t, "Upserts and retractions")
	const rows = "SELECT customer, plan FROM shop.subscriptions ORDER BY customer"
	r.run(0, "INSERT INTO shop.subscription_events VALUES ('2024-01-01 00:00:00', 1, 'free'), ('2024-01-02 00:00:00', 1, 'pro'), "+
		"('2024-01-01 00:00:00', 2, 'free'), ('2024-01-01 00:00:00', 3, 'free')")
	r.Exec("SYSTEM WAIT VIEW shop.subscriptions", "SYSTEM STOP VIEW shop.subscriptions")
	r.Is("1 pro\n2 free\n3 free", rows)
	r.run(1)
	r.Exec("INSERT INTO shop.subscription_events VALUES (now(), 1, 'cancelled'), (now(), 3, 'pro'), (now(), 4, 'free')")
	r.awaitRefresh("shop.subscriptions", "3 pro\n4 free\n7 staff", rows)
}

func TestRecipeKeys(t *testing.T) {
	r := cook(t, "A primary and a foreign key")
	r.run(0, "INSERT INTO shop.customers VALUES (1)", "INSERT INTO shop.imports VALUES (1, 1, 10)")
	r.Exec("SYSTEM WAIT VIEW shop.invoices", "INSERT INTO shop.imports VALUES (2, 2, 20)")
	require.Contains(t, r.RefreshFails("shop.invoices"), "publish_if")
	r.Exec("INSERT INTO shop.customers VALUES (2)")
	r.Refresh("shop.invoices")
	r.Exec("INSERT INTO shop.imports VALUES (2, 1, 40)")
	require.Contains(t, r.RefreshFails("shop.invoices"), "publish_if")
	r.Is("30", "SELECT sum(amount) FROM shop.invoices")
}
