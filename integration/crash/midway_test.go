package crash

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

// killMidway kills the server as soon as a new part of d.v shows on its disk, until that has torn
// the statement. The query torn says so, before chrefresh has seen the server again.
func (r *rig) killMidway(torn func() string, check func()) {
	dir := r.Direct.Text("SELECT data_paths[1] FROM system.tables WHERE database = 'd' AND name = 'v'")
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(r.Server.Dir(), dir)
	}
	parts := func() []string {
		found, err := filepath.Glob(filepath.Join(dir, "[0-9]*"))
		require.NoError(r.t, err)
		return found
	}
	for tears := 0; tears < *kills; {
		r.round++
		require.Less(r.t, r.round, 40**kills, "no kill tears the statement")
		before, began := parts(), time.Now()
		r.Exec("SYSTEM REFRESH VIEW d.v")
		for !slices.ContainsFunc(parts(), func(part string) bool { return !slices.Contains(before, part) }) {
			require.Less(r.t, time.Since(began), tb.Timeout)
		}
		r.Server.Kill()
		r.wire.partition()
		r.Server.Restart(r.t)
		if r.Direct = tb.Connect(r.t, r.Server.Addr); r.Direct.Text(torn()) == "1" {
			tears++
		}
		r.wire.heal()
		r.revive()
		r.Exec("SYSTEM WAIT VIEW d.v")
		check()
		r.Direct.Await("0", tb.Staged)
	}
}

// The server puts a part into its new table before it takes it out of the old.
func TestAKillInsideAMoveDoublesNothing(t *testing.T) {
	r := newRig(t, current, cutConnection)
	r.Exec(mv + "d.v" + yearly + "APPEND PARTITION BY n % 10 ORDER BY n EMPTY AS SELECT number AS n FROM numbers(80) " +
		"SETTINGS max_block_size = 20, min_insert_block_size_rows = 20")
	r.Direct.Exec("ALTER TABLE d.v MODIFY SETTING max_bytes_to_merge_at_max_space_in_pool = 0") // or a merge would pass for the move
	r.killMidway(func() string {
		return fmt.Sprintf("SELECT sum(rows) > %d FROM system.parts WHERE active AND (table = 'v' OR database LIKE 'chrefresh\\_stage%%')", 80*r.round)
	}, func() {
		r.Is(fmt.Sprintf("80 [%d]", r.round), "SELECT count(), groupUniqArray(c) FROM (SELECT count() AS c FROM d.v GROUP BY n)")
	})
}

// It also adds a partition's new parts before it removes the old.
func TestAKillInsideAReplaceDoublesNothing(t *testing.T) {
	r := newRig(t, current, cutConnection)
	r.Exec(mv+"d.v"+yearly+"SETTINGS range_column = 'ts', start_from = '2001-01-01', lookback = '1 DAY' PARTITION BY n ORDER BY n "+
		"AS SELECT toDateTime(refresh_to() - 60) AS ts, number AS n FROM numbers(20)", "SYSTEM WAIT VIEW d.v",
		"INSERT INTO d.v SELECT '2000-01-01', number FROM numbers(21)", "ALTER TABLE d.v DETACH PARTITION 20") // so it is not swapped
	r.killMidway(func() string { return "SELECT count() > 40 FROM d.v" }, func() {
		r.Is("20 20", "SELECT countIf(ts < '2001-01-01'), countIf(ts > '2001-01-01') FROM d.v")
	})
}

// Some servers only mark the replaced parts, and would load them again.
func TestAKillRightAfterAReplaceDoublesNothing(t *testing.T) {
	r := newRig(t, current, cutConnection)
	r.Exec(mv+"d.v"+yearly+"SETTINGS range_column = 'ts', start_from = '2001-01-01', lookback = '1 DAY' PARTITION BY n ORDER BY n "+
		"AS SELECT toDateTime(refresh_to() - 60) AS ts, number AS n FROM numbers(5)", "SYSTEM WAIT VIEW d.v", "ALTER TABLE d.v DETACH PARTITION 4",
		"SYSTEM REFRESH VIEW d.v", "SYSTEM WAIT VIEW d.v")
	r.Server.Kill()
	r.Server.Restart(t)
	tb.Connect(t, r.Server.Addr).Is("5", "SELECT count() FROM d.v")
}
