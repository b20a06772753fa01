package refresh

import (
	"context"
	"fmt"

	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh/ledger"
)

const unchanged = skipped("nothing that the query reads has changed")

// findChanges applies refresh_mode.
func (a *run) findChanges(ctx context.Context) (err error) {
	p := &a.work.Plan
	if !p.Definition.IsAutomatic(a.runner.Mode) {
		return a.skipUnchanged(ctx)
	}
	if a.book, err = ledger.Open(ctx, a.work, a.query, a.work.Owner == nil); err != nil {
		return err
	}
	if p.Ledger, p.Partial = a.book.Ledger(), a.book.Whole == ""; p.Partial && a.book.Keys == 0 {
		return unchanged
	}
	if p.Note = a.note(); p.Ledger.Proof.Sharded {
		return a.skipUnchanged(ctx)
	}
	return nil
}

// note is what the log says of an automatic refresh.
func (a *run) note() string {
	switch p := a.work.Plan; {
	case p.Partial && a.book.Keys == 1:
		return "1 value of " + p.Ledger.Proof.Key + " has changed"
	case p.Partial:
		return fmt.Sprintf("%d values of %s have changed", a.book.Keys, p.Ledger.Proof.Key)
	}
	return a.book.Whole
}

// sealReplica follows a publishing. Without it the next refresh is a full one, so its failure is not the attempt's.
func (a *run) sealReplica(ctx context.Context) {
	w := a.work
	if a.book == nil || !w.Plan.Target.Replicated || w.Plan.Ledger.Table == "" {
		return
	}
	if err := a.book.SealReplica(ctx, w.Plan.Mark.Staged); err != nil {
		a.runner.Log.Warn().Err(err).Stringer("view", w.Plan.Definition.Name).Msg("the next refresh will be a full one")
		return
	}
	intent := w.Trail.Intent
	intent.Ledger = a.book.Ledger()
	w.Intend(intent)
}

// explainChanges gives the facts mode, key and reason.
func (a *run) explainChanges() []view.Fact {
	p, mode, reason := a.work.Plan, view.ReplacesAll.String(), "It replaces all rows, because "+a.book.Whole
	if p.Partial {
		mode, reason = view.Partial, "It computes what has changed: "+a.note()
	}
	if p.Partial && a.book.Keys == 0 {
		reason = "It would be skipped: " + string(unchanged)
	}
	return []view.Fact{{Name: "mode", Value: mode}, {Name: "key", Value: p.Ledger.Proof.Key}, {Name: "reason", Value: reason}}
}
