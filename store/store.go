// Package store owns what chrefresh keeps in ClickHouse tables: definitions,
// state, commands, the refresh log, and who leads.
//
// The leader is the only writer of state. Other instances follow its writes,
// and send it their commands as rows.
//
// Its API uses internal types and serves chrefresh's own command: it is no
// promise to other programs.
package store

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
)

// format is the version of everything stored: the tables below, the JSON in
// them, and the hidden objects.
const format = 1

// Store is one database of state, and the staging database beside it.
type Store struct {
	conn      *upstream.Conn
	database  string
	retention time.Duration
}

// New does no I/O. The refresh log keeps its rows for retention.
func New(conn *upstream.Conn, database string, retention time.Duration) *Store {
	return &Store{conn: conn, database: database, retention: retention}
}

// Name is the full name of an object in the store's database.
func (s *Store) Name(object string) view.Name { return view.Name{Database: s.database, Table: object} }

// Owns reports whether a database is the store's or its staging database.
func (s *Store) Owns(database string) bool {
	return database == s.database || strings.HasPrefix(database, s.stagingPrefix())
}

// Open creates what is missing. It leaves a store of a newer format untouched.
func (s *Store) Open(ctx context.Context) error {
	if err := s.conn.Probe(ctx); err != nil {
		return err
	}
	err := s.exec(ctx,
		"CREATE DATABASE IF NOT EXISTS "+view.Identifier(s.database)+" ENGINE = Atomic",
		fmt.Sprintf("CREATE VIEW IF NOT EXISTS %s AS SELECT %d AS version", s.Name("format").SQL(), format))
	if err != nil {
		return err
	}
	if err := s.Check(ctx); err != nil {
		return err
	}
	// Merged parts leave the disk soon, since there are many writes and no long readers.
	const brief = " SETTINGS old_parts_lifetime = 10"
	return s.exec(ctx,
		"CREATE TABLE IF NOT EXISTS "+s.Name("state").SQL()+" ("+view.List(stateColumns(), view.Column.SQL)+", at DateTime DEFAULT now())"+
			" ENGINE = ReplacingMergeTree(version) ORDER BY (kind, key)"+brief+", index_granularity = 512",
		"CREATE TABLE IF NOT EXISTS "+s.Name("commands").SQL()+" (epoch UInt64, id String, command String, at DateTime DEFAULT now())"+
			" ENGINE = MergeTree ORDER BY (epoch, at) TTL at + INTERVAL 1 HOUR"+brief,
		"CREATE TABLE IF NOT EXISTS "+s.LogTable().SQL()+" (id UUID, "+view.List(LogColumns(), view.Column.SQL)+", expires DateTime)"+
			" ENGINE = ReplacingMergeTree PARTITION BY toDate(finish_time, 'UTC') ORDER BY (database, view, id, scheduled_time, start_time, attempt)"+
			" TTL expires"+brief+", ttl_only_drop_parts = 1",
		"CREATE TABLE IF NOT EXISTS "+s.AuditTable().SQL()+" ("+view.List(AuditColumns(), view.Column.SQL)+", number UInt64, expires DateTime)"+
			" ENGINE = ReplacingMergeTree PARTITION BY toYYYYMM(event_time, 'UTC') ORDER BY (database, view, number) TTL expires"+brief)
}

// Check refuses a store that is missing or has another format.
func (s *Store) Check(ctx context.Context) error {
	found, err := s.conn.Value(ctx, upstream.Request{SQL: "SELECT version FROM " + s.Name("format").SQL()})
	if err != nil {
		return err
	}
	if found != strconv.Itoa(format) {
		return view.Errorf(view.NotImplemented, "The store in database %s has format %s, and this chrefresh reads format %d: upgrade it",
			s.database, found, format)
	}
	return nil
}

func (s *Store) exec(ctx context.Context, statements ...string) error {
	for _, sql := range statements {
		if err := s.conn.Exec(ctx, sql); err != nil {
			return err
		}
	}
	return nil
}

// insert sends the rows inside the statement, so that the server either has all
// of them or has not begun: a frozen process cannot finish a write later.
func (s *Store) insert(ctx context.Context, queryID string, table view.Name, columns string, rows []string) error {
	return s.conn.Do(ctx, upstream.Request{
		SQL:      fmt.Sprintf("INSERT INTO %s %s VALUES (%s)", table.SQL(), columns, strings.Join(rows, "), (")),
		ID:       queryID,
		Settings: map[string]string{"async_insert": "0", "log_queries": "0"},
	})
}

// poll runs a query that is asked several times a second.
func (s *Store) poll(ctx context.Context, sql string) ([][]string, error) {
	return s.conn.Query(ctx, upstream.Request{SQL: sql, Settings: map[string]string{"log_queries": "0", "max_threads": "1"}})
}

const hiddenPrefix = "hidden_"

// NewHidden names a new object that a definition keeps in the store's database.
func NewHidden(role string) string {
	return hiddenPrefix + role + "_" + strings.ReplaceAll(uuid.NewString(), "-", "")
}
