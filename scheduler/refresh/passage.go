package refresh

import (
	"context"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/parser"
)

// openPassage makes a name for a table through which inserts have the definer's rights, not ours.
func (a *attempt) openPassage(ctx context.Context, passage, to chsql.Name, elements string, columns []chsql.Column) error {
	return a.conn.Do(ctx, upstream.Request{
		SQL:      "CREATE MATERIALIZED VIEW IF NOT EXISTS " + passage.SQL() + " " + a.Definition.Body.ForwardingView(to, elements, columns),
		Settings: a.conn.Server().CopySettings(),
	})
}

// checkDefiner has the server confirm that the definer may still write to a TO table.
func (a *attempt) checkDefiner(ctx context.Context) error {
	if a.Definition.To.IsZero() || a.Trust.Trusts(a.Definition.Body.Definer) {
		return nil
	}
	columns, err := a.targetColumns(ctx)
	if err != nil {
		return err
	}
	return a.insertNothing(ctx, a.Definition.Target(), columns)
}

// insertNothing has the definer insert no rows into a table.
func (a *attempt) insertNothing(ctx context.Context, into chsql.Name, columns []chsql.Column) error {
	listed := columns
	if !a.conn.Has(upstream.InsertThroughViews) { // it must have every column of the table
		all, err := a.conn.Columns(ctx, into)
		if err != nil {
			return err
		}
		listed, _ = upstream.Plain(all)
	}
	passage := a.scratch("passage")
	if err := a.openPassage(ctx, passage, into, chsql.List(listed, chsql.Column.SQL), columns); err != nil {
		return err
	}
	return a.do(ctx, a.request(insertSelect(passage, a.Definition.Body.Columns, "("+chsql.NoRows(columns)+")"), nil))
}

// route says where an INSERT of the stage's columns goes, so that it lends the definer none of our rights.
func (a *attempt) route(ctx context.Context, columns []chsql.Column) (into chsql.Name, err error) {
	elements := chsql.List(columns, chsql.Column.SQL)
	if !a.conn.Has(upstream.InsertThroughViews) {
		if equal, err := a.definerActsAsUs(ctx, columns); err != nil || equal {
			return a.Definition.Target(), err
		}
		if elements, err = a.applyRules(ctx); err != nil {
			return into, err
		}
	}
	into = a.staging(a.intent.Passage())
	a.leftovers = append(a.leftovers, into)
	return into, a.openPassage(ctx, into, a.Definition.Target(), elements, columns)
}

// definerActsAsUs is also true of one who may write to the staging database, and so to the store.
func (a *attempt) definerActsAsUs(ctx context.Context, columns []chsql.Column) (bool, error) {
	if a.Trust.Trusts(a.Definition.Body.Definer) {
		return true, nil
	}
	err := a.insertNothing(ctx, a.stage, columns)
	if chsql.HasCode(err, chsql.AccessDenied) {
		return false, nil
	}
	return err == nil, err
}

// applyRules is for a server whose passages skip the target's rules. It checks the staged
// rows against the constraints, and gives the columns with their defaults. Nothing can
// make such a passage feed the target's views.
func (a *attempt) applyRules(ctx context.Context) (string, error) {
	if a.target.Feeds {
		return "", chsql.Errorf(chsql.AccessDenied, "Not enough privileges: %s feeds materialized views, and this server would run them with the rights of "+
			"chrefresh's own account. Give the view a definer in --trusted-users, or use ClickHouse 25.8 or later", a.target.Name)
	}
	table, err := parser.ParseTable(a.target.Create)
	if err != nil {
		return "", err
	}
	columns, err := a.conn.Columns(ctx, a.target.Name)
	if err != nil {
		return "", err
	}
	var rules parser.Table
	for _, c := range columns {
		rules.Elements = append(rules.Elements, parser.Element{Column: c.Name, Text: strings.TrimSpace(c.SQL() + " " + c.Default + " " + c.Expression)})
	}
	defaults := chsql.List(rules.Elements, func(e parser.Element) string { return e.Text })
	constraints := slices.DeleteFunc(table.Elements, func(e parser.Element) bool { return !e.IsConstraint() })
	rules.Elements = append(rules.Elements, constraints...)
	if err := a.Trust.Table(a.Definition.Body.Definer, rules); err != nil || len(constraints) == 0 {
		return defaults, err
	}
	judge := a.scratch("constraints")
	err = a.conn.Do(ctx, upstream.Request{SQL: "CREATE TABLE " + judge.SQL() + " " + rules.Shape() + " ENGINE = Null", Settings: a.conn.Server().CopySettings()})
	if err != nil {
		return "", err
	}
	return defaults, a.do(ctx, a.request(insertSelect(judge, a.Definition.Body.Columns, a.stage.SQL()), nil))
}
