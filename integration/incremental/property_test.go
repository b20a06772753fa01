package incremental

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

// history disturbs a chain of two range views and an appending one.
type history struct {
	bed
	random *rand.Rand
	now    time.Time
}

// origin is the clock's first time, and so no later than any watermark.
func origin() time.Time { return time.Date(2024, 2, 3, 12, 0, 0, 0, time.UTC) }

func TestViewsEqualAFullRecompute(t *testing.T) { testHistory(t, 1, 10, "PARTITION BY k % 2") }

func testHistory(t *testing.T, seed uint64, steps int, partitioning string) {
	h := history{start(t, tb.Config{}), rand.New(rand.NewPCG(seed, 6)), origin()}
	h.define(partitioning)
	for range 2 {
		for range steps {
			h.disturb()
		}
		h.check()
	}
}

func (h *history) define(partitioning string) {
	const (
		// A backfill that has spent its retries is given up, so these never are.
		settings = "SETTINGS max_retries = -1, backoff_max_timeout = 0.2, "
		sound    = " AND NOT throwIf((SELECT count() FROM d.faults) > 0) "
	)
	h.Exec("CREATE TABLE d.faults (x UInt8) ENGINE = Memory", "CREATE TABLE d.log AS d.events")
	h.create("d.hours", yearly+settings+"range_column = 'hour', align = '1 HOUR', lookback = '6 HOUR', "+clocked+" "+partitioning+
		" ORDER BY k AS SELECT toStartOfHour(ts) AS hour, k, sum(n) AS n FROM d.events WHERE"+inRange+sound+"GROUP BY hour, k")
	h.create("d.days", " REFRESH DEPENDS ON d.hours "+settings+"range_column = 'day' PARTITION BY toYYYYMM(day) ORDER BY k"+
		" AS SELECT toDate(hour) AS day, k, sum(n) AS n FROM d.hours WHERE hour >= refresh_from() AND hour < refresh_to()"+sound+"GROUP BY day, k")
	h.create("d.copy", yearly+settings+"start_from = '2024-02-03', max_step = '12 HOUR', "+clocked+
		" APPEND PARTITION BY k ORDER BY ts AS SELECT * FROM d.log WHERE"+inRange+sound)
}

func (h *history) within(d time.Duration) time.Duration {
	return time.Duration(h.random.Int64N(int64(d))).Truncate(time.Second)
}

func (h *history) insert(table string, at time.Time) {
	h.Direct.Exec(fmt.Sprintf("INSERT INTO %s SELECT %d, %d, %d", table, at.Unix(), h.random.IntN(4), 1+h.random.IntN(1000)))
}

func (h *history) disturb() {
	// Past lookback, a change needs a backfill.
	old := origin().Add(-time.Second - h.within(6*24*time.Hour))
	switch n := h.random.IntN(20); {
	case n < 6:
		h.advance()
		h.Exec("SYSTEM REFRESH VIEW d.hours", "SYSTEM REFRESH VIEW d.copy")
	case n < 9:
		h.insert("d.events", h.now.Add(-h.within(6*time.Hour)))
		h.Exec("SYSTEM REFRESH VIEW d.hours")
	case n < 12:
		h.insert("d.events", old)
		h.backfill("d.hours", old.Format(time.DateTime), old.Add(time.Second).Format(time.DateTime))
	case n < 15:
		until := old.Add(time.Second + h.within(30*time.Hour))
		h.Direct.Exec(fmt.Sprintf("DELETE FROM d.events WHERE ts >= %d AND ts < %d", old.Unix(), until.Unix()))
		h.backfill("d.hours", old.Format(time.DateTime), until.Format(time.DateTime))
	case n < 17:
		h.Direct.Exec("INSERT INTO d.faults SELECT 1")
	case n < 19:
		h.Direct.Exec("TRUNCATE TABLE d.faults")
	default:
		h.Proxy.Restart(h.t)
		h.Await("3", "SELECT count() FROM system.view_refreshes")
	}
}

// advance adds rows that are on time, and moves the clock past them.
func (h *history) advance() {
	step := time.Second + h.within(20*time.Hour)
	for _, at := range []time.Time{h.now, h.now.Add(h.within(step))} {
		h.insert("d.events", at)
		h.insert("d.log", at)
	}
	h.now = h.now.Add(step)
	h.clock(h.now.Format(time.DateTime))
}

func (h *history) check() {
	h.Direct.Exec("TRUNCATE TABLE d.faults")
	h.advance()
	for _, name := range []string{"d.hours", "d.days", "d.copy"} {
		_ = h.Try("SYSTEM WAIT VIEW " + name) // for an attempt that saw the fault
		h.Refresh(name)
		h.watermark(name, h.now.Format(time.DateTime))
	}
	h.same("SELECT * FROM d.hours", fmt.Sprintf("SELECT toStartOfHour(ts) AS hour, k, sum(n) FROM d.events WHERE ts < %d GROUP BY hour, k", h.now.Unix()))
	h.current("d.days")
	h.same("SELECT * FROM d.copy", "SELECT * FROM d.log")
}
