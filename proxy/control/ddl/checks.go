package ddl

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/proxy/control/systables"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
)

// setChecks checks the settings that hold SQL. Those that are as in the earlier definition stay, with their passwords.
func (d *draft) setChecks(ctx context.Context, earlier *view.Definition) error {
	s, checks := &d.def.Refresh.Settings, &d.def.Body.Checks
	var was view.Settings
	var kept view.Checks
	if earlier != nil {
		was, kept = earlier.Refresh.Settings, earlier.Body.Checks
	}
	*checks = view.Checks{}
	for _, c := range []struct {
		name, sql, was, kept string
		holder               *string
		set                  func() error
	}{
		{"complete_until", s.CompleteUntil, was.CompleteUntil, kept.CompleteUntil, &checks.CompleteUntil, func() error {
			return d.setScalar(ctx, &s.CompleteUntil, &checks.CompleteUntil, parser.IsTimeType, "date or time")
		}},
		{"run_if", s.RunIf, was.RunIf, kept.RunIf, &checks.RunIf, func() error {
			return d.setScalar(ctx, &s.RunIf, &checks.RunIf, parser.IsNumberType, "number or condition")
		}},
		{"publish_if", s.PublishIf, was.PublishIf, kept.PublishIf, &checks.PublishIf, func() error { return d.setPublishIf(ctx) }},
	} {
		if c.sql == "" {
			continue
		} else if c.sql == c.was {
			*c.holder, checks.Database = c.kept, cmp.Or(checks.Database, kept.Database)
			continue
		}
		if err := d.r.User.NeedToActAs(ctx, d.def.Body.Definer, d.def.Name); err != nil {
			return err
		}
		checks.Database = d.r.User.Database
		if err := systables.RefuseFixed(ctx, d.r, c.sql); err != nil {
			return chsql.Within(c.name, err)
		}
		if err := c.set(); err != nil && !d.lacksSource(err) {
			return chsql.Within(c.name, err)
		}
	}
	return nil
}

// setScalar is for a setting whose query or expression gives one value.
func (d *draft) setScalar(ctx context.Context, setting, holder *string, wanted func(string) bool, kind string) error {
	query := parser.AsQuery(*setting)
	columns, err := d.describeCheck(ctx, query)
	if err != nil {
		return err
	}
	if len(columns) != 1 || !wanted(columns[0].Type) {
		return chsql.Errorf(chsql.BadArguments, "The query must give one %s, and gives %s", kind,
			chsql.List(columns, func(c chsql.Column) string { return c.Type }))
	}
	shown, err := d.show(ctx, query)
	if err != nil {
		return err
	}
	return d.mask(ctx, setting, holder, shown)
}

func (d *draft) setPublishIf(ctx context.Context) error {
	setting := &d.def.Refresh.Settings.PublishIf
	if err := d.r.Trust.Condition(ctx, d.r.Conn, d.def.Body.Definer, *setting); err != nil {
		return err
	}
	// This finds the mistakes that show without the view's table.
	if _, err := d.describeCheck(ctx, "SELECT NOT ("+*setting+"\n) FROM ("+d.noRows()+")"); err != nil {
		return err
	}
	var failure error
	shown, _ := parser.SplitSubqueries(*setting, func(subquery string) (shown string) {
		if failure == nil { // describing the whole does not check the rights behind IN
			_, failure = d.describeCheck(ctx, subquery)
		}
		if failure == nil {
			shown, failure = d.show(ctx, subquery)
		}
		return shown
	})
	if failure != nil {
		return failure
	}
	return d.mask(ctx, setting, &d.def.Body.Checks.PublishIf, shown)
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

// describeCheck lets a check read the view that is being created.
func (d *draft) describeCheck(ctx context.Context, query string) ([]chsql.Column, error) {
	columns, err := d.describe(ctx, query)
	if !chsql.HasCode(err, chsql.UnknownTable) || d.basis != (view.Basis{}) || d.def.IsJob() {
		return columns, err
	}
	return d.describe(ctx, parser.ReplaceTable(query, d.r.User.Database, d.def.Name, d.noRows()))
}

// mask keeps a password in a setting's query out of the store. It also takes the
// server's text where that qualifies a table, so SHOW CREATE holds in any database.
func (d *draft) mask(ctx context.Context, setting, holder *string, shown string) (err error) {
	if *holder, err = d.hold(ctx, *setting, shown); *holder != "" || !d.def.Body.Inline && parser.HasUnqualifiedTable(*setting) {
		s := &d.def.Refresh.Settings
		s.Text = strings.ReplaceAll(s.Text, chsql.Literal(*setting), chsql.Literal(shown))
		*setting = shown
	}
	return err
}
