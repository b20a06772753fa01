//go:build slow

package automatic

import (
	"testing"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

func TestSlowOtherVersions(t *testing.T) {
	for seed, v := range []tb.Version{tb.LTS, "26.11"} {
		t.Run(string(v)+"/shapes", func(t *testing.T) { testShapes(t, v) })
		t.Run(string(v)+"/changes", func(t *testing.T) { testChanges(t, v) })
		t.Run(string(v)+"/random", func(t *testing.T) { testRandom(t, v, uint64(seed)+2, 60) })
	}
}
