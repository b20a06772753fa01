package lifecycle

import (
	"testing"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

const stranger = " ORDER BY x AS SELECT toUInt64(9) AS x"

func TestATargetChangedDirectlyOnTheServer(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	s.Exec("CREATE TABLE d.t (x UInt64, y UInt8) ORDER BY x")
	for table, to := range map[string]string{"d.v": "", "d.t": "TO d.t"} {
		create(s.Client, "d.v", to+" AS SELECT x, 1 AS y FROM d.src")

		s.Direct.Exec("ALTER TABLE " + table + " DROP COLUMN y")
		refreshFailsWith(t, s.Client, "No such column y in table "+table)
		s.Direct.Exec("ALTER TABLE " + table + " ADD COLUMN y UInt8")

		s.Direct.Exec("RENAME TABLE " + table + " TO d.away")
		refreshFailsWith(t, s.Client, table+" does not exist")
		s.Is("0", "EXISTS "+table)

		s.Direct.Exec("CREATE TABLE " + table + stranger)
		refreshFailsWith(t, s.Client, "Another table has taken the name "+table)
		s.Is("[9]", rows(table))

		s.Direct.Exec("EXCHANGE TABLES " + table + " AND d.away")
		s.Refresh("d.v")
		s.Is("", tb.State("d.v", "reason"))

		s.Direct.Exec("DROP TABLE " + table)
		refreshFailsWith(t, s.Client, table+" does not exist")

		// Dropping the view leaves the stranger alone too.
		s.Direct.Exec("RENAME TABLE d.away TO " + table)
		s.Exec("DROP VIEW d.v")
		s.Is("[9]", rows(table))
		s.Exec("DROP TABLE " + table)
	}
	s.Is("[]", views)
	awaitNoLeftovers(s, "0")
}

func TestAViewWithToDroppedDirectlyStopsWriting(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	s.Exec("CREATE TABLE d.t" + stranger)
	s.Exec(mv + "d.v" + rarely + "TO d.t EMPTY AS SELECT x FROM d.src")
	s.Direct.Exec("DROP VIEW d.v")
	refreshFailsWith(t, s.Client, "directly on the server")
	s.Is("[9]", rows("d.t"))
	create(s.Client, "d.v", "TO d.t AS SELECT x FROM d.src")
	s.Is("[1 2 3]", rows("d.t"))
}

func TestAToTableMovedThroughUsIsFollowedByName(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	s.Exec("CREATE TABLE d.t" + stranger)
	create(s.Client, "d.v", "TO d.t AS SELECT x FROM d.src")
	for _, move := range [][]string{
		{"DROP TABLE d.t", "CREATE TABLE d.t" + stranger},
		{"CREATE OR REPLACE TABLE d.t" + stranger},
		{"CREATE TABLE d.new" + stranger, "EXCHANGE TABLES d.new AND d.t"},
		{"RENAME TABLE d.t TO d.old, d.new TO d.t", "TRUNCATE TABLE d.t"},
	} {
		s.Exec(move...)
		s.Refresh("d.v")
		s.Is("[1 2 3]", rows("d.v"))
	}

	// That is no leave to overwrite whatever comes after.
	for _, move := range [][]string{{"EXCHANGE TABLES d.old AND d.t"}, {"DETACH TABLE d.t SYNC", "ATTACH TABLE d.t"}} {
		s.Exec(move...)
		s.Direct.Exec("CREATE OR REPLACE TABLE d.t" + stranger)
		refreshFailsWith(t, s.Client, "Another table has taken the name")
		s.Is("[9]", rows("d.t"))
	}

	// Nor to take another view's table.
	create(s.Client, "d.other", "AS SELECT toUInt64(5) AS x")
	s.Exec("DROP TABLE d.t", "RENAME TABLE d.other TO d.t")
	refreshFailsWith(t, s.Client, "Another table has taken the name")
	s.Refresh("d.t")
}
