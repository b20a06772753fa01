// Package session owns the contract between a transport, which holds a
// client's connection, and the code that runs the statements that are ours.
package session

import (
	"context"
	"io"
)

// Handler runs statements that may be ours.
type Handler interface {
	// Handle decides what becomes of a statement. ctx ends when the client
	// cancels or leaves. The client sees an error as a ClickHouse exception:
	// under its own code if it is a *view.Error.
	Handle(ctx context.Context, s Session, statement Statement) (Reply, error)
}

// Statement is what a client sent.
type Statement struct {
	// Text is the statement, or its first MiB.
	Text string
	// Rest is nil, or else what follows Text. It can be read once, until Handle returns.
	Rest io.Reader
	// Params holds the query parameters, in the escaped form that HTTP's
	// param_name arguments have. It lacks those that would take it past a MiB.
	Params map[string]string
	// Upstream numbers the server that the session is on, from 0.
	Upstream int
}

// Session reaches ClickHouse as the client: with its user, roles, current
// database and the settings that came with its statement.
type Session interface {
	// Run sends one statement and returns its rows, whose columns must be
	// strings, integers or an Enum8. queryID may be empty. The server's exception comes
	// back as a *view.Error and leaves the session usable.
	Run(ctx context.Context, queryID, sql string) ([][]string, error)
}

// Reply tells the transport how to answer. The zero value means that the
// statement succeeded and has no result.
type Reply struct {
	// Forward sends the client's own bytes to the server.
	Forward bool
	// Query, if set, goes to the server in place of the statement's Text, with
	// Tables beside the client's own external tables. The rest of the request
	// stays, and the server answers the client.
	Query  string
	Tables []Table
}

// Table is an external table in which every column is a String.
type Table struct {
	Name    string
	Columns []string
	Rows    [][]string
	// More, if set, gives further rows while they are sent, in batches that each must not keep.
	// If it fails, the statement does not run.
	More func(ctx context.Context, each func(batch [][]string) error) error
}

// Each gives all rows, in at least one batch.
func (t Table) Each(ctx context.Context, each func(batch [][]string) error) error {
	if err := each(t.Rows); err != nil || t.More == nil {
		return err
	}
	return t.More(ctx, each)
}
