package upstream

import (
	"context"
	"fmt"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// Kill ends our queries whose query_id meets the condition, without waiting.
func (c *Conn) Kill(ctx context.Context, condition string) error {
	const nothingToKill = 785 // if the profile holds kill_throw_if_noop
	err := c.Do(ctx, Request{
		SQL:      fmt.Sprintf("KILL QUERY WHERE user = %s AND (%s) ASYNC", chsql.Literal(c.User()), condition),
		Settings: map[string]string{"kill_throw_if_noop": "0"},
	})
	if chsql.HasCode(err, nothingToKill) {
		return nil
	}
	return err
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
func QueryID(id string) string { return "query_id = " + chsql.Literal(id) }

// QueryIDs is the condition that picks the queries whose ids have a prefix.
func QueryIDs(prefix string) string { return "startsWith(query_id, " + chsql.Literal(prefix) + ")" }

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
func (c *Conn) Ping(ctx context.Context) error { return c.translate(ctx, c.pool.Ping(ctx)) }
