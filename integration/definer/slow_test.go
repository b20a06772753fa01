//go:build slow

package definer

import (
	"flag"
	"testing"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

//nolint:gochecknoglobals // flags
var (
	seed  = flag.Uint64("seed", 2, "of the generated views")
	views = flag.Int("views", 14, "to generate on each version")
)

func TestSlowAViewEqualsItsDefinersQuery(t *testing.T) {
	for i, v := range []tb.Version{"24.8", tb.LTS, "26.11"} {
		t.Run(string(v), func(t *testing.T) { testDifferential(t, v, *seed+uint64(i), *views, 5) })
	}
}
