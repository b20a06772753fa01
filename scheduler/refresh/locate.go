package refresh

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/parser"
)

// shortRange is the longest for which each day is replaced, with rows or without.
const shortRange = 32 * 24 * time.Hour

func (a *attempt) insideRange() string {
	column, r := chsql.Identifier(a.Definition.Refresh.Settings.RangeColumn), a.intent.Range
	if dialect := a.conn.Dialect(); !a.Definition.Body.RangeOfDays {
		return fmt.Sprintf("%s >= %s AND %[1]s < %[3]s", column, dialect.Bound(r.From), dialect.Bound(r.To))
	}
	return fmt.Sprintf("%s >= '%s' AND %[1]s <= '%[3]s'", column,
		a.day(r.From).Format(time.DateOnly), a.day(r.To.Add(-time.Second)).Format(time.DateOnly))
}

// day is the Date that t has in the view's zone, as a midnight in UTC.
func (a *attempt) day(t time.Time) time.Time {
	zone, _ := a.Definition.Refresh.Location() // checked at CREATE
	year, month, day := t.In(zone).Date()
	return time.Unix(max(0, time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix()), 0).UTC()
}

func (a *attempt) outsideRange() string {
	return fmt.Sprintf("(NOT (%s) OR %s IS NULL)", a.insideRange(), chsql.Identifier(a.Definition.Refresh.Settings.RangeColumn))
}

// dailyPartitions names the partitions of a short range, if the target has one for
// each day of range_column. They are replaced whole, so the target need not be read.
func (a *attempt) dailyPartitions() (ids []string) {
	column, r := a.Definition.Refresh.Settings.RangeColumn, a.intent.Range
	table, err := parser.ParseTable(a.target.Create)
	isDate := slices.ContainsFunc(table.Elements, func(e parser.Element) bool {
		return strings.HasPrefix(e.Text+" ", chsql.Identifier(column)+" Date ")
	})
	_, key, _ := strings.Cut(table.Storage, "PARTITION BY ")
	rest, isKey := strings.CutPrefix(key, chsql.ShortIdentifier(column)+" ")
	isKey = isKey && (strings.HasPrefix(rest, "ORDER BY ") || strings.HasPrefix(rest, "PRIMARY KEY "))
	if err != nil || !isDate || !isKey || !a.Definition.Body.RangeOfDays || r.To.Sub(r.From) > shortRange {
		return nil
	}
	for day, last := a.day(r.From), a.day(r.To.Add(-time.Second)); !day.After(last); day = day.AddDate(0, 0, 1) {
		ids = append(ids, day.Format("20060102"))
	}
	return ids
}

// findRange counts the target's rows in the range, by partition.
func (a *attempt) findRange(ctx context.Context, all marks) (map[string]uint64, error) {
	inside, visible, err := a.countRows(ctx, a.target.Name)
	if chsql.IsException(err) && !a.Trust.Trusts(a.Definition.Body.Definer) {
		// Its owner may just have given it a column that quotes, as it fails, what only we may read.
		err = chsql.Errorf(chsql.AsError(err).Code, "Cannot read range_column in %s", a.target.Name)
	}
	if err != nil || visible >= all.rows() {
		return inside, err
	}
	// A row policy hides rows from us, in any partition.
	whole, err := a.snapshot(ctx, slices.Sorted(maps.Keys(all)))
	if err != nil {
		return nil, err
	}
	inside, _, err = a.countRows(ctx, whole)
	return inside, err
}

// countRows counts as system.parts does: with the rows that DELETE has masked.
func (a *attempt) countRows(ctx context.Context, table chsql.Name) (inside map[string]uint64, all uint64, err error) {
	rows, err := a.rows(ctx, fmt.Sprintf(
		"SELECT toString(_partition_id), count() FROM %s WHERE %s GROUP BY _partition_id UNION ALL SELECT '', count() FROM %[1]s",
		table.SQL(), a.insideRange()), map[string]string{"apply_deleted_mask": "0", "apply_patch_parts": "0"})
	inside = map[string]uint64{}
	for _, row := range rows {
		inside[row[0]], _ = strconv.ParseUint(row[1], 10, 64)
	}
	all = inside[""]
	delete(inside, "")
	return inside, all, err
}
