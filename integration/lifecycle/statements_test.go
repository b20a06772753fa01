package lifecycle

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

const columns = "SELECT groupArray(name || ' ' || type) FROM system.columns WHERE database = 'd' AND table = 'v'"

func TestNewColumnsComeWithTheNextSuccess(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	create(s.Client, "d.v", "ORDER BY x AS SELECT x, 'a' AS gone FROM d.src")
	s.Exec("ALTER TABLE d.v MODIFY QUERY SELECT x, x / 2 + throwIf(x = 3, 'three') AS half FROM d.src, MODIFY COMMENT 'halves'")
	require.Contains(t, s.RefreshFails("d.v"), "three")
	s.Proxy.Restart(t)
	s.Is("1 a\n2 a\n3 a", "SELECT * FROM d.v ORDER BY x")
	s.Exec("DELETE FROM d.src WHERE x = 3")
	s.Refresh("d.v")
	s.Is("1 0.5\n2 1", "SELECT * FROM d.v ORDER BY x")
	s.Direct.Is("halves x", "SELECT comment, sorting_key FROM system.tables WHERE name = 'v'")

	s.Exec(replace + "d.v" + rarely + "ENGINE = Memory EMPTY AS SELECT toString(x) AS name FROM d.src COMMENT 'names'")
	s.Is("[x UInt64 half Float64]", columns)
	s.Exec("ALTER TABLE d.v MODIFY QUERY SELECT toString(x) AS name, 1 AS one FROM d.src")
	s.Refresh("d.v")
	s.Is("[name String one UInt8]", columns)
	s.Direct.Is("names Memory", "SELECT comment, engine FROM system.tables WHERE name = 'v'")

	// Declared columns stay.
	s.Exec(replace+"d.v"+rarely+"(x UInt8, kept String DEFAULT 'k', INDEX i x TYPE minmax) AS SELECT x FROM d.src", "SYSTEM WAIT VIEW d.v",
		"ALTER TABLE d.v MODIFY QUERY SELECT x, 'n' AS added FROM d.src")
	s.Refresh("d.v")
	s.Is("1 k n\n2 k n", "SELECT * FROM d.v ORDER BY x")

	// So do the rows of APPEND.
	create(s.Client, "d.log", "APPEND AS SELECT 1 AS x")
	s.Exec("ALTER TABLE d.log MODIFY QUERY SELECT 2 AS x, 'b' AS y")
	s.Refresh("d.log")
	s.Is("1 \n2 b", "SELECT * FROM d.log ORDER BY x")
	s.Exec("DROP VIEW d.log, d.v")
	awaitNoLeftovers(s, "0")
}

func TestAChangeToTheTableOutlivesNewColumns(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	create(s.Client, "d.v", "ORDER BY x AS SELECT x FROM d.src")
	s.Exec("ALTER TABLE d.v ADD INDEX i x TYPE minmax", "ALTER TABLE d.v MODIFY QUERY SELECT x, 1 AS y FROM d.src")
	// The table is about to give way to another, which the change would miss.
	require.Contains(t, s.Fails(48, "ALTER TABLE d.v ADD INDEX j x TYPE set(1)"), "SYSTEM REFRESH VIEW")
	s.Fails(48, "ALTER TABLE d.v MODIFY COMMENT 'c', MODIFY TTL toDate(x) + 1")
	s.Exec("ALTER TABLE d.v DELETE WHERE x = 9")
	s.Refresh("d.v")
	s.Exec("ALTER TABLE d.v ADD INDEX j y TYPE set(1)")
	s.Refresh("d.v")
	s.Is("i\nj", "SELECT name FROM system.data_skipping_indices WHERE table = 'v' ORDER BY name")
	require.Contains(t, s.Text("SHOW CREATE d.v"), "INDEX j")
}

// The table that OR REPLACE brings arrives while MODIFY QUERY is being checked.
// A second new table would take the appended rows away.
func TestNewColumnsNeverCostAppendedRows(t *testing.T) {
	s, source, schema := tb.Start(t, tb.Config{}), tb.NewGate(t), tb.NewGate(t)
	s.Exec(replace + "d.v" + rarely + "APPEND AS SELECT x FROM " + source.Table)
	var alter sync.WaitGroup
	alter.Go(func() {
		inferred := strings.Replace(schema.Table, ", 'x UInt64'", "", 1)
		assert.NoError(t, s.As("default").Try("ALTER TABLE d.v MODIFY QUERY SELECT toUInt64(8) AS x, c1 AS y FROM "+inferred))
	})
	schema.AwaitReads(1)
	source.Open()
	s.Exec("SYSTEM WAIT VIEW d.v")
	schema.Open()
	alter.Wait()
	s.Refresh("d.v")
	s.Is("7 NULL\n8 7", "SELECT * FROM d.v ORDER BY x")
}

func TestOrReplaceBetweenItsOwnTableAndTo(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	s.Exec("CREATE TABLE d.t (x UInt64) ORDER BY x")
	create(s.Client, "d.v", "AS SELECT 1 AS x")
	s.Exec(replace+"d.v"+rarely+"TO d.t AS SELECT 2 AS x", "SYSTEM WAIT VIEW d.v", replace+"d.v"+rarely+"EMPTY AS SELECT 3 AS x")
	s.Is("[2]", rows("d.v"))
	s.Refresh("d.v")
	s.Is("[3]", rows("d.v"))
	s.Is("[2]", rows("d.t"))
	awaitNoLeftovers(s, "2") // the query, and the shape of its table
}

func TestOrReplaceKeepsTheWatermarkOfAnAppendToTheSameTable(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	const rest = "APPEND TO d.t AS SELECT x FROM d.src WHERE toDateTime(x) >= refresh_from() AND toDateTime(x) < refresh_to()"
	s.Exec("CREATE TABLE d.t (x UInt64) ORDER BY x")
	create(s.Client, "d.v", rest)
	s.Exec(replace + "d.v" + rarely + rest + " AND x > 0")
	s.Refresh("d.v")
	s.Is("[1 2 3]", rows("d.t"))
}

func TestAnAlterThatChangesNothingCausesNoRefresh(t *testing.T) {
	s, gate := tb.Start(t, tb.Config{}), tb.NewGate(t)
	s.Exec(mv + "d.v" + rarely + "APPEND AS SELECT x FROM " + gate.Table)
	gate.AwaitReads(1)
	same := []string{"ALTER TABLE d.v MODIFY" + rarely + "APPEND", "alter table d.v modify query select x\r\nfrom " + gate.Table + " -- again"}
	s.Exec(same...)
	gate.Open()
	s.Exec("SYSTEM WAIT VIEW d.v")
	s.Exec(same...)
	s.Exec("SYSTEM WAIT VIEW d.v")
	s.Is("[Success]", tb.History("d.v", "outcome"))
	s.Is("[7]", rows("d.v"))
}

func TestShowCreateCreatesTheSameView(t *testing.T) {
	s := tb.Start(t, tb.Config{Users: []tb.User{{Name: "owner", Grants: []string{"ALL ON d.*"}}}})
	s.Exec("CREATE TABLE d.t (x UInt64, y String DEFAULT 'y') ORDER BY x", "USE d")
	const name = "d.`it's a \\`view\\``"
	for _, rest := range []string{
		rarely + "AS SELECT * FROM src",
		rarely + "APPEND TO t SQL SECURITY NONE AS (SELECT x FROM src) SETTINGS max_threads = 1 COMMENT 'a\\nb''c'",
		rarely + "TO t (x UInt64, y String) DEFINER = owner AS SELECT x FROM src UNION ALL SELECT 4",
		" REFRESH AFTER 1 MONTH 90 MINUTE RANDOMIZE FOR 1 HOUR DEPENDS ON p, `e e`.q SETTINGS priority = -1, timeout = 60.5, " +
			"concurrency_group = 'a''b', publish_if = 'count() > (SELECT 0 FROM src WHERE ''\\\\\\\\'' != '''' LIMIT 1)' ENGINE = Join(ANY, LEFT, x) AS SELECT x FROM src",
		rarely + "(x UInt64 COMMENT 'c' CODEC(Delta, ZSTD), n Nested(a UInt8), m UInt64 MATERIALIZED x + 1, INDEX i m TYPE minmax, " +
			"PROJECTION p (SELECT sum(x)), CONSTRAINT c CHECK x > 0) PARTITION BY x % 2 ORDER BY x TTL toDate('2100-01-01') + x % 2 AS SELECT x FROM src",
		rarely + "AS SELECT x, x + 1, (x, 'a')::Tuple(n UInt8, s String) AS t, [t] AS a, toLowCardinality('$$') AS l FROM src",
		" REFRESH EVERY 1 DAY OFFSET 2 HOUR SETTINGS range_column = 'day', lookback = '3 DAY', timezone = 'Asia/Tokyo', complete_until = 'now()' " +
			"ORDER BY x AS SELECT x, toDate('2020-01-01') AS day FROM src WHERE day >= refresh_from() AND day < refresh_to()",
	} {
		var shown, results [2]string
		statement := mv + name + rest
		for i := range 2 {
			s.Exec("TRUNCATE TABLE d.t", statement, "SYSTEM WAIT VIEW "+name)
			if s.Text("SELECT count() FROM system.view_refreshes WHERE last_success_time IS NULL") == "1" {
				s.Refresh(name)
			}
			shown[i], results[i] = s.Text("SHOW CREATE "+name), s.Text("SELECT toString(tuple(*)) FROM "+name+" ORDER BY x")
			s.Exec("DROP VIEW "+name, "USE "+[]string{"default", "d"}[i])
			statement = shown[i]
		}
		require.Equal(t, shown[0], shown[1])
		require.Equal(t, results[0], results[1])
		require.NotEmpty(t, results[0])
	}
}

func TestTheDefinersRightsApply(t *testing.T) {
	s := tb.Start(t, tb.Config{Users: []tb.User{
		{Name: "narrow", Grants: []string{"ALL ON d.*"}, XML: "<databases><d><src><filter>x = 1</filter></src></d></databases>"},
		{Name: "blind", Grants: []string{"SHOW ON d.*"}},
	}})
	create(s.Client, "d.v", "DEFINER = narrow AS SELECT x FROM d.src")
	s.Is("[1]", rows("d.v"))
	s.Exec("ALTER TABLE d.v MODIFY SQL SECURITY DEFINER DEFINER = blind")
	refreshFailsWith(t, s.Client, "Code: 497")
	s.Fails(192, "ALTER TABLE d.v MODIFY SQL SECURITY DEFINER DEFINER = nobody")
	s.Exec("ALTER TABLE d.v MODIFY SQL SECURITY NONE")
	s.Refresh("d.v")
	s.Is("[1 2 3]", rows("d.v"))
}

func TestDetachKeepsTheStateAcrossRestarts(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	create(s.Client, "d.v", "APPEND AS SELECT x FROM d.src")
	s.Exec("SYSTEM STOP VIEW d.v", "DETACH VIEW d.v PERMANENTLY")
	s.Proxy.Restart(t)
	s.Await("[]", views)
	s.Exec("ATTACH TABLE d.v", "DETACH DATABASE d")
	s.Is("[]", views)
	s.Exec("ATTACH DATABASE d", "SYSTEM WAIT VIEW d.v")
	s.Is("Disabled", tb.State("d.v", "status"))
	s.Is("[1 2 3]", rows("d.v"))

	// The server attaches it again when it starts.
	s.Exec("DETACH TABLE d.v")
	s.Proxy.Stop()
	s.Server.Restart(t)
	s.Proxy.Restart(t)
	s.Await("[d.v]", views)
}

func TestAStatementThatFailsLeavesNothingBehind(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	create(s.Client, "d.v", "ORDER BY x AS SELECT x, x AS y FROM d.src")
	create(s.Client, "d.log", "APPEND ENGINE = Log AS SELECT x FROM d.src")
	s.Exec("CREATE DICTIONARY d.dict (x UInt64, y UInt64) PRIMARY KEY x SOURCE(CLICKHOUSE(DB 'd' TABLE 'v')) LAYOUT(DIRECT())")
	const picture = "SELECT name, uuid, create_table_query, comment FROM system.tables WHERE database = 'd' ORDER BY name"
	before := s.Text(picture)
	for sql, code := range map[string]int{
		// Each gets past the hidden objects, and some as far as the user's DDL.
		mv + "d.new" + rarely + "SETTINGS publish_if = 'count() > (SELECT 1)' ORDER BY missing AS SELECT x FROM d.src": 47,
		replace + "d.v" + rarely + "ORDER BY missing AS SELECT x FROM d.src":                                           47,
		replace + "d.v" + rarely + "DEPENDS ON d.v APPEND AS SELECT x FROM d.src WHERE x < refresh_to()":               36,
		replace + "d.src" + rarely + "ORDER BY missing AS SELECT 1 AS x":                                               47,
		"ALTER TABLE d.v MODIFY COMMENT 'c', MODIFY QUERY SELECT 1 AS y":                                               47,
		"ALTER TABLE d.v (MODIFY QUERY SELECT 1 AS x), (MODIFY REFRESH EVERY 1 DAY SETTINGS publish_if = 'z')":         47,
		"ALTER TABLE d.v MODIFY SQL SECURITY NONE, MODIFY COMMENT 'c', DROP COLUMN missing":                            10,
		"ALTER TABLE d.log (MODIFY REFRESH EVERY 1 DAY APPEND), (MODIFY QUERY SELECT 1 AS x, 2 AS y)":                  48,
		"RENAME TABLE d.log TO missing.log":                                                                            81,
		"EXCHANGE TABLES d.log AND d.missing":                                                                          60,
		"DROP VIEW d.v":                                                                                                630,
	} {
		s.Fails(code, sql)
		require.Equal(t, before, s.Text(picture), sql)
	}
	awaitNoLeftovers(s, "2")
	s.Refresh("d.v")
	s.Is("[1 2 3]", rows("d.v"))

	// The server takes a list name by name, and the views follow as far as it came.
	s.Fails(57, "RENAME TABLE d.log TO d.moved, d.src TO d.v")
	s.Is("[d.moved d.v]", views)
	s.Fails(60, "DROP TABLE d.moved, d.missing")
	s.Is("[d.v]", views)
}

func TestAStatementCutOffHalfway(t *testing.T) {
	s, gate := tb.Start(t, tb.Config{}), tb.NewGate(t)
	create(s.Client, "d.v", "AS SELECT x FROM d.src")
	var background sync.WaitGroup
	defer background.Wait()
	defer gate.Open()

	// The client leaves while the server builds a table for the view's name.
	ctx, leave := context.WithCancel(t.Context())
	background.Go(func() {
		assert.Error(t, s.As("default").Conn.Exec(ctx, "CREATE OR REPLACE TABLE d.v ORDER BY x AS SELECT x + throwIf(x = 7) AS x FROM "+gate.Table))
	})
	gate.AwaitReads(1)
	leave()
	background.Wait()
	gate.Pass()
	s.Exec("INSERT INTO d.src SELECT 4")
	s.Refresh("d.v")
	s.Is("[1 2 3 4]", rows("d.v"))

	// We die after the server has dropped the table, while it waits for a reader.
	background.Go(func() {
		_ = tb.Connect(t, s.Server.Addr).Try("SELECT * FROM d.v WHERE x IN (SELECT x FROM " + gate.Table + ")")
	})
	gate.AwaitReads(2)
	background.Go(func() { assert.Error(t, s.As("default").Try("DROP VIEW d.v SYNC")) })
	s.Direct.Await("0", "EXISTS d.v")
	s.Proxy.Restart(t)
	gate.Pass()
	s.Await("[]", views)
	awaitNoLeftovers(s, "0")
	create(s.Client, "d.v", "AS SELECT x FROM d.src")
}

func TestOnClusterNeedsAReplicatedTable(t *testing.T) {
	s := tb.Start(t, tb.Config{
		ConfigXML: "<remote_servers><c><shard><replica><host>127.0.0.1</host><port>1</port></replica></shard></c></remote_servers>",
	})
	create(s.Client, "d.v", "AS SELECT x FROM d.src")
	s.Fails(48, mv+"d.w ON CLUSTER c"+rarely+"AS SELECT 1")
	s.Fails(701, "RENAME TABLE d.v TO d.w ON CLUSTER nowhere")
	const other = "DROP TABLE d.src ON CLUSTER c"
	s.Fails(tb.Code(s.Direct.Try(other)), other)
	s.Is("[d.v]", views)
}

func TestStatementsInsideTheFunction(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	for _, sql := range []string{
		mv + "d.v" + rarely + "EMPTY AS SELECT 1 AS x", "ALTER TABLE d.v MODIFY QUERY SELECT 2 AS x", "RENAME TABLE d.v TO d.w",
		"SYSTEM REFRESH VIEW d.w", "SYSTEM WAIT VIEW d.w",
	} {
		s.Is("Ok", "SELECT chrefresh('"+sql+"')")
	}
	s.Is("[2]", rows("d.w"))
	s.Is(s.Text("SHOW CREATE d.w"), "SELECT chrefresh('SHOW CREATE d.w')")
	s.Is("1", "SELECT chrefresh('EXISTS VIEW d.w')")
	s.Fails(36, "SELECT chrefresh('SELECT 1')")
}

func TestBesideTheBuiltIn(t *testing.T) {
	s := tb.Start(t, tb.Config{Version: tb.AtLeast(tb.Embedded)}) // for PAUSE
	create(s.Client, "d.ours", "AS SELECT x FROM d.src")
	create(s.Direct, "d.theirs", "AS SELECT x FROM d.src")
	const both = "SELECT view, scheduler, status FROM system.view_refreshes ORDER BY view"
	s.Exec("SYSTEM STOP VIEWS")
	s.Await("ours chrefresh Disabled\ntheirs clickhouse Disabled", both)
	s.Exec("SYSTEM START VIEWS", "SYSTEM PAUSE VIEW d.theirs")
	s.Await("ours chrefresh Scheduled\ntheirs clickhouse Disabled", both)

	s.Exec("SYSTEM START VIEW d.theirs", "ALTER TABLE d.theirs MODIFY QUERY SELECT x * 2 AS x FROM d.src")
	s.Refresh("d.theirs")
	s.Is("[2 4 6]", rows("d.theirs"))
	s.Is(s.Direct.Text("SHOW CREATE d.theirs"), "SHOW CREATE d.theirs")

	s.Exec("EXCHANGE TABLES d.ours AND d.theirs")
	s.Refresh("d.theirs")
	s.Await("ours clickhouse Scheduled\ntheirs chrefresh Scheduled", both)
	s.Exec(replace+"d.ours"+rarely+"AS SELECT 5 AS x", "SYSTEM WAIT VIEW d.ours")
	s.Is("ours chrefresh Scheduled\ntheirs chrefresh Scheduled", both)
	s.Is("ours\nsrc\ntheirs", "SHOW TABLES FROM d")

	// Neither kind can depend on the other, and two that replace one table's rows would fight.
	s.Exec("CREATE TABLE d.t (x UInt64) ORDER BY x")
	create(s.Direct, "d.parent", "TO d.t AS SELECT x FROM d.src")
	s.Fails(36, mv+"d.rival"+rarely+"TO d.t AS SELECT x FROM d.src")
	s.Fails(48, mv+"d.child REFRESH DEPENDS ON d.parent AS SELECT 1")
	s.Exec("DROP VIEW d.parent")
	s.Is("[d.ours d.theirs]", views)
}
