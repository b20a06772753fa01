package store

import (
	"context"
	"fmt"
	"time"

	"github.com/chrefresh/chrefresh/internal/view"
)

// LogTable holds the refresh log: the view's id, then LogColumns. Read it with
// FINAL, since recovery may write an attempt's row a second time.
func (s *Store) LogTable() view.Name { return s.Name("refresh_log") }

// LogColumns are the columns of system.view_refresh_log.
func LogColumns() []view.Column {
	return []view.Column{
		{Name: "database", Type: "String"},
		{Name: "view", Type: "String"},
		{Name: "scheduled_time", Type: "DateTime"},
		{Name: "start_time", Type: "DateTime64(3)"},
		{Name: "finish_time", Type: "DateTime64(3)"},
		{Name: "attempt", Type: "UInt64"},
		{Name: "outcome", Type: "String"},
		{Name: "reason", Type: "String"},
		{Name: "exception", Type: "String"},
		{Name: "range_from", Type: "Nullable(DateTime)"},
		{Name: "range_to", Type: "Nullable(DateTime)"},
		{Name: "read_rows", Type: "UInt64"},
		{Name: "written_rows", Type: "UInt64"},
		{Name: "written_bytes", Type: "UInt64"},
		{Name: "query_id", Type: "String"},
		{Name: "host", Type: "String"},
	}
}

// AppendLog adds rows to the refresh log.
func (s *Store) AppendLog(ctx context.Context, entries []view.LogEntry) error {
	rows := make([]string, len(entries))
	for i, e := range entries {
		from, to := "NULL", "NULL"
		if !e.Range.To.IsZero() {
			from, to = fmt.Sprint(e.Range.From.Unix()), fmt.Sprint(e.Range.To.Unix())
		}
		if e.Started.IsZero() {
			e.Started = e.Finished
		}
		if e.Outcome == view.Interrupted {
			e.Outcome = view.Cancelled
		}
		rows[i] = fmt.Sprintf("%s, %d, %s, %s, %d, %s, %s, %s, %d, %d, %d, %s, %d",
			view.List([]string{string(e.View), e.Name.Database, e.Name.Table}, view.Literal),
			e.Slot.Unix(), milliseconds(e.Started), milliseconds(e.Finished), e.Attempt,
			view.List([]string{string(e.Outcome), e.Reason, e.Exception}, view.Literal),
			from, to, e.Progress.ReadRows, e.Progress.WrittenRows, e.Progress.WrittenBytes,
			view.List([]string{e.QueryID, e.Host}, view.Literal), e.Finished.Add(s.retention).Unix())
	}
	return s.insert(ctx, "", s.LogTable(), "", rows)
}

func milliseconds(t time.Time) string { return fmt.Sprintf("'%d.%03d'", t.Unix(), t.UnixMilli()%1000) }
