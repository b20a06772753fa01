package refresh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
)

// logPatience is how long a statement's end may take to reach the server's
// query_log, which is written every 7.5 seconds by default.
const logPatience = 15 * time.Second

// errUnknown says that a job's statement may have run, wholly or in part.
var errUnknown = errors.New("it is unknown whether the statement ran, since the server's query_log does not have its end")

// runJob sends a job's statement at most once. It has nothing to stage, so it can
// be aborted up to its end.
func (a *attempt) runJob(ctx context.Context) error {
	if definer := a.Definition.Body.Definer; !a.Trust.Trusts(definer) {
		return view.Errorf(view.AccessDenied, "%s, who scheduled the job, is no longer a trusted user", view.ShortIdentifier(definer))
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
	a.intent.Method, a.intent.QueryID = view.Statement, r.ID
	if err := a.owner.Intend(new(a.intent))(ctx); err != nil {
		return err
	}
	err := a.do(ctx, r)
	if dial, ok := errors.AsType[*net.OpError](err); view.IsException(err) || ctx.Err() != nil || ok && dial.Op == "dial" {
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
		if statement, err = a.Conn.Value(ctx, upstream.Request{SQL: "SELECT statement FROM " + a.Store.Name(body.Query).SQL()}); err != nil {
			return err
		}
	}
	zone, _ := a.Definition.Refresh.Location() // checked when it was scheduled
	statement, err = view.Expand(statement, a.State.Attempt.Slot.In(zone))
	statement, _, _ = parser.BindTime(statement)
	a.statement = a.timed(statement)
	return err
}

// finishJob follows a statement that was sent to its end, through any loss of the
// connection: no error of that kind may have it sent again.
func (a *attempt) finishJob(ctx context.Context, succeeded bool) (err error) {
	for {
		if err = a.loadStatement(ctx); view.IsException(err) { // nothing says that the statement failed
			return errUnknown
		}
		if err == nil && !succeeded {
			err = a.outcomeFromLog(ctx)
			succeeded = err == nil
		}
		if succeeded {
			err = a.awaitJobsMutations(ctx)
		}
		if err == nil || view.IsException(err) || errors.Is(err, errUnknown) || a.awaitServer(ctx) != nil {
			return err
		}
	}
}

func (a *attempt) outcomeFromLog(ctx context.Context) error {
	id := upstream.QueryID(a.intent.QueryID)
	defer a.killIfEnded(ctx, a.intent.QueryID)
	if err := a.Conn.AwaitEnd(ctx, id); err != nil {
		return err
	}
	patience := logPatience
	if a.Conn.Exec(ctx, "SYSTEM FLUSH LOGS") == nil { // it takes a grant that we may not have
		patience = time.Second
	}
	for giveUp := time.Now().Add(patience); time.Now().Before(giveUp); {
		rows, err := a.Conn.Rows(ctx, fmt.Sprintf("SELECT exception_code, exception FROM system.query_log "+
			"WHERE event_date >= toDate(%d) - 1 AND %s AND type != 'QueryStart'", a.State.Attempt.Started.Unix(), id))
		switch {
		case len(rows) > 0 && rows[0][0] == "0":
			return nil
		case len(rows) > 0:
			code, _ := strconv.ParseInt(rows[0][0], 10, 32)
			return view.Errorf(view.Code(code), "The statement lost its connection, and the server's query_log says: %s", rows[0][1])
		case err != nil && !view.IsException(err): // a server may have no query_log
			return err
		}
		if err := upstream.Pause(ctx, 250*time.Millisecond); err != nil {
			return err
		}
	}
	return errUnknown
}

// awaitJobsMutations waits even if the statement's own SETTINGS did not.
func (a *attempt) awaitJobsMutations(ctx context.Context) (err error) {
	table, mutates := parser.Mutated(a.statement)
	for err == nil && mutates {
		var rows [][]string
		rows, err = a.Conn.Rows(ctx, "SELECT latest_fail_reason FROM system.mutations WHERE NOT is_done AND "+
			upstream.Is("table", table.In(a.Definition.Body.Job.Database))+" ORDER BY latest_fail_reason DESC")
		switch {
		case len(rows) == 0:
			return err
		case rows[0][0] != "":
			return view.Errorf(view.RefreshFailed, "A mutation of the table keeps failing: %s", rows[0][0])
		}
		err = upstream.Pause(ctx, 100*time.Millisecond)
	}
	return err
}
