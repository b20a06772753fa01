package publish

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
	"github.com/chrefresh/chrefresh/store"
)

// share is how much of its rows an INSERT has added.
type share int

const (
	none share = iota
	all
	repeatable // any, but the target would take none twice
)

type finding struct {
	added   share
	refusal error // with which the server ended it
}

// countBlocks gives a number that grows with each part that a table gets. Replicas count in each partition.
func countBlocks(ctx context.Context, w *attempt.Work, target attempt.Target) (int64, error) {
	total := "max(last)"
	if target.Replicated {
		total = "sum(last + 1)"
	}
	return attempt.One[int64](ctx, w, w.Look("SELECT "+total+" FROM (SELECT max(max_block_number) AS last FROM system.parts WHERE active AND "+
		upstream.Is("table", target.Name)+" GROUP BY partition_id)"))
}

// isUndone reports whether the target keeps nothing of an INSERT that fails.
func isUndone(w *attempt.Work, target attempt.Target) bool {
	return !target.Feeds && w.Conn.Has(upstream.LoggedCancel) && slices.Contains([]string{"Memory", "Log", "TinyLog", "StripeLog"}, target.Engine)
}

// judgeInsert asks the query_log, and then the target. It fails with attempt.Unknown if neither can tell.
func judgeInsert(ctx context.Context, w *attempt.Work, intent view.Intent) (f finding, err error) {
	ends, err := loggedEnds(ctx, w, insertID(w.Plan)+store.Decisive)
	isLogged := err == nil
	if err != nil && !errors.As(err, new(attempt.Unknown)) {
		return f, err
	}
	staged, err := w.CountStage(ctx)
	if err != nil {
		return f, err
	}
	restarted, err := hasRestarted(ctx, w)
	if err != nil {
		return f, err
	}
	var end ending
	if len(ends) > 0 {
		end = ends[0]
	}
	cause, target := "the server's query_log does not have the INSERT's end", w.Plan.Target
	if end.failed() && !end.lostClient() {
		f.refusal = chsql.Errorf(end.Code, "%s", end.Exception)
		cause = "the server refused the INSERT halfway (" + parser.MaskMessage(end.Exception) + ")"
	}
	// An old server logs a broken connection after the last row too, and a success for a cancelled INSERT.
	ranThrough := len(ends) > 0 && f.refusal == nil && end.ReadRows >= staged && (!end.failed() || !w.Conn.Has(upstream.LoggedCancel))
	switch {
	case ranThrough && (!end.failed() || !target.Shape().HasParts()), len(ends) > 0 && !end.failed() && w.Conn.Has(upstream.LoggedCancel):
		return finding{added: all}, nil
	case isLogged && !restarted && (end.ReadRows == 0 || end.failed() && isUndone(w, target)):
		return f, nil
	case !target.Shape().HasParts(), restarted && target.Feeds: // whose views may have kept what a power cut took from it
		return f, InDoubt(w.Plan, cause)
	}
	known := false
	if f.added, known, err = judgeByParts(ctx, w, intent, ranThrough); err == nil && !known {
		err = InDoubt(w.Plan, cause)
	} else if err == nil && restarted && f.added == none && !target.Replicated {
		err = errRestarted
	}
	return f, err
}

// judgeByParts relies on a table getting each block before the views that it feeds do.
func judgeByParts(ctx context.Context, w *attempt.Work, intent view.Intent, ranThrough bool) (added share, known bool, err error) {
	target, mark := w.Plan.Target, intent.Mark
	if err := catchUp(ctx, w); err != nil {
		return none, false, err
	}
	blocks, err := countBlocks(ctx, w, target)
	switch {
	case err != nil || blocks == intent.Block:
		return none, true, err
	case ranThrough:
		return all, true, nil
	case target.Feeds:
		return none, false, nil
	}
	window, err := deduplicationWindow(ctx, w)
	if err != nil || blocks > intent.Block && blocks-intent.Block <= window {
		return repeatable, true, err
	}
	now, err := Count(ctx, w)
	return all, mark.Staged > 0 && target.Shape().KeepsRows() && now.Rows == mark.After.Rows, err
}

// deduplicationWindow is for how many blocks the target still knows a token.
func deduplicationWindow(ctx context.Context, w *attempt.Work) (int64, error) {
	p := w.Plan
	if !w.Conn.Has(upstream.DeduplicationTokens) || p.Definition.Body.Inline { // which may have been sent without one
		return 0, nil
	}
	setting := func(table, name string) (int64, error) {
		general, err := attempt.One[string](ctx, w, w.Look("SELECT max(value) FROM system."+table+" WHERE name = "+chsql.Literal(name)))
		value, _ := strconv.ParseInt(cmp.Or(p.Target.Shape().Setting(name), general), 10, 64) // 0 is the safe side
		return value, err
	}
	if !p.Target.Replicated {
		return setting("merge_tree_settings", "non_replicated_deduplication_window")
	}
	seconds, err := setting("replicated_merge_tree_settings", "replicated_deduplication_window_seconds")
	if err != nil || time.Since(p.State.Attempt.Started).Seconds() >= float64(seconds) {
		return 0, err
	}
	return setting("replicated_merge_tree_settings", "replicated_deduplication_window")
}
