// Package folding owns the rule that a view's table keeps its buckets, or its unique keys, apart. A
// range is replaced by its rows' times, and a row that was folded from two buckets has
// only one: the other bucket's share would be doubled or lost.
package folding

import (
	"context"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
)

// Check refuses a table that would fold rows across the bound of a range.
func Check(ctx context.Context, conn *upstream.Conn, d *view.Definition, table parser.Table) error {
	if d.Mode() != view.ReplacesRange {
		return checkKey(d.Refresh.Settings.UniqueKey, table)
	}
	column := d.Refresh.Settings.RangeColumn
	for _, fold := range table.Folds() {
		if slices.ContainsFunc(fold.Keys, func(key string) bool { return parser.IsColumn(key, column) }) {
			continue
		}
		if apart, err := keepApart(ctx, conn, d, table, fold.Keys); err != nil {
			return chsql.Within("the keys of the view's table", err)
		} else if !apart {
			return chsql.Errorf(chsql.BadArguments, "%s folds rows that agree in (%s), also if they lie in different buckets of range_column %s, "+
				"so a refresh would double or lose values. Add %[3]s to those keys, or use a plain MergeTree",
				fold.Cause, strings.Join(fold.Keys, ", "), chsql.ShortIdentifier(column))
		}
	}
	return nil
}

// checkKey refuses a table that would fold rows of different keys.
func checkKey(unique []string, table parser.Table) error {
	for _, fold := range table.Folds() {
		for _, column := range unique {
			if !slices.ContainsFunc(fold.Keys, func(key string) bool { return parser.IsColumn(key, column) }) {
				return chsql.Errorf(chsql.BadArguments, "%s folds rows that agree in (%s), also if they differ in %s, which is in unique_key. "+
					"Add it to those keys, or use a plain MergeTree", fold.Cause, strings.Join(fold.Keys, ", "), chsql.ShortIdentifier(column))
			}
		}
	}
	return nil
}

// keepApart has the server compute the keys for sample times, since only it knows what
// any expression gives, and in which zone. Keys that read more than the time do not count.
func keepApart(ctx context.Context, conn *upstream.Conn, d *view.Definition, table parser.Table, keys []string) (bool, error) {
	row := rowOfTime(d, table)
	keys = slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !row.gives(key) })
	zone, err := d.Refresh.Location()
	if err != nil || len(keys) == 0 {
		return false, err
	}
	return upstream.One[bool](ctx, conn, upstream.SQL("SELECT max(buckets) = 1 FROM (SELECT uniqExact(chrefresh_bucket) AS buckets FROM ("+
		"SELECT arrayJoin(["+chsql.List(samples(d, zone), sample.SQL)+"]) AS chrefresh_sample, tupleElement(chrefresh_sample, 2) AS chrefresh_bucket, "+
		strings.Join(row.selected, ", ")+") GROUP BY tuple("+strings.Join(keys, ", ")+"))"))
}

// row has the columns that follow from range_column alone.
type row struct {
	names, selected []string
}

func rowOfTime(d *view.Definition, table parser.Table) *row {
	column, aliases := d.Refresh.Settings.RangeColumn, parser.Aliases(d.Body.Text)
	types, expressions := map[string]string{}, map[string]string{}
	for _, e := range table.Elements {
		if e.Column == "" {
			continue
		}
		if types[e.Column], expressions[e.Column] = e.Computed(); slices.Contains(d.Body.Columns, e.Column) {
			expressions[e.Column] = aliases[e.Column]
		}
	}
	r, value := &row{}, "toDateTime(tupleElement(chrefresh_sample, 1))"
	if d.Body.RangeOfDays {
		value = "toDate(" + value + ", 'UTC')"
	}
	r.add(column, value, types[column])
	for known := 0; known < len(r.names); {
		known = len(r.names)
		for _, e := range table.Elements {
			if !slices.Contains(r.names, e.Column) && r.gives(expressions[e.Column]) {
				r.add(e.Column, expressions[e.Column], types[e.Column])
			}
		}
	}
	return r
}

func (r *row) add(name, expression, columnType string) {
	if columnType != "" {
		expression = "CAST(" + expression + ", " + chsql.Literal(parser.BaseType(columnType)) + ")"
	}
	r.names, r.selected = append(r.names, name), append(r.selected, "("+expression+") AS "+chsql.Identifier(name))
}

// gives reports whether an expression reads the row and nothing else, so that the
// service account may evaluate it for anyone.
func (r *row) gives(expression string) bool {
	names := parser.Mentions(expression)
	return len(names) > 0 && parser.CheckExpression(expression) == nil &&
		!slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(r.names, name) })
}
