package publish

import (
	"context"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
)

// KeepRows has fill begin the stage, and then adds the target's rows, but for those that meet a condition. Partitions without any such row are linked.
func KeepRows(ctx context.Context, w *attempt.Work, replaced string, fill func(context.Context) error) error {
	var from chsql.Name
	err := loop.Together(ctx, fill, func(ctx context.Context) (err error) {
		from, err = Readable(ctx, w)
		return unlessAltered(ctx, w, err)
	})
	if err != nil {
		return err
	}
	return unlessAltered(ctx, w, keepRows(ctx, w, from, replaced))
}

func keepRows(ctx context.Context, w *attempt.Work, from chsql.Name, replaced string) error {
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
