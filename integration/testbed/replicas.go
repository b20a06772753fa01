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
	keeper := StartKeeper(t).Addr
	r := Replicas{A: newServer(t, c), B: newServer(t, c)}
	a, b := "<replica>"+addressXML(r.A.Addr)+"</replica>", "<replica>"+addressXML(r.B.Addr)+"</replica>"
	for i, s := range []*Server{r.A, r.B} {
		way := keeper
		if route != nil {
			way = route(keeper)
		}
		s.options.ConfigXML += replicaXML(t, way, "s", fmt.Sprint("r", i)) + fmt.Sprintf(`<remote_servers>
			<replicas><shard><internal_replication>true</internal_replication>%s%s</shard></replicas><shards><shard>%[1]s</shard><shard>%[2]s</shard></shards></remote_servers>`, a, b)
		s.begin(t)
		Connect(t, s.Addr).Exec("CREATE DATABASE d")
	}
	return r
}
