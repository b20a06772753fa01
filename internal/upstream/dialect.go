package upstream

import (
	"context"
	"fmt"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// Dialect holds all that ClickHouse 18.16 spells otherwise than current servers.
type Dialect interface {
	// DatabaseEngine is that of a plain CREATE DATABASE.
	DatabaseEngine() string
	// UUIDClause follows a new table's name, and Marker its columns. One of the two gives it its uuid.
	UUIDClause(tableUUID string) string
	Marker(tableUUID string) []chsql.Column

	IsMarker(column string) bool
	// Fit gives columns the nearest types that the server has.
	Fit(columns []chsql.Column) []chsql.Column
	// Moment is a value for a DateTime64(3), as Fit leaves that type.
	Moment(t time.Time) string
	// Bound is the end of a range, to compare a time column with.
	Bound(t time.Time) string
	// Milliseconds counts from 1970 to a time, or to the start of a date in the zone. NULL gives 0.
	Milliseconds(value, zone string) string

	// Identify asks for a session's user, current database and setting readonly.
	Identify() (queryID, sql string)
	// MutationFailure is the column of system.mutations that says why one fails.
	MutationFailure() string
	// PendingMutations counts what mutations have left to do in the partitions, or without any in the table.
	PendingMutations(table chsql.Name, partitions []string) string

	HasTTL() bool
	// HasRowsInStatements says that an INSERT may bring its VALUES in its text.
	HasRowsInStatements() bool
	HasInsertProgress() bool
	HasExplain() bool

	table(ctx context.Context, c *Conn, name chsql.Name) (Table, error)
	uuids(ctx context.Context, c *Conn, names []chsql.Name, databases []string) (map[chsql.Name]string, error)
	sync() string // has a DROP wait
	wire(settings map[string]string) map[string]any
}

// current is the dialect of servers with Atomic databases.
type current struct{}

func (current) DatabaseEngine() string { return "Atomic" }

func (current) UUIDClause(tableUUID string) string { return " UUID " + chsql.Literal(tableUUID) }

func (current) Marker(string) []chsql.Column { return nil }

func (current) Fit(columns []chsql.Column) []chsql.Column { return columns }

func (current) Moment(t time.Time) string {
	return fmt.Sprintf("'%d.%03d'", t.Unix(), t.UnixMilli()%1000)
}

// Bound is no DateTime, with which an index would skip the fractions of the second before it.
func (current) Bound(t time.Time) string { return fmt.Sprintf("toDateTime64(%d, 0)", t.Unix()) }

func (current) Milliseconds(value, zone string) string {
	return "ifNull(toUnixTimestamp64Milli(toDateTime64(" + value + ", 3, " + chsql.Literal(zone) + ")), 0)"
}

func (current) Identify() (queryID, sql string) {
	return "", "SELECT currentUser(), currentDatabase(), toString(getSetting('readonly'))"
}

func (current) MutationFailure() string { return "latest_fail_reason" }

func (current) PendingMutations(table chsql.Name, partitions []string) string {
	return "SELECT count() FROM system.mutations ARRAY JOIN parts_to_do_names AS part WHERE " + Is("table", table) +
		Among("splitByChar('_', part)[1]", partitions)
}

func (current) HasTTL() bool { return true }

func (current) HasRowsInStatements() bool { return true }

func (current) HasInsertProgress() bool { return true }

func (current) HasExplain() bool { return true }

func (current) IsMarker(string) bool { return false }

func (current) sync() string { return " SYNC" }

func (current) wire(settings map[string]string) map[string]any {
	sent := map[string]any{}
	for name, value := range settings {
		sent[name] = value
	}
	return sent
}
