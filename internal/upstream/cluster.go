package upstream

import (
	"context"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// Shard is one of a cluster's, as a server knows it.
type Shard struct {
	Number   int
	Weight   uint64
	Replicas []Member
}

// Member is a server in a cluster.
type Member struct {
	// Addr is the one by which the servers know it, with the port for the service account's kind of connection.
	Addr string
	// IsLocal is for the server that was asked.
	IsLocal bool
}

var macro = regexp.MustCompile(`\{[^{}]*\}`)

// Shards lists a cluster, whose name may have macros. A Replicated database has one of its own name.
func (c *Conn) Shards(ctx context.Context, cluster string) (shards []Shard, err error) {
	name := chsql.Literal(cluster)
	for _, m := range macro.FindAllString(cluster, -1) {
		name = "replaceAll(" + name + ", " + chsql.Literal(m) + ", (SELECT max(substitution) FROM system.macros WHERE macro = " + chsql.Literal(m[1:len(m)-1]) + "))"
	}
	rows, err := Rows[struct {
		Number  int
		Weight  uint64
		Host    string
		Port    int
		IsLocal bool
	}](ctx, c, Quiet("SELECT shard_num, shard_weight, host_name, port, is_local FROM system.clusters WHERE cluster = "+name+" ORDER BY shard_num, replica_num"))
	if err == nil && len(rows) == 0 {
		err = chsql.Errorf(chsql.ClusterDoesNotExist, "Requested cluster %s not found", chsql.Literal(cluster))
	}
	for _, r := range rows {
		if len(shards) == 0 || shards[len(shards)-1].Number != r.Number {
			shards = append(shards, Shard{Number: r.Number, Weight: r.Weight})
		}
		last := &shards[len(shards)-1]
		last.Replicas = append(last.Replicas, Member{c.memberAddr(r.Host, r.Port), r.IsLocal})
	}
	return shards, err
}

func (c *Conn) memberAddr(host string, port int) string {
	if server := c.Server(); port == server.otherPort { // a cluster may do without the TLS that we use, or the reverse
		port = server.port
	}
	return net.JoinHostPort(host, strconv.Itoa(port))
}

// OwnShards gives nil for a cluster that the server is not in. Such servers may be strangers', and must not get the account's password.
func (c *Conn) OwnShards(ctx context.Context, cluster string) ([]Shard, error) {
	shards, err := c.Shards(ctx, cluster)
	if err != nil || !slices.ContainsFunc(shards, Shard.HasLocal) {
		return nil, err
	}
	return shards, nil
}

// Members says which of some stored addresses are the server's own. One such as localhost would lead elsewhere from here.
func (c *Conn) Members(ctx context.Context, addrs []string) (members []Member, err error) {
	if len(addrs) == 0 {
		return nil, nil
	}
	type row struct {
		Host string
		Port int
	}
	own, err := Rows[row](ctx, c, Quiet("SELECT DISTINCT host_name, port FROM system.clusters WHERE is_local"))
	if err != nil {
		return nil, err
	}
	for _, addr := range addrs {
		members = append(members, Member{addr, slices.ContainsFunc(own, func(r row) bool { return c.memberAddr(r.Host, r.Port) == addr })})
	}
	return members, nil
}

// readPorts finds the server's native ports, with TLS and without.
func (c *Conn) readPorts(ctx context.Context, s *Server, secure bool) error {
	ports, err := One[struct{ Plain, Secure int }](ctx, c, Quiet("SELECT getServerPort('tcp_port'), getServerPort('tcp_port_secure')"))
	if s.port, s.otherPort = ports.Plain, ports.Secure; secure {
		s.port, s.otherPort = ports.Secure, ports.Plain
	}
	if chsql.IsException(err) { // it has only one
		return nil
	}
	return err
}

// Remote is what follows FROM for a table on another server. It has the account's password, which servers mask.
func (c *Conn) Remote(addr string, table chsql.Name) string {
	function := "remote"
	if c.peers.options.TLS != nil {
		function = "remoteSecure"
	}
	return function + "(" + chsql.List([]string{addr, table.Database, table.Table, c.user, c.peers.options.Auth.Password}, chsql.Literal) + ")"
}

// WithoutPassword is for the failure of a statement that has Remote.
func (c *Conn) WithoutPassword(err error) error {
	if password := c.peers.options.Auth.Password; password != "" && chsql.IsException(err) {
		return chsql.Reworded(err, chsql.Literal(password), chsql.Literal(chsql.Masked))
	}
	return err
}

// ReplicatedDatabase is the engine of a database whose DDL goes through a log to all its servers.
const ReplicatedDatabase = "Replicated"

// SyncDatabase waits until the server has run all that is in the log of a Replicated database.
func (c *Conn) SyncDatabase(ctx context.Context, database string) error {
	return c.Do(ctx, Request{SQL: "SYSTEM SYNC DATABASE REPLICA " + chsql.Identifier(database), Settings: map[string]string{"receive_timeout": "30", "log_queries": "0"}})
}

// IsActive reports whether the Keeper takes a replica of a Replicated database for live. Both numbers count from 1.
func (c *Conn) IsActive(ctx context.Context, database string, shard, replica int) (bool, error) {
	return One[bool](ctx, c, Quiet(fmt.Sprintf("SELECT count() FROM system.clusters WHERE cluster = %s AND shard_num = %d AND replica_num = %d AND is_active",
		chsql.Literal(database), shard, replica)))
}

// LogShards gives the shards of a Replicated database, and nil for any other.
func (c *Conn) LogShards(ctx context.Context, database string) ([]Shard, error) {
	if !c.Has(Definers) {
		return nil, nil
	}
	if engine, err := c.DatabaseEngine(ctx, database); err != nil || engine != ReplicatedDatabase {
		return nil, err
	}
	return c.Shards(ctx, database)
}

// HasLocal reports whether the server that was asked is one of the shard's.
func (s Shard) HasLocal() bool {
	return slices.ContainsFunc(s.Replicas, func(m Member) bool { return m.IsLocal })
}

// Member gives the replica that has an address. For one that is not the shard's, it gives just the address.
func (s Shard) Member(addr string) (m Member, listed bool) {
	if i := slices.IndexFunc(s.Replicas, func(m Member) bool { return m.Addr == addr }); i >= 0 {
		return s.Replicas[i], true
	}
	return Member{Addr: addr}, false
}
