package publish

import (
	"context"
	"maps"
	"slices"

	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
	"github.com/chrefresh/chrefresh/scheduler/refresh/changes"
)

// partitions replaces all rows of a Replicated table: it gets the stage's partitions, and
// its others are emptied. The other replicas fetch the parts.
type partitions struct{ versioned }

func suitsPartitions(p attempt.Plan, _ *upstream.Server) bool { return p.Target.Replicated }

func (*partitions) Publish(ctx context.Context, w *attempt.Work) error {
	p := w.Plan
	table, err := parser.ParseTable(p.Target.Create)
	if err != nil {
		return err
	}
	// The old syntax has neither clause, and partitions by month.
	if table.Clause("PARTITION BY") == "" && table.Clause("ORDER BY") != "" {
		return replacePartitions(ctx, w, []string{"all"}, p.Stage)
	}
	if err := catchUp(ctx, w); err != nil {
		return err
	}
	staged, err := w.Conn.Partitions(ctx, p.Stage)
	if err != nil {
		return err
	}
	old, err := changes.ReadPartitions(ctx, w.Conn, p.Definition.Target())
	if err != nil {
		return err
	}
	ids := union(staged, slices.Collect(maps.Keys(old)))
	return unlessUntouched(ctx, w, replacePartitions(ctx, w, ids, p.Stage), old, ids)
}

// Recover publishes again, which changes nothing that is done.
func (r *partitions) Recover(ctx context.Context, w *attempt.Work, _ view.Intent) error {
	w, err := resume(ctx, w)
	if err != nil {
		return err
	}
	return halfReplaced(r.Publish(ctx, w))
}
