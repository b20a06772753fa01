package publish

import (
	"context"
	"maps"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
	"github.com/chrefresh/chrefresh/scheduler/refresh/changes"
)

// undoesRange is false for a version that a whole table has replaced.
func undoesRange(p attempt.Plan) bool {
	return p.Definition.Mode() == view.ReplacesRange && p.Restores.Range != (view.Range{}) && p.Restores.Template == p.Storage.Template
}

func locateVersion(ctx context.Context, w *attempt.Work) (*attempt.Work, error) {
	w, err := relocate(ctx, w)
	if w.Plan.Range = w.Plan.Restores.Range; err != nil {
		return w, err
	}
	return w, catchUp(ctx, w)
}

// keepOthersRows gives a kept version the target's present rows outside the range that it undoes.
// It can be done again, and the target is not touched. w is from locateVersion.
func keepOthersRows(ctx context.Context, w *attempt.Work) error {
	p := w.Plan
	for range rounds {
		if err := awaitMutations(ctx, w, nil); err != nil {
			return err
		}
		before, err := changes.ReadPartitions(ctx, w.Conn, p.Target.Name)
		if err != nil || len(before) == 0 { // then the version has the only rows
			return err
		}
		if err := patched(ctx, w, spliceVersion); err != nil {
			return err
		}
		// Mutations go first: one that ends between the two looks shows in the second.
		busy, err := changes.Mutating(ctx, w.Conn, p.Target.Name)
		if err != nil {
			return err
		}
		if now, err := changes.ReadPartitions(ctx, w.Conn, p.Target.Name); err != nil || !busy && maps.Equal(now, before) {
			return err
		}
	}
	return chsql.Errorf(chsql.CannotAssignAlter, "Others keep writing to %s, and a rollback would lose their rows: pause them, or use chrefresh_backfill", p.Target.Name)
}

// differing gives the partitions in which the target and the version have other parts.
func differing(ctx context.Context, w *attempt.Work) ([]string, error) {
	now, err := ListParts(ctx, w, w.Plan.Target.Name)
	if err != nil {
		return nil, err
	}
	kept, err := ListParts(ctx, w, w.Plan.Stage)
	_, gained := now.live().split(kept.live())
	_, lost := kept.live().split(now.live())
	ids := union(gained.partitions(), lost.partitions())
	for _, patch := range now.where(func(p Part) bool { return p.Active && p.IsPatch }) {
		ids = union(ids, []string{patch.Partition})
	}
	return ids, err
}

func spliceVersion(ctx context.Context, w *attempt.Work) error {
	p := w.Plan
	ids, err := differing(ctx, w)
	if err != nil || len(ids) == 0 {
		return err
	}
	// The target may have columns that the version lacks, so its snapshot is like itself.
	present, outside, inside := w.Scratch("snapshot"), w.Scratch("others"), w.Scratch("range")
	if _, err := copyTarget(ctx, w, present); err != nil {
		return err
	}
	return loop.Steps(ctx,
		func(ctx context.Context) error { return attach(ctx, w, present, p.Target.Name, ids) },
		func(ctx context.Context) error {
			return copyRows(ctx, w, outside, present, p.Staying(w.Conn.Dialect()))
		},
		func(ctx context.Context) error {
			return copyRows(ctx, w, inside, p.Stage, p.Replaced(w.Conn.Dialect())+upstream.Among("_partition_id", ids))
		},
		func(ctx context.Context) error { return attach(ctx, w, outside, inside, ids) },
		func(ctx context.Context) error {
			return alter(ctx, w, p.Stage, ids, nil, func(id string) string { return "REPLACE PARTITION ID " + chsql.Literal(id) + " FROM " + outside.SQL() })
		})
}
