package publish

import (
	"context"
	"errors"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
	"github.com/chrefresh/chrefresh/scheduler/refresh/changes"
)

// These are the steps of the ways that replace partitions one after another.

func replacePartitions(ctx context.Context, w *attempt.Work, ids []string, from chsql.Name) error {
	target := w.Plan.Definition.Target()
	// A replica that has two replacements queued forgets the one without rows. A DROP does not
	// name the staging database, so it is sent nowhere else.
	if w.Plan.Target.Replicated && !w.Conn.Has(upstream.EmptyReplace) && !slices.Equal(ids, []string{"all"}) {
		filled, err := w.Conn.Partitions(ctx, from)
		if err != nil {
			return err
		}
		emptied := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return slices.Contains(filled, id) })
		for _, id := range emptied { // one by one, since the server hands the whole statement to its leading replica for each
			if err := dropPartition(ctx, w, id); err != nil {
				return err
			}
		}
		ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return slices.Contains(emptied, id) })
	}
	return alterUnlogged(ctx, w, target, ids, func(id string) string { return "REPLACE PARTITION ID " + chsql.Literal(id) + " FROM " + from.SQL() })
}

func dropPartition(ctx context.Context, w *attempt.Work, id string) error {
	return alter(ctx, w, w.Plan.Definition.Target(), []string{id}, nil, func(id string) string { return "DROP PARTITION ID " + chsql.Literal(id) })
}

// purgeReplaced keeps replaced parts from coming back after a crash. Any DROP, also of a
// partition that cannot exist, takes them off the disk at once.
func purgeReplaced(ctx context.Context, w *attempt.Work) error {
	if w.Plan.Target.Replicated || w.Conn.Has(upstream.DurableReplace) {
		return nil
	}
	return dropPartition(ctx, w, "none")
}

// unlessUntouched keeps a refusal from ending an attempt that has replaced some of its partitions.
func unlessUntouched(ctx context.Context, w *attempt.Work, refusal error, before changes.Partitions, ids []string) error {
	if !chsql.IsException(refusal) {
		return refusal
	}
	now, err := changes.ReadPartitions(ctx, w.Conn, w.Plan.Definition.Target())
	if err == nil && !slices.ContainsFunc(ids, func(id string) bool { return now[id].First != before[id].First }) {
		return refusal
	}
	return halfReplaced(refusal)
}

func halfReplaced(err error) error {
	if !chsql.IsException(err) || isTargetGone(err) || errors.As(err, new(attempt.Unfinished)) {
		return err
	}
	return attempt.Unfinished{Cause: err, Remedy: "The next attempt replaces all of it", Harmless: true}
}
