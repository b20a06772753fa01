// Package rebuild owns what an attempt does beyond a refresh when it is a step of a rebuild: which
// of the old rows stay, and whether the result would lose any history.
package rebuild

import (
	"context"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
	"github.com/chrefresh/chrefresh/scheduler/refresh/publish"
)

// Plan gives the mode in which the attempt publishes, and notes in its plan what that needs. model is
// the table that the stage will be like.
func Plan(ctx context.Context, w *attempt.Work, model upstream.Table) (view.Mode, error) {
	p, d := &w.Plan, w.Plan.Definition
	r, pending := p.Rebuild(), p.PendingTemplate() != ""
	switch {
	case r == nil && pending && d.HoldsHistory(): // as after a rollback to an earlier shape
		unplaced := d.Body.Incremental && p.State.Watermark.IsZero()
		return 0, attempt.Mend{
			Cause: "the view's table gets a new shape", Sound: len(p.Storage.Marks),
			Rebuild: &view.Scope{Keeps: d.Mode() == view.Appends && !unplaced, Of: view.UnknownRecipe},
		}
	case r == nil:
		return d.Mode(), nil
	}
	p.Rebuilt.Keeps = r.Keeps
	if p.ByKeys() {
		return planUpsert(ctx, w, pending)
	}
	column := d.Refresh.Settings.RangeColumn
	old, err := columnType(ctx, w, p.Target.Name, column)
	if err != nil || !r.Keeps && (r.Whole || !parser.IsTimeType(old)) {
		return view.ReplacesAll, err
	}
	if p.Reshapes = (pending || r.Keeps) && !p.Target.Replicated; p.Reshapes {
		if p.RangeType, err = columnType(ctx, w, model.Name, column); parser.Same(p.RangeType, old) {
			p.RangeType = ""
		}
	}
	if err == nil && r.Edge && r.Done.To.IsZero() {
		err = spareEdge(ctx, w)
	}
	return view.ReplacesRange, err
}

// planUpsert keeps the rows of other keys, unless it may lose them, and no start_from says that they are older; or it cannot tell them by their keys.
func planUpsert(ctx context.Context, w *attempt.Work, pending bool) (view.Mode, error) {
	p, r := &w.Plan, w.Plan.Rebuild()
	columns, err := w.Conn.Columns(ctx, p.Target.Name)
	_, present := upstream.Plain(columns)
	if r.Whole || r.Derived || r.Discard && p.Definition.Refresh.Settings.StartFrom.IsZero() || slices.ContainsFunc(p.Definition.Refresh.Settings.UniqueKey, func(name string) bool { return !slices.Contains(present, name) }) {
		return view.ReplacesAll, err
	}
	p.Reshapes = pending && !p.Target.Replicated
	return view.Upserts, err
}

// columnType is "" if the table lacks the column.
func columnType(ctx context.Context, w *attempt.Work, table chsql.Name, name string) (string, error) {
	columns, err := w.Conn.Columns(ctx, table)
	if i := slices.IndexFunc(columns, func(c upstream.Column) bool { return c.Name == name }); i >= 0 {
		return columns[i].Type, err
	}
	return "", err
}

// spareEdge leaves the bucket alone in which a parent's rows begin, if it may have had earlier ones.
func spareEdge(ctx context.Context, w *attempt.Work) error {
	p := &w.Plan
	after := p.Definition.Planner(p.Zone()).AfterEdge(p.Rebuild())
	if !p.Range.From.Before(after) {
		return nil
	}
	old, err := readOld(ctx, w, p.Definition.Refresh.Settings.RangeColumn, "1")
	if err != nil || !old.has || !old.first.Before(p.Range.From) && !p.Rebuild().Expires {
		return err
	}
	if p.Range.From = after; p.Range.To.Before(after) {
		p.Range.To = after
	}
	return nil
}

// Fill is compute, which fills the plan's stage, and what a rebuild does around that.
func Fill(ctx context.Context, w *attempt.Work, compute publish.Fill) (partitions []string, err error) {
	p := &w.Plan
	r := p.Rebuild()
	if r == nil {
		if partitions, err = compute(ctx); err == nil && p.State.Attempt.Careful {
			err = checkRestored(ctx, w)
		}
		return partitions, err
	}
	aside, err := publish.FindAside(ctx, w)
	if err != nil {
		return nil, err
	}
	joins := !r.Done.To.IsZero() && !p.GoesAside()
	if joins {
		err = join(ctx, w, aside, compute)
	} else {
		err = computeUnlessEmpty(ctx, w, compute)
	}
	if err != nil {
		return nil, err
	}
	whole := p.Range
	if !r.Done.To.IsZero() {
		whole.From = r.Done.From
	}
	if p.GoesAside() {
		if aside.Begins.IsZero() { // there is no use in going on past a loss
			aside.Begins, err = checkStep(ctx, w, whole)
		}
		p.Rebuilt.Aside = &aside
		return nil, err
	}
	if p.Range = whole; !r.Keeps {
		err = checkResult(ctx, w, aside.Begins)
	}
	if err == nil && p.Reshapes && p.Mode == view.ReplacesAll {
		err = publish.CopyKept(ctx, w)
	}
	if err != nil {
		return nil, err
	}
	return w.Conn.Partitions(ctx, p.Stage)
}

func computeUnlessEmpty(ctx context.Context, w *attempt.Work, compute publish.Fill) (err error) {
	if p := w.Plan; !p.Rebuilt.Keeps && (!p.Definition.Body.Incremental || p.Range.From.Before(p.Range.To)) {
		_, err = compute(ctx)
	}
	return err
}

// join gives the stage the earlier steps and then the last, which so wins in a ReplacingMergeTree.
func join(ctx context.Context, w *attempt.Work, aside view.Aside, compute publish.Fill) error {
	stage, last := w.Plan.Stage, w.Scratch("step")
	if _, err := w.Copy(ctx, last, stage, ""); err != nil {
		return err
	}
	w.Plan.Stage = last
	err := computeUnlessEmpty(ctx, w, compute)
	w.Plan.Stage = stage
	for _, from := range []chsql.Name{w.Own(aside.Table), last} {
		if err == nil {
			err = publish.Link(ctx, w, stage, from)
		}
	}
	return err
}
