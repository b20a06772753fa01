package automatic

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

// keyed has queries over d.e, by the key that each must get.
func keyed() [][2]string {
	return [][2]string{
		{"day", "SELECT product, toDate(ts) AS day, uniqExact(tenant) AS u, quantileExact(0.5)(amount) AS q FROM d.e WHERE tenant != 3 GROUP BY ALL HAVING u > 0"},
		{"h", "SELECT toStartOfInterval(ts, INTERVAL 6 HOUR, 'Asia/Kolkata') AS h, count() AS n FROM d.e GROUP BY h"},
		{"at", "SELECT DISTINCT toDateTime64(toStartOfHour(ts), 3) AS at FROM d.e"},
		{"tenant", "SELECT tenant, max(ts) AS seen, countIf(tag IS NULL) AS n FROM d.e GROUP BY tenant"},
		{"tag", "SELECT tag, sum(amount) AS total FROM d.e GROUP BY tag"},
		{"month", "WITH totals AS (SELECT day, sum(amount) AS s FROM d.positive GROUP BY day) SELECT toStartOfMonth(day) AS month, max(s) AS best FROM totals GROUP BY month"},
		{"day", "SELECT day, sum(n) AS n FROM (SELECT toDate(ts) AS day, 1 AS n FROM d.e UNION ALL SELECT toDate32(ts + 86400), 2 FROM d.f) GROUP BY day"},
		{"day", "SELECT toDate(ts) AS day, tenant, rank() OVER (PARTITION BY day ORDER BY sum(amount)) AS place FROM d.e GROUP BY day, tenant ORDER BY tenant LIMIT 2 BY day"},
		{"day", "SELECT toDate(ts) AS day, kind, count() AS n FROM d.e LEFT JOIN d.products USING product ARRAY JOIN [1, 2] AS twice GROUP BY day, kind"},
		{"day", "SELECT a.day AS day, a.n + b.n AS n FROM (" + daily + ") a JOIN (SELECT toDate(ts) AS d, count() AS n FROM d.f GROUP BY d) b ON a.day = b.d"},
		{"day", "SELECT toDate(ts) AS day, count() AS n FROM d.e WHERE product IN (SELECT product FROM d.products) AND ts >= now() - INTERVAL 30 YEAR GROUP BY day"},
	}
}

// unkeyed has queries that look as if they had a key, by a word of the reason why they have none.
func unkeyed() [][2]string {
	return [][2]string{
		{"group by one", "SELECT count() AS n, max(ts) AS last FROM d.e"},
		{"LIMIT and OFFSET", daily + " ORDER BY total, day LIMIT 5"},
		{"ROLLUP", daily + " WITH ROLLUP"},
		{"TOTALS", daily + " WITH TOTALS"},
		{"WITH FILL", daily + " ORDER BY day WITH FILL"},
		{"PARTITION BY", "SELECT day, sum(total) OVER (ORDER BY day) AS so_far FROM (" + daily + ")"},
		{"LIMIT BY", "SELECT toDate(ts) AS day, amount + 0.5 AS a FROM d.e ORDER BY day DESC, a LIMIT 1 BY tenant"},
		{"a second time", "SELECT toDate(ts) AS day, count() / (SELECT count() FROM d.e) AS share FROM d.e GROUP BY day"},
		{"a second time", "SELECT toDate(ts) AS day, count() AS n FROM d.e WHERE tenant IN (SELECT tenant FROM d.e WHERE amount > 78) GROUP BY day"},
		{"FULL", "SELECT day, a.n + b.n AS n FROM (" + daily + ") a FULL JOIN (SELECT toDate(ts) AS day, count() AS n FROM d.f GROUP BY day) b USING day"},
		{"ANY INNER", "SELECT toDate(ts) AS day, count() * 0 AS n FROM d.e ANY INNER JOIN (SELECT DISTINCT ts FROM d.e) AS once USING ts GROUP BY day"},
		{"FINAL", "SELECT toDate(ts) AS day, count() AS n FROM d.latest FINAL GROUP BY day"},
		{"type Float64", "SELECT amount / 2 AS half, count() AS n FROM d.e GROUP BY half"},
	}
}

// blind has queries whose result may change while their tables do not.
func blind() [][2]string {
	return [][2]string{
		{"change with time", "SELECT toDate(ts) AS day, max(toYear(now()) > 2000) AS n FROM d.e GROUP BY day"},
		{"change with time", "SELECT toDate(ts) AS day, (SELECT groupArray(product) FROM d.products WHERE toHour(now()) < 25) AS a FROM d.e GROUP BY day"},
		{"change with time", "SELECT tenant, count() AS n FROM (SELECT tenant, ts FROM d.e UNION ALL SELECT tenant, toDateTime('2100-01-01') FROM d.f) WHERE ts > now() GROUP BY tenant"},
		{"max_rows_in_set", daily + " SETTINGS max_rows_in_set = 1"},
		{"rand", "SELECT toDate(ts) AS day, countIf(rand() >= 0) AS n FROM d.e GROUP BY day"},
		{"changes with merges", "SELECT toDate(ts) AS day, uniqExact(_partition_id) AS n FROM d.e GROUP BY day"},
		{"additional_table_filters", daily + " SETTINGS additional_table_filters = {'d.e': 'amount > 0'}"},
		{"final", "SELECT tenant, n FROM (SELECT tenant, count() AS n FROM d.latest GROUP BY tenant SETTINGS final = 1)"},
	}
}

func TestShapes(t *testing.T) { testShapes(t, tb.AtLeast(tb.LTS)) }

func testShapes(t *testing.T, v tb.Version) {
	b := startBed(t, v)
	late := func(i int) {
		b.Direct.Exec("INSERT INTO d.e "+events(30, 40, 3, i), "INSERT INTO d.latest "+events(1, 40, 3, i))
	}
	for i, c := range keyed() {
		name := fmt.Sprint("d.k", i)
		b.team.Exec(mv+name+strict+"ORDER BY tuple() AS "+c[1], "SYSTEM WAIT VIEW "+name)
		b.Is(c[0], tb.State(name, "refresh_key"))
		late(i)
		b.check(name, c[1], "Partial", c[0])
	}
	for i, c := range append(unkeyed(), blind()...) {
		name := fmt.Sprint("d.u", i)
		require.Contains(t, b.team.Fails(36, mv+name+strict+"ORDER BY tuple() AS "+c[1]), c[0])
		b.define(name, "ORDER BY tuple()", c[1])
		if i < len(unkeyed()) {
			b.check(name, c[1], "Skipped", "")
			late(i)
		}
		b.check(name, c[1], "Full", c[0])
	}
}
