package incremental

import (
	"fmt"
	"testing"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

const (
	mv     = "CREATE MATERIALIZED VIEW "
	yearly = " REFRESH EVERY 100 YEAR "
	// clocked ends ranges where the test has set the clock, not at the real time.
	clocked = "complete_until = 'SELECT max(t) FROM d.clock'"
	inRange = " ts >= refresh_from() AND ts < refresh_to() "
	daily   = " AS SELECT toDate(ts) AS day, k, sum(n) AS n FROM d.events WHERE" + inRange + "GROUP BY day, k"
	byDay   = yearly + "SETTINGS range_column = 'day', " + clocked
)

// bed is a stack with a clock, and with events of 1 for the keys 0 and 1 every
// six hours, from 2024-01-28 to the end of 2024-02-06.
type bed struct {
	*tb.Stack
	t *testing.T
}

func start(t *testing.T, c tb.Config, flags ...string) bed {
	t.Helper()
	b := bed{tb.Start(t, c, flags...), t}
	b.Direct.Exec(
		"CREATE TABLE d.clock (t DateTime('UTC')) ENGINE = Memory",
		"CREATE TABLE d.events (ts DateTime, k UInt8, n Int64) ORDER BY ts",
		"INSERT INTO d.events SELECT toDateTime('2024-01-28', 'UTC') + intDiv(number, 2) * 21600, number % 2, 1 FROM numbers(80)",
	)
	b.clock("2024-02-03 12:00:00")
	return b
}

// lightweightUpdate gives the settings that a table needs for UPDATE, and a statement
// that changes it so. A server without that gets a mutation.
func lightweightUpdate(table, change string) (settings, statement string) {
	if tb.Chosen().Before(tb.Embedded) {
		return "", "ALTER TABLE " + table + " UPDATE " + change + " SETTINGS mutations_sync = 1"
	}
	return " SETTINGS enable_block_number_column = 1, enable_block_offset_column = 1", "UPDATE " + table + " SET " + change
}

// clock only moves forward.
func (b bed) clock(t string) {
	b.t.Helper()
	b.Direct.Exec("INSERT INTO d.clock SELECT '" + t + "'")
}

// restartAs gives the proxy another service account, before there are views.
func (b bed) restartAs(service tb.User) {
	b.t.Helper()
	b.Proxy.Restart(b.t, "--upstream=clickhouse://"+service.Name+":"+service.Password+"@"+b.Server.Addr)
	b.Await("0", "SELECT count() FROM system.view_refreshes")
}

func (b bed) create(name, rest string) {
	b.t.Helper()
	b.Exec(mv+name+rest, "SYSTEM WAIT VIEW "+name)
}

func (b bed) backfill(name, from, to string) {
	b.t.Helper()
	b.Is("Ok", fmt.Sprintf("SELECT chrefresh_backfill('%s', '%s', '%s')", name, from, to))
}

func (b bed) watermark(name, want string) {
	b.t.Helper()
	b.Is(want, tb.State(name, "watermark"))
}

// ranges awaits the ranges that a view has published, as "month-day hour" in UTC.
func (b bed) ranges(name, want string) {
	b.t.Helper()
	b.Await(want, "SELECT arrayStringConcat(groupArray(r), ', ') FROM (SELECT formatDateTime(range_from, '%m-%d %H', 'UTC') || '/' || "+
		"formatDateTime(range_to, '%m-%d %H', 'UTC') AS r FROM system.view_refresh_log "+
		"WHERE database || '.' || view = '"+name+"' AND outcome = 'Success' ORDER BY finish_time)")
}

// same asserts that two queries give the same rows, and some.
func (b bed) same(got, want string) {
	b.t.Helper()
	rows := b.Direct.Text("SELECT * FROM (" + want + ") ORDER BY ALL")
	if rows == "" {
		b.t.Fatalf("no rows: %s", want)
	}
	b.Direct.Is(rows, "SELECT * FROM ("+got+") ORDER BY ALL")
}

// current asserts that a view of daily equals a full recompute up to the clock.
func (b bed) current(name string) {
	b.t.Helper()
	b.same("SELECT day, k, n FROM "+name, "SELECT toDate(ts) AS day, k, sum(n) FROM d.events WHERE ts < (SELECT max(t) FROM d.clock) GROUP BY day, k")
}

// parked runs f while a refresh has its rows ready and has yet to publish them.
// The view's query must read the gate.
func (b bed) parked(name string, gate *tb.Gate, f func()) {
	b.t.Helper()
	reads, _ := gate.Counts()
	gate.Close()
	b.Exec("SYSTEM REFRESH VIEW " + name)
	gate.AwaitReads(reads + 1)
	b.Exec("SYSTEM PAUSE VIEW " + name)
	gate.Open()
	b.Await("Paused", tb.State(name, "status"))
	f()
	b.Exec("SYSTEM START VIEW " + name)
}

// gated is daily with a query that reads a gate, which it opens.
func gated(t *testing.T) (*tb.Gate, string) {
	t.Helper()
	gate := tb.NewGate(t)
	gate.Open()
	return gate, " AS SELECT toDate(ts) AS day, k, sum(n) AS n FROM d.events, " + gate.Table + " AS gate WHERE" + inRange + "GROUP BY day, k"
}

func nextSecond(c *tb.Client) {
	c.Await("1", "SELECT now() > "+c.Text("SELECT toUnixTimestamp(now())"))
}
