package crash

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

const chaosWrite = "INSERT INTO d.events SELECT now() - rand() % 30, number FROM numbers(3)"

func (g ground) views(now string, shared bool) []string {
	period := "1"
	head := func(name, settings string) string {
		return mv + g.name(name) + " REFRESH EVERY " + period + " SECOND SETTINGS max_retries = -1, backoff_max_timeout = 0.5" + settings + g.engine(name)
	}
	halves := "PARTITION BY n % 2 "
	if g.site == replicas { // there only each partition is atomic
		halves = ""
	}
	const seconds = "AS SELECT refresh_from() + arrayJoin(range(toUInt64(refresh_to() - refresh_from()))) AS second"
	since := ", start_from = '" + now + "'"
	views := []string{
		"CREATE TABLE " + g.name("events") + " (ts DateTime, n UInt64)" + g.engine("events") + "ORDER BY ts",
		"CREATE TABLE " + g.name("sink") + " (x UInt8)" + g.engine("sink") + "ORDER BY x",
		head("slots", ", catch_up = 1 APPEND") + "PARTITION BY part ORDER BY slot AS SELECT refresh_time() AS slot, number AS part FROM numbers(3)",
		head("seconds", since+" APPEND") + "ORDER BY second " + seconds,
		head("whole", "") + halves + "ORDER BY n AS SELECT number AS n, refresh_time() AS slot FROM numbers(100)",
	}
	period = "3" // or two cores could not keep up
	views = append(views,
		head("ranged", ", range_column = 'ts', lookback = '2 MINUTE'")+"PARTITION BY toStartOfMinute(ts) ORDER BY ts "+
			"AS SELECT ts, count() AS n FROM d.events WHERE ts >= refresh_from() AND ts < refresh_to() GROUP BY ts")
	if !shared {
		return views
	}
	// Others write to these. Their rows have an id, and lie before any range.
	const columns = " (second DateTime, id UInt64) "
	return append(views,
		head("automatic", ", refresh_mode = 'auto'")+"ORDER BY ts AS SELECT ts, count() AS n FROM d.events GROUP BY ts",
		head("copy", "")+"ORDER BY x AS SELECT x FROM d.src",
		head("swapped", since+", range_column = 'second'")+"ORDER BY second "+seconds+", toUInt64(0) AS id",
		head("daily", since+", range_column = 'day'")+"PARTITION BY day ORDER BY id AS SELECT toDate(refresh_to() - 1) AS day, refresh_to() AS second, toUInt64(0) AS id",
		head("moved", since+" APPEND")+"ORDER BY second "+seconds+", toUInt64(0) AS id",
		"CREATE TABLE d.fed"+columns+"ORDER BY second", "CREATE TABLE d.feeder"+columns+"ORDER BY second", mv+"d.pipe TO d.fed AS SELECT * FROM d.feeder",
		strings.TrimSuffix(head("feeding", since+" APPEND TO d.feeder "), g.engine(""))+seconds)
}

// history is what clients saw during the faults.
type history struct {
	mu                  sync.Mutex
	broken              []string
	latest              string
	reads, acknowledged int
	// statuses has the possible ones of each view that a client made. "" is dropped.
	statuses map[string][]string
	ended    map[string]time.Time
	doubted  time.Time // when the store last lost a write

	// Each of these has one goroutine.
	ids, stops int
	written    []int
}

func (h *history) read(c *tb.Client) {
	text, err := c.TryText("SELECT count(), uniqExact(slot), toUInt32(max(slot)) FROM d.whole")
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case tb.Code(err) < 0, h.latest == "" && text == "0 0 0": // the server is down, or the view is new
	case err != nil, text[:min(6, len(text))] != "100 1 ", text < h.latest:
		h.broken = append(h.broken, fmt.Sprintf("a reader sees one whole result, and never an older one: %q after %q (%v)", text, h.latest, err))
	default:
		h.latest = text
		h.reads++
	}
}

// command takes a new view through some statements, up to the first that is not
// acknowledged.
func (h *history) command(c *tb.Client, g ground, n int) {
	name, began := fmt.Sprintf("u%d", n), time.Now()
	storage := "ENGINE = Memory"
	if g.site == replicas {
		storage = "APPEND TO d.sink"
	}
	steps := [][2]string{
		{mv + g.name(name) + yearly + storage + " EMPTY AS SELECT 1 AS x", "Scheduled"},
		{"SYSTEM STOP VIEW d." + name, "Disabled"},
		{"DROP VIEW " + g.name(name), ""},
	}
	possible, acknowledged := []string{""}, 0
	for _, step := range steps[:min(3, 1+n%8)] {
		if c.Try(step[0]) != nil {
			possible = append(possible, step[1])
			break
		}
		possible, acknowledged = []string{step[1]}, acknowledged+1
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.statuses == nil {
		h.statuses, h.ended = map[string][]string{}, map[string]time.Time{}
	}
	if h.acknowledged += acknowledged; began.After(h.doubted) {
		h.statuses[name], h.ended[name] = possible, time.Now()
	}
}

// forgetRecent is for a store that has lost its last write, and with it perhaps a statement.
func (h *history) forgetRecent() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.doubted = time.Now()
	maps.DeleteFunc(h.statuses, func(name string, _ []string) bool { return time.Since(h.ended[name]) < time.Minute })
}

// check lets the views catch up, and gives the promises that were broken.
func (c *chaos) check() []string {
	c.Direct = tb.Connect(c.t, c.Server.Addr)
	client := tb.Connect(c.t, c.proxies[0].Addr)
	c.Direct.Await("0", "SELECT count() FROM chrefresh.state FINAL WHERE kind = 'change' AND NOT deleted")
	now := c.Direct.Text("SELECT toUInt32(now())")
	require.EventuallyWithT(c.t, func(t *assert.CollectT) {
		c.history.operate(client)
		behind, err := client.TryText("SELECT view, status, reason FROM system.view_refreshes WHERE watermark <= " + now +
			" OR view = 'automatic' AND view NOT IN (SELECT view FROM system.view_refresh_log WHERE outcome IN ('Success', 'Skipped') AND start_time > toDateTime(" + now + " + 1))" +
			" OR view = 'slots' AND (SELECT max(slot) <= " + now + " FROM d.slots) OR status = 'Disabled' AND view NOT LIKE 'u%'")
		assert.NoError(t, err)
		assert.Empty(t, behind)
	}, tb.Timeout, 100*time.Millisecond)

	broken := c.history.broken
	statuses, tables := map[string]string{}, strings.Fields(c.Direct.Text("SHOW TABLES FROM d"))
	for line := range strings.SplitSeq(client.Text("SELECT view, status FROM system.view_refreshes"), "\n") {
		name, status, _ := strings.Cut(line, " ")
		statuses[name] = status
	}
	for name, possible := range c.history.statuses {
		status := statuses[name]
		if hasTable := slices.Contains(tables, name); !slices.Contains(possible, status) || hasTable != (status != "") {
			broken = append(broken, fmt.Sprintf("an acknowledged statement is kept: %s is %q, not one of %q (table: %v)", name, status, possible, hasTable))
		}
	}
	client.Exec("SYSTEM STOP VIEWS")
	client.Await("0", "SELECT count() FROM system.view_refreshes WHERE status = 'Running'")
	for _, server := range c.servers {
		direct := tb.Connect(c.t, server.Addr)
		direct.Await("0", "SELECT count() FROM system.replicas WHERE queue_size > merges_in_queue OR log_pointer <= log_max_index AND log_pointer > 0")
		promises := map[string]string{
			"each slot is published once":       "SELECT uniqExact(slot, part) = 3 * (max(slot) - min(slot) + 1) AND count() = uniqExact(slot, part) FROM d.slots",
			"ranges leave no gap and no double": "SELECT uniqExact(second) = max(second) - min(second) + 1 AND count() = uniqExact(second) FROM d.seconds",
			"a range view equals a full recompute": "SELECT count() = 0 FROM (SELECT ts FROM (SELECT ts, toInt64(n) AS n, 1 AS row FROM d.ranged " +
				"UNION ALL SELECT ts, toInt64(-1), 0 FROM d.events) GROUP BY ts HAVING sum(n) != 0 OR sum(row) != 1)",
		}
		if c.shared {
			maps.Copy(promises, c.history.checkShared())
			promises["an automatic view equals a full recompute"] = strings.Replace(promises["a range view equals a full recompute"], "d.ranged", "d.automatic", 1)
		}
		for promise, holds := range promises {
			if direct.Text(holds) != "1" {
				broken = append(broken, promise)
				c.t.Log(client.Text("SELECT view, scheduled_time, range_from, range_to, outcome, reason, exception FROM system.view_refresh_log " +
					"WHERE outcome != 'Success' AND reason NOT LIKE '%runs again%' AND reason NOT LIKE '%no new range%' ORDER BY finish_time"))
			}
		}
	}
	if client.Text("SELECT count() = (SELECT uniqExact(slot) FROM d.slots) AND count() = uniqExact(scheduled_time) "+
		"FROM system.view_refresh_log WHERE view = 'slots' AND outcome = 'Success'") != "1" {
		broken = append(broken, "the log has each slot's success once")
	}
	if len(broken) == 0 {
		c.awaitNoStage(c.t)
	}
	return broken
}
