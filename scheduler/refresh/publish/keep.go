package publish

import (
	"context"
	"slices"

	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
)

// KeepRows gives the stage the target's rows, but for those that meet a condition. Partitions without any such row are linked.
func KeepRows(ctx context.Context, w *attempt.Work, replaced string) error {
	return unlessAltered(ctx, w, keepRows(ctx, w, replaced))
}

func keepRows(ctx context.Context, w *attempt.Work, replaced string) error {
	from, err := Readable(ctx, w)
	if err != nil {
		return err
	}
	stage, kept := w.Plan.Stage, "NOT ifNull("+replaced+", 0)"
	if w.Plan.Shape.Clause("PARTITION BY") == "" {
		return insertRows(ctx, w, stage, from, kept)
	}
	touched, err := attempt.Rows[string](ctx, w, w.Look("SELECT DISTINCT toString(_partition_id) FROM "+from.SQL()+" WHERE "+replaced))
	if err != nil {
		return err
	}
	all, err := w.Conn.Partitions(ctx, from)
	if err == nil {
		slices.Sort(touched)
		err = attach(ctx, w, stage, from, slices.DeleteFunc(all, func(id string) bool { _, found := slices.BinarySearch(touched, id); return found }))
	}
	if err != nil || len(touched) == 0 {
		return err
	}
	return insertRows(ctx, w, stage, from, kept+upstream.Among("_partition_id", touched))
}
