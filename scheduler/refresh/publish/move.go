package publish

import (
	"cmp"
	"context"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
)

// moveTimeout is how long a half-published append insists against the
// server's refusals, since failing it would add its first half twice.
const moveTimeout = time.Minute

// move appends by moving the stage's partitions into the target. What is left in the
// stage is what is left to do.
type move struct {
	copied
	partitions []string
	giveUp     time.Time // from the first Recover on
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
	rows, err := attempt.Rows[counted](ctx, w, w.Look("SELECT partition_id, toInt64(count()) FROM system.parts WHERE active AND rows > 0 AND "+upstream.Is("table", p.Stage)+
		" GROUP BY partition_id UNION ALL SELECT '', max(max_block_number) FROM system.parts WHERE active AND "+upstream.Is("table", p.Definition.Target())))
	mayMerge := false
	for _, row := range rows {
		if row.Partition == "" {
			intent.Block = row.N
		} else {
			m.partitions, mayMerge = append(m.partitions, row.Partition), mayMerge || row.N > 1
		}
	}
	if mayMerge {
		err = stopMerges(ctx, w, p.Stage)
	}
	return intent, err
}

func (m *move) Publish(ctx context.Context, w *attempt.Work) error {
	refusal := movePartitions(ctx, w, m.partitions)
	if !chsql.IsException(refusal) {
		return refusal
	}
	if left, err := w.Conn.Partitions(ctx, w.Plan.Stage); err != nil || len(left) < len(m.partitions) {
		return attempt.Unfinished{Cause: refusal}
	}
	return refusal
}

func movePartitions(ctx context.Context, w *attempt.Work, ids []string) error {
	return alter(ctx, w, w.Plan.Stage, ids, func(id string) string {
		return "MOVE PARTITION ID " + chsql.Literal(id) + " TO TABLE " + w.Plan.Definition.Target().SQL()
	})
}

// Recover moves the remaining parts, skipping any that a crash left in both tables.
func (m *move) Recover(ctx context.Context, w *attempt.Work, intent view.Intent) error {
	m.giveUp = cmp.Or(m.giveUp, time.Now().Add(moveTimeout))
	err := moveRest(ctx, w, intent)
	if chsql.IsException(err) && time.Now().Before(m.giveUp) && !chsql.HasCode(err, chsql.UnknownTable, chsql.TableAlreadyExists) {
		return attempt.Unfinished{Cause: err}
	}
	return err
}

func moveRest(ctx context.Context, w *attempt.Work, intent view.Intent) error {
	w, err := resume(ctx, w)
	if err != nil {
		return err
	}
	var both []string
	torn, err := mayBeTorn(ctx, w)
	if torn {
		both, err = attempt.Rows[string](ctx, w, w.Look(linkedParts(w.Plan, w.Plan.Stage, intent)))
	}
	if err != nil {
		return err
	}
	if err := alter(ctx, w, w.Plan.Stage, both, func(part string) string { return "DROP PART " + chsql.Literal(part) }); err != nil {
		return err
	}
	left, err := w.Conn.Partitions(ctx, w.Plan.Stage)
	if err != nil {
		return err
	}
	return movePartitions(ctx, w, left)
}
