//go:build slow

package fresh

import (
	"testing"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

func TestSlowOnTheLTSAndTheNewest(t *testing.T) {
	for _, v := range []tb.Version{tb.LTS, "26.11"} {
		t.Run(string(v)+"/changes", func(t *testing.T) { testChanges(t, v) })
		t.Run(string(v)+"/graph", func(t *testing.T) { testGraph(t, v) })
		t.Run(string(v)+"/indexes", func(t *testing.T) { testIndexes(t, v) })
	}
}
