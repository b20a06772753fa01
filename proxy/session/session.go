// Package session owns the contract between a transport, which holds a
// client's connection, and the code that runs the statements that are ours.
package session

import "context"

// Handler runs statements that may be ours.
type Handler interface {
	// Handle decides what becomes of a statement. ctx ends when the client
	// cancels or leaves. The client sees an error as a ClickHouse exception:
	// under its own code if it is a *view.Error.
	Handle(ctx context.Context, s Session, statement Statement) (Reply, error)
}

// Statement is what a client sent.
type Statement struct {
	Text string
	// Params holds the query parameters, in the escaped form that HTTP's
	// param_name arguments have.
	Params map[string]string
	// Upstream numbers the server that the session is on, from 0.
	Upstream int
}

// Session reaches ClickHouse as the client: with its user, roles, current
// database and the settings that came with its statement.
type Session interface {
	// Run sends one statement and returns its rows, whose columns must be
	// strings or integers. queryID may be empty. The server's exception comes
	// back as a *view.Error and leaves the session usable.
	Run(ctx context.Context, queryID, sql string) ([][]string, error)
}

// Reply tells the transport how to answer. The zero value means that the
// statement succeeded and has no result.
type Reply struct {
	// Forward sends the client's own bytes to the server.
	Forward bool
	// Query, if set, goes to the server in place of the statement's text, with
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
}
