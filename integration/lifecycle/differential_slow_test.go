//go:build slow

package lifecycle

import (
	"testing"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

func TestSlowScriptsAgainstOtherBuiltIns(t *testing.T) {
	t.Parallel()
	for _, v := range []tb.Version{tb.LTS, "26.11"} {
		t.Run(string(v), func(t *testing.T) { runScripts(t, v) })
	}
}
