package publish

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
)

// insert appends by INSERT, which feeds the target's materialized views and replicas. The
// statement runs to its end without its client, and the server's query_log tells how it went.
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
		engine = "MergeTree ORDER BY tuple() SETTINGS " + noMerges + " = 0, parts_to_delay_insert = 100000, parts_to_throw_insert = 100000"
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

// fitsLog reports whether the Log engine has the columns' types. Like a table without
// merges, it gives the same blocks on every read, which deduplication needs.
func fitsLog(columns []chsql.Column) bool {
	return !slices.ContainsFunc(columns, func(c chsql.Column) bool { return parser.HasType(c.Type, "JSON Dynamic Variant Object") })
}

func (i *insert) Intent(ctx context.Context, w *attempt.Work) (intent view.Intent, err error) {
	intent = w.Plan.Intent()
	intent.NeedsServer = true
	if i.target, err = w.FindTarget(ctx); err != nil || !i.target.Shape().HasParts() {
		return intent, err
	}
	if i.target.Replicated { // a refusal now is sure to have added nothing
		if _, err = w.Conn.Replica(ctx, i.target.Name); err != nil {
			return intent, err
		}
	}
	if intent.Block, err = countBlocks(ctx, w, i.target); err != nil {
		return intent, err
	}
	staged, err := w.CountStage(ctx)
	m, rows := &intent.Mark, int64(staged) //nolint:gosec // no table has as many
	m.Staged, m.Part, m.After = rows, "", view.Tally{Rows: m.Before.Rows + rows, Block: m.Before.Block + min(1, rows)}
	return intent, err
}

func (i *insert) Publish(ctx context.Context, w *attempt.Work) error {
	return unlessReplicated(insertStage(ctx, w, i.target))
}

// Recover sends the INSERT again only if that is sure to add no row twice.
func (*insert) Recover(ctx context.Context, w *attempt.Work, intent view.Intent) error {
	w.Own(w.Plan.Stage.Table + forwardingSuffix)
	resumed, err := resume(ctx, w)
	if errors.Is(err, errStageGone) {
		return unlessSure(w.Plan, judgeByMark(ctx, w), howToGoOn(w.Plan))
	}
	var found finding
	if err == nil {
		found, err = judgeInsert(ctx, resumed, intent)
	}
	switch {
	case err != nil || found.added == all:
		return unlessSure(w.Plan, err, howToGoOn(w.Plan))
	case found.added == none && found.refusal != nil && !upstream.MayHaveReplicated(found.refusal):
		return found.refusal
	}
	if err = insertStage(ctx, resumed, resumed.Plan.Target); found.added == repeatable {
		return unlessSure(resumed.Plan, err, howToGoOn(resumed.Plan))
	}
	return unlessReplicated(err)
}

// unlessReplicated keeps an append from failing whose rows another attempt might add again.
func unlessReplicated(err error) error {
	if upstream.MayHaveReplicated(err) {
		return attempt.Unfinished{Cause: chsql.AsError(err)}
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
	maps.Copy(r.Settings, logged())
	// The server looks for a client that has gone, and then ends the statement halfway, only this often.
	r.Settings["interactive_delay"] = "2000000000000"
	if w.Conn.Has(upstream.DeduplicationTokens) { // without one, the server would take a slot that equals the last for a repeat
		delete(r.Settings, "deduplicate_insert_select")
		r.Settings["insert_deduplicate"], r.Settings["deduplicate_insert"], r.Settings[string(upstream.NeedToken)] = "1", "enable", stage.Table
		r.Needs = append(r.Needs, upstream.NeedToken, upstream.NeedOneReader, upstream.NeedOneWriter)
	}
	r.ID, r.HangUp = insertID(w.Plan), !w.Conn.Has(upstream.LoggedCancel)
	refusal := w.Decide(ctx, r)
	if !chsql.IsException(refusal) || upstream.WasTurnedAway(refusal) || chsql.HasCode(refusal, chsql.AccessDenied, chsql.UnknownTable) || isUndone(w, target) {
		return refusal
	}
	if target.Shape().HasParts() {
		if blocks, err := countBlocks(ctx, w, target); err == nil && blocks == w.Trail.Intent.Block {
			return refusal
		}
	}
	return attempt.Unfinished{Cause: refusal, Remedy: howToGoOn(w.Plan)}
}
