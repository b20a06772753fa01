package automatic

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// generated is a view's query, with what the test knows of it.
type generated struct {
	name, storage, query string
	// keyed are the tables whose changes must not make it run in full.
	keyed []string
}

func pick[T any](r *rand.Rand, all ...T) T { return all[r.IntN(len(all))] }

// generate gives a query whose key is k. Its other columns cannot be one, and are the same in every full refresh.
func generate(r *rand.Rand, name string) generated {
	g := generated{name: name, keyed: []string{"d.e"}, storage: pick(r, "ORDER BY tuple()", "ORDER BY n", "PARTITION BY cityHash64(toString(tuple(k))) % 3 ORDER BY n", "PARTITION BY n % 2 ORDER BY n")}
	key := pick(r, "toDate(ts)", "toMonday(ts)", "toStartOfInterval(ts, INTERVAL 36 HOUR)", "toStartOfDay(ts, 'America/New_York')", "toYYYYMM(ts)",
		"tenant", "tag", "toString(tenant) || '/' || toString(product)", "toDateTime64(toStartOfDay(ts), 3)")
	from := pick(r, "d.e", "d.e", "d.e AS aliased", "(SELECT * FROM d.e WHERE product != 2)", "d.all_events", "d.e ARRAY JOIN range(product) AS i",
		"d.e LEFT JOIN d.products USING product", "d.e, (SELECT count() AS kinds FROM d.products) AS p", "(SELECT * FROM d.e UNION ALL SELECT * FROM d.f)", "d.latest FINAL")
	switch {
	case strings.Contains(from, "UNION"):
		g.keyed = []string{"d.e", "d.f"}
	case strings.Contains(from, "FINAL") && strings.Contains(key, "tenant"):
		g.keyed = []string{"d.latest"}
	case strings.Contains(from, "FINAL"):
		g.keyed = nil
	}
	filter := pick(r, "1", "1", "amount > 10", "tag IS NOT NULL", "product IN (SELECT product FROM d.products WHERE kind = 'kind1')", "ts < now() - INTERVAL 1 DAY", "tenant NOT IN (1, 2)")
	if strings.Contains(filter, "now") && strings.Contains(from, "JOIN d.products") {
		filter = "1"
	}
	value := pick(r, "count()", "sum(amount)", "uniqExact(tenant, product)", "countIf(tag IS NULL)", "max(toUInt32(ts))", "sum(length(ifNull(tag, 'null')))")
	inner := fmt.Sprintf("SELECT %s AS k, toInt64(%s) AS n FROM %s WHERE %s GROUP BY k%s", key, value, from, filter, pick(r, "", "", " HAVING n % 3 != 0", ", product"))
	other := fmt.Sprintf("SELECT %s AS j, toInt64(count()) AS m FROM d.f GROUP BY j", key)

	keeping := []string{
		inner, inner, "WITH c AS (" + inner + ") SELECT k, sum(c.n) AS n FROM c GROUP BY k",
		"SELECT k, toInt64(sum(v) OVER (PARTITION BY k)) AS n FROM (SELECT k, n AS v FROM (" + inner + "))",
		"SELECT k, n FROM (" + inner + ") ORDER BY n LIMIT 1 BY k",
		"SELECT k, a.n + m AS n FROM (" + inner + ") AS a " + pick(r, "INNER", "LEFT") + " JOIN (" + other + ") AS b ON k = j",
		"SELECT DISTINCT k, intDiv(v, 2) AS n FROM (SELECT k, n AS v FROM (" + inner + "))",
	}
	losing := []string{
		"SELECT k, n FROM (" + inner + ") ORDER BY n, k LIMIT 4",
		"SELECT k, toInt64(sum(v) OVER ()) AS n FROM (SELECT k, n AS v FROM (" + inner + "))",
		"SELECT k, n FROM (" + inner + ") ORDER BY n, k LIMIT 1 BY n % 2",
		"SELECT k, sum(v) AS n FROM (SELECT k, n AS v FROM (" + inner + ")) GROUP BY k WITH ROLLUP",
		"SELECT k, n FROM (" + inner + ") WHERE n >= (SELECT avg(n) FROM (" + inner + "))",
		"SELECT j AS k, sum(a.n) AS n FROM (SELECT k AS l, n FROM (" + inner + ")) AS a LEFT JOIN (" + other + ") AS b ON l = j GROUP BY k",
		"SELECT k, a.n + m AS n FROM (" + inner + ") AS a FULL JOIN (" + other + ") AS b ON k = j",
		"SELECT max(l) AS k, sum(v) AS n FROM (SELECT k AS l, n AS v FROM (" + inner + ")) GROUP BY v % 2",
	}
	if g.query = pick(r, keeping...); r.IntN(4) == 0 {
		g.query, g.keyed = pick(r, losing...), nil
	}
	return g
}

// change is some statements, and the table whose rows alone they change, if there is one.
type change struct {
	table      string
	statements []string
}

func randomChange(r *rand.Rand, views []generated) change {
	table, month := pick(r, "d.e", "d.e", "d.e", "d.f", "d.latest"), pick(r, "202401", "202402", "202403")
	some := pick(r, fmt.Sprintf("toDayOfYear(ts) = %d", 1+r.IntN(90)), fmt.Sprintf("tenant = %d AND product = %d", r.IntN(7), r.IntN(5)), "0")
	insert := "INSERT INTO " + table + " " + events(1+r.IntN(40), r.IntN(87), 1+r.IntN(3), r.IntN(1000))
	of := func(table string, statements ...string) change { return change{table, statements} }
	return pick(r,
		of(table, insert), of(table, insert), of(table, insert, "OPTIMIZE TABLE "+table+" FINAL"), of(table, "OPTIMIZE TABLE "+table+" FINAL"),
		of(table, "DELETE FROM "+table+" WHERE "+some),
		of(table, "ALTER TABLE "+table+" DELETE WHERE "+some+wait),
		of(table, "ALTER TABLE "+table+" UPDATE "+pick(r, "amount = -amount", "tag = NULL", "tag = ''", "unread = 1")+" WHERE "+some+wait),
		of("d.e", "UPDATE d.e SET amount = amount + 1 WHERE "+some+" SETTINGS allow_experimental_lightweight_update = 1"),
		of("d.e", "ALTER TABLE d.e DROP PARTITION "+month, "INSERT INTO d.e "+events(200, 0, 90, r.IntN(3))),
		of("d.e", "INSERT INTO d.e "+events(5, 200, 2, 0), "ALTER TABLE d.e DROP PARTITION 202407"),
		of("d.e", "ALTER TABLE d.e DELETE WHERE 0"+wait, "ALTER TABLE d.e DETACH PARTITION "+month, "ALTER TABLE d.e ATTACH PARTITION "+month),
		of("d.e", "ALTER TABLE d.twin DELETE WHERE 0"+wait, "ALTER TABLE d.e REPLACE PARTITION "+month+" FROM d.twin"),
		of("d.e", "EXCHANGE TABLES d.e AND d.twin", "INSERT INTO d.e "+events(90, 0, 90, r.IntN(3))),
		of("d.f", "TRUNCATE TABLE d.f", "DETACH TABLE d.f SYNC", "ATTACH TABLE d.f", "INSERT INTO d.f "+events(200, 0, 90, r.IntN(3))),
		of("d.e", fmt.Sprintf("INSERT INTO d.e (ts, amount) SELECT %s + %d * 86400, 500", start, r.IntN(90))), // which its TTL removes
		of("d.products", fmt.Sprintf("ALTER TABLE d.products UPDATE kind = 'kind%d' WHERE product = %d%s", r.IntN(2), r.IntN(4), wait)),
		pick(r,
			of("", "ALTER TABLE d.f MODIFY COLUMN unread DEFAULT "+fmt.Sprint(r.IntN(2))),
			of("", "ALTER TABLE d.f CLEAR COLUMN amount"+wait),
			of("", "CREATE OR REPLACE VIEW d.all_events AS SELECT * FROM d.e WHERE tenant != "+fmt.Sprint(r.IntN(9))),
			of("", "CREATE ROW POLICY OR REPLACE some ON d.e USING product != "+fmt.Sprint(r.IntN(6))+" TO ALL"),
			of("", "DROP ROW POLICY IF EXISTS some ON d.e")),
		of("", pick(r, "INSERT INTO % (n) SELECT 7", "ALTER TABLE % DELETE WHERE n % 2 = 0"+wait, "TRUNCATE TABLE %")).on(pick(r, views...).name),
	)
}

func (c change) on(table string) change {
	return change{c.table, []string{strings.Replace(c.statements[0], "%", table, 1)}}
}
