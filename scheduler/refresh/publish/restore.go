package publish

import (
	"context"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
)

// restore is rollback for a Replicated table, which gets the kept result's partitions. The
// version's comment says how far that has come: it is the change's id, and in the end has doneSuffix.
type restore struct{}

const doneSuffix = " is done"

func suitsRestore(p attempt.Plan, _ *upstream.Server) bool {
	return p.Restores != nil && p.Restores.UUID == ""
}

func (restore) Prepare(ctx context.Context, w *attempt.Work, _ Fill) (err error) {
	if w, err = locateVersion(ctx, w); err == nil {
		err = refit(ctx, w)
	}
	if err != nil || !undoesRange(w.Plan) {
		return err
	}
	return keepOthersRows(ctx, w)
}

// refit copies a version whose parts the target would no longer take.
func refit(ctx context.Context, w *attempt.Work) error {
	p := w.Plan
	kept, err := w.Conn.ShowCreate(ctx, p.Stage)
	if err != nil {
		return err
	}
	if was, is := (attempt.Target{Table: kept}).Shape(), p.Target.Shape(); slices.Equal(was.Elements, is.Elements) && was.Clauses() == is.Clauses() {
		return nil
	}
	like := w.Scratch("version")
	if _, err := copyTarget(ctx, w, like); err != nil {
		return err
	}
	p.Reshapes = true
	if err := insertRows(ctx, w.With(p), like, p.Stage, "1"); err != nil {
		return err
	}
	return w.Conn.Exec(ctx, "EXCHANGE TABLES "+like.SQL()+" AND "+p.Stage.SQL())
}

func (restore) Intent(context.Context, *attempt.Work) (view.Intent, error) { return view.Intent{}, nil }

func (restore) Publish(ctx context.Context, w *attempt.Work) (err error) {
	if w, err = locateVersion(ctx, w); err != nil {
		return err
	}
	ids, err := differing(ctx, w)
	if err == nil {
		err = setComment(ctx, w, w.Plan.QueryID)
	}
	if err == nil {
		err = replacePartitions(ctx, w, ids, w.Plan.Stage)
	}
	if err != nil {
		return err
	}
	return setComment(ctx, w, w.Plan.QueryID+doneSuffix)
}

// Recover finishes one that has begun, unless the server is sure to refuse that for good.
func (r restore) Recover(ctx context.Context, w *attempt.Work, _ view.Intent) error {
	kept, err := w.Conn.ShowCreate(ctx, w.Plan.Stage)
	switch comment := (attempt.Target{Table: kept}).Shape().Comment; {
	case err != nil || comment == w.Plan.QueryID+doneSuffix:
		return err
	case comment != w.Plan.QueryID:
		return attempt.RunAgain(notPublished)
	}
	if err = r.Prepare(ctx, w, nil); err == nil {
		err = r.Publish(ctx, w)
	}
	if chsql.IsException(err) && !upstream.MayHaveReplicated(err) && !upstream.IsBusy(err) && !chsql.HasCode(err, chsql.TimeoutExceeded) {
		return attempt.Again{Cause: err}
	}
	return err
}
