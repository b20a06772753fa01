package publish

import (
	"context"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
)

// A forwarding view is a second name for a table, through which inserts have the
// definer's rights and not ours.

// forwardingSuffix follows the stage's name in that of the view through which it is
// inserted. A repeat, also by a later release, must use the same view, since its uuid
// is part of what the server deduplicates by.
const forwardingSuffix = "_passage"

func forward(ctx context.Context, w *attempt.Work, name, to chsql.Name, elements string, columns []chsql.Column) error {
	return w.Create(ctx, "CREATE MATERIALIZED VIEW IF NOT EXISTS "+name.SQL()+" "+w.Plan.Definition.Body.ForwardingView(to, elements, columns))
}

// CheckDefiner has the server confirm that the definer may still write to a TO table.
func CheckDefiner(ctx context.Context, w *attempt.Work) error {
	to := w.Plan.Definition.To
	if to.IsZero() || w.Trusted() {
		return nil
	}
	columns, err := w.TargetColumns(ctx)
	if err != nil {
		return err
	}
	return insertNothing(ctx, w, to, columns)
}

// insertNothing has the definer insert no rows into a table.
func insertNothing(ctx context.Context, w *attempt.Work, into chsql.Name, columns []chsql.Column) error {
	listed := columns
	if !w.Conn.Has(upstream.InsertThroughViews) { // it must have every column of the table
		all, err := w.Conn.Columns(ctx, into)
		if err != nil {
			return err
		}
		listed, _ = upstream.Plain(all)
	}
	through := w.Scratch(forwardingSuffix[1:])
	if err := forward(ctx, w, through, into, chsql.List(listed, chsql.Column.SQL), columns); err != nil {
		return err
	}
	return w.Do(ctx, w.Request(chsql.InsertSelect(through, w.Plan.Definition.Body.Columns, "("+chsql.NoRows(columns)+")"), nil))
}

// route says where an INSERT of the stage's columns goes, so that it lends the definer none of our rights.
func route(ctx context.Context, w *attempt.Work, target attempt.Target, columns []chsql.Column) (into chsql.Name, err error) {
	elements := chsql.List(columns, chsql.Column.SQL)
	if !w.Conn.Has(upstream.InsertThroughViews) {
		if equal, err := definerActsAsUs(ctx, w, columns); err != nil || equal {
			return target.Name, err
		}
		if elements, err = applyRules(ctx, w, target); err != nil {
			return into, err
		}
	}
	into = w.Own(w.Plan.Stage.Table + forwardingSuffix)
	return into, forward(ctx, w, into, target.Name, elements, columns)
}

// definerActsAsUs is also true of one who may write to the staging database, and so to the store.
func definerActsAsUs(ctx context.Context, w *attempt.Work, columns []chsql.Column) (bool, error) {
	if w.Trusted() {
		return true, nil
	}
	err := insertNothing(ctx, w, w.Plan.Stage, columns)
	if chsql.HasCode(err, chsql.AccessDenied) {
		return false, nil
	}
	return err == nil, err
}

// applyRules is for a server whose forwarding views skip the target's rules. It checks the
// staged rows against the constraints, and gives the columns with their defaults. Nothing
// can make such a view feed the target's views.
func applyRules(ctx context.Context, w *attempt.Work, target attempt.Target) (string, error) {
	if target.Feeds {
		return "", chsql.Errorf(chsql.AccessDenied, "Not enough privileges: %s feeds materialized views, and this server would run them with the rights of "+
			"chrefresh's own account. Give the view a definer in --trusted-users, or use ClickHouse 25.8 or later", target.Name)
	}
	table, err := parser.ParseTable(target.Create)
	if err != nil {
		return "", err
	}
	columns, err := w.Conn.Columns(ctx, target.Name)
	if err != nil {
		return "", err
	}
	var rules parser.Table
	for _, c := range columns {
		rules.Elements = append(rules.Elements, parser.Element{Column: c.Name, Text: strings.TrimSpace(c.SQL() + " " + c.Default + " " + c.Expression)})
	}
	body, defaults := w.Plan.Definition.Body, chsql.List(rules.Elements, func(e parser.Element) string { return e.Text })
	constraints := slices.DeleteFunc(table.Elements, func(e parser.Element) bool { return !e.IsConstraint() })
	rules.Elements = append(rules.Elements, constraints...)
	if err := w.Trust.Table(body.Definer, rules); err != nil || len(constraints) == 0 {
		return defaults, err
	}
	judge := w.Scratch("constraints")
	if err := w.Create(ctx, "CREATE TABLE "+judge.SQL()+" "+rules.Shape()+" ENGINE = Null"); err != nil {
		return "", err
	}
	return defaults, w.Do(ctx, w.Request(chsql.InsertSelect(judge, body.Columns, w.Plan.Stage.SQL()), nil))
}
