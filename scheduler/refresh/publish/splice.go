package publish

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
	"github.com/chrefresh/chrefresh/scheduler/refresh/changes"
)

// spliceRounds is how often the partitions are rebuilt while others write to them.
const spliceRounds = 3

// splice replaces a range. It builds the new content of the partitions that the range
// touches, and replaces those. That can be done again at any point, with the same outcome.
type splice struct {
	staged  []string // the stage's partitions
	version *view.Version
	built   content
}

// content is the result, and the target's rows outside the range.
type content struct {
	table      chsql.Name
	partitions []string
	// read is the target before its rows were read; nil if none can lie outside the range.
	read changes.Partitions
}

func suitsSplice(p attempt.Plan, _ *upstream.Server) bool { return p.Mode == view.ReplacesRange }

func (s *splice) Prepare(ctx context.Context, w *attempt.Work, fill Fill) (err error) {
	if _, err = copyStage(ctx, w); err != nil {
		return err
	}
	if s.staged, err = fill(ctx); err != nil {
		return err
	}
	if w.Plan.KeepsVersion() {
		err = patched(ctx, w, s.keepVersion)
	}
	if err == nil {
		err = patched(ctx, w, s.build)
	}
	return unlessAltered(ctx, w, err)
}

func (s *splice) keepVersion(ctx context.Context, w *attempt.Work) (err error) {
	if s.version, err = newVersion(ctx, w); err != nil {
		return err
	}
	return linkVersion(ctx, w, s.version)
}

func (s *splice) build(ctx context.Context, w *attempt.Work) (err error) {
	p, c := w.Plan, &s.built
	if *c = (content{table: p.Stage, partitions: dailyPartitions(w)}); c.partitions != nil {
		return nil
	}
	if err := catchUp(ctx, w); err != nil {
		return err
	}
	if c.read, err = changes.ReadPartitions(ctx, w.Conn, p.Definition.Target()); err != nil {
		return err
	}
	inside, err := findRange(ctx, w, c.read)
	if err != nil {
		return err
	}
	// The target's partitions count too, or one that has become empty would stay.
	c.partitions = union(s.staged, slices.Collect(maps.Keys(inside)))
	mixed := slices.DeleteFunc(slices.Clone(c.partitions), func(id string) bool { return inside[id] >= c.read[id].Rows })
	if len(mixed) == 0 {
		return nil
	}
	if err := awaitMutations(ctx, w, c.partitions); err != nil {
		return err
	}
	if c.table, err = copyOtherRows(ctx, w, mixed); err != nil {
		return err
	}
	if err := stopMerges(ctx, w, c.table); err != nil {
		return err
	}
	// The result goes in last, so that it wins in a ReplacingMergeTree.
	return attach(ctx, w, c.table, p.Stage, s.staged)
}

func (s *splice) Intent(ctx context.Context, w *attempt.Work) (view.Intent, error) {
	intent := w.Plan.Intent()
	intent.Version, intent.Block = s.version, s.built.read.LastBlock()
	return intent, checkUnaltered(ctx, w)
}

// Publish replaces the partitions, once the content holds all that others have written.
func (s *splice) Publish(ctx context.Context, w *attempt.Work) error {
	for round := range spliceRounds {
		if round > 0 {
			if err := patched(ctx, w, s.build); err != nil {
				return err
			}
		}
		if current, err := s.built.isCurrent(ctx, w); err != nil {
			return err
		} else if current {
			return replacePartitions(ctx, w, s.built.partitions, s.built.table)
		}
	}
	return chsql.Errorf(chsql.CannotAssignAlter, "Others keep writing to the partitions of %s that the range touches, "+
		"and replacing those would lose their rows", w.Plan.Definition.Target())
}

// isCurrent reports whether the partitions are as they were when they were read.
func (c content) isCurrent(ctx context.Context, w *attempt.Work) (bool, error) {
	target := w.Plan.Definition.Target()
	if c.read == nil || len(c.partitions) == 0 {
		return true, nil
	}
	if err := catchUp(ctx, w); err != nil {
		return false, err
	}
	// Mutations go first: one that ends between the two looks shows in the second.
	if c.table != w.Plan.Stage {
		if busy, err := changes.Mutating(ctx, w.Conn, target, c.partitions...); err != nil || busy {
			return false, err
		}
	}
	now, err := changes.ReadPartitions(ctx, w.Conn, target, c.partitions...)
	return !slices.ContainsFunc(c.partitions, func(id string) bool { return now[id] != c.read[id] }), err
}

// Recover builds the content again from the target as it is, and publishes that.
func (s *splice) Recover(ctx context.Context, w *attempt.Work, intent view.Intent) error {
	w, err := resume(ctx, w)
	if err != nil {
		return err
	}
	if err := mendSplice(ctx, w, intent); err != nil {
		return err
	}
	if s.staged, err = w.Conn.Partitions(ctx, w.Plan.Stage); err != nil {
		return err
	}
	if err := patched(ctx, w, s.build); err != nil {
		return err
	}
	return s.Publish(ctx, w)
}

// mendSplice replaces a partition again that has both its old and its new parts,
// or its rows outside the range would be kept twice.
func mendSplice(ctx context.Context, w *attempt.Work, intent view.Intent) error {
	p := w.Plan
	torn, err := mayBeTorn(ctx, w)
	if err != nil {
		return err
	}
	built, err := attempt.Rows[string](ctx, w, w.Look(fmt.Sprintf("SELECT name FROM system.tables WHERE database = %s AND startsWith(name, %s) ORDER BY name",
		chsql.Literal(p.Stage.Database), chsql.Literal(p.Stage.Table+spliceInfix))))
	for _, name := range built {
		table := w.Own(name)
		if !torn || err != nil {
			continue
		}
		var both []string
		both, err = attempt.Rows[string](ctx, w, w.Look(fmt.Sprintf("SELECT DISTINCT partition_id FROM (%s) WHERE partition_id IN "+
			"(SELECT partition_id FROM system.parts WHERE active AND rows > 0 AND min_block_number <= %d AND %s)",
			linkedParts(p, table, intent), intent.Block, upstream.Is("table", p.Definition.Target()))))
		if err == nil {
			err = replacePartitions(ctx, w, both, table)
		}
	}
	return err
}
