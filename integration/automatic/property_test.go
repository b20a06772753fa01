package automatic

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

//nolint:gochecknoglobals // flags
var (
	firstSeed   = flag.Uint64("seed", 1, "the first seed")
	comparisons = flag.Int("comparisons", 60, "how many to make")
)

func TestRandomQueriesAndChanges(t *testing.T) {
	testRandom(t, tb.AtLeast(tb.LTS), *firstSeed, *comparisons)
}

// history is one seed's views, on tables that earlier seeds have changed.
type history struct {
	*bed
	random *rand.Rand
	views  []generated
	steps  []string
	did    map[string]int
}

func testRandom(t *testing.T, v tb.Version, seed uint64, comparisons int) {
	const views, steps = 6, 40
	b, did := startBed(t, v), map[string]int{}
	b.Direct.Exec("ALTER TABLE d.e MODIFY TTL ts + INTERVAL 1 DAY WHERE amount = 500"+wait, "ALTER TABLE d.e MODIFY SETTING merge_with_ttl_timeout = 1000000, max_number_of_merges_with_ttl_in_pool = 0",
		"CREATE TABLE d.twin AS d.e", "INSERT INTO d.twin "+events(600, 0, 90, 3), "CREATE VIEW d.all_events AS SELECT * FROM d.e")
	for ; comparisons > 0; seed++ {
		h := &history{bed: b, random: rand.New(rand.NewPCG(seed, 0)), did: did, steps: []string{fmt.Sprint("seed ", seed)}}
		for i := range views - 1 {
			h.add(generate(h.random, fmt.Sprint("d.v", i)))
		}
		h.add(generated{name: "d.child", storage: "ORDER BY n", query: "SELECT k, sum(p.n) * 2 AS n FROM d.v0 AS p GROUP BY k"})
		for step := 0; step < steps && comparisons > 0; step++ {
			h.step()
			comparisons -= views
		}
		for _, view := range h.views {
			b.Exec("DROP VIEW " + view.name)
		}
	}
	t.Log(did)
	require.Positive(t, did["Partial"])
}

func (h *history) add(view generated) {
	h.define(view.name, view.storage, view.query)
	h.views = append(h.views, view)
}

func (h *history) apply(c change) {
	for _, statement := range c.statements {
		// The embedded server takes no policies.
		if err := h.Direct.Try(statement); err != nil && (!strings.Contains(statement, "POLICY") || h.Server.Version.IsStandalone()) {
			h.t.Errorf("%s: %v", statement, err)
		}
	}
	h.steps = append(h.steps, c.statements...)
}

func (h *history) request() {
	for _, view := range h.views[:len(h.views)-1] {
		h.Exec("SYSTEM REFRESH VIEW " + view.name)
	}
}

// disturb has changes, or a kill, fall into refreshes. Its pauses are part of the fault.
func (h *history) disturb() {
	changes := []change{randomChange(h.random, h.views), randomChange(h.random, h.views), randomChange(h.random, h.views)}
	pause, kills := time.Duration(h.random.IntN(150))*time.Millisecond, h.random.IntN(4) == 0
	h.steps = append(h.steps, fmt.Sprint("during a refresh, with a kill: ", kills))
	var writer sync.WaitGroup
	writer.Go(func() {
		for _, c := range changes {
			h.apply(c)
			time.Sleep(pause)
		}
	})
	h.request()
	if kills {
		time.Sleep(2 * pause)
		h.Proxy.Restart(h.t)
		h.Client, h.team = h.As("default"), h.As("team")
	}
	writer.Wait()
	for _, view := range h.views {
		_ = h.Try("SYSTEM WAIT VIEW " + view.name) // a table may have been detached
	}
}

func (h *history) step() {
	var c change
	if h.random.IntN(4) == 0 {
		h.disturb()
	} else {
		c = randomChange(h.random, h.views)
		h.apply(c)
	}
	h.Direct.Await("0", "SELECT count() FROM system.mutations WHERE NOT is_done AND database = 'd'")
	// A merge that removes rows must not come between a refresh and its comparison.
	h.Direct.Exec("SYSTEM STOP MERGES d.e")
	h.request()
	for _, view := range h.views[:len(h.views)-1] {
		require.NoError(h.t, h.Try("SYSTEM WAIT VIEW "+view.name), "%s\n%s", view.query, h.told())
	}
	h.Refresh("d.child")
	attempts := h.Text("SELECT argMax(if(outcome = 'Success', mode, outcome) || ' ' || reason, finish_time) FROM system.view_refresh_log WHERE view NOT LIKE '%dropped%' GROUP BY view ORDER BY view = 'child', view")
	for i, view := range h.views {
		attempt := strings.Split(attempts, "\n")[i]
		require.Equal(h.t, h.team.Text(contents("("+view.query+")")), h.Direct.Text(contents(view.name)), "%s\n%s\n%s", view.query, attempt, h.told())
		did, _, _ := strings.Cut(attempt, " ")
		if h.did[did]++; slices.Contains(view.keyed, c.table) {
			require.NotEqual(h.t, "Full", did, "%s\n%s\n%s", view.query, attempt, h.told())
		}
	}
	h.Direct.Exec("SYSTEM START MERGES d.e")
}

func (h *history) told() string {
	return h.steps[0] + ", after\n" + strings.Join(h.steps[max(1, len(h.steps)-12):], "\n")
}
