package refresh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
	"github.com/chrefresh/chrefresh/scheduler/refresh/publish"
	"github.com/chrefresh/chrefresh/store"
)

// Report is how an attempt ended.
type Report struct {
	view.Result
	// Leftovers are the staging tables to drop once the result is stored.
	Leftovers []chsql.Name
	// Fingerprint is that of sources which were found unchanged. Their parts may have been merged.
	Fingerprint string
	// Ledger is likewise for an automatic view.
	Ledger *view.Ledger
	// Shards, unless it is nil, is what is now known of the tables on those.
	Shards []view.ShardStorage
	// Mend is set if the view's table was found to lack rows.
	Mend *view.Mend
}

// skipped ends an attempt that had nothing to do.
type skipped string

func (s skipped) Error() string { return string(s) }

// kind is what an error means for an attempt.
type kind int

const (
	none       kind = iota
	refused         // by the server or by us, and nothing is half done
	again           // nothing was published
	cutOff          // the server or the term has gone away
	unfinished      // a part may be published
	unknown         // nothing can tell what was
	lacking         // the table lacks earlier rows
	defect          // of no type that we expect, such as a panic
)

func kindOf(err error) kind {
	switch {
	case err == nil:
		return none
	case errors.As(err, new(attempt.Unknown)):
		return unknown
	case errors.As(err, new(attempt.Unfinished)):
		return unfinished
	case errors.As(err, new(attempt.Mend)):
		return lacking
	case errors.As(err, new(attempt.Again)):
		return again
	case chsql.IsLost(err), errors.Is(err, store.ErrDeposed), errors.Is(err, context.Canceled):
		return cutOff
	case chsql.IsException(err):
		return refused
	}
	return defect
}

func (a *run) report(ctx context.Context, err error) Report {
	r := Report{Leftovers: a.work.Trail.Tables}
	r.QueryID, r.Host = cmp.Or(a.work.Trail.Intent.QueryID, a.queryID), a.host()
	r.Partial = a.work.Plan.Partial
	if a.spread != nil {
		r.Leftovers, r.Shards = append(r.Leftovers, a.spread.leftovers()...), a.spread.storage()
	}
	skip, isSkip := errors.AsType[skipped](err)
	switch kind := kindOf(err); {
	case kind == none:
		r.Outcome, r.Range, r.Reason = view.Success, a.work.Plan.Range, a.remark
		r.Note = a.inUsersTerms(&chsql.Error{Message: strings.TrimSpace(a.unindexed + a.work.Plan.Note)}).Message
		r.Rebuilt, r.TableRows = a.work.Trail.Intent.Rebuilt, a.work.Trail.Intent.Mark.After.Rows
		if r.Rebuilt.Aside != nil {
			r.Reason = "a step of a rebuild, which readers do not see yet"
		}
	case isSkip:
		r.Outcome, r.Reason, r.Withheld = view.Skipped, string(skip), skip == withheld
		r.Fingerprint, r.Ledger = a.work.Plan.Fingerprint, a.work.Plan.Ledger
	case kind == unknown:
		r.Outcome, r.Unknown, r.Exception = view.Failed, true, err.Error()+". Its query_id is "+r.QueryID
	case kind == lacking:
		mend, _ := errors.AsType[attempt.Mend](err)
		if r.Mend, r.Outcome, r.Reason = new(view.Mend(mend)), view.Interrupted, mend.Cause; mend.Stop {
			r.Outcome, r.Unknown, r.Reason, r.Exception = view.Failed, true, "", mend.Cause
		}
	case ctx.Err() != nil:
		r.Outcome = view.Interrupted
	case kind == cutOff || chsql.IsLost(err):
		r.Outcome, r.Reason = view.Interrupted, "the connection to ClickHouse failed, so the refresh runs again: "+err.Error()
		a.rest(ctx)
	case kind == again:
		r.Outcome, r.Reason = view.Interrupted, err.Error()+", so the refresh runs again"
	case upstream.IsBusy(err) && (!a.work.Plan.Definition.IsJob() || a.work.Trail.Intent.QueryID == ""): // a job's statement may have begun
		r.Outcome, r.Reason = view.Interrupted, "the server is busy, so the refresh runs again: "+a.inUsersTerms(chsql.AsError(err)).Error()
		loop.Pause(ctx, time.Second)
	default:
		r.Outcome, r.Exception = view.Failed, a.inUsersTerms(chsql.AsError(err)).Error()+a.errorName(ctx, err)
	}
	return r
}

// errorName is the end of an exception's text, by which people search for it. The native protocol lacks it.
func (a *run) errorName(ctx context.Context, err error) string {
	conn := a.work.Conn
	if !chsql.IsException(err) || conn == nil || !conn.Has(upstream.Definers) {
		return ""
	}
	name, _ := upstream.One[string](ctx, conn, upstream.SQL(fmt.Sprintf("SELECT toString(errorCodeToName(%d))", chsql.AsError(err).Code))) // the code says as much
	if name == "" || strings.Contains(err.Error(), "("+name+")") {
		return ""
	}
	return " (" + name + ")"
}

const lacksHidden = "If this server is newer than the view, it lacks what chrefresh keeps for the view: use CREATE OR REPLACE"

// inUsersTerms takes our own objects, and passwords, out of an exception.
func (a *run) inUsersTerms(e *chsql.Error) *chsql.Error {
	d, stage, text := a.work.Plan.Definition, a.work.Plan.Stage, parser.MaskMessage(e.Message, "")
	for _, hidden := range d.Hidden() {
		if e.Code == chsql.UnknownTable && a.work.Store.Servers().Several() && strings.Contains(text, hidden) {
			text += ". " + lacksHidden
		}
	}
	for _, query := range a.work.Trail.Tables {
		if attempt.HasRole(query, attempt.QueryRole) {
			text = strings.ReplaceAll(text, query.String(), d.Name.String())
		}
	}
	if !stage.IsZero() && !strings.Contains(text, stage.String()+publish.OldSuffix) {
		text = strings.ReplaceAll(text, stage.String(), d.Target().String())
	}
	return &chsql.Error{Code: e.Code, Message: text}
}
