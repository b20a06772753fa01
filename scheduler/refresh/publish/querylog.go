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
const ErrNotLogged = attempt.Unknown("After a crash or a lost connection it is unknown whether the statement ran, since the server's query_log does not have its end")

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

// logged are the settings under which a statement's end reaches the log.
func logged() map[string]string {
	return map[string]string{"log_queries": "1", "log_queries_min_query_duration_ms": "0", "log_queries_probability": "1", "log_queries_min_type": "QUERY_START"}
}

// loggedEnds waits for a statement to end, and gives the end of each of its runs, first the one that came
// furthest. None are given only if the log has a later statement of ours. Otherwise it fails with ErrNotLogged.
func loggedEnds(ctx context.Context, w *attempt.Work, queryID string) ([]ending, error) {
	if err := w.Conn.AwaitEnd(ctx, upstream.QueryID(queryID)); err != nil {
		return nil, err
	}
	probe := w.Request("SELECT 1", logged())
	probe.ID += ":probe"
	if _, err := upstream.Rows[uint8](ctx, w.Conn, probe); err != nil {
		return nil, err
	}
	pace := loop.Pace{First: 250 * time.Millisecond, Limit: logTimeout}
	if w.Conn.Exec(ctx, "SYSTEM FLUSH LOGS") == nil { // it takes a grant that we may not have
		pace.Limit = time.Second
	}
	type row struct {
		End     ending
		IsProbe bool
	}
	var rows []row
	err := loop.Until(ctx, pace, func() (done bool, err error) {
		rows, err = upstream.Rows[row](ctx, w.Conn, upstream.SQL(fmt.Sprintf(
			`SELECT exception, toInt32OrZero(extract(exception, 'Code: (\\d+)')), read_rows, %s AS probe FROM system.query_log `+
				"WHERE event_date >= toDate(%d) - 1 AND (probe OR %s) AND toUInt8(type) != 1 ORDER BY exception = '' DESC, read_rows DESC, event_time DESC",
			upstream.QueryID(probe.ID), w.Plan.State.Attempt.Started.Unix(), upstream.QueryID(queryID))))
		if chsql.HasCode(err, chsql.UnknownTable) { // the server makes the table when it first writes it
			return false, nil
		}
		return slices.ContainsFunc(rows, func(r row) bool { return r.IsProbe || !r.End.failed() }), err
	})
	var ends []ending
	for _, r := range rows {
		if !r.IsProbe {
			ends = append(ends, r.End)
		}
	}
	switch {
	case errors.Is(err, loop.ErrGaveUp):
		return nil, ErrNotLogged
	case chsql.IsException(err):
		return nil, fmt.Errorf("%w (%v)", ErrNotLogged, err) //nolint:errorlint // it is not the statement's failure
	}
	return ends, err
}
