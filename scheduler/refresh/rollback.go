package refresh

import (
	"context"
	"errors"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
	"github.com/chrefresh/chrefresh/scheduler/refresh/publish"
	"github.com/chrefresh/chrefresh/store/message"
)

// planRollback needs no look at the server: the change says it all.
func (r *Runner) planRollback(record view.Record, c *message.Change) (*attempt.Work, publish.Publisher, error) {
	w := r.newRun(record, nil).work
	p := &w.Plan
	p.Restores, p.QueryID = &c.Rollback.Version, c.ID
	p.Stage = chsql.Name{Database: r.Term.Staging(), Table: p.Restores.Table}
	if p.Model = p.Stage; p.Restores.Template != record.Definition.Body.Template && record.Definition.Body.Template != "" {
		p.Model = r.Store.Name(record.Definition.Body.Template) // which is pending again
	}
	publisher, err := publish.New(publish.Choose(*p, w.Conn.Server()))
	return w, publisher, err
}

// RollBack carries out a change that is stored, and asks for a rollback.
func (r *Runner) RollBack(ctx context.Context, record view.Record, c *message.Change) error {
	w, publisher, err := r.planRollback(record, c)
	if err == nil {
		err = publisher.Prepare(ctx, w, nil)
	}
	if err != nil {
		return err
	}
	return publisher.Publish(ctx, w)
}

// RolledBack finds out whether such a change, whose statement no longer runs, took effect.
func (r *Runner) RolledBack(ctx context.Context, record view.Record, c *message.Change) (bool, error) {
	w, publisher, err := r.planRollback(record, c)
	if err == nil {
		err = publisher.Recover(ctx, w, view.Intent{})
	}
	if errors.As(err, new(attempt.Again)) {
		return false, nil
	}
	return err == nil, err
}
