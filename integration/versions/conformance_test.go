package versions

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

// feature is a row of the manual's table. Where that says no, without shows what happens instead.
type feature struct {
	name           string
	works, without func(site)
}

func features() []feature {
	return slices.Concat(viewFeatures(), statementFeatures(), userFeatures(), toolFeatures())
}

func TestEachFeatureIsAsTheManualSays(t *testing.T) { testFeatures(t, tb.Chosen()) }

func testFeatures(t *testing.T, versions ...tb.Version) {
	t.Parallel()
	table := manualTable(t, "What works where")
	var names []string
	for _, f := range features() {
		names = append(names, f.name)
	}
	require.ElementsMatch(t, names, slices.Collect(maps.Keys(table)))

	for _, v := range versions {
		t.Run(string(v), func(t *testing.T) {
			c := tb.Config{Version: v}
			if v == tb.LTS {
				c.DefaultProfileXML = constraints("", "log_queries")
			}
			stack := start(t, c)
			for _, f := range features() {
				t.Run(f.name, func(t *testing.T) {
					switch cell := table[f.name][string(v)]; cell {
					case "yes":
						f.works(fresh(t, stack))
					case "no":
						f.without(fresh(t, stack))
					default: // only for want of a server that replicates
						require.Equal(t, "not tested", cell)
						require.False(t, v.IsStandalone())
						require.Equal(t, replicas, f.name)
					}
				})
			}
			stack.Exec("DROP DATABASE d")
			stack.Direct.Await("0", tb.Staged)
			stack.Direct.Await("0", tb.Hidden)
			require.NotContains(t, stack.Proxy.Log(t), `"level":"error"`)
			if v == tb.LTS {
				checkOnDeaf(t, stack.Server)
			}
		})
	}
}
