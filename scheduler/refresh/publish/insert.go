package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
	"github.com/chrefresh/chrefresh/store"
)

// insert appends by INSERT, which feeds the target's materialized views and replicas. A
// repeat adds the rows again unless the target has a deduplication window.
type insert struct{ target attempt.Target }

func suitsInsert(p attempt.Plan, _ *upstream.Server) bool { return p.Mode == view.Appends }

// Prepare takes nothing from the target but the types of its columns.
func (*insert) Prepare(ctx context.Context, w *attempt.Work, fill Fill) error {
	columns, err := w.TargetColumns(ctx)
	if err != nil {
		return err
	}
	engine := "Log"
	if !fitsLog(columns) {
		engine = "MergeTree ORDER BY tuple()"
	}
	err = w.Create(ctx, fmt.Sprintf("CREATE TABLE %s (%s) ENGINE = %s", w.Own(w.Plan.Stage.Table).SQL(), chsql.List(columns, chsql.Column.SQL), engine))
	if err == nil {
		err = w.Protect(ctx, w.Plan.Stage)
	}
	if err == nil {
		_, err = fill(ctx)
	}
	return err
}

// fitsLog reports whether the Log engine has the columns' types. It gives the
// same blocks on every read, which deduplication needs.
func fitsLog(columns []chsql.Column) bool {
	return !slices.ContainsFunc(columns, func(c chsql.Column) bool { return parser.HasType(c.Type, "JSON Dynamic Variant Object") })
}

func (i *insert) Intent(ctx context.Context, w *attempt.Work) (intent view.Intent, err error) {
	intent = w.Plan.Intent()
	intent.NeedsServer = true
	if i.target, err = w.FindTarget(ctx); err == nil && i.target.Replicated { // a refusal now is sure to have added nothing
		_, err = w.Conn.Replica(ctx, i.target.Name)
	}
	return intent, err
}

func (i *insert) Publish(ctx context.Context, w *attempt.Work) error {
	return unlessReplicated(insertStage(ctx, w, i.target))
}

// Recover repeats the INSERT. A server without deduplication tokens is asked first what became of it.
func (*insert) Recover(ctx context.Context, w *attempt.Work, _ view.Intent) error {
	w.Own(w.Plan.Stage.Table + forwardingSuffix)
	w, err := resume(ctx, w)
	var done bool
	if err == nil && (!w.Conn.Has(upstream.DeduplicationTokens) || w.Plan.Definition.Body.Inline) { // which may have been sent without one
		done, err = wasInserted(ctx, w)
	}
	if err == nil && !done {
		err = insertStage(ctx, w, w.Plan.Target)
	}
	return unlessReplicated(err)
}

// unlessReplicated keeps an append from failing whose rows another attempt might add again.
func unlessReplicated(err error) error {
	if upstream.MayHaveReplicated(err) {
		return attempt.Unfinished{Cause: err}
	}
	return err
}

func insertID(p attempt.Plan) string { return p.QueryID + ":insert" }

func insertStage(ctx context.Context, w *attempt.Work, target attempt.Target) error {
	stage := w.Plan.Stage
	described, err := w.Conn.Columns(ctx, stage)
	if err != nil {
		return err
	}
	columns, names := upstream.Plain(described)
	into, err := route(ctx, w, target, columns)
	if err != nil {
		return err
	}
	r := w.Insert(into, names, stage.SQL(), map[string]string{"max_threads": "1", "max_insert_threads": "1"})
	if !w.Conn.Has(upstream.DeduplicationTokens) { // the server would take a slot that equals the last for a repeat
		r.Settings["log_queries"] = "1"
	} else if fitsLog(columns) {
		delete(r.Settings, "deduplicate_insert_select")
		r.Settings["insert_deduplicate"], r.Settings["deduplicate_insert"], r.Settings[string(upstream.NeedToken)] = "1", "enable", stage.Table
		r.Needs = append(r.Needs, upstream.NeedToken, upstream.NeedOneReader, upstream.NeedOneWriter)
	}
	r.ID, r.HangUp = insertID(w.Plan), !w.Conn.Has(upstream.LoggedCancel)
	return w.Decide(ctx, r)
}

// wasInserted errs toward a repeat, which doubles rows but loses none.
func wasInserted(ctx context.Context, w *attempt.Work) (bool, error) {
	id, target := insertID(w.Plan)+store.Decisive, w.Plan.Target
	end, err := loggedEnd(ctx, w, id)
	if errors.As(err, new(attempt.Unknown)) || err == nil && end.failed() && !end.lostClient() {
		return false, nil
	} else if err != nil {
		return false, err
	}
	// One that its connection took along has read only a part.
	if staged, err := w.CountStage(ctx); err != nil || end.ReadRows < staged {
		return false, err
	}
	if !end.failed() || !(parser.Table{Engine: target.Engine}).HasParts() {
		return true, nil
	}
	// It ran on without its client, and the broken connection hides any other failure.
	return attempt.One[bool](ctx, w, w.Request(fmt.Sprintf("SELECT count() FROM system.parts WHERE %s AND modification_time >= %s",
		upstream.Is("table", target.Name), "(SELECT min(query_start_time) FROM system.query_log WHERE "+upstream.QueryID(id)+")"), nil))
}
