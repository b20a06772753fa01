package incremental

import (
	"testing"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

// The server links the partitions before an updated one, and then refuses.
func TestAVersionOfAnUpdatedTableHasEachRowOnce(t *testing.T) {
	b := start(t, tb.Config{})
	for name, partition := range map[string]string{"d.first": "0", "d.last": "3"} {
		updatable, update := lightweightUpdate(name, "n = 10 WHERE p = "+partition)
		b.create(name, yearly+"SETTINGS keep_versions = 1 ENGINE = MergeTree PARTITION BY p ORDER BY p"+updatable+" AS SELECT number AS p, 1 AS n FROM numbers(4)")
		b.Direct.Exec(update)
		b.Refresh(name)
		b.Is("4 4", "SELECT count(), sum(n) FROM "+name)
		b.Exec("SELECT chrefresh_rollback('" + name + "')")
		b.Is("4 13", "SELECT count(), sum(n) FROM "+name)
	}
}
