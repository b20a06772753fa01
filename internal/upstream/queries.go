package upstream

import (
	"context"
	"fmt"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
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
	return One[bool](ctx, c, SQL("SELECT count() FROM system.processes WHERE "+condition))
}

// AwaitEnd returns when the server runs no query that meets the condition.
func (c *Conn) AwaitEnd(ctx context.Context, condition string) error {
	return loop.Until(ctx, loop.Pace{First: 5 * time.Millisecond, Longest: 200 * time.Millisecond}, func() (bool, error) {
		running, err := c.Running(ctx, condition)
		return !running, err
	})
}

// AwaitAnswer returns when the server can be reached again, or ctx ends.
func (c *Conn) AwaitAnswer(ctx context.Context) {
	const first = 100 * time.Millisecond
	loop.Pause(ctx, first)
	_ = loop.Until(ctx, loop.Pace{First: first, Longest: time.Second}, func() (bool, error) { return !chsql.IsLost(c.Exec(ctx, "SELECT 1")), nil })
}

// QueryID is the condition, for Kill and AwaitEnd, that picks one query.
func QueryID(id string) string { return "query_id = " + chsql.Literal(id) }

// QueryIDs is the condition that picks the queries whose ids have a prefix.
func QueryIDs(prefix string) string { return "startsWith(query_id, " + chsql.Literal(prefix) + ")" }
