package store

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
)

// layout is what a store was made for. It is recorded beside the format, since
// neither tables nor leaders of one layout would see those of another.
type layout struct {
	databases string // "atomic" or "ordinary"
	election  election
	path      string // in the Keeper, where there are several
}

// election is how a leader is chosen.
type election string

const (
	byDatabase  election = "database"   // on one server
	byKeeperMap election = "keeper_map" // on several
	byReplica   election = "replica"    // on several that have no KeeperMap
)

// writtenAt is a column that the server fills, so that ages go by one clock.
func writtenAt() chsql.Column { return chsql.Column{Name: "at", Type: "DateTime DEFAULT now()"} }

func createDatabase(conn *upstream.Conn, clause, name string) string {
	return "CREATE DATABASE " + clause + chsql.Identifier(name) + " ENGINE = " + conn.Dialect().DatabaseEngine()
}

// keeperPath has the shard in it, or a deployment for each shard would share one store.
func (s *Store) keeperPath(ctx context.Context, conn *upstream.Conn) (string, error) {
	shard, err := upstream.One[string](ctx, conn, upstream.Request{SQL: "SELECT max(concat('.', substitution)) FROM system.macros WHERE macro = 'shard'"})
	return "/chrefresh/" + s.database + shard, err
}

// create makes what is missing of the store on one server.
func (s *Store) create(ctx context.Context, conn *upstream.Conn) (m member, err error) {
	switch err := conn.Probe(ctx); {
	case err != nil:
		return m, err
	case conn.Server().IsCloud():
		return m, chsql.NoCloud()
	case s.host != nil:
		return m, s.createGuest(ctx, conn)
	}
	if err = conn.Exec(ctx, createDatabase(conn, "IF NOT EXISTS ", s.database), s.createFormat("IF NOT EXISTS ")); err == nil {
		_, err = s.readFormat(ctx, conn)
	}
	if err == nil {
		m, err = s.readLayout(ctx, conn)
	}
	switch {
	case err != nil:
		return m, err
	case m.election != "":
		if err := conn.Exec(ctx, s.tables(conn.Dialect(), m)...); err != nil {
			return m, err
		}
		return m, s.widenLogs(ctx, conn)
	}
	if err := s.begin(ctx, conn); err != nil {
		return m, err
	}
	return s.readLayout(ctx, conn) // another instance may have been first
}

// begin records the layout last, so that a try on servers that cannot replicate binds nobody.
func (s *Store) begin(ctx context.Context, conn *upstream.Conn) (err error) {
	m := member{layout: layout{databases: databasesOf(conn), election: byDatabase}}
	if s.servers.Several() {
		for _, other := range s.servers.Up() { // an empty store beside one that is in use would hide its views
			if _, err := s.readLayout(ctx, other); chsql.HasCode(err, chsql.NotImplemented) {
				return err
			}
		}
		// An address alone is no name: another server may get it, or have it for another instance.
		m.name = conn.Addr() + "-" + uuid.NewString()[:8]
		if m.path, err = s.keeperPath(ctx, conn); err != nil {
			return err
		}
	}
	if err := conn.Exec(ctx, s.tables(conn.Dialect(), m)...); err != nil {
		return err
	}
	if s.servers.Several() {
		if state, err := conn.Replica(ctx, s.Name("state")); err != nil || state.Path == "" {
			return cmp.Or(err, s.misfit(conn, "for one upstream"))
		}
		if m.election, err = s.probeElection(ctx, conn, m.path); err != nil {
			return err
		}
	}
	return conn.Exec(ctx, fmt.Sprintf("CREATE VIEW IF NOT EXISTS %s AS SELECT '%s' AS databases, '%s' AS election, %s AS path, %s AS server",
		s.Name("layout").SQL(), m.databases, m.election, chsql.Literal(m.path), chsql.Literal(m.name)))
}

func databasesOf(conn *upstream.Conn) string { return strings.ToLower(conn.Dialect().DatabaseEngine()) }

// readLayout gives nothing if none is recorded, and refuses a store that was made for other servers.
func (s *Store) readLayout(ctx context.Context, conn *upstream.Conn) (m member, err error) {
	if exists, err := conn.Exists(ctx, s.Name("layout")); !exists {
		return m, err
	}
	row, err := upstream.One[struct{ Databases, Election, Path, Server string }](ctx, conn,
		upstream.SQL("SELECT databases, election, path, server FROM "+s.Name("layout").SQL()))
	if err != nil {
		return m, err
	}
	m = member{layout: layout{row.Databases, election(row.Election), row.Path}, name: row.Server}
	switch alone := m.election == byDatabase; {
	case alone && s.servers.Several():
		err = s.misfit(conn, "for one upstream")
	case !alone && !s.servers.Several():
		err = s.misfit(conn, "for several upstreams, so --upstream must name two or more, even if only one is up")
	case conn.Server().Host != "" && m.databases != databasesOf(conn): // it has been probed
		err = s.misfit(conn, "on another version of ClickHouse")
	}
	return m, err
}

func (s *Store) misfit(conn *upstream.Conn, made string) error {
	return chsql.Errorf(chsql.NotImplemented, "The store in database %s on %s was made %s. "+
		"To move its views, run chrefresh export, and create them again under another --database", s.database, conn.Addr(), made)
}

// tables gives the statements that make the tables, as replicas if the server has a name.
func (s *Store) tables(dialect upstream.Dialect, m member) []string {
	table := func(name chsql.Name, columns []chsql.Column, engine string, arguments []string, keys, ttl, settings string) string {
		if m.name != "" {
			engine = "Replicated" + engine
			arguments = append([]string{chsql.Literal(m.path + "/" + name.Table), chsql.Literal(m.name)}, arguments...)
		}
		if ttl != "" && dialect.HasTTL() { // or Compact drops the partitions
			keys += " TTL " + ttl
		}
		// Merged parts leave the disk soon, since there are many writes and no long readers.
		return fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s) ENGINE = %s(%s) %s SETTINGS old_parts_lifetime = 10%s",
			name.SQL(), chsql.List(dialect.Fit(columns), chsql.Column.SQL), engine, strings.Join(arguments, ", "), keys, settings)
	}
	commandKeys, logSettings := "ORDER BY (epoch, at)", ", ttl_only_drop_parts = 1"
	logKeys := "PARTITION BY toDate(finish_time, 'UTC') ORDER BY (database, view, id, scheduled_time, start_time, attempt"
	if !dialect.HasTTL() { // nor fractions of seconds, and whole ones do not tell two attempts apart
		commandKeys, logKeys, logSettings = "PARTITION BY toDate(at) "+commandKeys, logKeys+", query_id", ""
	}
	return []string{
		table(s.Name("state"), append(stateColumns(), writtenAt()), "ReplacingMergeTree", []string{"version"},
			"ORDER BY (kind, key)", "", ", index_granularity = 512"),
		s.createBoot(),
		table(s.Name("commands"), append(commandColumns(), writtenAt()), "MergeTree", nil, commandKeys, commandExpiry, ""),
		table(s.LogTable(), logTableColumns(), "ReplacingMergeTree", nil, logKeys+")", "expires", logSettings),
		table(s.AuditTable(), auditTableColumns(), "ReplacingMergeTree", nil,
			"PARTITION BY toYYYYMM(event_time, 'UTC') ORDER BY (database, view, number)", "expires", ""),
		table(s.notesTable(), noteColumns(), "MergeTree", nil, "PARTITION BY toYYYYMM(expires, 'UTC') ORDER BY (kind, database, name)", "expires", ""),
	}
}

const commandExpiry = "at + INTERVAL 1 HOUR"
