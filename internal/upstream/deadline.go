package upstream

import (
	"context"
	"sync"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
)

const callTimeout = time.Minute

// Deadline is how long a request waits for its answer, unless its context ends first.
type Deadline int

// The deadlines.
const (
	// Brief is a minute.
	Brief Deadline = iota
	// WhileRunning is for work that grows with the rows, or waits for a lock. Its minute
	// is renewed for as long as the server shows that the statement runs.
	WhileRunning
	// Endless is for the user's own SQL, which only the view's timeout bounds.
	Endless
)

// bound gives a context that ends with the request's deadline, or when the server goes down.
func (c *Conn) bound(parent context.Context, r Request) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(parent)
	stopWatching := context.AfterFunc(c.uptime.Load().lasting, func() { cancel(nil) })
	if !c.IsUp() {
		cancel(nil)
	}
	var watcher sync.WaitGroup
	if r.Deadline != Endless {
		watcher.Go(func() {
			for loop.Pause(ctx, callTimeout); r.Deadline == WhileRunning && c.shows(ctx, r.ID); {
				loop.Pause(ctx, callTimeout)
			}
			cancel(context.DeadlineExceeded)
		})
	}
	return ctx, func() { stopWatching(); cancel(nil); watcher.Wait() }
}

// shows reports whether the server may still run a statement. Giving up one that does could
// end it halfway, so it takes two looks that miss it, or minutes in which none is answered.
func (c *Conn) shows(ctx context.Context, queryID string) bool {
	const look = 5 * time.Second
	missed := 0
	return loop.Until(ctx, loop.Pace{First: look, Limit: 5 * callTimeout}, func() (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, look)
		defer cancel()
		running, err := c.Running(ctx, QueryID(queryID))
		if err == nil && !running {
			missed++
		}
		return running || chsql.IsException(err) || missed == 2, nil
	}) == nil && missed < 2
}
