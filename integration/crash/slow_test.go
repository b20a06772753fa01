//go:build slow

package crash

import (
	"testing"
)

func TestSlowAFaultAtEachStatementOfARefresh(t *testing.T) {
	t.Run("cut", func(t *testing.T) { testPublishing(t, current, cutConnection, "to", "append-feeding") })
	all := []string{"replace", "append", "append-feeding", "range"}
	t.Run("proxy", func(t *testing.T) { testPublishing(t, current, killProxy, all...) })
	t.Run("server", func(t *testing.T) { testPublishing(t, current, killServer, all...) })
}

func TestSlowAFaultAtEachStatementOfAChange(t *testing.T) {
	t.Run("cut", func(t *testing.T) {
		testChanges(t, current, cutConnection, "drop", "rename", "detach", "modify", "replace", "rollback")
	})
	t.Run("proxy", func(t *testing.T) {
		testChanges(t, current, killProxy, "create", "drop", "rename", "detach", "modify", "replace", "rollback")
	})
	t.Run("server", func(t *testing.T) { testChanges(t, current, killServer, "create", "drop", "rollback") })
}

func TestSlowAFaultAtEachStatementOnOldServers(t *testing.T) {
	for _, f := range []fault{cutConnection, killProxy} {
		t.Run(string(f)+"-one", func(t *testing.T) {
			testPublishing(t, old, f, "replace", "append", "range")
			testChanges(t, old, f, "create", "drop", "rename")
		})
		t.Run(string(f)+"-replicas", func(t *testing.T) { testPublishing(t, replicas, f, "replace", "append", "range") })
	}
	t.Run("kill-server-one", func(t *testing.T) { testPublishing(t, old, killServer, "replace") })
}

func TestSlowChaosOnOldServers(t *testing.T) {
	t.Run("one", func(t *testing.T) { testChaos(t, old) })
	t.Run("replicas", func(t *testing.T) { testChaos(t, replicas) })
}

// That server puts the new view in place with three statements.
func TestSlowACutAtEachStatementOfOrReplaceWithTo(t *testing.T) {
	testChanges(t, lts, cutConnection, "replace-to")
}
