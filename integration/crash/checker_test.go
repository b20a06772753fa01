package crash

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

const chaosWrite = "INSERT INTO d.events SETTINGS distributed_foreground_insert = 1 SELECT now() - rand() % 30, number FROM numbers(3)"

// period is that of the quickest views, in seconds. Two cores could not keep up with less.
func (g ground) period() int {
	return cmp.Or(map[site]int{replicas: 3, shards: 6, database: 8}[g.site], 1)
}

func (g ground) views(now string, shared bool) (views []string) {
	period := g.period()
	head := func(name, settings string) string {
		return fmt.Sprint(mv, g.name(name), " REFRESH EVERY ", period, " SECOND SETTINGS max_retries = -1, backoff_max_timeout = 0.5", settings, g.engine(name))
	}
	add := func(name, settings, columns, clauses, key, query string) {
		if g.site.isDistributed() {
			views = append(append(views, g.table(name+"_all", columns, clauses, key)...), strings.TrimSuffix(head(name, settings+" TO d."+name+"_all"), g.engine(name))+" "+query)
		} else {
			views = append(views, head(name, settings)+clauses+" "+query)
		}
	}
	halves := "PARTITION BY n % 2 "
	if g.site.isCluster() && g.site != database { // there only each partition is atomic
		halves = ""
	}
	const (
		seconds = "AS SELECT refresh_from() + arrayJoin(range(toUInt64(refresh_to() - refresh_from()))) AS second"
		counts  = "AS SELECT ts, count() AS n FROM d.events WHERE ts >= refresh_from() AND ts < refresh_to() GROUP BY ts"
		counted = "ts DateTime, n UInt64"
	)
	since := ", start_from = '" + now + "'"
	views = slices.Concat(g.table("events", counted, "ORDER BY ts", "toUInt32(ts)"), g.table("sink", "x UInt8", "ORDER BY x", "x"))
	add("slots", ", catch_up = 1 APPEND", "slot DateTime, part UInt64", "PARTITION BY part ORDER BY slot", "rand()", "AS SELECT refresh_time() AS slot, number AS part FROM numbers(3)")
	add("seconds", since+" APPEND", "second DateTime", "ORDER BY second", "toUInt32(second)", seconds)
	add("whole", "", "n UInt64, slot DateTime", halves+"ORDER BY n", "intDiv(n, 100)", "AS SELECT number AS n, refresh_time() AS slot FROM numbers("+map[bool]string{false: "100", true: "200"}[g.site.isDistributed()]+")")
	period = max(3, 2*period)
	add("ranged", ", range_column = 'ts', lookback = '3 MINUTE'", counted, "PARTITION BY toStartOfMinute(ts) ORDER BY ts", "toUInt32(ts)", counts)
	if g.site != old && g.site != oldReplicas {
		add("automatic", ", refresh_mode = 'auto'", counted, "ORDER BY ts", "toUInt32(ts)", "AS SELECT ts, count() AS n FROM d.events GROUP BY ts")
		add("keyed", ", unique_key = 'ts', lookback = '3 MINUTE'", counted, "ORDER BY ts", "rand()", counts)
	}
	if !shared {
		return views
	}
	// Others write to these. Their rows have an id, and lie before any range.
	const columns = " (second DateTime, id UInt64) "
	return append(views,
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

	// spell is odd while the replica that is read is not live: from a fault until it has caught up.
	spell atomic.Int64

	// Each of these has one goroutine.
	ids, stops int
	written    []int
}

func (h *history) read(c *tb.Client, table string) {
	spell := h.spell.Load()
	text, err := c.TryText("SELECT count(), uniqExact(slot), toUInt32(max(slot)) FROM " + table)
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case spell%2 == 1 || spell != h.spell.Load():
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
	if g.site.isCluster() {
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
	}, tb.Timeout*time.Duration(c.period()), 500*time.Millisecond)

	broken := c.history.broken
	statuses, tables := map[string]string{}, strings.Fields(c.Direct.Text("SHOW TABLES FROM d"))
	for line := range strings.SplitSeq(client.Text("SELECT view, status FROM system.view_refreshes"), "\n") {
		name, status, _ := strings.Cut(line, " ")
		statuses[name] = status
	}
	for name, possible := range c.history.statuses {
		status := statuses[name]
		if hasTable := slices.Contains(tables, name); !slices.Contains(possible, status) || hasTable != (status != "") && (len(possible) == 1 || c.keeper == nil) { // a cluster's queue may run a statement late
			broken = append(broken, fmt.Sprintf("an acknowledged statement is kept: %s is %q, not one of %q (table: %v)", name, status, possible, hasTable))
		}
	}
	client.Exec("SYSTEM STOP VIEWS")
	client.Await("0", "SELECT count() FROM system.view_refreshes WHERE status = 'Running'")
	for _, server := range c.all {
		c.awaitReplica(server)
	}
	for _, server := range c.all {
		direct := tb.Connect(c.t, server.Addr)
		promises := map[string]string{
			"each slot is published once": fmt.Sprintf("WITH toUInt32(slot) %% %d = 0 AS due SELECT countIf(due) = 3 * ((maxIf(slot, due) - minIf(slot, due)) / %[1]d + 1) AND countIf(NOT due) IN (0, 3) AND "+
				"count() = uniqExact(slot, part) FROM d.slots", c.period()), // the first is the time of its creation
			"ranges leave no gap and no double": "SELECT uniqExact(second) = max(second) - min(second) + 1 AND count() = uniqExact(second) FROM d.seconds",
			"a range view equals a full recompute": "SELECT count() = 0 FROM (SELECT ts FROM (SELECT ts, toInt64(n) AS n, materialize(1) AS row FROM d.ranged " +
				"UNION ALL SELECT ts, materialize(toInt64(-1)), materialize(0) FROM d.events) GROUP BY ts HAVING sum(n) != 0 OR sum(row) != 1)",
		}
		if c.shared {
			maps.Copy(promises, c.history.checkShared())
		}
		for _, name := range []string{"automatic", "keyed"} {
			if slices.Contains(tables, name) {
				promises["the view "+name+" equals a full recompute"] = strings.Replace(promises["a range view equals a full recompute"], "d.ranged", "d."+name, 1)
			}
		}
		for promise, holds := range promises {
			if direct.Text(holds) != "1" {
				broken = append(broken, promise)
				c.t.Log(client.Text("SELECT view, scheduled_time, range_from, range_to, outcome, reason, exception FROM system.view_refresh_log " +
					"WHERE outcome != 'Success' AND reason NOT LIKE '%runs again%' AND reason NOT LIKE '%no new range%' ORDER BY finish_time"))
			}
		}
	}
	if c.site == database && client.Try("CREATE TABLE d.last (x UInt8) ENGINE = Null SETTINGS distributed_ddl_task_timeout = 30") != nil {
		broken = append(broken, "every server can run the database's log")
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

// awaitReplica returns once a server has all that the others have.
func (c *chaos) awaitReplica(server *tb.Server) {
	direct := tb.Connect(c.t, server.Addr)
	require.EventuallyWithT(c.t, func(t *assert.CollectT) {
		if c.site == database {
			require.NoError(t, direct.Try("SYSTEM SYNC DATABASE REPLICA d"))
		}
		behind, err := direct.TryText("SELECT table FROM system.replicas WHERE database = 'd' AND (is_readonly OR queue_size > merges_in_queue OR log_pointer <= log_max_index AND log_pointer > 0)")
		assert.NoError(t, err)
		assert.Empty(t, behind)
	}, 2*tb.Timeout, 100*time.Millisecond)
}
