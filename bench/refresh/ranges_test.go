package refresh

import (
	"fmt"
	"strings"
	"testing"
	"time"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

const (
	rowsPerDay = 86400 // 31.5 million a year
	plainSum   = "sum(amount) AS revenue"
	report     = "count() AS events, sum(amount) AS revenue, uniqExact(user) AS users, quantile(0.95)(amount) AS p95"
)

// rollUp is a daily report by product.
type rollUp struct{ name, measures, partitioning string }

func (r rollUp) definition(database, filter string) string {
	return fmt.Sprintf("ENGINE = MergeTree PARTITION BY %s ORDER BY (day, product) "+
		"AS SELECT toDate(ts) AS day, product, %s FROM %s.events %s GROUP BY day, product", r.partitioning, r.measures, database, filter)
}

// window compares three days in monthly partitions with the built-in's full refresh. Its floor is the query alone.
func (s *stack) window(database string, years int, measures string) func(*testing.B) result {
	return func(*testing.B) result {
		ours, direct, r := s.ours, s.builtIn, rollUp{measures: measures, partitioning: "toYYYYMM(day)"}
		load(direct, database, years)
		full, view := database+".full", database+".v"
		ours.Exec(fmt.Sprintf("%s%s%sSETTINGS range_column = 'day', lookback = '3 DAY', max_step = '365 DAY', start_from = '%s' %s", create, view, yearly,
			time.Now().UTC().AddDate(0, 0, -365*years).Format(time.DateOnly), r.definition(database, "WHERE ts >= refresh_from() AND ts < refresh_to()")))
		for ours.Try("SYSTEM WAIT VIEW "+view) != nil { // the first load can outlast the client's patience
			ours.Is("", tb.State(view, "exception"))
		}
		direct.Exec(create + full + yearly + strings.Replace(r.definition(database, ""), " AS SELECT", " EMPTY AS SELECT", 1) + " SETTINGS max_partitions_per_insert_block = 0")
		defer ours.Exec("DROP VIEW "+full+" SYNC", "DROP VIEW "+view)
		direct.Await("0", "SELECT count() FROM system.merges")

		theirs := median(max(1, 5/years), func() { direct.Refresh(full) })
		var times []float64
		for range 15 {
			times = append(times, s.settled(func() float64 { return refreshTime(ours, view) }))
		}
		const sum = "SELECT count(), sum(cityHash64(day, product, revenue)) FROM "
		direct.Is(direct.Text(sum+full), sum+view)
		_, query, _ := strings.Cut(r.definition(database, "WHERE ts >= today() - 3"), " AS SELECT")
		return result{builtIn: theirs, ours: tb.Median(times), ratio: tb.Median(times) / theirs, floor: median(15, func() { direct.Exec("SELECT" + query + " FORMAT Null") })}
	}
}

// load fills the days before today, unless it has.
func load(c *tb.Client, database string, years int) {
	if c.Text("EXISTS DATABASE "+database) == "1" {
		return
	}
	c.Exec("CREATE DATABASE "+database, "CREATE TABLE "+database+".events (ts DateTime, product UInt16, user UInt32, amount UInt32) PARTITION BY toYYYYMM(ts) ORDER BY ts")
	for year := 1; year <= years; year++ {
		c.Exec(fmt.Sprintf("INSERT INTO %s.events SELECT toDateTime(today() - %d) + number, intHash32(number) %% 100, "+
			"intHash64(number) %% 1000000, intHash32(number + 1) %% 10000 FROM numbers(%d) "+
			"SETTINGS min_insert_block_size_rows = 8000000, min_insert_block_size_bytes = 0", database, 365*year, 365*rowsPerDay))
	}
}
