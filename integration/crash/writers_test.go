package crash

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

const (
	// ranged has the row 0 in its range. Others write theirs at outside, in the same partition.
	ranged = mv + "d.v" + yearly + "SETTINGS range_column = 'ts', start_from = '2001-01-01', lookback = '1 DAY', max_retries = 0 %s ORDER BY n " +
		"AS SELECT toDateTime(refresh_to() - 60) AS ts, toUInt64(0) AS n"
	outside = "'2000-01-01'"
)

func TestASteadyWriterLosesNothingAndStarvesNothing(t *testing.T) { testSteadyWriter(t, tb.Chosen()) }

func testSteadyWriter(t *testing.T, v tb.Version) {
	for name, create := range map[string]string{
		"plain":   fmt.Sprintf(ranged, ""),
		"folding": strings.Replace(fmt.Sprintf(ranged, "ENGINE = ReplacingMergeTree"), "BY n", "BY (ts, n)", 1),
	} {
		t.Run(name, func(t *testing.T) {
			s := tb.Start(t, tb.Config{Version: v})
			s.Exec(create, "SYSTEM WAIT VIEW d.v", mv+"d.pipe TO d.v AS SELECT toDateTime("+outside+") AS ts, x AS n FROM d.src")
			ctx, stop := context.WithCancel(t.Context())
			var writers sync.WaitGroup
			var next, acknowledged atomic.Int64
			for _, insert := range []string{"INSERT INTO d.v SELECT " + outside + ", %d", "INSERT INTO d.src SELECT %d + sleep(0.02)"} {
				client := tb.Connect(t, s.Server.Addr)
				writers.Go(func() {
					for ctx.Err() == nil {
						if n := next.Add(1); client.Try(fmt.Sprintf(insert, n)) == nil {
							acknowledged.Add(n)
						}
					}
				})
			}
			defer writers.Wait()
			defer stop()
			for range 4 {
				s.Refresh("d.v")
			}
			stop()
			writers.Wait()
			require.Positive(t, acknowledged.Load())
			s.Is(fmt.Sprintf("%d 1 1", acknowledged.Load()), "SELECT sum(n), countIf(n = 0), count() = uniqExact(n) FROM d.v")
			s.Direct.Await("0", tb.Staged)
		})
	}
}

// atTheSwap does something right before the server gets a refresh's EXCHANGE.
func (r *rig) atTheSwap(do func()) {
	var once sync.Once
	r.wire.with(func() {
		r.wire.rewrite = func(request []byte) []byte {
			if strings.Contains(string(request), "EXCHANGE TABLES") {
				once.Do(do)
			}
			return request
		}
	})
	r.Refresh("d.v")
}

func TestWhatComesInTheInstantOfASwapIsKept(t *testing.T) { testInstantOfASwap(t, current) }

func testInstantOfASwap(t *testing.T, s site) {
	r := newRig(t, s, cutConnection)
	r.Exec(fmt.Sprintf(ranged, "PARTITION BY intDiv(n, 10)"), "SYSTEM WAIT VIEW d.v", "INSERT INTO d.v SELECT "+outside+", arrayJoin([1, 2, 11])")
	for _, c := range [][2]string{
		{"INSERT INTO d.v SELECT " + outside + ", arrayJoin([3, 21])", "[0 1 2 3 11 21]"},
		{"ALTER TABLE d.v DELETE WHERE n = 2 SETTINGS mutations_sync = 0", "[0 1 3 11 21]"},
		{"ALTER TABLE d.v DROP PARTITION 1", "[0 1 3 21]"},
		{"ALTER TABLE d.v ADD COLUMN note String", "[0 1 3 21]"},
		{"ALTER TABLE d.v DETACH PARTITION 2", "[0 1 3]"},
	} {
		var err error
		r.atTheSwap(func() { err = r.Direct.Try(c[0]) })
		require.NoError(t, err)
		r.Is(c[1], "SELECT arraySort(groupArray(n)) FROM d.v")
	}
	r.Direct.Exec("ALTER TABLE d.v ATTACH PARTITION 2")
	r.Direct.Is("1 0", "SELECT create_table_query LIKE '%note%', create_table_query LIKE '%max_bytes_to_merge%' FROM system.tables WHERE database = 'd' AND name = 'v'")

	// This INSERT has found the old table, and commits long after the swap.
	gate, inserted := tb.NewGate(t), make(chan error, 1)
	go func() {
		inserted <- tb.Connect(t, r.Server.Addr).Try("INSERT INTO d.v (ts, n) SELECT " + outside + ", 4 + 0 * count() FROM " + gate.Table)
	}()
	gate.AwaitReads(1)
	r.Exec("SYSTEM REFRESH VIEW d.v")
	r.Direct.Await("1", "SELECT count() FROM system.detached_tables WHERE database LIKE 'chrefresh%'")
	gate.Open()
	require.NoError(t, <-inserted)
	r.Exec("SYSTEM WAIT VIEW d.v")
	r.Is("[0 1 3 4 21]", "SELECT arraySort(groupArray(n)) FROM d.v")
	r.awaitNoStage(t)
}

func TestADeleteThatMissesCarriedRowsStopsTheView(t *testing.T) {
	r := newRig(t, current, cutConnection)
	r.Exec(fmt.Sprintf(ranged, ""), "SYSTEM WAIT VIEW d.v")
	var failures []error
	r.wire.with(func() {
		r.wire.rewrite = func(request []byte) []byte {
			for before, sql := range map[string]string{"EXCHANGE TABLES": "INSERT INTO d.v SELECT " + outside + ", 1", "MOVE PARTITION": "DELETE FROM d.v WHERE n = 1"} {
				if strings.Contains(string(request), before) {
					err := r.Direct.Try(sql)
					r.wire.with(func() { failures = append(failures, err) })
				}
			}
			return request
		}
	})
	require.Contains(t, r.RefreshFails("d.v"), "while the last inserts were being carried over")
	r.wire.with(func() { require.Equal(t, []error{nil, nil}, failures) })
}
