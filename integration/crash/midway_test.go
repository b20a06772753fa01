package crash

import (
	"fmt"
	"strings"
	"testing"
	"time"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

// killMidway kills the server while it runs the statement, at another point each round.
func (r *rig) killMidway(statement string, check func()) {
	for r.round = 1; r.round <= *kills; r.round++ {
		began := make(chan struct{}, 1)
		disarm := r.wire.arm(func(text string) bool {
			if strings.Contains(text, statement) && len(began) == 0 {
				began <- struct{}{}
			}
			return false
		}, false, nil)
		r.Exec("SYSTEM REFRESH VIEW d.v")
		<-began
		time.Sleep(time.Duration(1+r.round%7) * 3 * time.Millisecond) // when the fault strikes
		r.Server.Kill()
		disarm()
		r.revive()
		r.Exec("SYSTEM WAIT VIEW d.v")
		check()
	}
}

// The server puts a part into its new table before it takes it out of the old.
func TestAKillInsideAMoveDoublesNothing(t *testing.T) {
	r := newRig(t, current, killServer)
	r.Exec(mv + "d.v" + yearly + "APPEND PARTITION BY n % 10 ORDER BY n EMPTY AS SELECT number AS n FROM numbers(80) " +
		"SETTINGS max_block_size = 20, min_insert_block_size_rows = 20")
	r.killMidway("MOVE PARTITION", func() {
		r.Is(fmt.Sprintf("80 [%d]", r.round), "SELECT count(), groupUniqArray(c) FROM (SELECT count() AS c FROM d.v GROUP BY n)")
	})
	r.Direct.Await("0", tb.Staged)
}

// It also adds a partition's new parts before it removes the old.
func TestAKillInsideAReplaceDoublesNothing(t *testing.T) {
	r := newRig(t, current, killServer)
	r.Exec(mv+"d.v"+yearly+"SETTINGS range_column = 'ts', start_from = '2001-01-01', lookback = '1 DAY' PARTITION BY n ORDER BY n "+
		"AS SELECT toDateTime(refresh_to() - 60) AS ts, number AS n FROM numbers(20)", "SYSTEM WAIT VIEW d.v",
		"INSERT INTO d.v SELECT '2000-01-01', number FROM numbers(20)")
	r.killMidway("REPLACE PARTITION", func() {
		r.Is("20 20", "SELECT countIf(ts < '2001-01-01'), countIf(ts > '2001-01-01') FROM d.v")
	})
	r.Direct.Await("0", tb.Staged)
}
