package ddl

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
)

const (
	// A check's query goes between these. A row is one tuple there, since a column
	// without an alias has no lasting name.
	checkBefore, checkAfter = "SELECT tuple(*) AS chrefresh_row FROM (", ")"
	// withParameter makes it a view with parameters, which needs no column list.
	withParameter = " WHERE {chrefresh_time:UInt32} >= 0"
)

// setChecks moves each query in a setting into a hidden view of the definer.
func (d *draft) setChecks(ctx context.Context) error {
	d.def.Body.Checks = view.Checks{}
	s := &d.def.Refresh.Settings
	if s.PublishIf == "" && s.CompleteUntil == "" && s.RunIf == "" {
		return nil
	}
	if err := d.r.User.NeedToActAs(ctx, d.def.Body.Definer, d.def.Name); err != nil {
		return err
	}
	if d.def.Body.Inline {
		d.def.Body.Checks.Database = d.r.User.Database
	}
	if err := d.setScalar(ctx, &s.CompleteUntil, &d.def.Body.Checks.CompleteUntil, parser.IsTimeType, "date or time"); err != nil {
		return chsql.Within("complete_until", err)
	}
	if err := d.setScalar(ctx, &s.RunIf, &d.def.Body.Checks.RunIf, parser.IsNumberType, "number or condition"); err != nil {
		return chsql.Within("run_if", err)
	}
	return chsql.Within("publish_if", d.setPublishIf(ctx))
}

// setScalar is for a setting whose query or expression gives one value.
func (d *draft) setScalar(ctx context.Context, setting, hidden *string, wanted func(string) bool, kind string) error {
	if *setting == "" {
		return nil
	}
	query := strings.TrimRight(*setting, "; \t\r\n")
	if !parser.IsQuery(query) {
		query = "SELECT (" + query + "\n)"
	}
	columns, err := d.describeCheck(ctx, query)
	if err != nil {
		return err
	}
	if columns != nil && (len(columns) != 1 || !wanted(columns[0].Type)) {
		return chsql.Errorf(chsql.BadArguments, "The query must give one %s, and gives %s", kind,
			chsql.List(columns, func(c chsql.Column) string { return c.Type }))
	}
	var shown string
	*hidden, shown, err = d.hideCheck(ctx, query, columns)
	d.mask(setting, shown)
	return err
}

func (d *draft) setPublishIf(ctx context.Context) error {
	setting := &d.def.Refresh.Settings.PublishIf
	if *setting == "" {
		return nil
	}
	if err := d.r.Trust.Condition(ctx, d.r.Conn, d.def.Body.Definer, *setting); err != nil {
		return err
	}
	if err := d.describeCondition(ctx, *setting); err != nil {
		return err
	}
	var failure error
	var shown []string
	condition, _ := parser.SplitSubqueries(*setting, func(subquery string) string {
		// Describing the whole does not check the rights behind IN.
		columns, err := d.describeCheck(ctx, subquery)
		if err != nil {
			failure, shown = cmp.Or(failure, err), append(shown, subquery)
			return subquery
		}
		hidden, text, err := d.hideCheck(ctx, subquery, columns)
		failure, shown = cmp.Or(failure, err), append(shown, text)
		if d.def.Body.Inline {
			return hidden
		}
		return d.def.Body.ReadCheck(d.r.Store.Name(hidden))
	})
	if d.def.Body.Checks.PublishIf = condition; !d.def.Body.Inline {
		d.def.Body.Checks.PublishIf, _, _ = parser.BindTime(condition)
	}
	whole, _ := parser.SplitSubqueries(*setting, func(string) (text string) {
		text, shown = shown[0], shown[1:]
		return text
	})
	d.mask(setting, whole)
	return failure
}

// describeCondition finds the mistakes that show without the view's table.
func (d *draft) describeCondition(ctx context.Context, condition string) error {
	_, err := d.describe(ctx, "SELECT NOT ("+condition+"\n) FROM ("+d.noRows()+")")
	if d.isAboutItself(err) {
		return nil
	}
	return err
}

// noRows is a query with the view's columns, the query's own first.
func (d *draft) noRows() string {
	var columns []chsql.Column
	for _, name := range slices.Concat(d.def.Body.Columns, slices.Sorted(maps.Keys(d.types))) {
		if kind, ok := d.types[name]; ok && !slices.Contains(columns, chsql.Column{Name: name, Type: kind}) {
			columns = append(columns, chsql.Column{Name: name, Type: kind})
		}
	}
	return d.def.Body.NoRows(columns)
}

// describeCheck gives no columns for a query that reads the view being created,
// unless its hidden view needs them.
func (d *draft) describeCheck(ctx context.Context, query string) ([]chsql.Column, error) {
	columns, err := d.describe(ctx, query)
	switch {
	case !d.isAboutItself(err):
		return columns, err
	case d.def.Body.TimesInID:
		return d.describe(ctx, parser.ReplaceTable(query, d.r.User.Database, d.def.Name, d.noRows()))
	}
	return nil, nil
}

// isAboutItself lets a check read the view that is being created.
func (d *draft) isAboutItself(err error) bool {
	full := d.def.Name.Database + "." + d.def.Name.Table
	return chsql.HasCode(err, chsql.UnknownTable) && d.basis == (view.Basis{}) &&
		slices.ContainsFunc([]string{"'" + full + "'", "'" + d.def.Name.Table + "'", "Table " + full + " doesn't"},
			func(mention string) bool { return strings.Contains(err.Error(), mention) })
}

// hideCheck gives what Checks holds for a query, and the query as the server shows it.
func (d *draft) hideCheck(ctx context.Context, query string, columns []chsql.Column) (hidden, shown string, err error) {
	if d.def.Body.Inline {
		return query, query, nil
	}
	var row []chsql.Column
	after := checkAfter + withParameter
	if d.def.Body.TimesInID {
		after = checkAfter
		row = []chsql.Column{{Name: "chrefresh_row", Type: "Tuple(" + chsql.List(columns, func(c chsql.Column) string { return c.Type }) + ")"}}
	}
	t, err := d.hideQuery(ctx, "check", row, checkBefore+d.bindTime(query)+"\n"+after)
	d.def.Body.Checks.Views = append(d.def.Body.Checks.Views, t.Name.Table)
	return t.Name.Table, parser.UnbindTime(strings.TrimSuffix(strings.TrimPrefix(t.Select, checkBefore), after)), err
}

// mask keeps a password in a setting's query out of the store. It also takes the
// server's text where that qualifies a table, so SHOW CREATE holds in any database.
func (d *draft) mask(setting *string, shown string) {
	if !d.def.Body.Inline && (strings.Contains(shown, chsql.Masked) || parser.HasUnqualifiedTable(*setting)) {
		s := &d.def.Refresh.Settings
		s.Text = strings.ReplaceAll(s.Text, chsql.Literal(*setting), chsql.Literal(shown))
		*setting = shown
	}
}
