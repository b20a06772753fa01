//go:build slow

package versions

import (
	"slices"
	"testing"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

func TestSlowEachFeatureOnTheOtherVersions(t *testing.T) {
	testFeatures(t, slices.DeleteFunc(append(tb.Current(), tb.Old), func(v tb.Version) bool { return v == tb.Chosen() })...)
}

func TestSlowAHardenedProfileOnTheOldestAndTheNewest(t *testing.T) { testHardened(t, "24.8", "26.11") }
