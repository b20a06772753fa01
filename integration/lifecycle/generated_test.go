package lifecycle

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

var seeds = flag.Uint64("seeds", 3, "how many random histories to compare with the built-in") //nolint:gochecknoglobals // a flag

const historyLength = 40

// generator makes statements about a few names, so that they meet views, plain
// tables and nothing. It steers clear of the listed differences.
type generator struct{ *rand.Rand }

func (g generator) pick(options ...string) string { return options[g.IntN(len(options))] }

func (g generator) name() string { return g.pick("d.a", "d.b", "d.c") }

// clause has the same next slot in every form, so no refresh comes unasked.
func (g generator) clause() string {
	return "REFRESH " + g.pick("EVERY 50 YEAR", "every 200 quarters", "EVERY 600 MONTH RANDOMIZE FOR 90 MINUTE") +
		" SETTINGS refresh_retries = 0" + g.pick("", ", refresh_retry_max_backoff_ms = 5")
}

func (g generator) query() string {
	return fmt.Sprintf(g.pick(
		"SELECT toUInt64(x + %d) AS x FROM d.src",
		"select sum(x) * %d x /* all */ from `d`.src",
		"WITH %d AS n SELECT x FROM d.src WHERE x > n",
		"SELECT x FROM d.src UNION ALL SELECT toUInt64(%d)",
	), g.IntN(4))
}

func (g generator) definition() string {
	return g.clause() + g.pick("", "", " APPEND") + g.pick("", " ORDER BY x", " ENGINE = Memory", " (x UInt64) ENGINE = Log", " TO d.t")
}

func (g generator) action() string {
	return g.pick("MODIFY QUERY "+g.query(), "MODIFY "+g.clause(), "MODIFY "+g.clause()+" APPEND", "MODIFY QUERY SELECT x FROM d.missing")
}

// steps gives one thing that a user does to a name.
func (g generator) steps(name string) []string {
	wait, comment := "SYSTEM WAIT VIEW "+name, fmt.Sprintf("COMMENT 'c%d'", g.IntN(3))
	options := [][]string{
		{"CREATE MV " + g.pick("", "IF NOT EXISTS ") + name + " " + g.definition() + g.pick("", " EMPTY") + " AS " + g.query(), wait},
		{"CREATE MV " + name + " " + g.definition() + " " + comment + " AS " + g.query(), wait},
		{"DROP TABLE IF EXISTS " + name, "CREATE OR REPLACE MV " + name + " " + g.definition() + " AS " + g.query(), wait},
		{"CREATE " + g.pick("", "OR REPLACE ") + "TABLE " + name + " (x UInt64) ORDER BY x"},
		{"ALTER TABLE " + name + " " + g.action()},
		{"ALTER TABLE " + name + " (" + g.action() + "), (MODIFY " + comment + ")"},
		{"RENAME TABLE " + name + " TO " + g.name()},
		{"EXCHANGE TABLES " + name + " AND " + g.name()},
		{"DROP " + g.pick("VIEW ", "TABLE ") + g.pick("", "IF EXISTS ") + name + g.pick("", " SYNC")},
		{"TRUNCATE TABLE " + name},
		{fmt.Sprintf("INSERT INTO %s SELECT %d", g.pick(name, "d.src"), g.IntN(100))},
		{"SYSTEM REFRESH VIEW " + name, wait},
		{"SYSTEM REFRESH VIEW " + name, wait},
	}
	return options[g.IntN(len(options))]
}

func TestRandomHistoriesAgainstTheBuiltIn(t *testing.T) {
	p, outcomes := startPair(t, tb.AtLeast(tb.Embedded)), map[string]int{}
	for seed := range *seeds {
		p.reset()
		g, history := generator{rand.New(rand.NewPCG(seed, 0))}, []string(nil)
		for range historyLength {
			name := g.name()
			steps := g.steps(name)
			history = append(history, steps...)
			for _, step := range append(steps, "SHOW CREATE "+name, rows(name),
				"SELECT view, exception != '', last_success_time IS NULL, ("+rows("d.t")+") FROM system.view_refreshes ORDER BY view") {
				builtIn, ours := p.run(step)
				require.Equal(t, builtIn, ours, "%s\nwith seed %d, after:\n%s", step, seed, strings.Join(history, "\n"))
				outcomes[ours]++
			}
		}
	}
	require.Greater(t, outcomes["ok"], int(*seeds)*historyLength/2, "most statements fail, so little is compared")
}
