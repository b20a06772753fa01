//go:build slow

package incremental

import (
	"testing"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

func TestSlowViewsEqualAFullRecompute(t *testing.T) {
	t.Run("by day", func(t *testing.T) { testHistory(t, 0, "PARTITION BY toDate(hour)") })
	t.Run("unpartitioned", func(t *testing.T) { testHistory(t, 2, "") })
}

func TestSlowBucketsOnTheOtherVersions(t *testing.T) {
	for i, version := range []tb.Version{"24.8", tb.LTS, "26.11"} {
		t.Run(string(version), func(t *testing.T) {
			compareBuckets(t, tb.Connect(t, tb.StartServer(t, tb.Config{Version: version}).Addr), uint64(2+i))
		})
	}
}
