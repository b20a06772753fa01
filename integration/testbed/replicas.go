package testbed

import (
	"fmt"
	"testing"
)

// Replicas are two servers with a Keeper. They are the one shard of the cluster "replicas"
// and the two of "shards", and each has the macros {shard} and {replica}.
type Replicas struct{ A, B *Server }

// StartReplicas gives each server a database d. Their connections to the Keeper
// go to the address that route gives for its own, if route is not nil.
func StartReplicas(t testing.TB, v Version, route func(keeper string) string) Replicas {
	t.Helper()
	return StartReplicasWith(t, Config{Version: v}, route)
}

// StartReplicasWith is StartReplicas for a configuration.
func StartReplicasWith(t testing.TB, c Config, route func(keeper string) string) Replicas {
	t.Helper()
	keeper := StartKeeper(t)
	r := Replicas{A: newServer(t, c), B: newServer(t, c)}
	a, b := "<replica>"+addressXML(r.A.Addr)+"</replica>", "<replica>"+addressXML(r.B.Addr)+"</replica>"
	for i, s := range []*Server{r.A, r.B} {
		way := keeper
		if route != nil {
			way = route(keeper)
		}
		s.options.ConfigXML += fmt.Sprintf(`%s<interserver_http_host>127.0.0.1</interserver_http_host><interserver_http_port>%d</interserver_http_port>
			<macros><shard>s</shard><replica>r%d</replica></macros><distributed_ddl><path>/ddl</path></distributed_ddl>
			<remote_servers><replicas><shard><internal_replication>true</internal_replication>%s%s</shard></replicas><shards><shard>%[4]s</shard><shard>%[5]s</shard></shards></remote_servers>`,
			KeeperXML(way), FreePort(t), i, a, b)
		s.begin(t)
		Connect(t, s.Addr).Exec("CREATE DATABASE d")
	}
	return r
}
