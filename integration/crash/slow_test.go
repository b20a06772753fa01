//go:build slow

package crash

import (
	"cmp"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

// A kill costs a restart at each statement, so CI has only cuts. The rest is TestLong, for make test-long.

func TestSlowACutAtEachStatement(t *testing.T) {
	testPublishing(t, current, cutConnection, "replace", "range", "append-feeding")
	testChanges(t, current, cutConnection, "drop", "rename")
	t.Run("carry", func(t *testing.T) { testCarrying(t, cutConnection) })
}

func TestLongACutAtEachStatement(t *testing.T) {
	testChanges(t, current, cutConnection, "rollback", "detach", "modify", "replace")
	testChanges(t, lts, cutConnection, "replace-to") // which takes three statements there
}

func TestLongAFaultAtEachStatementOfAnUpsert(t *testing.T) {
	for _, f := range []fault{cutConnection, killProxy, killServer} {
		t.Run(string(f), func(t *testing.T) { testPublishing(t, current, f, "upsert") })
	}
	t.Run("replicas", func(t *testing.T) { testPublishing(t, replicas, cutConnection, "upsert") })
}

func TestLongAKillAtEachStatement(t *testing.T) {
	t.Run("proxy", func(t *testing.T) {
		testPublishing(t, current, killProxy, "replace", "to", "range", "append", "append-feeding")
		t.Run("carry", func(t *testing.T) { testCarrying(t, killProxy) })
		testChanges(t, current, killProxy, "create", "rollback", "drop", "rename", "detach", "modify", "replace")
	})
	t.Run("server", func(t *testing.T) {
		testPublishing(t, current, killServer, "replace", "range", "append")
		t.Run("carry", func(t *testing.T) { testCarrying(t, killServer) })
		testChanges(t, current, killServer, "create", "drop", "rollback")
	})
}

func TestLongAKillAtEachStatementOnOldServers(t *testing.T) {
	t.Run("cut", func(t *testing.T) { testOldServers(t, cutConnection, "replace", "append", "range") })
	t.Run("proxy", func(t *testing.T) { testOldServers(t, killProxy, "replace", "append", "range") })
	t.Run("server", func(t *testing.T) { testPublishing(t, old, killServer, "replace") })
}

func testOldServers(t *testing.T, f fault, onReplicas ...string) {
	t.Run("one", func(t *testing.T) {
		testPublishing(t, old, f, "replace", "append", "range")
		testChanges(t, old, f, "create", "drop", "rename")
	})
	t.Run("replicas", func(t *testing.T) { testPublishing(t, oldReplicas, f, onReplicas...) })
}

func TestSlowChaos(t *testing.T) {
	for _, s := range []site{database, shards, replicas} {
		t.Run(string(s), func(t *testing.T) { testChaos(t, s, 5) })
	}
}

func TestLongChaosOnOldServers(t *testing.T) {
	for _, s := range []site{old, oldReplicas} {
		t.Run(string(s), func(t *testing.T) { testChaos(t, s, *faults) })
	}
}

func TestSlowNoRowIsLostOnTheLTS(t *testing.T) {
	t.Run("steady writer", func(t *testing.T) { testSteadyWriter(t, tb.LTS) })
	t.Run("instant", func(t *testing.T) { testInstantOfASwap(t, lts) })
	t.Run("feeding", func(t *testing.T) { testFeeding(t, lts) })
	t.Run("halfway", func(t *testing.T) { testRefusedHalfway(t, tb.LTS) })
	t.Run("lost parts", func(t *testing.T) { testLostParts(t, lts) })
	t.Run("lost state", func(t *testing.T) { testLostState(t, lts) })
}

// testCarrying has a row land in the old table at each swap, and strikes from there on.
func testCarrying(t *testing.T, f fault) {
	r := newRig(t, current, f)
	r.Exec(fmt.Sprintf(ranged, ""), "SYSTEM WAIT VIEW d.v")
	var late atomic.Int64
	var swapped atomic.Bool
	r.wire.with(func() {
		r.wire.rewrite = func(request []byte) []byte {
			if strings.Contains(string(request), "EXCHANGE TABLES") && !swapped.Swap(true) {
				if tb.Connect(t, r.Server.Addr).Try(fmt.Sprintf("INSERT INTO d.v SELECT %s, %d", outside, late.Load()+1)) == nil {
					late.Add(1)
				}
			}
			return request
		}
	})
	r.only = swapped.Load
	r.atEachStatement(func() { swapped.Store(false) }, func(c *tb.Client) error {
		return cmp.Or(c.Try("SYSTEM REFRESH VIEW d.v"), c.Try("SYSTEM WAIT VIEW d.v"))
	}, func(bool) {
		r.Exec("SYSTEM WAIT VIEW d.v")
		r.Is(fmt.Sprint(late.Load()+1, late.Load()+1), "SELECT count(), uniqExact(n) FROM d.v")
	}, "MOVE PARTITION", "RENAME TABLE")
	r.awaitNoStage(t)
}
