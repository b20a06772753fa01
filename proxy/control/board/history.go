package board

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
)

const (
	runsShown      = 60
	incidentsShown = 5
)

// History is what the refresh log has of a view. Its lists have the newest first.
type History struct {
	// Runs are the last attempts, without the slots that were skipped.
	Runs      []view.LogEntry
	Incidents []Incident
	Totals
}

// Incident is the failures between two successes.
type Incident struct {
	Began time.Time
	Times int64
	Last  view.LogEntry
}

// Totals are over the whole log.
type Totals struct {
	Skipped  int64
	LastSkip string // its reason
	// Spared counts the refreshes that computed only some keys, or found no change.
	Spared                  int64
	SparedRows, SparedMs    int64 // that those read and took
	FullRows, FullMs, Fulls int64 // that the last full one did, and how many there were
}

// The queries are in the SQL that every server has. Times are milliseconds.
const (
	started  = "toInt64(round(toFloat64(start_time) * 1000))"
	finished = "toInt64(round(toFloat64(finish_time) * 1000))"
	isSpared = "(outcome = 'Success' AND mode = 'Partial' OR outcome = 'Skipped' AND attempt > 0 AND position(reason, 'run_if') = 0)"
	isFull   = "(outcome = 'Success' AND mode = 'Full')"

	totalsQuery = "SELECT countIf(outcome = 'Skipped'), argMaxIf(reason, finish_time, outcome = 'Skipped'), " +
		"countIf(" + isSpared + "), sumIf(read_rows, " + isSpared + "), sumIf(" + finished + " - " + started + ", " + isSpared + "), " +
		"argMaxIf(read_rows, finish_time, " + isFull + "), argMaxIf(" + finished + " - " + started + ", finish_time, " + isFull + "), countIf(" + isFull + ") FROM "

	// An event is twice its time, and one more for a success. The successes before a failure number its incident.
	incidentsQuery = "SELECT intDiv(min(event), 2), intDiv(max(event), 2) AS last, count() FROM " +
		"(SELECT arraySort(groupArray(2 * " + finished + " + (outcome = 'Success'))) AS events FROM %s AND outcome IN ('Success', 'Failed')) " +
		"ARRAY JOIN events AS event, arrayCumSum(arrayMap(e -> bitAnd(e, 1), events)) AS incident " +
		"WHERE bitAnd(event, 1) = 0 GROUP BY incident ORDER BY last DESC LIMIT %d"
)

// History is empty for a view of the built-in's. It stands for queries of system.view_refresh_log, which might send the user's whole log.
func (b *Board) History(ctx context.Context, v *View) (h History, err error) {
	if v.BuiltIn {
		return h, nil
	}
	if err := b.r.Leader.Flush(ctx); err != nil {
		return h, err
	}
	conn, log := b.r.Store.Conn(), own(b.r.Store.LogTable(), v)
	if h.Runs, err = attempts(ctx, conn, log+" AND outcome != 'Skipped'", runsShown); err != nil {
		return h, err
	}
	if h.Totals, err = upstream.One[Totals](ctx, conn, upstream.Quiet(totalsQuery+log)); err != nil {
		return h, err
	}
	h.Incidents, err = incidents(ctx, conn, log)
	return h, err
}

// own is what follows FROM for a view's rows of a log. The names are there for the table's key.
func own(log chsql.Name, v *View) string {
	id := "toString(id) = " + chsql.Literal(string(v.Definition.ID))
	return log.SQL() + " FINAL WHERE " + id + " AND (database, view) IN (SELECT DISTINCT database, view FROM " + log.SQL() + " WHERE " + id + ")"
}

func attempts(ctx context.Context, conn *upstream.Conn, from string, limit int) ([]view.LogEntry, error) {
	rows, err := upstream.Rows[struct {
		Started, Finished, Lag, Attempt  int64
		Outcome                          view.Outcome
		Trigger                          view.Trigger
		Mode, Reason, Exception, QueryID string
		ReadRows, WrittenRows            uint64
	}](ctx, conn, upstream.Quiet(fmt.Sprintf("SELECT %s, %s, lag_ms, attempt, outcome, trigger, mode, reason, exception, query_id, read_rows, written_rows "+
		"FROM %s ORDER BY finish_time DESC, scheduled_time DESC LIMIT %d", started, finished, from, limit)))
	entries := make([]view.LogEntry, len(rows))
	for i, row := range rows {
		entries[i] = view.LogEntry{
			Started: moment(row.Started), Finished: moment(row.Finished), Lag: time.Duration(row.Lag) * time.Millisecond,
			Attempt: row.Attempt, Trigger: row.Trigger, Mode: row.Mode,
			Result: view.Result{
				Outcome: row.Outcome, Reason: row.Reason, Exception: row.Exception, QueryID: row.QueryID,
				Progress: view.Progress{ReadRows: row.ReadRows, WrittenRows: row.WrittenRows},
			},
		}
	}
	return entries, err
}

func incidents(ctx context.Context, conn *upstream.Conn, log string) ([]Incident, error) {
	type span struct{ First, Last, Times int64 }
	spans, err := upstream.Rows[span](ctx, conn, upstream.Quiet(fmt.Sprintf(incidentsQuery, log, incidentsShown)))
	if len(spans) == 0 {
		return nil, err
	}
	ends := chsql.List(spans, func(s span) string { return strconv.FormatInt(s.Last, 10) })
	failures, err := attempts(ctx, conn, log+" AND outcome = 'Failed' AND "+finished+" IN ("+ends+")", runsShown)
	found := make([]Incident, len(spans))
	for i, s := range spans {
		found[i] = Incident{Began: moment(s.First), Times: s.Times}
		for _, failure := range failures {
			if failure.Finished.UnixMilli() == s.Last {
				found[i].Last = failure
			}
		}
	}
	return found, err
}
