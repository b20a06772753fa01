//go:build slow

package incremental

import "testing"

func TestSlowViewsEqualAFullRecompute(t *testing.T) {
	t.Run("by day", func(t *testing.T) { testHistory(t, 0, "PARTITION BY toDate(hour)") })
	t.Run("unpartitioned", func(t *testing.T) { testHistory(t, 2, "") })
}
