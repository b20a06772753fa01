package history

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

const (
	replace = "CREATE OR REPLACE MATERIALIZED VIEW "
	rarely  = " REFRESH EVERY 100 YEAR "
	inRange = " ts >= refresh_from() AND ts < refresh_to() "
	byDay   = rarely + "SETTINGS range_column = 'day'"
	// daily has a row for each day of d.events.
	daily = " ORDER BY day AS SELECT toDate(ts) AS day, sum(v) AS n FROM d.events WHERE" + inRange + "GROUP BY day"
	// copied appends each event.
	copied = " AS SELECT ts, v FROM d.events WHERE" + inRange
)

// bed is a stack whose d.events has v = 1 at noon of each day from 2024-01-01 to 2024-01-10.
type bed struct {
	*tb.Stack
	t *testing.T
}

const (
	createEvents = "CREATE TABLE d.events (ts DateTime, v UInt32) ORDER BY ts"
	fillEvents   = "INSERT INTO d.events SELECT toDateTime('2024-01-01 12:00:00') + number * 86400, 1 FROM numbers(10)"
)

func start(t *testing.T, c tb.Config, flags ...string) bed {
	t.Helper()
	b := bed{tb.Start(t, c, flags...), t}
	b.Direct.Exec(createEvents, fillEvents)
	return b
}

// define sends a definition, and waits for what it has begun.
func (b bed) define(name, rest string) {
	b.t.Helper()
	b.Exec(replace+name+rest, "SYSTEM WAIT VIEW "+name)
}

// defineFails gives the error of the rebuild that a definition has begun.
func (b bed) defineFails(name, rest string) string {
	b.t.Helper()
	b.Exec(replace + name + rest)
	return b.Fails(730, "SYSTEM WAIT VIEW "+name)
}

// expire leaves the last three days.
func (b bed) expire() {
	b.t.Helper()
	b.Direct.Exec("ALTER TABLE d.events DELETE WHERE ts < '2024-01-08' SETTINGS mutations_sync = 1")
}

// has asserts a table's count of rows and sum of a column.
func (b bed) has(want, column, table string) {
	b.t.Helper()
	b.Is(want, "SELECT count(), sum("+column+") FROM "+table)
}

// addEvent adds one at the present time, and returns when a refresh would take it.
func (b bed) addEvent() {
	b.t.Helper()
	b.Direct.Exec("INSERT INTO d.events SELECT now(), 1")
	b.Direct.Await("1", "SELECT now() > max(ts) FROM d.events")
}

func times(factor string) string { return strings.Replace(daily, "sum(v)", "sum(v) * "+factor, 1) }

// run gives a command's output, with its errors, and its exit status.
func run(t *testing.T, args ...string) (string, int) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), tb.Chrefresh(t), args...)
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	out, _ := cmd.CombinedOutput()
	return string(out), cmd.ProcessState.ExitCode()
}

// backups lets a server keep them in a folder that others share.
func backups(dir string) string { return "<backups><allowed_path>" + dir + "</allowed_path></backups>" }
