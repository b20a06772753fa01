package publish

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
)

// job sends a job's statement at most once. It has nothing to stage, so it can be
// aborted up to its end.
type job struct {
	statement string // with its secrets
	secrets   []string
	succeeded bool
}

func suitsJob(p attempt.Plan, _ *upstream.Server) bool { return p.Mode == view.RunsJob }

func (j *job) Prepare(ctx context.Context, w *attempt.Work, _ Fill) (err error) {
	if j.statement != "" {
		return nil
	}
	p, body := w.Plan, w.Plan.Definition.Body
	statement := body.Text
	if body.Query != "" {
		if statement, err = w.Store.Unseal(ctx, w.Conn, body.Query); err != nil {
			return err
		}
	}
	slot := p.State.Attempt.Slot.In(p.Zone())
	shown, shownErr := view.Expand(body.Text, slot)
	statement, err = view.Expand(statement, slot)
	j.secrets = parser.Unshown(statement, shown)
	if !body.Inline {
		statement, _ = parser.SealLogins(statement)
	}
	j.statement = p.Timed(statement)
	return cmp.Or(err, shownErr)
}

// Intent has an id under which the next leader neither kills the statement nor waits for it before leading.
func (*job) Intent(_ context.Context, w *attempt.Work) (view.Intent, error) {
	intent := w.Plan.Intent()
	intent.QueryID, intent.NeedsServer = "job:"+intent.QueryID, true
	return intent, nil
}

func (j *job) Publish(ctx context.Context, w *attempt.Work) error {
	r := w.Request(j.statement, map[string]string{
		"mutations_sync": "2", "lightweight_deletes_sync": "2", "alter_sync": "2", "distributed_foreground_insert": "1",
	})
	maps.Copy(r.Settings, logged())
	r.ID, r.Database, r.Progress, r.Deadline = w.Trail.Intent.QueryID, w.Plan.Definition.Body.Job.Database, w.Owner.Progress, upstream.Endless
	r.HangUp = !w.Conn.Has(upstream.LoggedCancel) // KILL ends it, which the log shows
	err := w.Do(ctx, r)
	if lost, ok := errors.AsType[*chsql.Lost](err); ok && lost.Unsent || upstream.WasTurnedAway(err) {
		return attempt.Again{Cause: err}
	}
	if j.succeeded = err == nil; j.succeeded {
		err = j.awaitMutations(ctx, w)
	}
	return j.masked(err)
}

// Recover follows a statement that was sent to its end, and never sends it again.
func (j *job) Recover(ctx context.Context, w *attempt.Work, intent view.Intent) error {
	err := j.Prepare(ctx, w, nil)
	if chsql.IsException(err) { // nothing says that the statement failed
		return ErrNotLogged
	}
	if err == nil && !j.succeeded {
		err = outcomeFromLog(ctx, w, intent.QueryID)
		j.succeeded = err == nil
	}
	if j.succeeded {
		err = j.awaitMutations(ctx, w)
	}
	return j.masked(err)
}

// masked takes the statement's passwords out of an exception.
func (j *job) masked(err error) error {
	if e, ok := errors.AsType[*chsql.Error](err); ok {
		return &chsql.Error{Code: e.Code, Message: parser.MaskMessage(e.Message, j.secrets...)}
	}
	return err
}

func outcomeFromLog(ctx context.Context, w *attempt.Work, queryID string) error {
	defer w.KillIfEnded(ctx, queryID)
	ends, err := loggedEnds(ctx, w, queryID)
	if err != nil || len(ends) == 0 {
		return cmp.Or(err, error(ErrNotLogged))
	}
	end := ends[0]
	switch {
	case !end.failed():
		return nil
	case !w.Conn.Has(upstream.LoggedCancel) && end.lostClient(): // it may have run to its end all the same
		return ErrNotLogged
	}
	return chsql.Errorf(end.Code, "The statement lost its connection, and the server's query_log says: %s", end.Exception)
}

// awaitMutations waits even if the statement's own SETTINGS did not.
func (j *job) awaitMutations(ctx context.Context, w *attempt.Work) error {
	table, mutates := parser.Mutated(j.statement)
	if !mutates {
		return nil
	}
	return loop.Until(ctx, loop.Pace{First: 100 * time.Millisecond}, func() (bool, error) {
		failures, err := upstream.Rows[string](ctx, w.Conn, upstream.SQL("SELECT "+w.Conn.Dialect().MutationFailure()+" AS failure FROM system.mutations "+
			"WHERE NOT is_done AND "+upstream.Is("table", table.In(w.Plan.Definition.Body.Job.Database))+" ORDER BY failure DESC"))
		if len(failures) > 0 && failures[0] != "" {
			err = chsql.Errorf(chsql.RefreshFailed, "A mutation of the table keeps failing: %s", failures[0])
		}
		return len(failures) == 0, err
	})
}
