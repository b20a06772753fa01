package testbed

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// Layout is the shape of a Cluster.
type Layout struct {
	Config
	Shards, Replicas int
	Weights          []int // 1 for each shard that has none
}

// Cluster is servers with a Keeper. They are the cluster "main", and those of the first shard the
// cluster "replicas". Each has the macros {shard} and {replica}, the database d, and ServiceUser.
type Cluster struct {
	Keeper *Keeper
	Shards [][]*Server
}

// StartCluster runs LTS unless the layout names another version.
func StartCluster(t testing.TB, l Layout) Cluster {
	t.Helper()
	c := Cluster{Keeper: StartKeeper(t), Shards: make([][]*Server, l.Shards)}
	l.Version = cmp.Or(l.Version, LTS)
	shards := make([]string, l.Shards)
	for i := range c.Shards {
		shards[i] = "<shard><internal_replication>true</internal_replication>"
		if i < len(l.Weights) {
			shards[i] += fmt.Sprintf("<weight>%d</weight>", l.Weights[i])
		}
		for range l.Replicas {
			s := newServer(t, l.Config)
			c.Shards[i], shards[i] = append(c.Shards[i], s), shards[i]+s.ReplicaXML()
		}
		shards[i] += "</shard>"
	}
	for i, shard := range c.Shards {
		for j, s := range shard {
			s.options.ConfigXML += replicaXML(t, c.Keeper.Addr, fmt.Sprint("s", i+1), fmt.Sprint("r", j+1)) +
				"<remote_servers><main>" + strings.Join(shards, "") + "</main><replicas>" + shards[0] + "</replicas></remote_servers>"
			s.addUsers(ServiceUser(t, l.Version))
			s.begin(t)
			Connect(t, s.Addr).Exec("CREATE DATABASE d")
		}
	}
	return c
}

func replicaXML(t testing.TB, keeper, shard, replica string) string {
	t.Helper()
	return fmt.Sprintf(`%s<interserver_http_host>127.0.0.1</interserver_http_host><interserver_http_port>%d</interserver_http_port>
		<macros><shard>%s</shard><replica>%s</replica></macros><distributed_ddl><path>/ddl</path></distributed_ddl>`, KeeperXML(keeper), FreePort(t), shard, replica)
}

// ReplicaXML names the server in a cluster.
func (s *Server) ReplicaXML() string { return "<replica>" + addressXML(s.Addr) + "</replica>" }

// Servers are those of all shards.
func (c Cluster) Servers() []*Server { return slices.Concat(c.Shards...) }

// Flags make the first shard a proxy's upstreams, and ServiceUser its account.
func (c Cluster) Flags() []string {
	var native, web []string
	for _, s := range c.Shards[0] {
		native, web = append(native, s.Addr), append(web, "http://"+s.HTTPAddr)
	}
	return []string{Upstream(strings.Join(native, ",")), "--http-upstream=" + strings.Join(web, ",")}
}

// Join makes a server a replica of the Replicated database r.
func Join(t testing.TB, servers ...*Server) {
	t.Helper()
	for _, s := range servers {
		Connect(t, s.Addr).Exec("CREATE DATABASE r ENGINE = Replicated('/databases/r', '{shard}', '{replica}')", "SYSTEM SYNC DATABASE REPLICA r")
	}
}
