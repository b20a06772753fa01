// Package refresh owns one attempt: it makes the plan, computes and checks
// the rows, and has a publisher make them visible. ClickHouse moves all rows.
package refresh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/rs/zerolog"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
	"github.com/chrefresh/chrefresh/scheduler/refresh/definer"
	"github.com/chrefresh/chrefresh/scheduler/refresh/ledger"
	"github.com/chrefresh/chrefresh/scheduler/refresh/publish"
	"github.com/chrefresh/chrefresh/scheduler/trust"
	"github.com/chrefresh/chrefresh/store"
)

// patience is how long a half-published result insists against the server's refusals. No
// statement can change the view meanwhile.
const patience = time.Minute

// Term is the leader's term.
type Term interface {
	attempt.Term
	Conn() *upstream.Conn
	// Enter must come before any work on a server.
	Enter(ctx context.Context, conn *upstream.Conn) error
	Guest(via *upstream.Conn, m upstream.Member) (*store.Term, error)
}

// Runner runs the attempts of one term.
type Runner struct {
	Store *store.Store
	Term  Term
	Trust *trust.Policy
	// Mode is the refresh_mode of views that have none.
	Mode view.RefreshMode
	Log  zerolog.Logger

	looks loop.Shared
}

// Owner is the scheduler's side of one attempt.
type Owner interface {
	attempt.Owner
	// NoteSources must come before the attempt reads them, or a change that it gets would be news later.
	NoteSources(ctx context.Context)
	// Permit waits until the attempt may publish, and gives the view as it is
	// then. From there on the attempt is not aborted.
	Permit(ctx context.Context) (view.Record, error)
}

// run is one attempt under way.
type run struct {
	runner     *Runner
	work       *attempt.Work
	login      *definer.Login
	query      *definer.Query // nil for a job
	book       *ledger.Book   // nil unless the view is automatic
	forwarding upstream.Table // at the name of a view with TO
	queryID    string         // once the rows are being computed
	remark     string         // the reason of a success
	unindexed  string         // what index_templates could not do, for the log
	spread     *spread        // nil unless the target is on shards
	part       *part          // nil unless this is the work for one of those
	boot       string         // the server's, as last seen before the attempt
}

func (r *Runner) newRun(record view.Record, owner attempt.Owner) *run {
	return &run{runner: r, boot: r.Store.LastBoot(), work: &attempt.Work{
		Plan: attempt.Plan{Record: record, Mode: record.Definition.Mode()},
		Conn: r.Term.Conn(), Store: r.Store, Term: r.Term, Trust: r.Trust, Owner: owner, Trail: &attempt.Trail{}, Looks: &r.looks, Began: time.Now(),
	}}
}

// Run carries out the attempt in the record's state. The end of abortable ends
// it unless it is publishing rows; only the end of term interrupts that.
func (r *Runner) Run(term, abortable context.Context, record view.Record, owner Owner) Report {
	a, ctx := r.newRun(record, owner), abortable
	a.work.Plan.Range = record.State.Attempt.Range
	err := a.guard(func() error {
		if err := a.plan(ctx, owner); err != nil {
			return err
		}
		publisher, err := a.prepare(ctx)
		if err != nil {
			return err
		}
		if !record.Definition.IsJob() {
			latest, err := owner.Permit(ctx)
			if err != nil {
				return err
			}
			ctx, a.work = term, a.work.With(a.work.Plan.Renamed(latest))
			if err := loop.Steps(ctx, a.retypeName, a.mark); err != nil {
				return err
			}
		}
		return a.publish(ctx, publisher)
	})
	return a.report(ctx, err)
}

func (a *run) publish(ctx context.Context, publisher publish.Publisher) error {
	intent, err := publisher.Intent(ctx, a.work)
	if err == nil {
		err = a.work.Intend(intent)(ctx)
	}
	if record := a.work.Plan.Record; err == nil && !record.Definition.Overwrites() {
		record.Storage.Intent = &intent
		err = a.work.Store.Witness(ctx, a.work.Conn, record)
	}
	if err != nil {
		return err
	}
	err = a.guard(func() error { return publisher.Publish(ctx, a.work) })
	if err == nil {
		a.sealReplica(ctx)
	}
	if kind := kindOf(err); kind != cutOff && kind != unfinished && kind != defect {
		return err
	}
	outcome := a.complete(ctx, publisher)
	if kindOf(err) == defect && kindOf(outcome) == again { // which would meet it again
		return err
	}
	return outcome
}

// Recover finishes the attempt that an earlier leader had under way, or finds
// that it published nothing.
func (r *Runner) Recover(term, abortable context.Context, record view.Record, owner Owner) Report {
	a, ctx, intent := r.newRun(record, owner), term, record.Storage.Intent
	if intent == nil || intent.Serial != record.State.Attempt.Serial {
		return Report{Result: view.Result{Outcome: view.Interrupted, Host: a.host()}}
	}
	if record.Definition.IsJob() {
		ctx = abortable
	}
	publisher, err := a.inherit(*intent)
	if err == nil && !intent.Anywhere {
		err = a.returnToServer(ctx, *intent)
	}
	if err == nil {
		err = a.complete(ctx, publisher)
	}
	return a.report(ctx, err)
}

// inherit makes the plan of a stored intent.
func (a *run) inherit(intent view.Intent) (publish.Publisher, error) {
	w, p := a.work, &a.work.Plan
	w.Trail.Intent, p.Method, p.Range, p.QueryID, p.Mark = intent, intent.Method, intent.Range, intent.QueryID, intent.Mark
	p.Rebuilt, p.Reshapes, p.Limits = intent.Rebuilt, p.PendingTemplate() != "", intent.Limits
	p.Ledger, p.Partial, p.Note = intent.Ledger, intent.Partial, intent.Note
	if !p.Definition.IsJob() {
		p.Stage = w.Own(intent.Stage)
	}
	if intent.Version != nil {
		w.Own(intent.Version.Table)
	}
	if intent.Ledger != nil && intent.Ledger.Table != "" {
		w.Own(intent.Ledger.Table)
	}
	if intent.Method == onShards {
		a.spread = &spread{home: a}
		return a.spread, nil
	}
	return publish.New(intent.Method)
}

// complete recovers until it is known what became of a stored intent.
func (a *run) complete(ctx context.Context, publisher publish.Publisher) error {
	var refusedSince time.Time
	return loop.Until(ctx, loop.Pace{First: 100 * time.Millisecond, Longest: 500 * time.Millisecond}, func() (bool, error) {
		err := a.guard(func() error { return publisher.Recover(ctx, a.work, a.work.Trail.Intent) })
		switch kindOf(err) {
		case none, refused, again, unknown, lacking:
			return true, err
		case defect:
			return false, attempt.Unknown("It is unknown what was published, and the staged tables are kept until the next attempt: " + err.Error())
		case unfinished:
			intent := a.work.Trail.Intent
			intent.Refusal = a.inUsersTerms(chsql.AsError(err)).Error()
			a.work.Intend(intent)
			if refusedSince = cmp.Or(refusedSince, time.Now()); time.Since(refusedSince) > patience && !upstream.IsBusy(err) {
				return false, giveUp(err, intent.Refusal)
			}
		case cutOff:
		}
		return false, nil
	})
}

// giveUp gives nil for a publishing that must be finished.
func giveUp(err error, refusal string) error {
	const partial = "A part of the result is published, and the server refuses the rest. %s. The server says: %s"
	switch u, _ := errors.AsType[attempt.Unfinished](err); {
	case u.Remedy == "":
		return nil
	case u.Harmless:
		return chsql.Errorf(chsql.AsError(err).Code, partial, u.Remedy, refusal)
	default:
		return attempt.Unknown(fmt.Sprintf(partial, u.Remedy, refusal))
	}
}

// guard turns a panic into an error.
func (a *run) guard(step func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			stack := debug.Stack()
			if elsewhere, ok := cause.(*loop.Panic); ok {
				stack = elsewhere.Stack
			}
			err = fmt.Errorf("panic: %v", cause)
			a.runner.Log.Error().Err(err).Stringer("view", a.work.Plan.Definition.Name).Bytes("stack", stack).Msg("an attempt has met a bug")
		}
	}()
	return step()
}
