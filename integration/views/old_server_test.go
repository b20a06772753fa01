package views

import (
	"testing"

	"github.com/stretchr/testify/assert"

	tb "github.com/chrefresh/chrefresh/internal/testbed"
)

func TestAnOldServerGetsAllButOurStatements(t *testing.T) {
	t.Parallel()
	c := tb.Connect(t, tb.StartProxy(t, tb.StartOldServer(t)).Addr)
	c.Exec("CREATE TABLE t (x UInt8) ENGINE = MergeTree ORDER BY x", "SHOW CREATE TABLE t", "ALTER TABLE t ADD COLUMN y UInt8",
		"DETACH TABLE t", "ATTACH TABLE t", "RENAME TABLE t TO view_refreshes", "SELECT y FROM view_refreshes", "DROP TABLE view_refreshes",
		"USE system")
	c.Is("0", "SELECT count(create_table_query) FROM tables WHERE database = 'default'")
	for _, sql := range []string{
		"CREATE MATERIALIZED VIEW v REFRESH EVERY 1 DAY AS SELECT 1", "ALTER TABLE v MODIFY REFRESH EVERY 1 DAY",
		"SYSTEM REFRESH VIEW v", "SYSTEM STOP VIEWS", "SELECT * FROM system.view_refreshes", "SELECT * FROM system.view_refresh_log",
		"SELECT chrefresh_rollback('v')", "SELECT chrefresh_schedule('j', 'EVERY 1 DAY', 'SELECT 1')",
	} {
		assert.Contains(t, c.Fails(48, sql), "too old", sql)
	}
}
