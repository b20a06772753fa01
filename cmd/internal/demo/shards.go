package demo

import (
	"context"
	"net"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/chrefresh/chrefresh/internal/upstream"
)

const (
	shardedDaily = `CREATE MATERIALIZED VIEW shop.daily
REFRESH EVERY 5 SECOND SETTINGS refresh_mode = 'auto'
TO shop.days
AS ` + dailyQuery

	aboutShards = `shop.orders and shop.days are Distributed tables, sharded by product, so each shard computes its own days.
The dashboard's page of shop.daily shows the shards.
`
)

// clusterXML makes each server a shard of the cluster "shop".
func clusterXML(addrs []string) string {
	var shards strings.Builder
	for _, addr := range addrs {
		host, port, _ := net.SplitHostPort(addr)
		shards.WriteString("<shard><replica><host>" + host + "</host><port>" + port + "</port></replica></shard>")
	}
	return "<remote_servers><shop>" + shards.String() + "</shop></remote_servers>"
}

// createOnShard goes to the server itself, since without a Keeper there is no ON CLUSTER.
func createOnShard(ctx context.Context, addr string) error {
	conn, err := upstream.Open(clickhouse.Options{Addr: []string{addr}})
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Exec(ctx, "CREATE DATABASE shop",
		"CREATE TABLE shop.orders_local "+ordersTable,
		"CREATE TABLE shop.days_local (day Date, product LowCardinality(String), orders UInt64, revenue UInt64) ENGINE = MergeTree ORDER BY (day, product)",
		"CREATE TABLE shop.orders AS shop.orders_local ENGINE = Distributed(shop, shop, orders_local, cityHash64(product))",
		"CREATE TABLE shop.days AS shop.days_local ENGINE = Distributed(shop, shop, days_local, cityHash64(product))")
}
