package incremental

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

func TestARangeReplacesExactlyItsRows(t *testing.T) {
	b := start(t, tb.Config{})
	b.Exec("CREATE TABLE d.target (day Date, k UInt8, n Int64, note String DEFAULT 'x') PARTITION BY toYYYYMM(day) ORDER BY k")
	tables := []string{
		"PARTITION BY day ORDER BY k", "PARTITION BY toYYYYMM(day) ORDER BY k", "ORDER BY k", "PARTITION BY k ORDER BY day",
		"PARTITION BY (toString(k), toMonday(day)) ORDER BY tuple()", "TO d.target",
		"ENGINE = ReplacingMergeTree ORDER BY (day, k)", "ENGINE = SummingMergeTree ORDER BY (day, k)",
		"(day Nullable(Date32), k UInt8, n Int64) ORDER BY k", "(day Date32, k UInt8, n Int64) PARTITION BY day ORDER BY k",
		"PARTITION BY day + 1 ORDER BY k",
	}
	for i, table := range tables {
		b.create(fmt.Sprint("d.v", i), byDay+", lookback = '3 DAY' "+table+daily)
	}
	b.current("d.v0")

	// Before the range, a late row and a deleted day. In it, those and an emptied key.
	b.Exec("INSERT INTO d.events VALUES ('2024-01-30 23:59:59', 0, 100), ('2024-01-31 00:00:00', 0, 1000)",
		"DELETE FROM d.events WHERE toDate(ts) IN ('2024-01-29', '2024-02-01') OR k = 1 AND ts >= '2024-01-31'")
	b.clock("2024-02-04 06:00:00")
	for i := range tables {
		name := fmt.Sprint("d.v", i)
		b.Refresh(name)
		b.Is("[4 4 4 1004 4 4 1] [4 4 4]", "SELECT groupArrayIf(n, k = 0), groupArrayIf(n, k = 1) FROM (SELECT * FROM "+name+" ORDER BY day)")
	}
	b.ranges("d.v0", "01-01 00/02-03 12, 01-31 00/02-04 06")

	b.Exec("TRUNCATE TABLE d.events")
	for i := range tables {
		name := fmt.Sprint("d.v", i)
		b.Refresh(name)
		b.Is("7 2024-01-31", "SELECT count(), toString(max(day)) FROM "+name)
	}
	b.Direct.Await("0", tb.Staged)
}

func TestARangeLeavesOtherPartitionsAlone(t *testing.T) {
	b := start(t, tb.Config{})
	b.create("d.v", byDay+" PARTITION BY toYYYYMM(day) ORDER BY k"+daily)
	const january = "SELECT groupArray(hash_of_all_files) FROM system.parts WHERE table = 'v' AND partition = '202401' AND active"
	before := b.Text(january)
	b.Refresh("d.v")
	b.Is(before, january)
	b.current("d.v")

	// With a partition for each day, the table is neither swapped nor read.
	b.create("d.days", byDay+", start_from = '2024-01-28' PARTITION BY day ORDER BY k"+daily)
	const table = "SELECT uuid FROM system.tables WHERE name = 'days'"
	uuid := b.Text(table)
	b.Refresh("d.days")
	b.Is(uuid, table)
	b.Direct.Exec("SYSTEM FLUSH LOGS")
	b.Is("[]", "SELECT groupUniqArray(t) FROM system.query_log ARRAY JOIN tables AS t "+
		"WHERE user = 'chrefresh' AND query_kind = 'Select' AND t = 'd.days'")
	b.current("d.days")
}

func TestColumnsOfTime(t *testing.T) {
	b := start(t, tb.Config{})
	b.Exec("CREATE TABLE d.fine (ts DateTime64(3), n UInt8) ORDER BY ts",
		"INSERT INTO d.fine VALUES ('2024-02-03 10:59:59.999', 1), ('2024-02-03 11:00:00.000', 2), ('2024-02-03 11:59:59.999', 4), ('2024-02-03 12:00:00.000', 8)")
	b.create("d.fine_copy", yearly+"SETTINGS range_column = 'ts', lookback = 3600, "+clocked+" ORDER BY ts AS SELECT * FROM d.fine WHERE"+inRange)
	b.Is("7", "SELECT sum(n) FROM d.fine_copy")
	b.Exec("TRUNCATE TABLE d.fine")
	b.Refresh("d.fine_copy")
	b.Is("1", "SELECT sum(n) FROM d.fine_copy")

	// An index must not lose a part that begins within a range's last second.
	b.Exec("INSERT INTO d.fine VALUES ('2024-02-03 11:59:59.500', 1)")
	for i, filter := range []string{inRange, " refresh_to() > ts"} {
		name := fmt.Sprint("d.last", i)
		b.create(name, yearly+"SETTINGS "+clocked+" APPEND ORDER BY ts AS SELECT * FROM d.fine WHERE"+filter)
		b.Is("1", "SELECT count() FROM "+name)
		require.Contains(t, b.Text("SHOW CREATE "+name), "refresh_to()")
	}

	const raw = " AS SELECT ts, k, n FROM d.events WHERE" + inRange
	b.create("d.computed", byDay+" (ts DateTime, k UInt8, n Int64, day MATERIALIZED toDate(ts)) ORDER BY ts"+raw)
	b.create("d.named", yearly+"SETTINGS range_column = 'at', "+clocked+
		" (date DateTime, at DateTime DEFAULT toDateTime(date)) ORDER BY at AS SELECT ts AS date FROM d.events WHERE"+inRange)
	b.create("d.months", yearly+"SETTINGS range_column = 'month', align = '1 MONTH', "+clocked+
		" ORDER BY month AS SELECT toStartOfMonth(ts) AS month, count() AS n FROM d.events WHERE"+inRange+"GROUP BY month")
	buckets := " ORDER BY t AS SELECT toDateTime(toDate(ts)) AS t, count() AS n FROM d.events WHERE" + inRange + "GROUP BY t"
	b.create("d.aligned", yearly+"SETTINGS range_column = 't', align = '1 DAY', "+clocked+buckets)
	b.create("d.unaligned", yearly+"SETTINGS range_column = 't', "+clocked+buckets)

	b.clock("2024-02-04 12:00:00")
	for _, name := range []string{"d.computed", "d.named", "d.months", "d.aligned"} {
		b.Refresh(name)
	}
	b.Is("60 60 [32 28] 60", "SELECT (SELECT count() FROM d.computed), (SELECT count() FROM d.named), "+
		"(SELECT groupArray(n) FROM (SELECT n FROM d.months ORDER BY month)), (SELECT sum(n) FROM d.aligned)")
	b.ranges("d.computed", "01-01 00/02-03 12, 02-03 00/02-04 12")
	b.ranges("d.named", "01-01 00/02-03 12, 02-03 12/02-04 12")
	require.Contains(t, b.RefreshFails("d.unaligned"), "1 result rows have t outside the range from 2024-02-03 12:00:00")
	b.Is("52", "SELECT sum(n) FROM d.unaligned")
	b.watermark("d.unaligned", "2024-02-03 12:00:00")
}

func TestTimeZones(t *testing.T) {
	b := start(t, tb.Config{})
	// Berlin's 31 March has 23 hours, and New York's days end after those of UTC.
	b.Exec("INSERT INTO d.events SELECT toDateTime('2024-03-29') + number * 1800, 0, 1 FROM numbers(240)")
	zones := []string{"Europe/Berlin", "America/New_York", "Asia/Kolkata"}
	for i, zone := range zones {
		b.create(fmt.Sprint("d.v", i), byDay+", lookback = '1 DAY', timezone = '"+zone+"' PARTITION BY day ORDER BY day"+
			" AS SELECT toDate(ts, '"+zone+"') AS day, count() AS n FROM d.events WHERE"+inRange+"GROUP BY day")
	}
	for _, now := range []string{"2024-03-30 23:00:00", "2024-03-31 22:30:00", "2024-04-02 02:00:00"} {
		b.clock(now)
		for i, zone := range zones {
			b.Refresh(fmt.Sprint("d.v", i))
			b.same(fmt.Sprint("SELECT * FROM d.v", i), "SELECT toDate(ts, '"+zone+"') AS day, count() FROM d.events WHERE ts < '"+now+"' GROUP BY day")
		}
	}
	b.Is("46", "SELECT n FROM d.v0 WHERE day = '2024-03-31'")

	// Dates in settings and commands are those of the view's zone.
	b.create("d.local", yearly+"SETTINGS range_column = 'ts', timezone = 'Asia/Tokyo', start_from = '2024-02-01', "+
		"complete_until = 'toDate(''2024-02-05'')' ORDER BY ts AS SELECT ts FROM d.events WHERE"+inRange)
	b.backfill("d.local", "2024-02-02", "2024-02-03")
	b.ranges("d.local", "01-31 15/02-04 15, 02-01 15/02-02 15")
}

func TestRowsOutsideTheRangeKeepAllTheyHave(t *testing.T) {
	b := start(t, tb.Config{Version: tb.AtLeast("25.5")}) // for JSON
	b.create("d.v", byDay+" (day Date, k UInt8, n Int64, luck UInt64 MATERIALIZED rand64(), twice ALIAS n * 2, seed UInt8 EPHEMERAL 3, "+
		"tags Nested(a UInt8, b String), j JSON, state AggregateFunction(uniq, UInt8), INDEX i n TYPE minmax, "+
		"PROJECTION p (SELECT k, sum(n) GROUP BY k)) ORDER BY k"+daily)
	b.Exec(`INSERT INTO d.v (day, k, n, tags.a, tags.b, j, state) SELECT '2023-01-01', 5, 5, [1], ['b'], '{"a": 1}', uniqState(toUInt8(1))`)
	const old = "SELECT day, k, luck, twice, toString(tags.b), toString(j), finalizeAggregation(state) FROM d.v WHERE day < '2024-02-03' ORDER BY day, k"
	before := b.Text(old)
	b.clock("2024-02-05 00:00:00")
	b.Refresh("d.v")
	b.Is(before, old)
	b.Is("0 32\n1 32\n5 5", "SELECT k, sum(n) FROM d.v GROUP BY k ORDER BY k SETTINGS force_optimize_projection = 1")

	// Of two rows with one key, the later still wins.
	b.create("d.keyed", byDay+" ENGINE = ReplacingMergeTree ORDER BY (day, k)"+daily)
	b.Exec("SYSTEM STOP MERGES d.keyed", "INSERT INTO d.keyed VALUES ('2024-01-28', 0, 70)", "INSERT INTO d.keyed VALUES ('2024-01-28', 0, 60)")
	b.clock("2024-02-06 00:00:00")
	b.Refresh("d.keyed")
	b.Is("60", "SELECT n FROM d.keyed FINAL WHERE day = '2024-01-28' AND k = 0")
}

func TestWhatOthersWriteOutsideTheRangeSurvives(t *testing.T) {
	b := start(t, tb.Config{})
	gate, query := gated(t)
	updatable, update := lightweightUpdate("d.v", "n = 300 WHERE k = 9")
	b.create("d.v", byDay+" PARTITION BY toYear(day) ORDER BY k"+updatable+query)
	const others = "SELECT sum(n) FROM d.v WHERE day < '2024-02-03'"
	during := func(want string, statements ...string) {
		t.Helper()
		b.parked("d.v", gate, func() { b.Direct.Exec(statements...) })
		b.Exec("SYSTEM WAIT VIEW d.v")
		b.Is(want, others)
		b.Is("4", "SELECT sum(n) FROM d.v WHERE day = '2024-02-03'")
	}
	during("148", "INSERT INTO d.v VALUES ('2024-01-01', 9, 100), ('2024-02-03', 9, 1000)")
	during("140", "DELETE FROM d.v WHERE day = '2024-01-28'")
	during("240", "ALTER TABLE d.v UPDATE n = 200 WHERE k = 9 SETTINGS mutations_sync = 1")
	during("340", update)

	// The dropped part is not the latest, so no block number tells of it.
	b.Direct.Exec("SYSTEM STOP MERGES d.v", "INSERT INTO d.v VALUES ('2024-01-02', 8, 5000)", "INSERT INTO d.v VALUES ('2024-01-03', 7, 1)")
	during("341", "ALTER TABLE d.v DROP PART '"+b.Text("SELECT _part FROM d.v WHERE k = 8")+"'")

	// This mutation is accepted, and cannot run until merges are allowed.
	b.parked("d.v", gate, func() { b.Direct.Exec("ALTER TABLE d.v DELETE WHERE k = 9 SETTINGS mutations_sync = 0") })
	b.Await("Running", tb.State("d.v", "status"))
	b.Direct.Exec("SYSTEM START MERGES d.v")
	b.Exec("SYSTEM WAIT VIEW d.v")
	b.Await("41", others)

	during("41", "ALTER TABLE d.v ADD COLUMN note String DEFAULT 'new'")
	b.Is("new", "SELECT DISTINCT note FROM d.v")
}

func TestARowPolicyOnTheTargetLosesNothing(t *testing.T) {
	service := tb.ServiceUser(t, tb.Chosen())
	service.Name = "narrow"
	service.XML = "<databases><d><by_key><filter>k = 0</filter></by_key><by_day><filter>0</filter></by_day></d></databases>"
	b := start(t, tb.Config{Users: []tb.User{service}})
	b.restartAs(service)
	b.create("d.by_key", byDay+", lookback = '2 DAY' ORDER BY k"+daily)
	b.create("d.by_day", byDay+", lookback = '2 DAY' PARTITION BY toYYYYMMDD(day) ORDER BY k"+daily)
	b.Exec("DELETE FROM d.events WHERE toDate(ts) = '2024-02-02'")
	b.clock("2024-02-05 00:00:00")
	for _, name := range []string{"d.by_key", "d.by_day"} {
		b.Refresh(name)
		b.current(name)
	}
	narrow := tb.ConnectAs(t, b.Server.Addr, clickhouse.Auth{Username: service.Name, Password: service.Password})
	narrow.Is("0 0", "SELECT (SELECT max(k) FROM d.by_key), (SELECT count() FROM d.by_day)")
}

func TestDaysOfAServerOutsideUTCNeedTheZone(t *testing.T) {
	service := tb.ServiceUser(t, tb.Chosen())
	service.Name, service.Profile = "eastern", "tokyo"
	b := start(t, tb.Config{Users: []tb.User{service}, ProfilesXML: "<tokyo><session_timezone>Asia/Tokyo</session_timezone></tokyo>"})
	b.restartAs(service)
	require.Contains(t, b.Fails(36, mv+"d.v"+byDay+daily), "set timezone = 'Asia/Tokyo'")
	b.create("d.v", byDay+", timezone = 'Asia/Tokyo' ORDER BY k"+strings.Replace(daily, "toDate(ts)", "toDate(ts, 'Asia/Tokyo')", 1))
	b.clock("2024-02-04 20:00:00")
	b.Refresh("d.v")
	b.same("SELECT * FROM d.v", "SELECT toDate(ts, 'Asia/Tokyo') AS day, k, sum(n) FROM d.events WHERE ts < '2024-02-04 20:00:00' GROUP BY day, k")
}
