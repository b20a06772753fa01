package refresh

import (
	"context"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/parser"
)

// fitIndexes applies index_templates to the table that the stage will be like.
func (a *run) fitIndexes(ctx context.Context) error {
	w, p, d := a.work, a.work.Plan, a.work.Plan.Definition
	made, wanted := p.Shape.MadeIndexes(), p.Shape.WantedIndexes(d.Refresh.Settings.IndexTemplates)
	obsolete, missing := without(made, wanted), without(wanted, made)
	if !d.Overwrites() && !d.To.IsZero() { // they may be another view's
		obsolete = nil
	}
	if len(obsolete)+len(missing) == 0 {
		return nil
	}
	added := parser.Table{Engine: p.Shape.Engine}.With(missing...)
	err := w.Trust.Table(d.Body.Definer, added)
	if err == nil {
		err = w.Trust.Functions(ctx, w.Conn, d.Body.Definer, added.Shape())
	}
	if err == nil {
		err = a.dropIndexes(ctx, p.Model, obsolete)
	}
	if err == nil && len(missing) > 0 {
		err = a.addIndexes(ctx, p.Model, missing)
	}
	if err != nil {
		return chsql.Within("index_templates", err)
	}
	if err := a.planTables(ctx); err != nil {
		return err
	}
	a.work.Plan.Model = p.Model // which may have the query's new types
	return nil
}

// addIndexes leaves out one that its column's type does not take, which is no reason to withhold the rows.
func (a *run) addIndexes(ctx context.Context, table chsql.Name, indexes []parser.Index) error {
	err := a.alterTable(ctx, table, chsql.List(indexes, func(index parser.Index) string { return "ADD " + index.Element().Text }))
	switch {
	case !chsql.IsException(err) || chsql.HasCode(err, chsql.AccessDenied) || upstream.IsBusy(err):
		return err
	case len(indexes) == 1:
		a.unindexed += "The column " + chsql.ShortIdentifier(indexes[0].Column) + " has no index: " + chsql.AsError(err).Message + ". "
		return nil
	}
	half := len(indexes) / 2
	if err := a.addIndexes(ctx, table, indexes[:half]); err != nil {
		return err
	}
	return a.addIndexes(ctx, table, indexes[half:])
}

func without(indexes, others []parser.Index) []parser.Index {
	return slices.DeleteFunc(slices.Clone(indexes), func(index parser.Index) bool {
		return slices.ContainsFunc(others, func(other parser.Index) bool { return other.Name == index.Name })
	})
}

func (a *run) dropIndexes(ctx context.Context, table chsql.Name, indexes []parser.Index) error {
	if len(indexes) == 0 {
		return nil
	}
	return a.alterTable(ctx, table, chsql.List(indexes, parser.Index.Drop))
}

func (a *run) alterTable(ctx context.Context, table chsql.Name, actions string) error {
	settings := a.work.Conn.Server().CopySettings()
	settings["alter_sync"] = "1"
	return a.work.Decide(ctx, a.work.Request("ALTER TABLE "+table.SQL()+" "+actions, settings))
}
