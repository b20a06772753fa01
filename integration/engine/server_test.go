package engine_test

import (
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/chrefresh/chrefresh/integration/testbed"
)

func TestDataAndUsersSurviveAKill(t *testing.T) {
	server := testbed.StartServer(t, testbed.Config{Users: []testbed.User{
		{Name: "reader", Password: "a<b", Grants: []string{"SELECT ON d.*"}},
	}})
	testbed.Connect(t, server.Addr).Exec("CREATE DATABASE d", "CREATE TABLE d.t ORDER BY x AS SELECT 7 AS x")

	server.Restart(t)

	testbed.ConnectAs(t, server.Addr, clickhouse.Auth{Username: "reader", Password: "wrong"}).Fails(516, "SELECT 1")
	reader := testbed.ConnectAs(t, server.Addr, clickhouse.Auth{Username: "reader", Password: "a<b"})
	reader.Is("7", "SELECT x FROM d.t")
	reader.Fails(497, "DROP TABLE d.t")
}
