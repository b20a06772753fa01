package parser

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func ordinary() map[string]string {
	return map[string]string{
		"short": "SELECT 1",
		"dashboard": "/* panel 4 */ WITH recent AS (SELECT * FROM shop.orders WHERE ts > now() - INTERVAL 1 DAY) " +
			"SELECT toStartOfMinute(ts, 'Europe/Zurich') AS t, product, sum(amount) FROM recent WHERE size = {size:UInt8} " +
			"GROUP BY t, product ORDER BY t FORMAT JSON",
		"long":   "SELECT count() FROM t WHERE id IN (" + strings.Repeat("1234567, ", 10_000) + "0)",
		"values": "INSERT INTO d.t (a, b) SETTINGS async_insert = 1 VALUES " + strings.Repeat("(1, 'view_refreshes'),", 100_000),
		"input":  "INSERT INTO t SELECT * FROM input('s String') FORMAT TSV\n" + strings.Repeat("view_refreshes\n", 100_000),
		"named":  "INSERT INTO {t:Identifier} (create_table_query) FORMAT CSV\n1\n",
		"tables": "SELECT name, engine FROM system.tables",
		"ddl":    "CREATE MATERIALIZED VIEW v TO t AS SELECT 1",
		"delete": "ALTER TABLE t DELETE WHERE x = 1",
	}
}

func TestOrdinaryQueriesPassWithoutAllocation(t *testing.T) {
	for label, sql := range ordinary() {
		text := []byte(sql)
		assert.False(t, MayBeOurs(text), label)
		assert.Zero(t, testing.AllocsPerRun(3, func() { MayBeOurs(text) }), label)
	}
	for _, sql := range seeds() {
		text := []byte(sql)
		assert.Zero(t, testing.AllocsPerRun(1, func() { MayBeOurs(text) }), sql)
	}
}

func TestATextThatWasCutOffMayBeOurs(t *testing.T) {
	filler := strings.Repeat("x", 2<<20)
	for _, sql := range []string{
		"/*" + filler + "*/ SYSTEM STOP VIEWS",
		"SELECT '" + filler + "' FROM system.view_refreshes",
		"INSERT INTO t VALUES /*" + filler + "*/ PARALLEL WITH " + hourly,
		"INSERT INTO t VALUES PARALLEL --" + filler + "\nWITH " + hourly,
	} {
		assert.True(t, MayBeOurs([]byte(sql[:1_000_000])), sql[:30])
		assert.True(t, MayBeOurs([]byte(sql[:1<<20])), sql[:30])
	}
}

func BenchmarkMayBeOurs(b *testing.B) {
	for label, sql := range ordinary() {
		text := []byte(sql)
		b.Run(label, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				MayBeOurs(text)
			}
		})
	}
}
