package store

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
)

// LogTable holds the refresh log: the view's id, then LogColumns. Read it with
// FINAL, since recovery may write an attempt's row a second time.
func (s *Store) LogTable() chsql.Name { return s.Name("refresh_log") }

// LogColumns are the columns of system.view_refresh_log.
func LogColumns() []chsql.Column {
	return []chsql.Column{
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
		{Name: "trigger", Type: "String"},
		{Name: "mode", Type: "String"},
		{Name: "lag_ms", Type: "UInt64"},
	}
}

func logTableColumns() []chsql.Column {
	return slices.Concat([]chsql.Column{{Name: "id", Type: "UUID"}}, LogColumns(), []chsql.Column{{Name: "table_rows", Type: "Int64"}, {Name: "expires", Type: "DateTime"}})
}

// AppendLog adds rows to the refresh log.
func (t *Term) AppendLog(ctx context.Context, entries []view.LogEntry) error {
	s := t.store
	conn, in := s.Conn(), insertion{table: s.LogTable(), columns: logTableColumns(), durable: true}
	for _, e := range entries {
		from, to := "NULL", "NULL"
		if !e.Range.To.IsZero() {
			from, to = number(e.Range.From.Unix()), number(e.Range.To.Unix())
		}
		if e.Started.IsZero() {
			e.Started = e.Finished
		}
		if e.Outcome == view.Interrupted {
			e.Outcome = view.Cancelled
		}
		in.rows = append(in.rows, []string{
			chsql.Literal(string(e.View)), chsql.Literal(e.Name.Database), chsql.Literal(e.Name.Table),
			number(e.Slot.Unix()), conn.Dialect().Moment(e.Started), conn.Dialect().Moment(e.Finished), number(e.Attempt),
			chsql.Literal(string(e.Outcome)), chsql.Literal(e.Reason), chsql.Literal(e.Exception), from, to,
			number(e.Progress.ReadRows), number(e.Progress.WrittenRows), number(e.Progress.WrittenBytes),
			chsql.Literal(e.QueryID), chsql.Literal(e.Host), chsql.Literal(string(e.Trigger)), chsql.Literal(e.Mode), number(e.Lag.Milliseconds()),
			number(e.TableRows), number(e.Finished.Add(s.retention).Unix()),
		})
	}
	return s.insert(ctx, conn, in)
}

// WatermarkAt gives the watermark that a view had when its table had so many rows. It is zero unless the log
// has that number, and for one stretch of refreshes only. A view that was restored had another id before, and the same name.
func (s *Store) WatermarkAt(ctx context.Context, d *view.Definition, rows int64) (time.Time, error) {
	if own, err := s.watermarkAt(ctx, "toString(id) = "+chsql.Literal(string(d.ID)), rows); err != nil || !own.IsZero() {
		return own, err
	}
	return s.watermarkAt(ctx, "(toString(id) = "+chsql.Literal(string(d.ID))+" OR "+upstream.Is("view", d.Name)+")", rows)
}

func (s *Store) watermarkAt(ctx context.Context, whose string, rows int64) (time.Time, error) {
	successes := " FROM " + s.LogTable().SQL() + " WHERE " + whose + " AND outcome = 'Success' AND range_to IS NOT NULL"
	found, err := upstream.One[struct{ Count, First, Last int64 }](ctx, s.Conn(), upstream.SQL(fmt.Sprintf(
		"SELECT count(), toUInt32(min(assumeNotNull(range_to))), toUInt32(max(assumeNotNull(range_to)))%s AND trigger != 'Backfill' AND table_rows = %d", successes, rows)))
	if err != nil || found.Count == 0 || rows == 0 {
		return time.Time{}, err
	}
	between, err := upstream.One[bool](ctx, s.Conn(), upstream.SQL(fmt.Sprintf(
		"SELECT count()%s AND toUInt32(assumeNotNull(range_to)) BETWEEN %d AND %d AND table_rows != %d", successes, found.First+1, found.Last, rows)))
	if err != nil || between {
		return time.Time{}, err
	}
	return time.Unix(found.First, 0).UTC(), nil
}
