//go:build slow

package crash

import (
	"maps"
	"slices"
	"testing"
)

func TestSlowAKillAtEachStatementOfARefresh(t *testing.T) {
	t.Run("proxy", func(t *testing.T) { testPublishing(t, killProxy) })
	t.Run("server", func(t *testing.T) { testPublishing(t, killServer) })
}

func TestSlowAFaultAtEachStatementOfAChange(t *testing.T) {
	all := slices.Sorted(maps.Keys(changes()))
	t.Run("cut", func(t *testing.T) { testChanges(t, cutConnection, "detach", "modify", "replace") })
	t.Run("proxy", func(t *testing.T) { testChanges(t, killProxy, all...) })
	t.Run("server", func(t *testing.T) { testChanges(t, killServer, "create", "drop", "rollback") })
}
