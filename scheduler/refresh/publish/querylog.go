package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
)

// logTimeout is how long a statement's end may take to reach the server's
// query_log, which is written every 7.5 seconds by default.
const logTimeout = 15 * time.Second

// ErrNotLogged says that a statement may have run, wholly or in part.
const ErrNotLogged = attempt.Unknown("it is unknown whether the statement ran, since the server's query_log does not have its end")

// ending is how the server's query_log says that a statement ended.
type ending struct {
	Exception string
	Code      chsql.Code
	ReadRows  uint64
}

func (e ending) failed() bool { return e.Exception != "" }

// lostClient reports whether the failure is only that the connection broke.
func (e ending) lostClient() bool {
	const cannotWriteToOstream, readAfterEOF, cannotReadAllData, socketTimeout, poco = 24, 32, 33, 209, 1000
	return slices.Contains([]chsql.Code{cannotWriteToOstream, readAfterEOF, cannotReadAllData, socketTimeout, chsql.NetworkError, poco}, e.Code)
}

// loggedEnd waits for a statement to end, and fails with attempt.Unknown if the log does
// not have that. Of several runs it gives the one that came furthest.
func loggedEnd(ctx context.Context, w *attempt.Work, queryID string) (ending, error) {
	id := upstream.QueryID(queryID)
	if err := w.Conn.AwaitEnd(ctx, id); err != nil {
		return ending{}, err
	}
	pace := loop.Pace{First: 250 * time.Millisecond, Limit: logTimeout}
	if w.Conn.Exec(ctx, "SYSTEM FLUSH LOGS") == nil { // it takes a grant that we may not have
		pace.Limit = time.Second
	}
	var ends []ending
	err := loop.Until(ctx, pace, func() (done bool, err error) {
		ends, err = upstream.Rows[ending](ctx, w.Conn, upstream.SQL(fmt.Sprintf(
			`SELECT exception, toInt32OrZero(extract(exception, 'Code: (\\d+)')), read_rows FROM system.query_log `+
				"WHERE event_date >= toDate(%d) - 1 AND %s AND toUInt8(type) != 1 ORDER BY exception = '' DESC, read_rows DESC, event_time DESC",
			w.Plan.State.Attempt.Started.Unix(), id)))
		if chsql.HasCode(err, chsql.UnknownTable) { // the server makes the table when it first writes it
			return false, nil
		}
		return len(ends) > 0, err
	})
	switch {
	case err == nil:
		return ends[0], nil
	case errors.Is(err, loop.ErrGaveUp):
		return ending{}, ErrNotLogged
	case chsql.IsException(err):
		return ending{}, fmt.Errorf("%w (%v)", ErrNotLogged, err) //nolint:errorlint // it is not the statement's failure
	}
	return ending{}, err
}
