package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
)

const (
	ordersTable = "(ts DateTime, product LowCardinality(String), amount UInt32) ENGINE = MergeTree ORDER BY ts"

	// orders takes how many seconds back they reach, and how many there are.
	orders = `INSERT INTO shop.orders SETTINGS distributed_foreground_insert = 1
SELECT now() - rand(1) %% %d, ['tea', 'coffee', 'cocoa', 'mug', 'kettle'][1 + rand(2) %% 5], 2 + rand(3) %% 40 FROM numbers(%d)`

	daily = `CREATE MATERIALIZED VIEW shop.daily
REFRESH EVERY 5 SECOND SETTINGS refresh_mode = 'auto'
ENGINE = MergeTree ORDER BY (day, product)
AS ` + dailyQuery

	dailyQuery = `SELECT toDate(ts) AS day, product, count() AS orders, sum(amount) AS revenue FROM shop.orders
GROUP BY day, product`

	bestSellers = `CREATE MATERIALIZED VIEW shop.best_sellers
REFRESH DEPENDS ON shop.daily SETTINGS publish_if = 'count() > 0'
ENGINE = MergeTree ORDER BY product
AS SELECT product, sum(orders) AS orders, sum(revenue) AS revenue FROM shop.daily GROUP BY product`

	// forecast is slow, so that there is progress to watch.
	forecast = `CREATE MATERIALIZED VIEW shop.forecast
REFRESH EVERY 15 SECOND DEPENDS ON shop.daily SETTINGS concurrency_group = 'heavy'
ENGINE = MergeTree ORDER BY day
AS SELECT today() + number AS day, (SELECT sum(revenue) / uniq(day) FROM shop.daily) AS revenue FROM numbers(30)
WHERE NOT sleepEachRow(0.25) SETTINGS max_block_size = 1`

	// stock fails half of the time, so that there is a cause to find.
	stock = `CREATE MATERIALIZED VIEW shop.stock
REFRESH EVERY 10 SECOND SETTINGS publish_if = 'count() > 0', max_retries = 0
ENGINE = MergeTree ORDER BY product
AS SELECT product, 30000 - count() AS in_stock FROM shop.orders WHERE toMinute(refresh_time()) % 2 = 0 GROUP BY product`

	reorders = `CREATE MATERIALIZED VIEW shop.reorders
REFRESH EVERY 10 SECOND DEPENDS ON shop.best_sellers, shop.stock
ENGINE = MergeTree ORDER BY product
AS SELECT product, orders - in_stock AS wanted FROM shop.best_sellers JOIN shop.stock USING product`

	report = `CREATE MATERIALIZED VIEW shop.report
REFRESH DEPENDS ON shop.best_sellers, shop.forecast
ENGINE = MergeTree ORDER BY ()
AS SELECT sum(revenue) AS so_far, (SELECT sum(revenue) FROM shop.forecast) AS to_come FROM shop.best_sellers`

	graph = `shop.daily computes only the days that have changed: see mode and reason in system.view_refresh_log.
Four more views make a graph of it, which the dashboard shows at work:

  daily ─┬─> forecast ──────┐
         │                  ├─> report
         └─> best_sellers ──┘
                  │
  stock ──────────┴───────────> reorders

shop.stock fails its publish_if in every odd minute, on purpose, and shop.reorders then waits.
`

	totals = `SELECT format('shop.best_sellers now counts {} orders; {} leads', toString(sum(orders)), argMax(product, revenue))
FROM shop.best_sellers HAVING count() > 0`
)

// runShop is an ordinary client of the proxy.
func runShop(ctx context.Context, addr string, shards []string, out io.Writer, welcome string) error {
	conn, err := upstream.Open(clickhouse.Options{Addr: []string{addr}})
	if err != nil {
		return err
	}
	defer conn.Close()
	first := daily
	if len(shards) == 1 {
		err = conn.Exec(ctx, "CREATE DATABASE shop", "CREATE TABLE shop.orders "+ordersTable)
	} else {
		first, welcome = shardedDaily, aboutShards+welcome
		err = errors.Join(loop.AtOnce(shards, func(_ int, addr string) error { return createOnShard(ctx, addr) })...)
	}
	if err != nil {
		return err
	}
	if err := conn.Exec(ctx, fmt.Sprintf(orders, 30*24*3600, 100_000), first, bestSellers, forecast, stock, reorders, report); err != nil {
		return err
	}
	fmt.Fprintf(out, "\nshop.orders has a month of orders, and more keep arriving, some of them weeks late. Through chrefresh we ran:\n\n%s;\n\n%s;\n\n%s%s",
		first, bestSellers, graph, welcome)

	var shown string
	var round int
	for ; ctx.Err() == nil; loop.Pause(ctx, 500*time.Millisecond) {
		// Errors do not end the demo: its user may be breaking things on purpose.
		_ = conn.Exec(ctx, fmt.Sprintf(orders, 1, 5))
		if round++; round%8 == 0 {
			_ = conn.Exec(ctx, fmt.Sprintf(orders, 30*24*3600, 1))
		}
		if line, err := upstream.One[string](ctx, conn, upstream.SQL(totals)); err == nil && line != shown {
			shown = line
			fmt.Fprintln(out, time.Now().Format(time.TimeOnly), line)
		}
	}
	return nil
}
