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
	Host string
	User string // the service account
	Zone string // in which a DateTime without a zone is read

	settings map[string]bool
}

// Server returns what the last Probe found.
func (c *Conn) Server() *Server { return c.server.Load() }

// Probe asks the server what it is and has.
func (c *Conn) Probe(ctx context.Context) error {
	// Of the features that views rest on, CHECK GRANT came last.
	if _, err := c.Rows(ctx, "CHECK GRANT SHOW TABLES ON system.one"); view.HasCode(err, view.SyntaxError) {
		return view.Errorf(view.NotImplemented, "This ClickHouse server is too old for chrefresh's views: it has no CHECK GRANT")
	} else if err != nil {
		return err
	}
	rows, err := c.Rows(ctx, "SELECT name, hostName(), currentUser(), timezone() FROM system.settings")
	if err != nil {
		return err
	}
	server := &Server{settings: map[string]bool{}}
	for _, row := range rows {
		server.settings[row[0]], server.Host, server.User, server.Zone = true, row[1], row[2], row[3]
	}
	c.server.Store(server)
	return nil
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
	return c.Exec(ctx, fmt.Sprintf("KILL QUERY WHERE user = %s AND (%s) ASYNC", view.Literal(c.Server().User), condition))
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
func (c *Conn) Ping(ctx context.Context) error { return translate(c.pool.Ping(ctx)) }
