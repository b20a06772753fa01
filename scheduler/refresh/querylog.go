package refresh

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
)

// logPatience is how long a statement's end may take to reach the server's
// query_log, which is written every 7.5 seconds by default.
const logPatience = 15 * time.Second

// errUnknown says that a statement may have run, wholly or in part.
var errUnknown = errors.New("it is unknown whether the statement ran, since the server's query_log does not have its end")

// ending is how the server's query_log says that a statement ended.
type ending struct {
	failure  *chsql.Error
	readRows uint64
}

// lostClient reports whether the failure is only that the connection broke.
func (e ending) lostClient() bool {
	const cannotWriteToOstream, readAfterEOF, cannotReadAllData, socketTimeout, poco = 24, 32, 33, 209, 1000
	return e.failure != nil && chsql.HasCode(e.failure, cannotWriteToOstream, readAfterEOF, cannotReadAllData, socketTimeout, chsql.NetworkError, poco)
}

// loggedEnd waits for a statement to end, and fails with errUnknown if the log does
// not have that. Of several runs it gives the one that came furthest.
func (a *attempt) loggedEnd(ctx context.Context, queryID string) (end ending, err error) {
	id := upstream.QueryID(queryID)
	if err := a.conn.AwaitEnd(ctx, id); err != nil {
		return end, err
	}
	patience := logPatience
	if a.conn.Exec(ctx, "SYSTEM FLUSH LOGS") == nil { // it takes a grant that we may not have
		patience = time.Second
	}
	for giveUp := time.Now().Add(patience); time.Now().Before(giveUp); {
		rows, err := a.conn.Rows(ctx, fmt.Sprintf(`SELECT exception, extract(exception, 'Code: (\\d+)'), read_rows FROM system.query_log `+
			"WHERE event_date >= toDate(%d) - 1 AND %s AND toUInt8(type) != 1 ORDER BY exception = '' DESC, read_rows DESC, event_time DESC",
			a.State.Attempt.Started.Unix(), id))
		if len(rows) > 0 {
			end.readRows, _ = strconv.ParseUint(rows[0][2], 10, 64)
			if code, _ := strconv.ParseInt(rows[0][1], 10, 32); rows[0][0] != "" {
				end.failure = &chsql.Error{Code: chsql.Code(code), Message: rows[0][0]}
			}
			return end, nil
		}
		switch {
		case err == nil, chsql.HasCode(err, chsql.UnknownTable): // the server makes the table when it first writes it
		case chsql.IsException(err):
			return end, fmt.Errorf("%w (%v)", errUnknown, err) //nolint:errorlint // it is not the statement's failure
		default:
			return end, err
		}
		if err := upstream.Pause(ctx, 250*time.Millisecond); err != nil {
			return end, err
		}
	}
	return end, errUnknown
}
