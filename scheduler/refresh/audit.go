package refresh

import (
	"context"
	"errors"

	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
	"github.com/chrefresh/chrefresh/scheduler/refresh/audit"
)

// mark completes the plan, right before its publisher's intent.
func (a *run) mark(ctx context.Context) (err error) {
	p := a.work.Plan
	if p.GoesAside() || a.spread != nil {
		return nil
	}
	p.Mark, err = audit.Mark(ctx, a.work, a.boot)
	a.work = a.work.With(p)
	return err
}

// Audit says what a view must do, if anything, whose marks are from before the server's restart.
func (r *Runner) Audit(ctx context.Context, record view.Record) (*view.Mend, error) {
	record.State.Attempt = &view.Attempt{}
	a := r.newRun(record, nil)
	err := a.guard(func() (err error) {
		if a.work.Plan.Target, err = a.work.FindTarget(ctx); err != nil {
			return err
		}
		return audit.Restarted(ctx, a.work)
	})
	if mend, ok := errors.AsType[attempt.Mend](err); ok {
		return new(view.Mend(mend)), nil
	}
	return nil, err
}
