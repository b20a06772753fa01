package ddl

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy/control/request"
	"github.com/chrefresh/chrefresh/scheduler/sharding"
)

// A refresh is computed on one server, so it is safe only where ClickHouse's
// replication takes it to every server on which the view can be read.

// cluster is a cluster as one server knows it.
type cluster struct {
	Shards, Hosts int
	IsMember      bool
}

func findCluster(ctx context.Context, conn *upstream.Conn, name string) (c cluster, err error) {
	wanted := chsql.Literal(name)
	if macro, ok := strings.CutPrefix(name, "{"); ok {
		wanted = "(SELECT max(substitution) FROM system.macros WHERE macro = " + chsql.Literal(strings.TrimSuffix(macro, "}")) + ")"
	}
	c, err = upstream.One[cluster](ctx, conn, upstream.SQL("SELECT uniqExact(shard_num), count(), max(is_local) FROM system.clusters WHERE cluster = "+wanted))
	if err == nil && c.Hosts == 0 {
		err = chsql.Errorf(chsql.ClusterDoesNotExist, "Requested cluster %s not found", chsql.Literal(name))
	}
	return c, err
}

// checkCluster refuses a statement that would reach other servers than those that have the view.
func checkCluster(ctx context.Context, r *request.Request, d *view.Definition, given string) error {
	switch {
	case given == d.Cluster || d.Logged:
		return nil
	case given != "":
		if _, err := findCluster(ctx, r.Conn, given); err != nil || d.Cluster == "" {
			return err
		}
	}
	return chsql.Errorf(chsql.BadArguments, "%s was created%s, and this statement must say so too", d.Name, chsql.OnCluster(d.Cluster))
}

func notSafe(format string, args ...any) error {
	return chsql.Errorf(chsql.NotImplemented, format, args...)
}

// checkPlace refuses a view whose result would not reach every server that shows it.
func (c *creation) checkPlace(ctx context.Context) error {
	engine := c.statement.Table.Engine
	if !c.def.To.IsZero() {
		target, err := c.r.Conn.Table(ctx, c.def.To)
		if err != nil || target.UUID == "" { // which has an error of its own
			return err
		}
		engine = target.Engine
	}
	replicated, several, distributed := parser.Table{Engine: engine}.IsReplicated(), c.r.Store.Servers().Several(), engine == "Distributed" && !c.def.To.IsZero()
	hosts, err := c.clusterHosts(ctx, distributed)
	switch {
	case err != nil:
		return err
	case c.old != nil && c.old.Cluster != c.def.Cluster:
		return dropFirst(c.def.Name, "OR REPLACE cannot move a view to another cluster")
	case distributed:
	case engine == "Distributed":
		return notSafe("A view's own table cannot be Distributed: create that table, and give it as TO")
	case strings.HasPrefix(engine, "Shared"):
		return chsql.NoCloud()
	case !replicated && (several || c.def.Cluster != "" || c.def.Logged):
		return notSafe("With ON CLUSTER, several upstreams or a Replicated database, a view's table must be of the ReplicatedMergeTree family: "+
			"a refresh would fill %s on one server only", c.def.Target())
	case c.def.Logged && c.def.Target().Database == c.def.Name.Database:
	case several && c.def.To.IsZero() && c.def.Cluster == "":
		return notSafe("With several upstreams, a view without TO needs ON CLUSTER, so that each of them has its table")
	case replicated && !c.def.To.IsZero():
		err = c.checkReplicas(ctx, hosts)
	case hosts > 1:
		err = c.checkPath(ctx)
	}
	return cmp.Or(c.draft.checkVersions(), err)
}

// holder gives the table that has a target's rows on this server: behind a Distributed one, that of the shard.
func (d *draft) holder(ctx context.Context, target upstream.Table) (upstream.Table, error) {
	if target.Engine != "Distributed" {
		return target, nil
	}
	through, err := parser.ParseTable(target.Create)
	if err == nil {
		d.layout, err = sharding.Of(ctx, d.r.Conn, target.Name, through, nil)
	}
	if err == nil {
		err = d.r.Trust.Expressions(ctx, d.r.Conn, &d.def, through)
	}
	if err != nil {
		return target, err
	}
	name := d.layout.Local
	local, err := d.r.Conn.Table(ctx, name)
	var log []upstream.Shard
	if err == nil {
		log, err = d.r.Conn.LogShards(ctx, name.Database)
	}
	switch hasReplicas := log != nil || slices.ContainsFunc(d.layout.Shards, func(s upstream.Shard) bool { return len(s.Replicas) > 1 }); {
	case err != nil:
	case local.UUID == "":
		err = chsql.Errorf(chsql.UnknownTable, "Table %s, which %s writes to, does not exist", name, target.Name)
	case d.r.Store.Owns(name.Database) || local.Engine == "Distributed":
		err = notSafe("A view cannot write to %s through %s", name, target.Name)
	case hasReplicas && !(parser.Table{Engine: local.Engine}).IsReplicated():
		err = notSafe("The shards of %s have replicas or a Replicated database, so %s must be of the ReplicatedMergeTree family: a refresh would reach only one of each", target.Name, name)
	}
	return local, err
}

// clusterHosts counts the servers of ON CLUSTER, which must have all upstreams in it. It must be one shard, unless the table is Distributed.
func (c *creation) clusterHosts(ctx context.Context, distributed bool) (hosts int, err error) {
	if c.def.Cluster == "" {
		return 0, nil
	}
	if err := c.draft.needAllServers(ctx); err != nil {
		return 0, err
	}
	for _, conn := range c.r.Store.Servers() {
		found, err := findCluster(ctx, conn, c.def.Cluster)
		switch hosts = found.Hosts; {
		case err != nil:
			return 0, err
		case found.Shards > 1 && !distributed:
			return 0, notSafe("The cluster %s has %d shards, and nothing says which of them gets a row. "+
				"Write TO a Distributed table, or use a cluster that has the same servers as replicas of one shard", chsql.Literal(c.def.Cluster), found.Shards)
		case !found.IsMember:
			return 0, notSafe("The upstream %s is not in the cluster %s", conn.Addr(), chsql.Literal(c.def.Cluster))
		}
	}
	return hosts, nil
}

// checkReplicas refuses a TO table that has one name on the servers, but is not one table.
func (c *creation) checkReplicas(ctx context.Context, hosts int) error {
	own, err := c.r.Conn.Replica(ctx, c.def.To)
	if err != nil {
		return err
	}
	if own.Replicas < hosts {
		return notSafe("%s has %d replicas, and the cluster %s has %d servers: a refresh would not reach them all", c.def.To, own.Replicas, chsql.Literal(c.def.Cluster), hosts)
	}
	if err := c.draft.needAllServers(ctx); err != nil {
		return err
	}
	for _, conn := range c.r.Store.Servers() {
		if other, err := conn.Replica(ctx, c.def.To); err != nil || other.Path != own.Path {
			return cmp.Or(err, notSafe("The upstream %s has no replica of %s: it is missing there, or belongs to another shard", conn.Addr(), c.def.To))
		}
	}
	return nil
}

// checkPath refuses a table whose path in the Keeper would differ between the servers.
func (c *creation) checkPath(ctx context.Context) error {
	path := "'{shard}'" // as in the server's default
	if table := c.statement.Table; len(table.EngineArgs) > len(table.Local().EngineArgs) {
		path = table.EngineArgs[0]
	}
	values := map[string]bool{}
	for _, conn := range c.r.Store.Servers() {
		macros, err := upstream.One[string](ctx, conn, upstream.Request{SQL: "SELECT toString(arraySort(groupArray(concat(macro, '=', substitution)))) FROM system.macros " +
			"WHERE has(extractAll(" + chsql.Literal(path) + ", '{(.*?)}'), macro)"})
		if err != nil {
			return err
		}
		values[macros] = true
	}
	if len(values) > 1 || strings.Contains(path, "{replica}") {
		return notSafe("The path of %s in the Keeper has a macro that differs between the servers, so each would have a table of its own", c.def.Name)
	}
	return nil
}

// needAllServers comes before anything that each server must get or confirm.
func (d *draft) needAllServers(ctx context.Context) error {
	for _, conn := range d.r.Store.Servers() {
		if !conn.IsUp() {
			return chsql.Errorf(chsql.NetworkError, "The upstream %s is down, and this statement needs all of them", conn.Addr())
		}
		if _, err := d.r.Store.ServerName(ctx, conn); err != nil {
			return err
		}
	}
	return nil
}

func (d *draft) checkVersions() error {
	if d.def.Refresh.Settings.KeepVersions > 0 && d.def.Body.Inline {
		return notSafe("keep_versions needs a server with definers: ClickHouse 24.8 or later")
	}
	return nil
}

func (d *draft) checkHost(ctx context.Context) error {
	host, servers := d.def.Refresh.Settings.Host, d.r.Store.Servers()
	if host == "" {
		return nil
	}
	for _, conn := range servers.Up() { // which tells us its hostName()
		if _, err := d.r.Store.ServerName(ctx, conn); err != nil {
			return err
		}
	}
	_, err := servers.Host(host)
	return err
}
