package publish

import (
	"context"

	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
)

// exchange replaces all rows: the stage and the target swap places.
type exchange struct{ intent view.Intent }

// Prepare hands the intent over early, to be stored while the rows are computed. That is
// safe because recovery never carries an exchange out.
func (e *exchange) Prepare(ctx context.Context, w *attempt.Work, fill Fill) (err error) {
	p := w.Plan
	e.intent = p.Intent()
	if e.intent.Target, err = copyStage(ctx, w); err != nil {
		return err
	}
	// Closing the old table itself could fail a query that has just begun to read it.
	links := p.KeepsVersion() && p.Shape.HasParts() && p.Model == p.Definition.Target()
	if links {
		e.intent.Version, err = newVersion(ctx, w)
	} else if p.KeepsVersion() {
		e.intent.Version, err = p.Version(p.Stage, p.Target.UUID), w.Close(ctx, p.Stage)
	}
	if err != nil {
		return err
	}
	w.Intend(e.intent)
	if _, err = fill(ctx); err != nil || !links {
		return err
	}
	return unlessAltered(ctx, w, patched(ctx, w, func(ctx context.Context, w *attempt.Work) error { return linkVersion(ctx, w, e.intent.Version) }))
}

func (e *exchange) Intent(ctx context.Context, w *attempt.Work) (view.Intent, error) {
	return e.intent, checkUnaltered(ctx, w)
}

func (*exchange) Publish(ctx context.Context, w *attempt.Work) error {
	return w.Decide(ctx, w.Request(exchangeSQL(w.Plan), nil))
}

func exchangeSQL(p attempt.Plan) string {
	return "EXCHANGE TABLES " + p.Stage.SQL() + " AND " + p.Definition.Target().SQL()
}

// Recover sees whether another table has the stage's name. A second exchange would undo the first.
func (*exchange) Recover(ctx context.Context, w *attempt.Work, intent view.Intent) error {
	stage, err := w.Conn.Table(ctx, w.Plan.Stage)
	if err != nil || stage.UUID != "" && stage.UUID != intent.Target {
		return err
	}
	return attempt.RunAgain(notPublished)
}
