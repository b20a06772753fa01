package refresh

import (
	"flag"
	"fmt"
	"testing"
	"time"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

var years = flag.Int("years", 10, "the longer history of the range refresh") //nolint:gochecknoglobals // a flag

const (
	rowsPerDay = 86400 // 31.5 million a year
	// rangesPerRound range refreshes of each history follow each full one.
	rangesPerRound = 5

	report = "count() AS events, sum(amount) AS revenue, uniqExact(user) AS users, quantile(0.95)(amount) AS p95"
)

// rollUp is a daily report by product.
type rollUp struct{ name, measures, partitioning string }

func (r rollUp) definition(database, filter string) string {
	return fmt.Sprintf("ENGINE = MergeTree PARTITION BY %s ORDER BY (day, product) "+
		"AS SELECT toDate(ts) AS day, product, %s FROM %s.events %s GROUP BY day, product", r.partitioning, r.measures, database, filter)
}

// window prints a table of three-day windows beside the built-in's full refresh,
// and beside themselves at ten times the history. It returns the first.
func (s *stack) window(*testing.B) result {
	ours, direct := s.ours, s.builtIn
	var results []result
	load(direct)

	fmt.Println("| roll-up | partitions | built-in, full | three days | ratio | longer history | ratio to one year |")
	for _, r := range []rollUp{
		{"report", report, "day"}, {"report", report, "toYYYYMM(day)"}, {"sum", "sum(amount) AS revenue", "day"},
	} {
		direct.Exec("CREATE MATERIALIZED VIEW short.full REFRESH EVERY 100 YEAR "+r.definition("short", "")+
			" SETTINGS max_partitions_per_insert_block = 0", "SYSTEM WAIT VIEW short.full")
		for database, days := range map[string]int{"short": 365, "long": 365 * *years} {
			ours.Exec(fmt.Sprintf("CREATE MATERIALIZED VIEW %s.v REFRESH EVERY 100 YEAR SETTINGS range_column = 'day', lookback = '3 DAY', "+
				"max_step = '365 DAY', start_from = '%s' %s", database, time.Now().UTC().AddDate(0, 0, -days).Format(time.DateOnly),
				r.definition(database, "WHERE ts >= refresh_from() AND ts < refresh_to()")))
			for ours.Try("SYSTEM WAIT VIEW "+database+".v") != nil { // the first load can outlast the client's patience
				ours.Is("", tb.State(database+".v", "exception"))
			}
		}
		direct.Await("0", "SELECT count() FROM system.merges")

		var full, short, long []float64
		for range 7 {
			full = append(full, refreshTime(direct, "short.full"))
			for range rangesPerRound {
				short, long = append(short, refreshTime(ours, "short.v")), append(long, refreshTime(ours, "long.v"))
			}
		}
		const sum = "SELECT count(), sum(cityHash64(day, product, revenue)) FROM "
		direct.Is(direct.Text(sum+"short.full"), sum+"short.v")
		fmt.Printf("| %s | %s | %.0f ms | %.1f ms | %.1f | %.1f ms | %.2f |\n", r.name, r.partitioning,
			1000*tb.Median(full), 1000*tb.Median(short), tb.Median(full)/tb.Median(short), 1000*tb.Median(long), tb.Median(long)/tb.Median(short))
		results = append(results, result{builtIn: tb.Median(full), ours: tb.Median(short), ratio: tb.Median(short) / tb.Median(full)})
		ours.Exec("DROP VIEW short.full SYNC", "DROP VIEW short.v", "DROP VIEW long.v")
	}
	return results[0]
}

// load fills the days before today. The longer history ends in the same year of rows.
func load(c *tb.Client) {
	c.Exec("CREATE DATABASE short", "CREATE DATABASE long",
		"CREATE TABLE short.events (ts DateTime, product UInt16, user UInt32, amount UInt32) PARTITION BY toYYYYMM(ts) ORDER BY ts",
		"CREATE TABLE long.events AS short.events")
	fill := func(table string, year int) {
		c.Exec(fmt.Sprintf("INSERT INTO %s SELECT toDateTime(today() - %d) + number, intHash32(number) %% 100, "+
			"intHash64(number) %% 1000000, intHash32(number + 1) %% 10000 FROM numbers(%d) "+
			"SETTINGS min_insert_block_size_rows = 8000000, min_insert_block_size_bytes = 0", table, 365*year, 365*rowsPerDay))
	}
	fill("short.events", 1)
	c.Exec("ALTER TABLE long.events ATTACH PARTITION ALL FROM short.events")
	for year := 2; year <= *years; year++ {
		fill("long.events", year)
	}
}
