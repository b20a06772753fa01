package lifecycle

import (
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

// Each test here is a failure that users meet with the built-in's views. For DROP
// and STOP during a refresh that hangs, see TestStatementsDuringAStuckRefresh.

func TestAFailedAppendAddsNothing(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	s.Exec("CREATE TABLE d.t (x UInt64) ORDER BY x",
		mv+"d.a"+rarely+"APPEND TO d.t AS SELECT number + throwIf(number = 2500000) x FROM numbers(3000000)")
	s.Fails(730, "SYSTEM WAIT VIEW d.a")
	s.Is("[Failed Failed Failed]", tb.History("d.a", "outcome"))
	s.Is("0", "SELECT count() FROM d.t")
}

func TestOrReplaceKeepsTheOldRowsMeanwhile(t *testing.T) {
	s, gate := tb.Start(t, tb.Config{}), tb.NewGate(t)
	create(s.Client, "d.v", "AS SELECT x FROM d.src")
	s.Exec(replace + "d.v" + rarely + "AS SELECT throwIf(x = 3, 'three') AS x FROM d.src")
	require.Contains(t, s.Fails(730, "SYSTEM WAIT VIEW d.v"), "three")
	s.Is("[1 2 3]", rows("d.v"))
	s.Exec(replace + "d.v" + rarely + "AS SELECT x FROM " + gate.Table)
	gate.AwaitReads(1)
	s.Is("[1 2 3]", rows("d.v"))
	gate.Open()
	s.Await("[7]", rows("d.v"))
}
