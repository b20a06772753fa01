package incremental

import (
	"testing"

	"github.com/stretchr/testify/assert"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

const folds = "also if they lie in different buckets"

func (b bed) refusesTablesThatFold() {
	const (
		byTime  = yearly + "SETTINGS range_column = 'ts'"
		days    = byTime + ", align = '1 DAY'"
		hours   = byTime + ", align = '1 HOUR'"
		berlin  = ", timezone = 'Europe/Berlin'"
		summing = " ENGINE = SummingMergeTree "
		rows    = " EMPTY AS SELECT ts, toDate(ts) AS day, toDate(n) AS other, k, n, toInt8(1) AS sign FROM d.events WHERE" + inRange
		columns = " (ts DateTime('Europe/Berlin'), day Date, other Date, k UInt8, n Int64, sign Int8"
	)
	for _, c := range []struct{ definition, cause string }{
		{days + summing + "ORDER BY k", "SummingMergeTree"},
		{days + " ENGINE = ReplacingMergeTree(ts) PARTITION BY toYYYYMM(ts) ORDER BY k", "ReplacingMergeTree"},
		{days + " ENGINE = CollapsingMergeTree(sign) ORDER BY (other, k)", "CollapsingMergeTree"},
		{days + " ENGINE = GraphiteMergeTree('rules') ORDER BY (k, ts)", "GraphiteMergeTree"},
		{days + " ORDER BY (k, ts) TTL ts + INTERVAL 50 YEAR GROUP BY k SET n = sum(n)", "GROUP BY"},
		{days + summing + "ORDER BY toDayOfYear(ts)", "SummingMergeTree"},
		{days + summing + "ORDER BY if(k = 0, toDate(ts), other)", "SummingMergeTree"},
		{days + berlin + summing + "ORDER BY toDate(ts)", "SummingMergeTree"},
		{days + ", timezone = 'Europe/London'" + summing + "ORDER BY toDate(ts)", "SummingMergeTree"},
		{hours + summing + "ORDER BY (day, k)", "SummingMergeTree"},
		{hours + berlin + columns + ")" + summing + "ORDER BY (toDate(ts), toHour(ts))", "SummingMergeTree"},
		{byTime + ", align = '1 MONTH'" + summing + "ORDER BY toMonday(ts)", "SummingMergeTree"},
		{yearly + "SETTINGS range_column = 'day'" + summing + "PARTITION BY toYYYYMM(day) ORDER BY k", "SummingMergeTree"},

		{days + " ORDER BY k TTL ts + INTERVAL 50 YEAR", ""},
		{byTime + summing + "PRIMARY KEY (k, `ts`)", ""},
		{byTime + columns + ", PRIMARY KEY (k, toUnixTimestamp(ts)))" + summing, ""},
		{byTime + " ENGINE = VersionedCollapsingMergeTree(sign, ts) ORDER BY k", ""},
		{days + summing + "ORDER BY (k, toDate(ts))", ""},
		{days + summing + "PARTITION BY day ORDER BY k", ""},
		{days + berlin + columns + ", local MATERIALIZED toYYYYMMDD(ts))" + summing + "PARTITION BY local ORDER BY k", ""},
		{days + " ORDER BY (k, toStartOfDay(ts)) TTL ts + INTERVAL 50 YEAR GROUP BY k, toStartOfDay(ts) SET n = sum(n)", ""},
		{hours + summing + "PARTITION BY toDate(ts) ORDER BY (toHour(ts), k)", ""},
		{byTime + ", align = '2 WEEK'" + summing + "ORDER BY toStartOfInterval(ts, INTERVAL 2 WEEK)", ""},
		{yearly + "SETTINGS range_column = 'day', align = '1 MONTH'" + berlin + summing + "PARTITION BY toYYYYMM(day) ORDER BY k", ""},
	} {
		if c.cause != "" {
			assert.Regexp(b.t, c.cause+" folds .*"+folds, b.Fails(36, mv+"d.f"+c.definition+rows))
			continue
		}
		b.Exec(mv + "d.f" + c.definition + rows)
		b.Refresh("d.f") // which reads the table as the server shows it
		b.Exec("DROP VIEW d.f")
	}

	b.Direct.Exec("CREATE TABLE d.sums (ts SimpleAggregateFunction(max, DateTime), k UInt8, n SimpleAggregateFunction(sum, Int64)) " +
		"ENGINE = AggregatingMergeTree PARTITION BY toDate(ts) ORDER BY k")
	const toSums = " TO d.sums AS SELECT ts, k, n FROM d.events WHERE" + inRange
	assert.Contains(b.t, b.Fails(36, mv+"d.f"+hours+toSums), folds)
	b.create("d.f", days+toSums)
	b.Refresh("d.f")
	b.same("SELECT sum(n) FROM d.sums", "SELECT sum(n) FROM d.events")
	assert.Contains(b.t, b.Fails(36, "ALTER TABLE d.f MODIFY"+hours), folds)

	b.create("d.g", byDay+" ORDER BY (k, day)"+daily)
	b.Direct.Exec("ALTER TABLE d.g MODIFY TTL day + INTERVAL 50 YEAR GROUP BY k SET n = sum(n) SETTINGS materialize_ttl_after_modify = 0")
	assert.Contains(b.t, b.RefreshFails("d.g"), folds)
}

func TestRangesKeepToTheServersBuckets(t *testing.T) {
	b := start(t, tb.Config{})
	compareBuckets(t, b.Direct, 1)
	b.backfillsWholeBuckets()
	b.refusesTablesThatFold()
}
