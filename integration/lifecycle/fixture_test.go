package lifecycle

import (
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

const (
	mv      = "CREATE MATERIALIZED VIEW "
	replace = "CREATE OR REPLACE MATERIALIZED VIEW "
	rarely  = " REFRESH EVERY 50 YEAR "
	views   = "SELECT groupArray(n) FROM (SELECT database || '.' || view AS n FROM system.view_refreshes ORDER BY n)"
)

// create makes a view, and waits for its first refresh.
func create(c *tb.Client, name, rest string) {
	c.Exec(mv+name+rarely+rest, "SYSTEM WAIT VIEW "+name)
}

// rows is the query for a table's column x, in order.
func rows(table string) string { return "SELECT arraySort(groupArray(x)) FROM " + table }

// awaitNoLeftovers waits until only the queries of so many views are left in the store.
func awaitNoLeftovers(s *tb.Stack, queries string) {
	s.Direct.Await("0", tb.Staged)
	s.Direct.Await(queries, tb.Hidden)
}

// refreshFailsWith checks that the cause of d.v's failure shows in reason too.
func refreshFailsWith(t *testing.T, c *tb.Client, cause string) {
	t.Helper()
	require.Contains(t, c.RefreshFails("d.v"), cause)
	require.Contains(t, c.Text(tb.State("d.v", "reason")), cause)
}
