package publish

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
)

// move appends by moving the stage's partitions into the target. What is left in the
// stage is what is left to do.
type move struct {
	copied
	partitions []string
}

// suitsMove is false where an INSERT would do more: feed views, or reach replicas.
func suitsMove(p attempt.Plan, s *upstream.Server) bool {
	return p.Mode == view.Appends && p.Shape.HasParts() && !p.Target.Feeds && !p.Target.Replicated && s.Has(upstream.PartChecksums)
}

// Intent notes where the target stands.
func (m *move) Intent(ctx context.Context, w *attempt.Work) (view.Intent, error) {
	p := w.Plan
	intent, err := m.copied.Intent(ctx, w)
	if err != nil {
		return intent, err
	}
	type row struct {
		Partition    string
		Staged, Rows int64
	}
	rows, err := attempt.Rows[row](ctx, w, w.Look("SELECT partition_id, sum(staged) AS parts, sum(rows) FROM ("+
		"SELECT partition_id, 1 AS staged, toUInt64(0) AS rows FROM (SELECT partition_id FROM system.parts WHERE "+upstream.HoldsRows+" AND "+upstream.Is("table", p.Stage)+
		") UNION ALL SELECT partition_id, 0, rows FROM system.parts WHERE "+upstream.HoldsRows+" AND "+upstream.Is("table", p.Definition.Target())+
		") GROUP BY partition_id HAVING parts > 0"))
	intent.Block, intent.Rows = p.Mark.Before.Block, map[string]int64{}
	for _, r := range rows {
		intent.Rows[r.Partition] = r.Rows
	}
	if m.partitions = slices.Sorted(maps.Keys(intent.Rows)); slices.ContainsFunc(rows, func(r row) bool { return r.Staged > 1 }) {
		intent.Mark.Part, err = "", keepParts(ctx, w, p.Stage) // it may have merged since
	}
	return intent, err
}

// Publish lets the server check the target's limits before the first partition.
func (m *move) Publish(ctx context.Context, w *attempt.Work) error {
	refusal := movePartitions(ctx, w, w.Plan.Stage, m.partitions, nil)
	if !chsql.IsException(refusal) {
		return refusal
	}
	if left, err := w.Conn.Partitions(ctx, w.Plan.Stage); err != nil || len(left) < len(m.partitions) {
		return attempt.Unfinished{Cause: refusal}
	}
	return refusal
}

func movePartitions(ctx context.Context, w *attempt.Work, from chsql.Name, ids []string, settings map[string]string) error {
	return alter(ctx, w, from, ids, settings, func(id string) string {
		return "MOVE PARTITION ID " + chsql.Literal(id) + " TO TABLE " + w.Plan.Definition.Target().SQL()
	})
}

// Recover moves the remaining parts.
func (*move) Recover(ctx context.Context, w *attempt.Work, intent view.Intent) error {
	resumed, err := resume(ctx, w)
	if errors.Is(err, errStageGone) {
		err = judgeByMark(ctx, w)
	} else if err == nil {
		err = moveRest(ctx, resumed, w.Plan.Stage, intent.Block, intent.Rows)
	}
	remedy := "Insert the rows of " + w.Plan.Stage.String() + " by hand, and then run SYSTEM START VIEW"
	if w.Plan.Definition.Body.Incremental {
		remedy = howToGoOn(w.Plan)
	}
	return unlessSure(w.Plan, err, remedy)
}

// moveRest skips the parts that a crash left in both tables. It passes the target's limit on parts,
// since half a result is worse than one part too many.
func moveRest(ctx context.Context, w *attempt.Work, from chsql.Name, block int64, before map[string]int64) error {
	var both Parts
	torn, err := hasRestarted(ctx, w)
	if err == nil && torn {
		both, err = linkedParts(ctx, w, from, block, before)
	}
	if err != nil {
		return err
	}
	if err := alter(ctx, w, from, both.names(), nil, func(part string) string { return "DROP PART " + chsql.Literal(part) }); err != nil {
		return err
	}
	left, err := w.Conn.Partitions(ctx, from)
	if err != nil {
		return err
	}
	if torn && len(both) == 0 && len(before) > 0 && len(left) == len(before) {
		return errRestarted
	}
	return movePartitions(ctx, w, from, left, anyParts())
}
