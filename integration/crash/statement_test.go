package crash

import (
	"fmt"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

const (
	mv     = "CREATE MATERIALIZED VIEW "
	yearly = " REFRESH EVERY 100 YEAR "
)

// fault is what happens at a statement.
type fault string

const (
	cutConnection fault = "cut"
	killProxy     fault = "kill-proxy"
	killServer    fault = "kill-server"
)

// rig is a stack whose proxy reaches the server over a wire.
type rig struct {
	ground
	t     *testing.T
	wire  *wire
	fault fault
	round int
	only  func() bool // says whether a statement may be struck
}

func newRig(t *testing.T, s site, f fault) *rig {
	t.Helper()
	r := &rig{ground: s.start(t), t: t, fault: f, only: func() bool { return true }}
	r.wire = newWire(t, r.servers...)
	r.Proxy.Restart(t, r.flags(r.wire.Addrs)...)
	return r
}

// atEachStatement has the fault strike before and after each statement that act
// causes, in turn. check learns whether act was acknowledged.
func (r *rig) atEachStatement(prepare func(), act func(*tb.Client) error, check func(acknowledged bool), wanted ...string) {
	for _, after := range []bool{false, true} {
		struck := map[string]bool{}
		for more := true; more; {
			r.round++
			prepare()
			isNew := firstNew(struck)
			disarm := r.wire.arm(func(statement string) bool { return r.only() && isNew(statement) }, after,
				map[fault]func(){cutConnection: func() {}, killProxy: r.Proxy.Kill, killServer: r.Server.Kill}[r.fault])
			err := act(r.Client)
			statement := disarm()
			if more = statement != ""; !more {
				require.NoError(r.t, err)
			} else {
				r.t.Logf("struck (after: %v) at %.150s: %v", after, statement, err)
				r.revive()
			}
			check(err == nil)
		}
		for _, text := range wanted {
			require.Contains(r.t, fmt.Sprint(struck), text, "no fault struck at this statement")
		}
	}
}

var varying = regexp.MustCompile(`VALUES.*|'[^']*'?|[0-9a-f]{8}[0-9a-f-]*|\d+|` + "`")

// firstNew picks the first statement that has not been struck. Statements are told
// apart by their form and by how often it has come, since their order varies.
func firstNew(struck map[string]bool) func(string) bool {
	counts := map[string]int{}
	return func(statement string) bool {
		form := fmt.Sprintf("%.120s", varying.ReplaceAllString(statement, ""))
		counts[form]++
		key := fmt.Sprint(form, min(counts[form], 3))
		defer func() { struck[key] = true }()
		return !struck[key]
	}
}

func (r *rig) revive() {
	switch r.fault {
	case killProxy:
		r.Proxy.Restart(r.t, r.flags(r.wire.Addrs)...)
	case killServer:
		r.Server.Restart(r.t)
		r.Direct = tb.Connect(r.t, r.Server.Addr)
	}
	r.Client = r.As("default")
	r.Await("1", "SELECT count() >= 0 FROM system.view_refresh_log")
}

// publishing describes one way to publish. Before each refresh the source gets
// three rows that carry the round's number, and loses all others.
type publishing struct {
	setup     []string
	view      string
	statement string // that publishes
	keepsOld  bool
}

func publishings(g ground) map[string]publishing {
	const (
		query = " EMPTY AS SELECT ts, round, part FROM d.events"
		keys  = "PARTITION BY part ORDER BY ts"
	)
	own, target := g.engine("v")+keys, "CREATE TABLE "+g.name("t")+" (ts DateTime, round UInt32, part UInt8)"+g.engine("t")+keys
	replaces := map[site]string{current: "EXCHANGE", old: "RENAME TABLE", replicas: "REPLACE PARTITION", oldReplicas: "REPLACE PARTITION"}[g.site]
	appends := map[site]string{current: "MOVE PARTITION", old: "INSERT INTO d.v", replicas: "passage", oldReplicas: "INSERT INTO d.v"}[g.site]
	feeds := "passage"
	if g.Server.Version.Before(tb.LTS) {
		feeds = "INSERT INTO d.t"
	}
	return map[string]publishing{
		"replace": {view: own + query, statement: replaces},
		"to":      {setup: []string{target}, view: "TO d.t" + query, statement: replaces},
		"append":  {view: "APPEND" + own + query, statement: appends, keepsOld: true},
		"append-feeding": {
			setup: []string{target, mv + "d.fed ORDER BY ts AS SELECT ts FROM d.t"},
			view:  "APPEND TO d.t" + query, statement: feeds, keepsOld: true,
		},
		"upsert": { // each round moves the three keys to other partitions
			view: "SETTINGS unique_key = 'id', lookback = '1 DAY', start_from = '2001-01-01'" + own +
				" EMPTY AS SELECT ts, round, part, (part + 4 - round % 4) % 4 + 1 AS id FROM d.events WHERE ts >= refresh_from() AND ts < refresh_to()",
			statement: map[bool]string{true: "EXCHANGE", false: "REPLACE PARTITION"}[g.site == current],
		},
		"range": {
			view:      "SETTINGS range_column = 'ts', lookback = '1 DAY', start_from = '2001-01-01'" + own + query + " WHERE ts >= refresh_from() AND ts < refresh_to()",
			statement: map[bool]string{true: "EXCHANGE", false: "REPLACE PARTITION"}[g.site == current],
		},
	}
}

func testPublishing(t *testing.T, s site, f fault, names ...string) {
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, s, f)
			p := publishings(r.ground)[name]
			r.Exec("CREATE TABLE " + r.name("events") + " (ts DateTime, round UInt32, part UInt8)" + r.engine("events") + "ORDER BY ts")
			r.Exec(append(p.setup, mv+r.name("v")+yearly+p.view)...)
			const outside = "SELECT count() FROM d.v WHERE round = 0"
			if name == "range" || name == "upsert" {
				r.Exec("INSERT INTO d.v (ts, round, part) SELECT toDateTime('2000-01-01 00:00:00'), 0, number FROM numbers(4)")
			}
			kept := r.Text(outside)
			var requested bool
			r.atEachStatement(func() {
				r.Direct.Exec("TRUNCATE TABLE d.events", fmt.Sprintf("INSERT INTO d.events SELECT now() - 60, %d, (number + %[1]d) %% 4 FROM numbers(3)", r.round))
				for _, server := range r.servers[1:] {
					tb.Connect(t, server.Addr).Await("3", fmt.Sprintf("SELECT sum(if(round = %d, 1, 100)) FROM d.events", r.round))
				}
			}, func(c *tb.Client) error {
				err := c.Try("SYSTEM REFRESH VIEW d.v")
				if requested = err == nil; requested {
					err = c.Try("SYSTEM WAIT VIEW d.v")
				}
				return err
			}, func(bool) {
				r.Exec("SYSTEM WAIT VIEW d.v")
				r.Await("0", "SELECT count() FROM system.replicas WHERE table = 'v' AND (queue_size > merges_in_queue OR log_pointer <= log_max_index AND log_pointer > 0)")
				latest := "SELECT count() FROM d.v WHERE round = " + strconv.Itoa(r.round)
				if !requested && r.Text(latest) == "0" {
					r.Refresh("d.v")
				}
				r.Is("3", latest)
				rounds := 1
				if p.keepsOld {
					rounds = r.round
				}
				r.Is(strconv.Itoa(3*rounds), "SELECT count() FROM d.v WHERE round > 0")
				if r.Is(kept, outside); name == "append-feeding" {
					r.Is(strconv.Itoa(3*rounds), "SELECT count() FROM d.fed")
				}
				r.Is(strconv.Itoa(r.round), "SELECT count() FROM system.view_refresh_log WHERE outcome = 'Success'")
			}, p.statement, "INSERT INTO chrefresh_stage_.", ".state")
			r.awaitNoStage(t)
		})
	}
}

// change is a statement, and two queries on what came of it.
type change struct {
	setup, statement string
	// The query gives before or after: nothing between them.
	query, before, after string
}

func changes(s site) map[string]change {
	create := mv + "d.v" + yearly + map[site]string{current: "SETTINGS keep_versions = 1 "}[s] + "AS SELECT count() AS n FROM d.src"
	const (
		names = "SELECT groupArrayIf(name, ours), groupArrayIf(name, NOT ours) FROM (SELECT view AS name, 1 AS ours FROM system.view_refreshes " +
			"UNION ALL SELECT name, 0 FROM system.tables WHERE database = 'd' AND name IN ('v', 'w'))"
		query = "SELECT as_select LIKE '%max(x)%' FROM system.tables WHERE database = 'd' AND name = 'v'"
	)
	return map[string]change{
		"create":  {"", create, names, "[] []", "[v] [v]"},
		"drop":    {create, "DROP VIEW d.v", names, "[v] [v]", "[] []"},
		"rename":  {create, "RENAME TABLE d.v TO d.w", names, "[v] [v]", "[w] [w]"},
		"detach":  {create, "DETACH TABLE d.v PERMANENTLY", names, "[v] [v]", "[] []"},
		"modify":  {create, "ALTER TABLE d.v MODIFY QUERY SELECT max(x) AS m FROM d.src", query, "0", "1"},
		"replace": {create, "CREATE OR REPLACE MATERIALIZED VIEW d.v" + yearly + "AS SELECT max(x) AS m FROM d.src", query, "0", "1"},
		"replace-to": {
			mv + "d.v" + yearly + "TO d.src AS SELECT x FROM d.src", "CREATE OR REPLACE MATERIALIZED VIEW d.v" + yearly + "TO d.src AS SELECT max(x) AS x FROM d.src",
			"SELECT (" + query + "), (SELECT count() FROM system.tables WHERE database = 'd')", "0 2", "1 2",
		},
		"rollback": {create, "SELECT chrefresh_rollback('d.v')", "SELECT n, (SELECT status FROM system.view_refreshes) FROM d.v", "4 Scheduled", "3 Disabled"},
	}
}

func testChanges(t *testing.T, s site, f fault, names ...string) {
	for _, name := range names {
		c := changes(s)[name]
		t.Run(name, func(t *testing.T) {
			r := newRig(t, s, f)
			r.atEachStatement(func() {
				r.Exec("DROP DATABASE d", "CREATE DATABASE d", "CREATE TABLE d.src ENGINE = MergeTree ORDER BY x AS SELECT number AS x FROM numbers(3)")
				if c.setup != "" {
					r.Exec(c.setup, "SYSTEM WAIT VIEW d.v")
				}
				if name == "rollback" {
					r.Exec("INSERT INTO d.src SELECT 9")
					r.Refresh("d.v")
				}
			}, func(client *tb.Client) error {
				return client.Try(c.statement)
			}, func(acknowledged bool) {
				r.Direct.Await("0", "SELECT count() FROM chrefresh.state FINAL WHERE kind = 'change' AND NOT deleted")
				// The kill may have come before the setup's refresh was stored, which is then recovered.
				r.Await("0", "SELECT count() FROM system.view_refreshes WHERE status = 'Running'")
				if acknowledged {
					r.Is(c.after, c.query)
				} else {
					require.Contains(t, []string{c.before, c.after}, r.Text(c.query))
				}
				if view := r.Text("SELECT view FROM system.view_refreshes"); view != "" {
					r.Refresh("d." + view)
				}
			}, ".state")
			r.Exec("DROP DATABASE d")
			r.Direct.Await("0", tb.Staged)
		})
	}
}

func TestACutAtEachStatementOfARefresh(t *testing.T) {
	testPublishing(t, current, cutConnection, "append")
}

func TestACutAtEachStatementOfAChange(t *testing.T) {
	testChanges(t, current, cutConnection, "create")
}
