//go:build slow

package crash

import (
	"testing"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

// A kill costs a restart at each statement, so CI has only some. The others are TestLong, for make kills.

func TestSlowACutAtEachStatement(t *testing.T) {
	testPublishing(t, current, cutConnection, "replace", "range", "append-feeding")
	testChanges(t, current, cutConnection, "drop", "rename", "detach", "modify", "replace", "rollback")
	testChanges(t, lts, cutConnection, "replace-to") // which takes three statements there
}

func TestSlowAKillAtEachStatement(t *testing.T) {
	t.Run("proxy", func(t *testing.T) {
		testPublishing(t, current, killProxy, "replace", "append")
		testChanges(t, current, killProxy, "create", "rollback")
	})
	t.Run("server", func(t *testing.T) { testPublishing(t, current, killServer, "replace", "append") })
}

func TestLongAKillAtEachStatement(t *testing.T) {
	t.Run("proxy", func(t *testing.T) {
		testPublishing(t, current, killProxy, "to", "range", "append-feeding")
		t.Run("carry", func(t *testing.T) { testCarrying(t, killProxy) })
		testChanges(t, current, killProxy, "drop", "rename", "detach", "modify", "replace")
	})
	t.Run("server", func(t *testing.T) {
		testPublishing(t, current, killServer, "range")
		t.Run("carry", func(t *testing.T) { testCarrying(t, killServer) })
		testChanges(t, current, killServer, "create", "drop", "rollback")
	})
}

func TestSlowACutAtEachStatementOnOldServers(t *testing.T) { testOldServers(t, cutConnection) }

func TestLongAKillAtEachStatementOnOldServers(t *testing.T) {
	t.Run("proxy", func(t *testing.T) { testOldServers(t, killProxy) })
	t.Run("server", func(t *testing.T) { testPublishing(t, old, killServer, "replace") })
}

func testOldServers(t *testing.T, f fault) {
	t.Run("one", func(t *testing.T) {
		testPublishing(t, old, f, "replace", "append", "range")
		testChanges(t, old, f, "create", "drop", "rename")
	})
	t.Run("replicas", func(t *testing.T) { testPublishing(t, replicas, f, "replace", "append", "range") })
}

func TestSlowChaosOnOldServers(t *testing.T) {
	t.Run("one", func(t *testing.T) { testChaos(t, old) })
	t.Run("replicas", func(t *testing.T) { testChaos(t, replicas) })
}

func TestSlowNoRowIsLostOnTheLTS(t *testing.T) {
	t.Run("steady writer", func(t *testing.T) { testSteadyWriter(t, tb.LTS) })
	t.Run("instant", func(t *testing.T) { testInstantOfASwap(t, lts) })
	t.Run("feeding", func(t *testing.T) { testFeeding(t, lts) })
	t.Run("halfway", func(t *testing.T) { testRefusedHalfway(t, tb.LTS) })
	t.Run("lost parts", func(t *testing.T) { testLostParts(t, lts) })
	t.Run("lost state", func(t *testing.T) { testLostState(t, lts) })
}
