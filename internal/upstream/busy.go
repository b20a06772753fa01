package upstream

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
)

// laneTimeout is how long a statement waits for its turn among ours. One that is slow must
// not keep the lease from being renewed.
const laneTimeout = 250 * time.Millisecond

// IsBusy reports whether a server, or one that it asked, had no room for a statement.
func IsBusy(err error) bool {
	return chsql.HasCode(err, chsql.TooManySimultaneous, chsql.NoFreeConnection, chsql.CannotScheduleTask, chsql.ServerOverloaded)
}

// WasTurnedAway reports whether the server did not begin a statement for that reason.
func WasTurnedAway(err error) bool {
	return chsql.HasCode(err, chsql.TooManySimultaneous, chsql.ServerOverloaded) && !strings.Contains(chsql.AsError(err).Message, "Received from")
}

// Room is how many refreshes may run at once, so that with the lane we leave users a quarter of
// the server's limit on queries. It is 0 without a limit.
func (s *Server) Room() int {
	if s.queryLimit == 0 {
		return 0
	}
	return max(1, (s.queryLimit-1)/2)
}

// readQueryLimit finds the lowest limit on concurrent queries that the server shows.
func (c *Conn) readQueryLimit(ctx context.Context, s *Server) error {
	const query = "SELECT toString(min(toUInt32OrZero(value))) FROM system.server_settings WHERE value != '0' AND name IN " +
		"('max_concurrent_queries', 'max_concurrent_insert_queries', 'max_concurrent_select_queries')"
	values, err := Rows[string](ctx, c, SQL(query))
	if err != nil && !chsql.HasCode(err, chsql.UnknownTable) {
		return err
	}
	for _, value := range append(values, s.profile["max_concurrent_queries_for_user"].value, s.profile["max_concurrent_queries_for_all_users"].value) {
		if limit, _ := strconv.Atoi(value); limit > 0 && (s.queryLimit == 0 || limit < s.queryLimit) {
			s.queryLimit = limit
		}
	}
	if s.queryLimit > 0 {
		s.lane = make(chan struct{}, max(1, s.queryLimit/4))
	}
	return nil
}

// enterLane is for all but users' own SQL, which Room bounds.
func (s *Server) enterLane(ctx context.Context, r Request) (leave func()) {
	if s.lane != nil && r.Deadline != Endless {
		select {
		case s.lane <- struct{}{}:
			return func() { <-s.lane }
		case <-ctx.Done():
		case <-time.After(laneTimeout):
		}
	}
	return func() {}
}

// whenAdmitted sends a statement until the server has room to begin it.
func (c *Conn) whenAdmitted(ctx context.Context, r Request, send func() error) (err error) {
	waited := loop.Until(ctx, loop.Pace{First: 10 * time.Millisecond, Longest: 250 * time.Millisecond, Limit: callTimeout / 2}, func() (bool, error) {
		if r.Before != nil {
			if err = r.Before(ctx); err != nil {
				return true, nil
			}
		}
		defer c.Server().enterLane(ctx, r)()
		err = send()
		return !WasTurnedAway(err), nil
	})
	if waited != nil && !errors.Is(waited, loop.ErrGaveUp) {
		return &chsql.Lost{Cause: waited, Unsent: true}
	}
	return err
}
