// Package refresh owns one attempt: it stages the rows, checks them, publishes
// them, and recovers an attempt that a crash cut off. ClickHouse moves all rows.
//
// Every statement that publishes names the staging database, so it fails once
// another instance leads.
package refresh

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/scheduler/trust"
	"github.com/chrefresh/chrefresh/store"
)

// Runner runs the attempts of one leader's term.
type Runner struct {
	Store *store.Store
	Term  *store.Term
	Trust *trust.Policy
}

// Owner is the scheduler's side of one attempt.
type Owner interface {
	// Progress adds to the attempt's counters.
	Progress(view.Progress)
	// Permit waits until the attempt may publish, and gives the view as it is
	// then. From there on the attempt is not aborted.
	Permit(ctx context.Context) (view.Record, error)
	// Intend starts to store the intent, and returns a function that waits for it.
	Intend(*view.Intent) (stored func(context.Context) error)
}

// Report is how an attempt ended.
type Report struct {
	view.Result
	// Leftovers are the staging tables to drop once the result is stored.
	Leftovers []chsql.Name
}

// skipped and again end an attempt that neither published nor failed.
type (
	skipped string
	again   string
)

func (s skipped) Error() string { return string(s) }
func (a again) Error() string   { return string(a) }

// attempt is the state of one Run or Recover.
type attempt struct {
	*Runner
	view.Record
	conn   *upstream.Conn // the server that does the work
	owner  Owner
	intent view.Intent
	stored func(context.Context) error // nil until the intent is handed over

	remark    string // the reason of a success
	statement string // a job's, with its secrets
	target    upstream.Table
	shape     parser.Table // of the stage's model, if the stage is a copy
	replica   bool         // the target is Replicated
	stage     chsql.Name
	staged    []string // the stage's partitions, once checkRange has seen them
	splice    *splice
	leftovers []chsql.Name
}

// Run carries out the attempt in the record's state. The end of abortable ends
// it unless it is publishing; only the end of term interrupts that.
func (r *Runner) Run(term, abortable context.Context, record view.Record, owner Owner) Report {
	a := &attempt{Runner: r, Record: record, conn: r.Term.Conn(), owner: owner}
	a.intent = view.Intent{
		Serial: record.State.Attempt.Serial, Range: record.State.Attempt.Range, Template: record.Definition.Body.Template,
	}
	if err := a.chooseServer(abortable); err != nil {
		return a.report(abortable, err)
	}
	if a.Definition.IsJob() {
		return a.report(abortable, a.runJob(abortable))
	}
	if err := a.prepare(abortable); err != nil {
		return a.report(abortable, err)
	}
	latest, err := owner.Permit(abortable)
	if err != nil {
		return a.report(abortable, err)
	}
	// A rename may have come meanwhile. A new query would have aborted the attempt.
	definition := *a.Definition
	definition.Name, definition.Body = latest.Definition.Name, new(*a.Definition.Body)
	definition.Body.Comment = latest.Definition.Body.Comment
	a.Definition, a.Storage = &definition, latest.Storage
	return a.report(term, a.publish(term))
}

// Recover finishes the attempt that an earlier leader had under way, or finds
// that it published nothing.
func (r *Runner) Recover(term, abortable context.Context, record view.Record, owner Owner) Report {
	intent := record.Storage.Intent
	if intent == nil || intent.Serial != record.State.Attempt.Serial {
		return Report{Result: view.Result{Outcome: view.Interrupted, Host: r.hostOf(r.Term.Conn())}}
	}
	a := &attempt{Runner: r, Record: record, conn: r.Term.Conn(), owner: owner, intent: *intent, stage: r.staging(intent.Stage)}
	a.stored = func(context.Context) error { return nil }
	for _, table := range intent.Tables() {
		a.leftovers = append(a.leftovers, r.staging(table))
	}
	ctx, finish := term, a.complete
	if intent.Method == view.Statement {
		ctx, finish = abortable, func(ctx context.Context) error { return a.finishJob(ctx, false) }
	}
	if err := a.returnToServer(ctx); err != nil {
		return a.report(ctx, err)
	}
	return a.report(ctx, finish(ctx))
}

func (a *attempt) report(ctx context.Context, err error) Report {
	r := Report{Leftovers: a.leftovers}
	r.QueryID, r.Host = a.intent.QueryID, a.hostOf(a.conn)
	skip, isSkip := errors.AsType[skipped](err)
	switch {
	case err == nil:
		r.Outcome, r.Range, r.Reason = view.Success, a.intent.Range, a.remark
	case isSkip:
		r.Outcome, r.Reason, r.Withheld = view.Skipped, string(skip), skip == withheld
	case errors.Is(err, errUnknown):
		r.Outcome, r.Unknown, r.Exception = view.Failed, true, "After a crash or a lost connection "+err.Error()+". Its query_id is "+r.QueryID
	case ctx.Err() != nil:
		r.Outcome = view.Interrupted
	case chsql.IsException(err):
		r.Outcome, r.Exception = view.Failed, a.inUsersTerms(chsql.AsError(err)).Error()
	case errors.As(err, new(again)):
		r.Outcome, r.Reason = view.Interrupted, err.Error()+", so the refresh runs again"
	default:
		r.Outcome, r.Reason = view.Interrupted, "the connection to ClickHouse failed, so the refresh runs again: "+err.Error()
		a.rest(ctx)
	}
	return r
}

const lacksHidden = "If this server is newer than the view, it lacks what chrefresh keeps for the view: use CREATE OR REPLACE"

// inUsersTerms takes our own objects, and passwords, out of an exception.
func (a *attempt) inUsersTerms(e *chsql.Error) *chsql.Error {
	d, message := a.Definition, parser.MaskMessage(e.Message, a.statement)
	if !d.IsJob() && !d.Body.Inline {
		if e.Code == chsql.UnknownTable && a.Store.Servers().Several() && strings.Contains(message, d.Body.Query) {
			message += ". " + lacksHidden
		}
		message = strings.ReplaceAll(message, a.Store.Name(d.Body.Query).String(), d.Name.String())
	}
	if !a.stage.IsZero() && !strings.Contains(message, a.stage.String()+"_old") {
		message = strings.ReplaceAll(message, a.stage.String(), d.Target().String())
	}
	return &chsql.Error{Code: e.Code, Message: message}
}

func (r *Runner) staging(table string) chsql.Name {
	return chsql.Name{Database: r.Term.Staging(), Table: table}
}

// ScratchPrefix starts the name of each table that an attempt makes in this term.
func (r *Runner) ScratchPrefix(id view.ID, serial uint64) string {
	return fmt.Sprintf("%s_%d_%d_", strings.ReplaceAll(string(id), "-", ""), r.Term.Epoch(), serial)
}

// scratch names a new table in the staging database.
func (a *attempt) scratch(role string) chsql.Name {
	name := a.staging(a.ScratchPrefix(a.Definition.ID, a.intent.Serial) + role + "_" + uuid.NewString()[:8])
	a.leftovers = append(a.leftovers, name)
	return name
}
