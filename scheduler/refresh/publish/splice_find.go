package publish

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
	"github.com/chrefresh/chrefresh/scheduler/refresh/changes"
)

// shortRange is the longest for which each day is replaced, with rows or without.
const shortRange = 32 * 24 * time.Hour

// dailyPartitions names the partitions of a short range, if the target has one for
// each day of range_column. They are replaced whole, so the target need not be read.
func dailyPartitions(w *attempt.Work) (ids []string) {
	p := w.Plan
	column, r := p.Definition.Refresh.Settings.RangeColumn, p.Range
	table, err := parser.ParseTable(p.Target.Create)
	isDate := slices.ContainsFunc(table.Elements, func(e parser.Element) bool { return e.Column == column && e.Definition().Type == "Date" })
	if err != nil || !isDate || !parser.IsColumn(table.Clause("PARTITION BY"), column) || !p.Definition.Body.RangeOfDays ||
		r.To.Sub(r.From) > shortRange || !r.From.Before(r.To) || !w.Conn.Has(upstream.AtomicDatabases) { // not tried on older servers
		return nil
	}
	for day, last := p.Day(r.From), p.Day(r.To.Add(-time.Second)); !day.After(last); day = day.AddDate(0, 0, 1) {
		ids = append(ids, day.Format("20060102"))
	}
	return ids
}

// findRange counts the target's rows in the range, by partition.
func findRange(ctx context.Context, w *attempt.Work, all changes.Partitions) (map[string]int64, error) {
	inside, visible, err := countTarget(ctx, w)
	if err != nil || visible >= all.Rows() {
		return inside, err
	}
	// A row policy hides rows from us, in any partition.
	whole, err := snapshot(ctx, w, slices.Sorted(maps.Keys(all)))
	if err != nil {
		return nil, err
	}
	inside, _, err = countRows(ctx, w, whole)
	return inside, err
}

// CountRange counts the target's rows in the range, and all that a row policy does not hide from us.
func CountRange(ctx context.Context, w *attempt.Work) (inside, visible int64, err error) {
	byPartition, visible, err := countTarget(ctx, w)
	return sum(byPartition), visible, err
}

func sum(rows map[string]int64) (all int64) {
	for _, n := range rows {
		all += n
	}
	return all
}

func countTarget(ctx context.Context, w *attempt.Work) (inside map[string]int64, visible int64, err error) {
	target := w.Plan.Definition.Target()
	inside, visible, err = countRows(ctx, w, target)
	if chsql.IsException(err) && !w.Trusted() {
		// Its owner may just have given it a column that quotes, as it fails, what only we may read.
		err = chsql.Errorf(chsql.AsError(err).Code, "Cannot read range_column or unique_key in %s", target)
	}
	return inside, visible, err
}

// counted is a number for a partition, or with none for the whole table.
type counted struct {
	Partition string
	N         int64
}

// countRows counts as system.parts does: with the rows that DELETE has masked.
func countRows(ctx context.Context, w *attempt.Work, table chsql.Name) (inside map[string]int64, all int64, err error) {
	r := w.Look(fmt.Sprintf("SELECT toString(_partition_id), count() FROM %s WHERE %s GROUP BY _partition_id UNION ALL SELECT '', count() FROM %[1]s",
		table.SQL(), w.Plan.Replaced(w.Conn.Dialect())))
	r.Settings["apply_deleted_mask"], r.Settings["apply_patch_parts"] = "0", "0"
	rows, err := attempt.Rows[counted](ctx, w, r)
	inside = map[string]int64{}
	for _, row := range rows {
		inside[row.Partition] = row.N
	}
	all = inside[""]
	delete(inside, "")
	return inside, all, err
}
