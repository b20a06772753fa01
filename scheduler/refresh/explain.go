package refresh

import (
	"context"
	"errors"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
)

// Explain says what the attempt in the record's state would do, or without one that there is nothing to do.
// It also gives the tables to drop.
func (r *Runner) Explain(ctx context.Context, record view.Record) (facts []view.Fact, leftovers []chsql.Name, err error) {
	d := record.Definition
	facts = []view.Fact{{Name: "mode", Value: d.Mode().String()}, {Name: "key", Value: d.Refresh.Settings.RangeColumn + chsql.List(d.Refresh.Settings.UniqueKey, chsql.ShortIdentifier)}}
	if record.State.Attempt == nil {
		return append(facts, view.Fact{Name: "reason", Value: "It would be skipped: there is no new range to compute"}), nil, nil
	}
	a := r.newRun(record, nil)
	p := &a.work.Plan
	p.Range = record.State.Attempt.Range
	var shards []view.Fact
	err = a.guard(func() (err error) {
		if err = loop.Steps(ctx, a.chooseServer, a.checkTrust, a.limitRange); err != nil || d.IsJob() {
			return err
		}
		switch err = a.findShards(ctx); {
		case a.spread != nil:
			shards, err = a.spread.explain(ctx)
		case !d.IsAutomatic(r.Mode): // its table may be back by then
			return nil
		case err == nil:
			err = loop.Steps(ctx, a.prepareQuery, a.planStage, a.findChanges)
		}
		return err
	})
	facts = append(facts, shards...)
	if p.Ledger != nil && !errors.As(err, new(skipped)) || errors.Is(err, unchanged) {
		return append(a.explainChanges(), view.Fact{Name: "query", Value: d.Body.Text}), a.work.Trail.Tables, nil
	}
	if skip, ok := errors.AsType[skipped](err); ok {
		return append(facts, view.Fact{Name: "reason", Value: "It would be skipped: " + string(skip)}), a.work.Trail.Tables, nil
	} else if err != nil {
		return nil, a.work.Trail.Tables, a.inUsersTerms(chsql.AsError(err))
	}
	facts = append(facts, view.Fact{Name: "reason", Value: explanation(*p)})
	if !p.Range.To.IsZero() {
		facts = append(facts, view.Fact{Name: "range_from", Value: p.Range.From.Format(time.DateTime)}, view.Fact{Name: "range_to", Value: p.Range.To.Format(time.DateTime)})
	}
	query := d.Body.Text
	if d.IsJob() {
		query, err = view.Expand(query, p.State.Attempt.Slot.In(p.Zone()))
	}
	return append(facts, view.Fact{Name: "query", Value: p.Timed(query)}), a.work.Trail.Tables, err
}

func explanation(p attempt.Plan) string {
	switch r, mode := p.Rebuild(), p.Definition.Mode(); {
	case r != nil && r.Keeps:
		return "It moves the rows to a table of the new shape, and runs no query"
	case p.GoesAside():
		return "It computes a step of a rebuild, which readers do not see yet"
	case r != nil:
		return "It computes the rest of a rebuild, and publishes it"
	case mode == view.ReplacesRange:
		return "It replaces the rows in the range"
	case mode == view.Upserts:
		return "It replaces the rows whose keys the range gives"
	case mode == view.Appends:
		return "It adds its rows"
	case mode == view.RunsJob:
		return "It runs the statement"
	}
	return "It replaces all rows"
}
