package refresh

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

// BenchmarkShards refreshes a roll-up of a million rows into 100,000, which is grouped by the sharding key or not.
func BenchmarkShards(b *testing.B) {
	figures := tb.NewFigures(b, "shards", "grouped by", "shards", "statements", "on the busiest server", "ms", "KB between servers")
	for _, shards := range []int{1, 2, 4} {
		b.Run(fmt.Sprint(shards), func(b *testing.B) {
			cluster := tb.StartCluster(b, tb.Layout{Shards: shards, Replicas: 1})
			c := tb.Connect(b, tb.StartProxyFrom(b, tb.Release(b), cluster.Shards[0][0], cluster.Flags()...).Addr)
			for table, key := range map[string]string{"events": "user", "user": "user", "item": "item"} {
				c.Exec("CREATE TABLE d."+table+"_local ON CLUSTER main (user UInt64, item UInt64, n UInt64) ORDER BY "+key,
					"CREATE TABLE d."+table+" ON CLUSTER main AS d."+table+"_local ENGINE = Distributed(main, d, "+table+"_local, "+key+")")
			}
			c.Exec("INSERT INTO d.events SETTINGS distributed_foreground_insert = 1 SELECT number % 100000, intDiv(number, 10), rand() FROM numbers(1000000)")
			for i, key := range []string{"user", "item"} {
				view := "d.by_" + key
				c.Exec(fmt.Sprintf("%s%s%sTO d.%s AS SELECT %[4]s, sum(n) AS n FROM d.events GROUP BY %[4]s", create, view, yearly, key), "SYSTEM WAIT VIEW "+view)
				const rounds = 9
				from, before := c.Text("SELECT toString(now64(6))"), onEach(b, cluster, "SELECT value FROM system.events WHERE event = 'InitialQuery'")
				took := median(rounds, func() { c.Refresh(view) })
				statements := onEach(b, cluster, "SELECT value FROM system.events WHERE event = 'InitialQuery'")
				for j := range statements {
					statements[j] = (statements[j] - before[j] - 1) / rounds
				}
				c.Exec("SYSTEM FLUSH LOGS ON CLUSTER main")
				bytes := onEach(b, cluster, "SELECT sum(ProfileEvents['NetworkSendBytes']) FROM system.query_log WHERE NOT is_initial_query AND event_time_microseconds > '"+from+"'")
				c.Is("100000", "SELECT count() FROM "+view)
				figures.Row("%s | %d | %.0f | %.0f | %.0f | %.0f", []string{"the sharding key", "another"}[i], shards, sum(statements), slices.Max(statements), 1000*took, sum(bytes)/rounds/1024)
			}
		})
	}
}

func onEach(b *testing.B, c tb.Cluster, query string) []float64 {
	values := make([]float64, len(c.Servers()))
	for i, s := range c.Servers() {
		_, err := fmt.Sscan(tb.Connect(b, s.Addr).Text(query), &values[i])
		require.NoError(b, err)
	}
	return values
}

func sum(values []float64) (total float64) {
	for _, v := range values {
		total += v
	}
	return total
}
