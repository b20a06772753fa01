package systables

import (
	"context"
	"fmt"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/proxy/control/access"
	"github.com/chrefresh/chrefresh/proxy/control/request"
)

const runsQuery = `SELECT toInt64(round(toFloat64(start_time) * 1000)), toInt64(round(toFloat64(finish_time) * 1000)),
outcome, reason, exception, attempt, written_rows, query_id
FROM %s FINAL WHERE %s ORDER BY finish_time DESC, scheduled_time DESC LIMIT %d BY outcome`

// Runs gives a view's latest runs of each outcome, the newest first, if the user may see it.
// It stands for a query of system.view_refresh_log, which might send the user's whole log.
func Runs(ctx context.Context, r *request.Request, name chsql.Name, each int) ([]view.LogEntry, error) {
	if visible, err := r.User.Reach(ctx, access.ShowTables, []chsql.Name{name}); err != nil || !visible.Has(name) {
		return nil, err
	}
	if err := r.Leader.Flush(ctx); err != nil {
		return nil, err
	}
	record, ours := r.Catalog.Named(name)
	if !ours {
		return nil, nil
	}
	table, own := r.Store.LogTable().SQL(), "toString(id) = "+chsql.Literal(string(record.Definition.ID))
	own += " AND (database, view) IN (SELECT DISTINCT database, view FROM " + table + " WHERE " + own + ")" // which the key has
	rows, err := upstream.Rows[struct {
		Started, Finished int64
		Outcome           view.Outcome
		Reason, Exception string
		Attempt           int64
		WrittenRows       uint64
		QueryID           string
	}](ctx, r.Store.Conn(), upstream.SQL(fmt.Sprintf(runsQuery, table, own, each)))
	entries := make([]view.LogEntry, len(rows))
	for i, row := range rows {
		entries[i] = view.LogEntry{
			Name: name, Started: time.UnixMilli(row.Started), Finished: time.UnixMilli(row.Finished), Attempt: row.Attempt,
			Result: view.Result{
				Outcome: row.Outcome, Reason: row.Reason, Exception: row.Exception, Progress: view.Progress{WrittenRows: row.WrittenRows}, QueryID: row.QueryID,
			},
		}
	}
	return entries, err
}
