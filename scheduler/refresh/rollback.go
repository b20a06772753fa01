package refresh

import (
	"cmp"
	"context"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
	"github.com/chrefresh/chrefresh/scheduler/refresh/publish"
	"github.com/chrefresh/chrefresh/store/message"
)

// undoing is a rollback on one table: the view's, or one shard's.
type undoing struct {
	*attempt.Work
	publisher publish.Publisher
}

// undoings finds the servers that have the version. No other can go back to it.
func (r *Runner) undoings(ctx context.Context, record view.Record, c *message.Change) (all []undoing, err error) {
	record.State.Attempt = &view.Attempt{}
	a, version := r.newRun(record, nil), c.Rollback.Version
	if version.Shards == nil {
		if version.Server != "" {
			if a.work.Conn, err = r.Store.Server(ctx, version.Server); err != nil {
				return nil, chsql.Errorf(chsql.NetworkError, "The earlier result is on one server, which cannot be used: %v", err)
			}
		}
		if err := r.Term.Enter(ctx, a.work.Conn); err != nil {
			return nil, err
		}
		u, err := newUndoing(a.work, version, c)
		return []undoing{u}, err
	}
	if err := a.findShards(ctx); err != nil {
		return nil, err
	}
	if a.spread == nil || len(a.spread.layout.Shards) != len(version.Shards) {
		return nil, chsql.Errorf(chsql.BadArguments, "The earlier result is from other shards than %s has now", record.Definition.Target())
	}
	a.spread.makeParts()
	all = make([]undoing, len(version.Shards))
	return all, cmp.Or(loop.AtOnce(a.spread.parts, func(i int, p *part) error {
		kept := version.Shards[i]
		kept.Range = version.Range
		err := p.enter(ctx, p.member(kept.Server))
		if err == nil {
			all[i], err = newUndoing(p.run.work, kept, c)
		}
		return p.named(err)
	})...)
}

func newUndoing(w *attempt.Work, version view.Version, c *message.Change) (undoing, error) {
	p, template := &w.Plan, w.Plan.Definition.Body.Template
	p.Restores, p.QueryID = &version, c.ID
	p.Stage = chsql.Name{Database: w.Term.Staging(), Table: version.Table}
	if p.Model = p.Stage; template != "" && template != version.Template { // it is pending again
		p.Model = w.Store.Name(template)
	}
	publisher, err := publish.New(publish.Choose(*p, w.Conn.Server()))
	return undoing{w, publisher}, err
}

// each runs a step on all at once, and drops the tables that it has made.
func (r *Runner) each(ctx context.Context, all []undoing, step func(undoing) error) []error {
	return loop.AtOnce(all, func(_ int, u undoing) error {
		err := (&run{runner: r, work: u.Work}).guard(func() error { return step(u) })
		for _, table := range u.Trail.Tables {
			if err == nil || !attempt.HasRole(table, "handle") { // which may have the only copy of some parts
				_ = u.Conn.Drop(ctx, table) // or a sweep does
			}
		}
		u.Trail.Tables = nil
		return err
	})
}

func (r *Runner) undo(ctx context.Context, all []undoing) error {
	if err := cmp.Or(r.each(ctx, all, func(u undoing) error { return u.publisher.Prepare(ctx, u.Work, nil) })...); err != nil {
		return attempt.Again{Cause: err}
	}
	return cmp.Or(r.each(ctx, all, func(u undoing) error { return u.publisher.Publish(ctx, u.Work) })...)
}

// RollBack carries out a change that asks for a rollback. That is stored, and so is its intent. It fails with
// attempt.Again if it has not begun.
func (r *Runner) RollBack(ctx context.Context, record view.Record, c *message.Change) error {
	all, err := r.undoings(ctx, record, c)
	if err != nil {
		return attempt.Again{Cause: err}
	}
	return r.undo(ctx, all)
}

// RolledBack finds out whether such a change, whose statement no longer runs, took effect. If it has on some shards, it finishes the others.
func (r *Runner) RolledBack(ctx context.Context, record view.Record, c *message.Change) (bool, error) {
	all, err := r.undoings(ctx, record, c)
	if chsql.HasCode(err, chsql.BadArguments, chsql.UnknownTable, chsql.TableAlreadyExists) { // nothing is left to look at
		return false, nil
	} else if err != nil {
		return false, err
	}
	var left []undoing
	for i, err := range r.each(ctx, all, func(u undoing) error { return u.publisher.Recover(ctx, u.Work, view.Intent{}) }) {
		if kindOf(err) == again {
			left = append(left, all[i])
		} else if err != nil {
			return false, err
		}
	}
	if len(left) == len(all) {
		return false, nil
	}
	err = r.undo(ctx, left)
	return err == nil, err
}
