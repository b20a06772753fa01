package publish

import (
	"cmp"
	"context"
	"errors"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
)

// aside adds a step of a rebuild to the earlier ones, in a table that nobody reads. What is
// left in the stage is what is left to do. In any doubt the rebuild starts over.
type aside struct{ table view.Aside }

func suitsAside(p attempt.Plan, _ *upstream.Server) bool { return p.GoesAside() }

func startOver(p attempt.Plan, cause string) error {
	return attempt.Mend{Cause: "the rebuild starts over, since " + cause, Rebuild: &view.Scope{Keeps: true}, Sound: len(p.Storage.Marks)}
}

// FindAside gives the earlier steps of the plan's rebuild, if they are whole and fit its stage.
func FindAside(ctx context.Context, w *attempt.Work) (found view.Aside, err error) {
	p, r := w.Plan, w.Plan.Rebuild()
	if r.Done.To.IsZero() && !p.GoesAside() {
		return found, nil
	}
	boot, err := w.Store.Boot(ctx, w.Conn)
	if err != nil || r.Done.To.IsZero() {
		return view.Aside{Rebuild: r.Number, Boot: boot, Routing: p.Routing}, err
	}
	if p.Storage.Aside == nil || p.Storage.Aside.Rebuild != r.Number {
		return found, startOver(p, "its steps are gone")
	}
	if found = *p.Storage.Aside; found.Routing != p.Routing {
		return found, startOver(p, "its rows now go to other shards")
	}
	table, err := w.Conn.ShowCreate(ctx, w.Own(found.Table))
	if err != nil || table.UUID == "" {
		return found, cmp.Or(err, startOver(p, "its steps are gone"))
	}
	stage, err := w.Conn.ShowCreate(ctx, p.Stage)
	if err != nil || !createSame(table.Create, stage.Create) {
		return found, cmp.Or(err, startOver(p, "the view's table or the query's types have changed"))
	}
	if boot != found.Boot {
		rows, err := attempt.One[int64](ctx, w, w.Look("SELECT count() FROM "+table.Name.SQL()))
		if err != nil || rows != found.Rows || !p.Shape.KeepsRows() {
			return found, cmp.Or(err, startOver(p, "the server has restarted, and may have lost some of its rows"))
		}
	}
	found.Boot = boot
	return found, nil
}

func (a *aside) Prepare(ctx context.Context, w *attempt.Work, fill Fill) error {
	if !w.Plan.Shape.HasParts() {
		return chsql.Errorf(chsql.NotImplemented, "A rebuild in steps needs a MergeTree table: remove max_step until it is done")
	}
	if err := (copied{}).Prepare(ctx, w, fill); err != nil {
		return err
	}
	staged, err := attempt.One[int64](ctx, w, w.Look("SELECT count() FROM "+w.Plan.Stage.SQL()))
	a.table = *w.Plan.Rebuilt.Aside
	if a.table.Rows += staged; err != nil || a.table.Table != "" {
		return err
	}
	name := w.Scratch("aside")
	a.table.Table = name.Table
	if _, err := w.Copy(ctx, name, w.Plan.Stage, ""); err != nil {
		return err
	}
	return w.Close(ctx, name)
}

func (a *aside) Intent(_ context.Context, w *attempt.Work) (view.Intent, error) {
	intent := w.Plan.Intent()
	intent.Rebuilt.Aside = &a.table
	return intent, nil
}

func (a *aside) Publish(ctx context.Context, w *attempt.Work) error {
	stage, table := w.Plan.Stage, w.Own(a.table.Table)
	ids, err := w.Conn.Partitions(ctx, stage)
	switch {
	case err != nil:
	case w.Conn.Has(upstream.PartChecksums):
		err = alter(ctx, w, stage, ids, anyParts(), func(id string) string { return "MOVE PARTITION ID " + chsql.Literal(id) + " TO TABLE " + table.SQL() })
	default:
		err = attach(ctx, w, table, stage, ids)
	}
	if chsql.IsException(err) { // it may have a part of the step
		return cmp.Or(w.Conn.Drop(ctx, table), err)
	}
	return err
}

func (a *aside) Recover(ctx context.Context, w *attempt.Work, intent view.Intent) error {
	a.table = *intent.Rebuilt.Aside
	w.Own(a.table.Table)
	switch _, err := resume(ctx, w); {
	case errors.Is(err, errStageGone) || err == nil && !w.Conn.Has(upstream.PartChecksums):
		return startOver(w.Plan, "a step was interrupted")
	case err != nil && !chsql.IsException(err):
		return err
	}
	return a.Publish(ctx, w)
}
