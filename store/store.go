// Package store owns what chrefresh keeps in ClickHouse tables: definitions,
// state, commands, the refresh log, and who leads.
//
// The leader is the only writer of state. Other instances follow its writes,
// and send it their commands as rows.
package store

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
)

// Store is one database of state, and the staging database beside it. Each server
// has both. With several, the tables of state are replicas of each other.
type Store struct {
	servers   upstream.Servers
	database  string
	retention time.Duration
	host      *Store // nil unless it is a guest's

	home    atomic.Pointer[upstream.Conn]
	boot    atomic.Pointer[string]
	members sync.Map // *upstream.Conn to member

	mirroring  sync.Mutex
	mirrored   sync.Map // the servers that have the mirrors
	mirrorRead atomic.Bool
}

// New does no I/O. The refresh log keeps its rows for retention.
func New(servers upstream.Servers, database string, retention time.Duration) *Store {
	s := &Store{servers: servers, database: database, retention: retention}
	s.home.Store(servers[0])
	return s
}

// Name is the full name of an object in the store's database.
func (s *Store) Name(object string) chsql.Name {
	return chsql.Name{Database: s.database, Table: object}
}

// Owns reports whether a database is the store's, its staging database, or one of a guest's.
func (s *Store) Owns(database string) bool {
	return database == s.database || strings.HasPrefix(database, s.stagingPrefix()) || strings.HasPrefix(database, s.guestPrefix())
}

// Owned is Owns in SQL.
func (s *Store) Owned(column string) string {
	return fmt.Sprintf("(%s = %s OR startsWith(%[1]s, %[3]s) OR startsWith(%[1]s, %[4]s))",
		column, chsql.Literal(s.database), chsql.Literal(s.stagingPrefix()), chsql.Literal(s.guestPrefix()))
}

// Open creates what is missing on the server in use. It leaves a store of a newer
// format untouched. Until Failed is called, it does so once.
func (s *Store) Open(ctx context.Context) error {
	_, err := s.join(ctx, s.Conn())
	return err
}

// Check is Open for a reader: it refuses a store that is missing or has a newer format.
func (s *Store) Check(ctx context.Context) (err error) {
	for range s.servers {
		if err = s.Conn().Probe(ctx); err == nil {
			_, err = s.readFormat(ctx, s.Conn())
			return err
		}
		s.Failed()
	}
	return err
}

// insertion is rows of SQL literals for the columns of a table.
type insertion struct {
	table   chsql.Name
	columns []chsql.Column
	rows    [][]string
	queryID string
	// durable waits a while for a second replica to have the rows too. One that lacks
	// them cannot begin a term, so they are safe either way; but they may be there twice.
	durable bool
}

const (
	// quorumTimeout is how long a write waits for a second replica.
	quorumTimeout = 2 * time.Second
	// socketBuffer is a size above which sending may block, which only hanging up ends.
	socketBuffer = 256 << 10
)

// insert sends the rows inside the statement, so that the server either has all
// of them or has not begun: a frozen process cannot finish a write later.
func (s *Store) insert(ctx context.Context, conn *upstream.Conn, in insertion) error {
	if len(in.rows) == 0 {
		return nil
	}
	// An asynchronous write could land after the fence. INSERT … SELECT never is one.
	asValues := conn.Dialect().HasRowsInStatements() && conn.Server().Allows("async_insert", "0")
	r := upstream.Request{SQL: in.sql(asValues), ID: in.queryID, Settings: map[string]string{
		"async_insert": "0", "log_queries": "0", "insert_deduplicate": "0", "deduplicate_insert": "disable",
	}}
	if s.servers.Several() { // another server may have its Keeper still
		r.Settings["insert_keeper_max_retries"] = "1"
	}
	r.HangUp = len(r.SQL) > socketBuffer
	if in.durable && len(s.servers.Up()) > 1 {
		const tooFewLiveReplicas, quorumPending, quorumTimedOut = 285, 286, 319
		wait := quorumTimeout
		if deadline, ok := ctx.Deadline(); ok { // the write without a quorum needs time too
			wait = min(wait, time.Until(deadline)/2)
		}
		r.Settings["insert_quorum"], r.Settings["insert_quorum_timeout"] = "2", number(max(1, wait.Milliseconds()))
		if err := conn.Do(ctx, r); !chsql.HasCode(err, tooFewLiveReplicas, quorumPending, quorumTimedOut) {
			return err
		}
		r.Settings["insert_quorum"] = "0"
	}
	return conn.Do(ctx, r)
}

func (in insertion) sql(asValues bool) string {
	names := chsql.List(in.columns, func(c chsql.Column) string { return chsql.Identifier(c.Name) })
	head := "INSERT INTO " + in.table.SQL() + " (" + names + ") "
	if asValues {
		return head + "VALUES " + chsql.List(in.rows, func(row []string) string { return "(" + strings.Join(row, ", ") + ")" })
	}
	arrays := make([]string, len(in.columns))
	for i, c := range in.columns {
		arrays[i] = "[" + chsql.List(in.rows, func(row []string) string { return row[i] }) + "] AS " + chsql.Identifier(c.Name)
	}
	return head + "SELECT " + names + " FROM system.one ARRAY JOIN " + strings.Join(arrays, ", ")
}

func number[T int | int64 | uint64](n T) string { return fmt.Sprint(n) }

const hiddenPrefix = "hidden_"

// NewHidden names a new object that a definition keeps in the store's database.
func NewHidden(role string) string {
	return hiddenPrefix + role + "_" + strings.ReplaceAll(uuid.NewString(), "-", "")
}
