package saved

import (
	"context"
	"slices"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/store"
)

// Watermark says up to when the rows that have come back to a view's target are complete. It is zero if
// nothing tells. isExact says that they are known to be those that the view had when it was saved.
func (f *Found) Watermark(ctx context.Context, s *store.Store, conn *upstream.Conn, target upstream.Table, isExact bool) (time.Time, error) {
	d, then := f.Definition, f.Saved.Watermark
	has, err := conn.Tally(ctx, target)
	switch isAsSaved := isExact || f.Rows != nil && has.Rows <= *f.Rows; {
	case err != nil || then.IsZero():
		return time.Time{}, err
	case d.IsJob():
		return then, nil
	case has.Rows == 0 && (f.Rows == nil || *f.Rows != 0): // only the table's definition has come back
		return time.Time{}, nil
	case isAsSaved:
		return then, nil
	case !d.Body.Incremental:
		return time.Time{}, nil
	}
	shape, _ := parser.ParseTable(target.Create)
	if shape.KeepsRows() {
		if logged, err := s.WatermarkAt(ctx, d, has.Rows); err != nil || !logged.IsZero() {
			return logged, err
		}
	}
	if d.Mode() != view.ReplacesRange {
		return time.Time{}, nil
	}
	return lastBucket(ctx, conn, d, target, shape, then)
}

// lastBucket is safe for a range view, which computes that bucket again.
func lastBucket(ctx context.Context, conn *upstream.Conn, d *view.Definition, target upstream.Table, shape parser.Table, latest time.Time) (time.Time, error) {
	column := d.Refresh.Settings.RangeColumn
	zone, err := d.Refresh.Location()
	isPlain := func(e parser.Element) bool { return e.Column == column && e.Definition().Alias == "" }
	if err != nil || !slices.ContainsFunc(shape.Elements, isPlain) {
		return time.Time{}, err
	}
	last, err := upstream.One[int64](ctx, conn, upstream.Request{
		SQL: "SELECT " + conn.Dialect().Milliseconds("max("+chsql.Identifier(column)+")", zone.String()) + " FROM " + target.Name.SQL(), Deadline: upstream.WhileRunning,
	})
	if err != nil || last <= 0 {
		return time.Time{}, err
	}
	return time.Unix(min(last/1000, latest.Unix()), 0).UTC(), nil
}
