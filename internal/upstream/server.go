package upstream

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/chrefresh/chrefresh/internal/view"
)

// Server is what Probe found out.
type Server struct {
	Host  string
	Zone  string // in which a DateTime without a zone is read
	Lacks Lacks

	settings map[string]bool
}

// Lacks says what an older server cannot do. Each field stands for the last to
// come of several features, and is probed by a statement.
type Lacks struct {
	// Grants is CHECK GRANT, and with it definers, views with parameters, the masking
	// of passwords, deduplication tokens, and tables' comments.
	Grants bool
	// Atomic is Atomic databases, and with them uuids, EXCHANGE, RENAME DATABASE,
	// DateTime64, TTL, and VALUES inside a statement. It implies Grants.
	Atomic bool
}

// Server returns what the last Probe found.
func (c *Conn) Server() *Server { return c.server.Load() }

// Lacks is that of Server.
func (c *Conn) Lacks() Lacks { return c.Server().Lacks }

// Probe asks the server what it is and has.
func (c *Conn) Probe(ctx context.Context) (err error) {
	server := &Server{settings: map[string]bool{}}
	if server.Lacks.Grants, err = c.lacks(ctx, "CHECK GRANT SHOW TABLES ON system.one"); server.Lacks.Grants {
		server.Lacks.Atomic, err = c.lacks(ctx, "EXPLAIN AST RENAME DATABASE a TO b")
	}
	if err != nil {
		return err
	}
	rows, err := c.Rows(ctx, "SELECT name, hostName(), timezone() FROM system.settings")
	if err != nil {
		return err
	}
	for _, row := range rows {
		server.settings[row[0]], server.Host, server.Zone = true, row[1], row[2]
	}
	c.server.Store(server)
	return nil
}

func (c *Conn) lacks(ctx context.Context, statement string) (bool, error) {
	_, err := c.Rows(ctx, statement)
	if view.HasCode(err, view.SyntaxError) {
		return true, nil
	}
	return false, err
}

// CopySettings let us create a table like one that exists. Its owner has passed
// these checks already, perhaps under settings that we do not have.
func (s *Server) CopySettings() map[string]string {
	settings := map[string]string{"flatten_nested": "0"}
	for name := range s.settings {
		experimental := strings.HasPrefix(name, "allow_experimental_") &&
			(strings.HasSuffix(name, "_type") || strings.HasSuffix(name, "_index") || strings.HasSuffix(name, "_codecs"))
		if experimental || strings.HasPrefix(name, "allow_suspicious_") {
			settings[name] = "1"
		}
	}
	return settings
}

// Kill ends our queries whose query_id meets the condition, without waiting.
func (c *Conn) Kill(ctx context.Context, condition string) error {
	return c.Exec(ctx, fmt.Sprintf("KILL QUERY WHERE user = %s AND (%s) ASYNC", view.Literal(c.User()), condition))
}

// Running reports whether the server runs a query that meets the condition.
func (c *Conn) Running(ctx context.Context, condition string) (bool, error) {
	count, err := c.Value(ctx, Request{SQL: "SELECT count() FROM system.processes WHERE " + condition})
	return count != "0", err
}

// AwaitEnd returns when the server runs no query that meets the condition.
func (c *Conn) AwaitEnd(ctx context.Context, condition string) error {
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		if running, err := c.Running(ctx, condition); err != nil || !running {
			return err
		}
		if err := Pause(ctx, pause); err != nil {
			return err
		}
	}
}

// QueryID is the condition, for Kill and AwaitEnd, that picks one query.
func QueryID(id string) string { return "query_id = " + view.Literal(id) }

// Pause waits before asking the server again.
func Pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// Ping reports whether the server answers the service account.
func (c *Conn) Ping(ctx context.Context) error { return c.translate(c.pool.Ping(ctx)) }
