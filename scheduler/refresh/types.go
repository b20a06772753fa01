package refresh

import (
	"context"
	"maps"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/scheduler/widening"
)

// An attempt takes the query to have the types that it had last. The server refuses it if
// it has others, and only then is it described.

// lastTypes is nil if they are not known.
func lastTypes(r view.Record) []string {
	for _, types := range [][]string{r.Storage.Types, r.Definition.Body.Types} {
		if len(types) == len(r.Definition.Body.Columns) {
			return types
		}
	}
	return nil
}

// describe reports whether the types are others than the plan had.
func (a *run) describe(ctx context.Context) (changed bool, err error) {
	p := &a.work.Plan
	columns, err := a.query.Describe(ctx, a.query.SQL, p.Definition.Body.Columns)
	if err != nil {
		return false, err
	}
	types := make([]string, len(columns))
	for i, c := range columns {
		types[i] = c.Type
	}
	changed, p.Types = !slices.EqualFunc(types, p.Types, parser.Same), types
	return changed, nil
}

// followTypes makes room for the query's values in the columns that the table took from the query.
func (a *run) followTypes(ctx context.Context) error {
	w, p := a.work, &a.work.Plan
	if p.Types == nil {
		p.Types = lastTypes(p.Record)
	}
	if p.Rebuilt.Keeps {
		return nil
	}
	types, err := a.newTypes(ctx)
	if p.Types == nil || len(types) > 0 || chsql.IsException(err) { // a table is not changed on a guess
		if _, err = a.describe(ctx); err == nil {
			types, err = a.newTypes(ctx)
		}
	}
	switch {
	case err != nil || len(types) == 0:
		return err
	case a.replacesTable():
		model, shape := w.Scratch("model"), p.Shape.Retyped(types).Shape()
		if p.Shape.Comment != "" {
			shape += " COMMENT " + chsql.Literal(p.Shape.Comment)
		}
		p.Model = model
		return w.Create(ctx, "CREATE TABLE "+model.SQL()+" "+shape)
	}
	actions := chsql.List(slices.Sorted(maps.Keys(types)), func(name string) string { return "MODIFY COLUMN " + chsql.Column{Name: name, Type: types[name]}.SQL() })
	inTheWay := slices.DeleteFunc(p.Shape.MadeIndexes(), func(index parser.Index) bool { return types[index.Column] == "" })
	if err = a.dropIndexes(ctx, p.Definition.Name, inTheWay); err == nil {
		err = a.alterTable(ctx, p.Definition.Name, actions)
	}
	if err != nil {
		return chsql.Within("widening the view's table to the query's new types", err)
	}
	return a.planTables(ctx)
}

// replacesTable is false where the table's rows or the table itself stay.
func (a *run) replacesTable() bool {
	p := a.work.Plan
	return (p.Mode == view.ReplacesAll || p.Reshapes) && !p.Target.Replicated && a.work.Conn.Has(upstream.AtomicDatabases)
}

// newTypes gives the columns that need another type.
func (a *run) newTypes(ctx context.Context) (map[string]string, error) {
	p, body := a.work.Plan, a.work.Plan.Definition.Body
	if !body.Inferred || p.Types == nil {
		return nil, nil
	}
	table := p.Shape
	if table.Engine == "" { // an append that can do without a copy
		table, _ = parser.ParseTable(p.Target.Create)
	}
	defined, _ := parser.ParseShape(body.Table) // without it, only the last types count
	present, first, last := parser.Types(table.Elements), parser.Types(defined.Elements), lastTypes(p.Record)
	types := map[string]string{}
	for i, name := range body.Columns {
		has, wanted := present[name], p.Types[i]
		if has == "" || parser.Same(has, wanted) {
			continue
		}
		isOurs := parser.Same(has, first[name]) || last != nil && parser.Same(has, last[i])
		kind, err := a.newType(ctx, chsql.Column{Name: name, Type: has}, wanted, first[name], isOurs)
		if err != nil {
			return nil, err
		}
		if !parser.Same(kind, has) {
			types[name] = kind
		}
	}
	return types, nil
}

// newType leaves a column alone that someone has given a type of their own, unless they only widened it.
func (a *run) newType(ctx context.Context, c chsql.Column, wanted, first string, isOurs bool) (string, error) {
	if isOurs && a.replacesTable() {
		return wanted, nil
	}
	if !isOurs && first != "" {
		if both, err := widening.Holding(ctx, a.work.Conn, c.Type, first); err != nil || both != c.Type {
			return c.Type, err
		}
	}
	switch both, err := widening.Holding(ctx, a.work.Conn, c.Type, wanted); {
	case err != nil || both != "":
		return both, err
	case a.work.Plan.Mode == view.ReplacesAll && !a.work.Plan.Target.Replicated:
		return wanted, nil
	}
	return "", chsql.Errorf(chsql.NoCommonType, "The query's column %s now has the type %s, and no type is sure to hold both that and the %s of the table's rows: "+
		"choose one with ALTER TABLE … MODIFY COLUMN, or cast the column in the query", chsql.ShortIdentifier(c.Name), wanted, c.Type)
}
