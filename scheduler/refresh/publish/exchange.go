package publish

import (
	"cmp"
	"context"

	"github.com/chrefresh/chrefresh/internal/chsql"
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
	e.intent.Replaces = p.Target.UUID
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
	if p.Ledger == nil { // which is yet to be completed
		w.Intend(e.intent)
	}
	if _, err = fill(ctx); err != nil || !links {
		return err
	}
	return unlessAltered(ctx, w, linkTarget(ctx, w, w.Own(e.intent.Version.Table)))
}

func (e *exchange) Intent(ctx context.Context, w *attempt.Work) (view.Intent, error) {
	e.intent.Range, e.intent.Rebuilt = w.Plan.Range, w.Plan.Rebuilt
	if w.Plan.Ledger != nil {
		e.intent.Ledger, e.intent.Mark = w.Plan.Ledger, w.Plan.Mark
	}
	return e.intent, checkUnaltered(ctx, w)
}

// Publish does not wait for the mark to be stored, which recovery can do without.
func (e *exchange) Publish(ctx context.Context, w *attempt.Work) error {
	e.intent.Mark = w.Plan.Mark
	w.Amend(e.intent)
	if err := exchangeWith(ctx, w, w.Plan.Stage); err != nil {
		return err
	}
	return e.Recover(ctx, w, e.intent)
}

// exchangeWith has a table of ours and the target change places.
func exchangeWith(ctx context.Context, w *attempt.Work, table chsql.Name) error {
	return w.Decide(ctx, w.Request(exchangeSQL(w.Plan, table), nil))
}

func exchangeSQL(p attempt.Plan, table chsql.Name) string {
	return "EXCHANGE TABLES " + table.SQL() + " AND " + p.Definition.Target().SQL()
}

// Recover sees which table has the stage's name. A second exchange undoes the first, and is only
// for a table that was put in the target's place after the last look.
func (*exchange) Recover(ctx context.Context, w *attempt.Work, intent view.Intent) error {
	stage, err := w.Conn.ShowCreate(ctx, w.Plan.Stage)
	switch {
	case err != nil:
	case stage.UUID == "" || stage.UUID == intent.Target:
		return attempt.RunAgain(notPublished)
	case intent.Replaces == "" || stage.UUID == intent.Replaces:
		return nil
	default:
		err = cmp.Or(exchangeWith(ctx, w, w.Plan.Stage), attempt.RunAgain("the view's table was replaced meanwhile"))
	}
	if chsql.IsException(err) {
		return attempt.Unfinished{Cause: err, Remedy: "Put " + w.Plan.Stage.String() + " back if it is needed, and then run SYSTEM START VIEW"}
	}
	return err
}
