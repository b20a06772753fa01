//go:build slow

package automatic

import (
	"testing"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

func TestSlowOnTheLTS(t *testing.T)    { testVersion(t, tb.LTS, 2) }
func TestLongOnTheNewest(t *testing.T) { testVersion(t, "26.11", 3) }

func testVersion(t *testing.T, v tb.Version, seed uint64) {
	t.Run("shapes", func(t *testing.T) { testShapes(t, v) })
	t.Run("changes", func(t *testing.T) { testChanges(t, v) })
	t.Run("random", func(t *testing.T) { testRandom(t, v, seed, 60) })
}
