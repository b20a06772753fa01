package refresh

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
)

// runJob sends a job's statement at most once. It has nothing to stage, so it can
// be aborted up to its end.
func (a *attempt) runJob(ctx context.Context) error {
	if err := a.checkTrust(ctx); err != nil {
		return err
	}
	if err := a.checkRunIf(ctx); err != nil {
		return err
	}
	if err := a.limitRange(ctx); err != nil {
		return err
	}
	if err := a.loadStatement(ctx); err != nil {
		return err
	}
	r := a.request(a.statement, map[string]string{
		"log_queries": "1", "log_queries_min_query_duration_ms": "0", "log_queries_probability": "1",
		"mutations_sync": "2", "lightweight_deletes_sync": "2", "alter_sync": "2", "distributed_foreground_insert": "1",
	})
	// Under this id the next leader neither kills it nor waits for it before leading.
	r.ID, r.Database, r.Progress = "job:"+r.ID, a.Definition.Body.Job.Database, a.owner.Progress
	r.RunsOn = !a.conn.Has(upstream.LoggedCancel) // KILL ends it, which the log shows
	a.intent.Method, a.intent.QueryID = view.Statement, r.ID
	if err := a.owner.Intend(new(a.intent))(ctx); err != nil {
		return err
	}
	err := a.do(ctx, r)
	if dial, ok := errors.AsType[*net.OpError](err); chsql.IsException(err) || ctx.Err() != nil || ok && dial.Op == "dial" {
		return err
	}
	return a.finishJob(ctx, err == nil)
}

func (a *attempt) loadStatement(ctx context.Context) (err error) {
	if a.statement != "" {
		return nil
	}
	body := a.Definition.Body
	statement := body.Text
	if body.Query != "" {
		if statement, err = a.conn.Value(ctx, upstream.Request{SQL: "SELECT statement FROM " + a.Store.Name(body.Query).SQL()}); err != nil {
			return err
		}
	}
	zone, _ := a.Definition.Refresh.Location() // checked when it was scheduled
	statement, err = view.Expand(statement, a.State.Attempt.Slot.In(zone))
	if !body.Inline {
		statement, _, _ = parser.BindTime(statement)
	}
	a.statement = a.timed(statement)
	return err
}

// finishJob follows a statement that was sent to its end, through any loss of the
// connection: no error of that kind may have it sent again.
func (a *attempt) finishJob(ctx context.Context, succeeded bool) (err error) {
	for {
		if err = a.loadStatement(ctx); chsql.IsException(err) { // nothing says that the statement failed
			return errUnknown
		}
		if err == nil && !succeeded {
			err = a.outcomeFromLog(ctx)
			succeeded = err == nil
		}
		if succeeded {
			err = a.awaitJobsMutations(ctx)
		}
		if err == nil || chsql.IsException(err) || errors.Is(err, errUnknown) || a.awaitServer(ctx) != nil {
			return err
		}
	}
}

func (a *attempt) outcomeFromLog(ctx context.Context) error {
	defer a.killIfEnded(ctx, a.intent.QueryID)
	end, err := a.loggedEnd(ctx, a.intent.QueryID)
	switch {
	case err != nil || end.failure == nil:
		return err
	case !a.conn.Has(upstream.LoggedCancel) && end.lostClient(): // it may have run to its end all the same
		return errUnknown
	}
	return chsql.Errorf(end.failure.Code, "The statement lost its connection, and the server's query_log says: %s", end.failure.Message)
}

// awaitJobsMutations waits even if the statement's own SETTINGS did not.
func (a *attempt) awaitJobsMutations(ctx context.Context) (err error) {
	table, mutates := parser.Mutated(a.statement)
	for err == nil && mutates {
		var rows [][]string
		rows, err = a.conn.Rows(ctx, "SELECT "+a.conn.Dialect().MutationFailure()+" AS failure FROM system.mutations WHERE NOT is_done AND "+
			upstream.Is("table", table.In(a.Definition.Body.Job.Database))+" ORDER BY failure DESC")
		switch {
		case len(rows) == 0:
			return err
		case rows[0][0] != "":
			return chsql.Errorf(chsql.RefreshFailed, "A mutation of the table keeps failing: %s", rows[0][0])
		}
		err = upstream.Pause(ctx, 100*time.Millisecond)
	}
	return err
}
