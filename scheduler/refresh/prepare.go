package refresh

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/folding"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
	"github.com/chrefresh/chrefresh/scheduler/refresh/changes"
	"github.com/chrefresh/chrefresh/scheduler/refresh/definer"
	"github.com/chrefresh/chrefresh/scheduler/refresh/publish"
	"github.com/chrefresh/chrefresh/scheduler/refresh/rebuild"
	"github.com/chrefresh/chrefresh/scheduler/refresh/upsert"
)

// plan builds the Plan, step by step. It may skip the attempt.
func (a *run) plan(ctx context.Context, owner Owner) error {
	if a.work.Plan.Definition.IsJob() {
		return loop.Steps(ctx, a.chooseServer, a.checkTrust, a.checkRunIf, a.limitRange)
	}
	lookAround := func(ctx context.Context) error { return a.lookAround(ctx, owner) }
	err := loop.Steps(ctx, a.chooseServer, a.checkTrust, lookAround, a.awaitSources, a.checkRunIf, a.limitRange, a.findShards)
	if err != nil || a.spread != nil {
		return err
	}
	return loop.Steps(ctx, a.prepareQuery, a.planStage, a.followTypes, a.fitIndexes, a.findChanges)
}

// lookAround takes the looks that need nothing of each other. Two are only early: whichever step needs one that has failed takes it again.
func (a *run) lookAround(ctx context.Context, owner Owner) error {
	var databases []string
	for _, source := range a.work.Plan.Definition.Body.Sources {
		databases = append(databases, source.Database)
	}
	return loop.Together(ctx, a.checkName,
		func(ctx context.Context) error { owner.NoteSources(ctx); return nil },
		func(ctx context.Context) error { _ = a.logIn(ctx); return nil },
		func(ctx context.Context) error { _, _ = a.work.RowPolicies(ctx, databases...); return nil })
}

// prepare has a publisher do its slow part, and does so again if the query has new types.
func (a *run) prepare(ctx context.Context) (publish.Publisher, error) {
	if a.spread != nil {
		return a.spread, a.spread.Prepare(ctx, a.work, nil)
	}
	publisher, err := a.prepareOnce(ctx)
	if !chsql.HasCode(err, chsql.CannotParseText) || a.login == nil {
		return publisher, err
	}
	if changed, failure := a.describe(ctx); !changed {
		return nil, cmp.Or(failure, err)
	}
	if a.work.Plan.Partial {
		return nil, attempt.RunAgain("a source was altered meanwhile")
	}
	if err := loop.Steps(ctx, a.planTables, a.followTypes, a.fitIndexes); err != nil {
		return nil, err
	}
	return a.prepareOnce(ctx)
}

func (a *run) prepareOnce(ctx context.Context) (_ publish.Publisher, err error) {
	p := &a.work.Plan
	if a.part == nil && !p.Definition.IsJob() { // shards have one for all
		if p.Double, err = publish.PlanDouble(ctx, a.work); err != nil {
			return nil, err
		}
	}
	p.Method, p.QueryID = publish.Choose(*p, a.work.Conn.Server()), a.work.NewQueryID()
	publisher, err := publish.New(p.Method)
	if err != nil {
		return nil, err
	}
	if p.ByKeys() {
		return publisher, a.prepareUpsert(ctx, publisher)
	}
	return publisher, publisher.Prepare(ctx, a.work, func(ctx context.Context) ([]string, error) { return rebuild.Fill(ctx, a.work, a.fill) })
}

func (a *run) upsert() upsert.Upsert {
	u := upsert.Upsert{Work: a.work, Query: a.query, Check: a.checkRows, Compute: func(ctx context.Context, into chsql.Name) error {
		return a.computeInto(ctx, into, a.query.SQL, "")
	}}
	if a.part.isSent() {
		u.Whole = a.part.pullKeys
	}
	return u
}

func (a *run) prepareUpsert(ctx context.Context, publisher publish.Publisher) error {
	u := a.upsert()
	if err := u.Shape(ctx); err != nil {
		return err
	}
	return publisher.Prepare(ctx, a.work, u.Fill)
}

func (a *run) logIn(ctx context.Context) error {
	if a.login != nil {
		return nil
	}
	login, err := definer.LogIn(ctx, a.work)
	if err == nil {
		a.login = login
	}
	return err
}

func (a *run) prepareQuery(ctx context.Context) (err error) {
	p, body := &a.work.Plan, a.work.Plan.Definition.Body
	if err := a.logIn(ctx); err != nil {
		return err
	}
	if a.query, err = a.login.Prepare(ctx, definer.Text{Shown: body.Text, Holder: body.Query, Database: body.Database}); err != nil {
		return err
	}
	p.Limits = attempt.Limits(a.query.Lifted().Settings)
	if zone := a.query.Settings["session_timezone"]; zone != "" && p.Definition.Refresh.Settings.Timezone == "" && !p.Definition.AlignsAsUTC(zone, time.Now()) {
		return chsql.Errorf(chsql.BadArguments, "Ranges follow the buckets of UTC, but the query has session_timezone = %[1]s: "+
			"set timezone = %[1]s, or timezone = 'UTC' if the query's buckets are in UTC", chsql.Literal(zone))
	}
	return a.query.ShapeResult()
}

// awaitSources lets the server fetch what was written to other upstreams. A view that
// adds to its rows fails if it cannot, since what it missed would stay missing.
func (a *run) awaitSources(ctx context.Context) error {
	w, d := a.work, a.work.Plan.Definition
	if !w.Store.Servers().Several() && d.Behind.IsZero() && !d.Logged && a.part == nil || a.part != nil && len(a.part.shard.Replicas) == 1 {
		return nil
	}
	return changes.AwaitReplicas(ctx, w.Conn, d.Body.Sources, publish.ReplicaTimeout, d.Body.Incremental || d.Mode() == view.Appends)
}

// planTables looks at the target again.
func (a *run) planTables(ctx context.Context) error {
	return loop.Steps(ctx, a.work.Locate, a.planStage)
}

// planStage finds the table whose shape the stage gets.
func (a *run) planStage(ctx context.Context) (err error) {
	w, p, d := a.work, &a.work.Plan, a.work.Plan.Definition
	model := p.Target.Table
	if template := p.PendingTemplate(); template != "" {
		if model, err = w.Conn.Table(ctx, w.Store.Name(template)); err != nil || model.UUID == "" {
			return cmp.Or(err, chsql.Errorf(chsql.UnknownTable, "The shape of the view's next table is missing. %s", lacksHidden))
		}
	}
	if p.Policies, err = w.TargetPolicies(ctx); err != nil {
		return err
	}
	if p.Mode, err = rebuild.Plan(ctx, w, model); err != nil {
		return err
	}
	if !p.Target.Replicated && (d.Cluster != "" || d.Logged || w.Store.Servers().Several()) {
		return chsql.Errorf(chsql.NotImplemented, "%s is no longer a Replicated table, so a refresh would reach only one server", d.Target())
	}
	if p.Shape, err = w.Vet(ctx, model); chsql.IsException(err) && p.Mode == view.Appends { // which can do without a copy
		err = w.VetInsert(ctx, model)
	}
	if err != nil {
		return err
	}
	if p.Mode.ReplacesSome() && !p.Target.Replicated && (!p.OwnsPartitions() || p.Rebuild() != nil) && w.Conn.Has(upstream.AtomicDatabases) {
		if p.Target.HasDetached, err = w.Conn.HasDetachedParts(ctx, p.Target.Name); err != nil {
			return err
		}
	}
	if p.Reshapes && p.Mode.ReplacesSome() && !publish.CanSwap(*p, w.Conn.Server()) {
		p.Mode = view.ReplacesAll // and the stage gets the rows that stay
	}
	p.Model, p.Stage = model.Name, w.NewName("stage")
	return folding.Check(ctx, w.Conn, d, p.Shape)
}

// skipUnchanged applies skip_if_unchanged. The fingerprint is taken before the
// query runs, so a write that comes between causes one more refresh, not one less.
func (a *run) skipUnchanged(ctx context.Context) error {
	p, body := a.work.Plan, a.work.Plan.Definition.Body
	if !p.Definition.Refresh.Settings.SkipIfUnchanged && !p.Definition.IsAutomatic(a.runner.Mode) || body.Timed || body.Inline {
		return nil
	}
	shape := p.Shape
	shape.Storage += p.Routing
	fingerprint, same, err := changes.Fingerprint(ctx, a.work.Conn, p.Definition, shape, a.query.Settings, p.Storage.Fingerprint)
	a.work.Plan.Fingerprint = fingerprint
	switch {
	case chsql.IsException(err): // refreshing is safe all the same
		a.remark = "skip_if_unchanged could not look at the sources: " + chsql.AsError(err).Error()
		if !p.Definition.Refresh.Settings.SkipIfUnchanged {
			a.remark = strings.Replace(a.remark, "skip_if_unchanged", "refresh_mode", 1)
		}
		return nil
	case same && !p.State.Attempt.Forced:
		return skipped("no source table changed")
	}
	return err
}

// compute is a ledger.Compute.
func (a *run) compute(ctx context.Context, query, after string) error {
	return a.computeInto(ctx, a.work.Plan.Stage, query, after)
}

func (a *run) computeInto(ctx context.Context, table chsql.Name, query, after string) error {
	if a.part.isSent() {
		return a.part.pull(ctx, table)
	}
	w, p, body := a.work, a.work.Plan, a.work.Plan.Definition.Body
	columns := make([]chsql.Column, len(body.Columns))
	for i, name := range body.Columns {
		columns[i] = chsql.Column{Name: name, Type: p.Types[i]}
	}
	source, err := a.query.Source(ctx, p.QueryID, query, columns)
	if err != nil {
		return err
	}
	var written view.Progress
	insert := a.query.Request(w.Insert(table, body.Columns, a.part.guarded(source+after), nil))
	if insert.ID, a.queryID = p.QueryID, p.QueryID; table == p.Stage && a.mayWriteAtOnce() {
		insert.Settings["max_insert_threads"] = insertThreads
	}
	insert.Progress = func(more view.Progress) {
		written.WrittenRows, written.WrittenBytes = written.WrittenRows+more.WrittenRows, written.WrittenBytes+more.WrittenBytes
		w.Owner.Progress(more)
	}
	if err := w.Do(ctx, insert); err != nil {
		return err
	}
	return a.query.CheckSize(written)
}

// insertThreads is as many as a server takes if it has the cores. Each holds a block of rows.
const insertThreads = "4"

// mayWriteAtOnce is for a server that would sort and write on one thread. The order in which rows come
// must not matter, and a definer's own choice or limit must not be touched.
func (a *run) mayWriteAtOnce() bool {
	p, settings := a.work.Plan, a.query.Settings
	return p.Mode == view.ReplacesAll && p.Shape.Local().Engine == "MergeTree" && len(p.Shape.Order()) > 0 && a.work.Conn.Server().WritesOnOneThread() &&
		settings["max_insert_threads"]+settings["max_memory_usage"]+settings["max_threads"] == ""
}

// fill computes the plan's range into its stage.
func (a *run) fill(ctx context.Context) (partitions []string, err error) {
	w, p := a.work, a.work.Plan
	if a.book == nil {
		err = a.compute(ctx, a.query.SQL, "")
	} else {
		err = a.book.Fill(ctx, a.compute)
		w.Plan.Ledger = a.book.Ledger()
	}
	if err != nil {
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
