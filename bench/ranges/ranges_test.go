package ranges

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	tb "github.com/chrefresh/chrefresh/internal/testbed"
)

//nolint:gochecknoglobals // set once
var (
	release = tb.Binary("chrefresh-release", "./cmd/chrefresh")
	years   = flag.Int("years", 10, "the longer history")
	rounds  = flag.Int("rounds", 7, "how often the built-in refreshes")
)

const (
	rowsPerDay = 86400 // 31.5 million a year
	// rangesPerRound range refreshes of each history follow each full one.
	rangesPerRound = 5
)

// rollUp is a daily report by product.
type rollUp struct{ name, measures, partitioning string }

func (r rollUp) definition(database, filter string) string {
	return fmt.Sprintf("ENGINE = MergeTree PARTITION BY %s ORDER BY (day, product) "+
		"AS SELECT toDate(ts) AS day, product, %s FROM %s.events %s GROUP BY day, product", r.partitioning, r.measures, database, filter)
}

func BenchmarkThreeDayWindow(b *testing.B) {
	server := tb.StartServer(b, tb.Config{Users: []tb.User{tb.ServiceUser()}})
	proxy := tb.StartProxyFrom(b, release(b), server, tb.Upstream(server.Addr))
	ours, direct := tb.Connect(b, proxy.Addr), tb.Connect(b, server.Addr)
	load(direct)

	const report = "count() AS events, sum(amount) AS revenue, uniqExact(user) AS users, quantile(0.95)(amount) AS p95"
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

		var full, short, long []time.Duration
		for range *rounds {
			full = append(full, timed(direct, "short.full"))
			for range rangesPerRound {
				short, long = append(short, timed(ours, "short.v")), append(long, timed(ours, "long.v"))
			}
		}
		const sum = "SELECT count(), sum(cityHash64(day, product, revenue)) FROM "
		direct.Is(direct.Text(sum+"short.full"), sum+"short.v")
		fmt.Printf("| %s | %s | %.0f ms | %.1f ms | %.1f | %.1f ms | %.2f |\n", r.name, r.partitioning,
			median(full), median(short), median(full)/median(short), median(long), median(long)/median(short))
		ours.Exec("DROP VIEW short.full SYNC", "DROP VIEW short.v", "DROP VIEW long.v")
	}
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

// timed is how long a client waits for a refresh.
func timed(c *tb.Client, view string) time.Duration {
	start := time.Now()
	c.Refresh(view)
	return time.Since(start)
}

// median is in milliseconds.
func median(times []time.Duration) float64 {
	return slices.Sorted(slices.Values(times))[len(times)/2].Seconds() * 1000
}
