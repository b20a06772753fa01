package refresh

import (
	"cmp"
	"context"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/folding"
	"github.com/chrefresh/chrefresh/scheduler/refresh/changes"
	"github.com/chrefresh/chrefresh/scheduler/refresh/publish"
)

// plan builds the Plan, step by step. It may skip the attempt.
func (a *run) plan(ctx context.Context) (err error) {
	steps := []func(context.Context) error{a.chooseServer, a.checkTrust, a.checkRunIf, a.limitRange}
	if !a.work.Plan.Definition.IsJob() {
		steps = []func(context.Context) error{
			a.chooseServer, a.checkTrust, a.checkName, a.awaitSources, a.checkRunIf, a.limitRange, a.planTables, a.skipUnchanged,
		}
	}
	if err := loop.Steps(ctx, steps...); err != nil {
		return err
	}
	p := &a.work.Plan
	p.Method, p.QueryID = publish.Choose(*p, a.work.Conn.Server()), a.work.NewQueryID()
	return nil
}

// checkName stops a view with TO whose own name was dropped on the server.
func (a *run) checkName(ctx context.Context) error {
	w, d := a.work, a.work.Plan.Definition
	// Without ON CLUSTER, only one of several servers has the name.
	if d.To.IsZero() || d.Cluster == "" && w.Store.Servers().Several() {
		return nil
	}
	uuids, err := w.Conn.UUIDs(ctx, []chsql.Name{d.Name}, nil)
	if err == nil && !d.ID.Owns(uuids[d.Name]) {
		err = chsql.Errorf(chsql.UnknownTable, "%s was dropped, renamed or detached directly on the server. "+
			"Bring it back, or drop the view", d.Name)
	}
	return err
}

// awaitSources lets the server fetch what was written to other upstreams. A view that
// adds to its rows fails if it cannot, since what it missed would stay missing.
func (a *run) awaitSources(ctx context.Context) error {
	w, d := a.work, a.work.Plan.Definition
	if !w.Store.Servers().Several() {
		return nil
	}
	return changes.AwaitReplicas(ctx, w.Conn, d.Body.Sources, publish.ReplicaTimeout, d.Body.Incremental || d.Mode() == view.Appends)
}

// planTables finds the target, and the table whose shape the stage gets.
func (a *run) planTables(ctx context.Context) (err error) {
	w, p, d := a.work, &a.work.Plan, a.work.Plan.Definition
	if p.Target, err = w.FindTarget(ctx); err != nil {
		return err
	}
	model := p.Target.Table
	if template := p.PendingTemplate(); template != "" {
		if model, err = w.Conn.Table(ctx, w.Store.Name(template)); err != nil || model.UUID == "" {
			return cmp.Or(err, chsql.Errorf(chsql.UnknownTable, "The shape of the view's next table is missing. %s", lacksHidden))
		}
		// The result becomes the whole table, as after a rollback to an earlier shape.
		if p.Mode = view.ReplacesAll; d.Body.Incremental && !p.State.Watermark.IsZero() {
			p.Range = d.Planner(p.Zone()).Whole(p.Range, p.State.Watermark)
		}
	}
	if !p.Target.Replicated && (d.Cluster != "" || w.Store.Servers().Several()) {
		return chsql.Errorf(chsql.NotImplemented, "%s is no longer a Replicated table, so a refresh would reach only one server", d.Target())
	}
	if p.Shape, err = w.Vet(model); err != nil && p.Mode != view.Appends { // which can do without a copy
		return err
	}
	p.Model, p.Stage = model.Name, w.NewName("stage")
	return folding.Check(ctx, w.Conn, d, p.Shape)
}

// skipUnchanged applies skip_if_unchanged. The fingerprint is taken before the
// query runs, so a write that comes between causes one more refresh, not one less.
func (a *run) skipUnchanged(ctx context.Context) error {
	p, body := a.work.Plan, a.work.Plan.Definition.Body
	if !p.Definition.Refresh.Settings.SkipIfUnchanged || body.Timed || body.Inline {
		return nil
	}
	fingerprint, same, err := changes.Fingerprint(ctx, a.work.Conn, body, p.Shape, p.Storage.Fingerprint)
	a.work.Plan.Fingerprint = fingerprint
	switch {
	case chsql.IsException(err): // refreshing is safe all the same
		a.remark = "skip_if_unchanged could not look at the sources: " + chsql.AsError(err).Error()
		return nil
	case same && !p.State.Attempt.Forced:
		return skipped("no source table changed")
	}
	return err
}

// fill is the attempt's publish.Fill.
func (a *run) fill(ctx context.Context) (partitions []string, err error) {
	w, p, body := a.work, a.work.Plan, a.work.Plan.Definition.Body
	source := w.Store.Name(body.Query).SQL()
	var needs []upstream.Need
	if body.Inline {
		source = "(" + p.Timed(body.Text) + "\n)"
	} else if body.Timed || body.Incremental {
		source, needs = source+p.Timed(body.TimeArguments()), a.parameterNeeds()
	}
	insert := w.Insert(p.Stage, body.Columns, source, nil)
	insert.ID, insert.Database, insert.Needs = p.QueryID, body.Database, append(insert.Needs, needs...)
	insert.Progress, insert.Deadline, a.queryID = w.Owner.Progress, upstream.Endless, p.QueryID
	if err := w.Do(ctx, insert); err != nil {
		return nil, err
	}
	// An append's stage can be read, whatever the target's engine.
	if readable := p.Mode == view.Appends || p.Shape.Engine != "Set" && p.Shape.Engine != "Join"; readable && !w.Conn.Dialect().HasInsertProgress() {
		rows, err := w.CountStage(ctx)
		if err != nil {
			return nil, err
		}
		w.Owner.Progress(view.Progress{WrittenRows: rows})
	}
	if partitions, err = a.checkRange(ctx); err != nil {
		return nil, err
	}
	return partitions, a.checkRows(ctx)
}

// parameterNeeds are for reading a hidden view with parameters, whose definer the old analyzer ignores.
func (a *run) parameterNeeds() []upstream.Need {
	if body := a.work.Plan.Definition.Body; body.Inline || body.TimesInID || a.work.Trusted() {
		return nil
	}
	return []upstream.Need{upstream.NeedAnalyzer}
}
