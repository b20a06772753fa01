package refresh

import (
	"context"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
	"github.com/chrefresh/chrefresh/scheduler/refresh/publish"
	"github.com/chrefresh/chrefresh/store/message"
)

// rollback runs steps of a rollback's publisher. Its plan needs no look at the server.
func (r *Runner) rollback(record view.Record, c *message.Change, steps func(publish.Publisher, *attempt.Work) error) error {
	record.State.Attempt = &view.Attempt{}
	a := r.newRun(record, nil)
	p, template := &a.work.Plan, record.Definition.Body.Template
	p.Restores, p.QueryID = &c.Rollback.Version, c.ID
	p.Stage = chsql.Name{Database: r.Term.Staging(), Table: p.Restores.Table}
	if p.Model = p.Stage; template != "" && template != p.Restores.Template { // it is pending again
		p.Model = r.Store.Name(template)
	}
	publisher, err := publish.New(publish.Choose(*p, a.work.Conn.Server()))
	if err != nil {
		return err
	}
	return a.guard(func() error { return steps(publisher, a.work) })
}

// RollBack carries out a change that asks for a rollback. That is stored, and so is its intent.
func (r *Runner) RollBack(ctx context.Context, record view.Record, c *message.Change) error {
	return r.rollback(record, c, func(publisher publish.Publisher, w *attempt.Work) error {
		if err := publisher.Prepare(ctx, w, nil); err != nil {
			return err
		}
		return publisher.Publish(ctx, w)
	})
}

// RolledBack finds out whether such a change, whose statement no longer runs, took effect.
func (r *Runner) RolledBack(ctx context.Context, record view.Record, c *message.Change) (bool, error) {
	err := r.rollback(record, c, func(publisher publish.Publisher, w *attempt.Work) error {
		return publisher.Recover(ctx, w, view.Intent{})
	})
	if kindOf(err) == again {
		return false, nil
	}
	return err == nil, err
}
