package publish

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
	"github.com/chrefresh/chrefresh/scheduler/refresh/changes"
)

// rounds is how often the new rows are put together while others change the target.
const rounds = 3

// splice replaces a range, or some keys. It builds the new content of the partitions that the range
// touches, and replaces those. That can be done again at any point, with the same outcome.
// It is for a table that is partitioned by its range, or cannot be swapped.
type splice struct {
	ranged
	built content
}

// content is the result, and the target's rows outside the range.
type content struct {
	table      chsql.Name
	partitions []string
	read       changes.Partitions // the target, before its rows were read
	replaced   int64              // how many of those are in the range
}

func suitsSplice(p attempt.Plan, _ *upstream.Server) bool { return p.Mode.ReplacesSome() }

func (s *splice) Prepare(ctx context.Context, w *attempt.Work, fill Fill) error {
	return s.prepare(ctx, w, fill, s.build)
}

func (s *splice) build(ctx context.Context, w *attempt.Work) (err error) {
	p, c := w.Plan, &s.built
	if *c = (content{table: p.Stage, partitions: dailyPartitions(w)}); c.partitions == nil {
		err = catchUp(ctx, w)
	}
	if err == nil {
		c.read, err = changes.ReadPartitions(ctx, w.Conn, p.Definition.Target())
	}
	for _, id := range c.partitions {
		c.replaced += c.read[id].Rows
	}
	if err != nil || c.partitions != nil {
		return err
	}
	inside, err := findRange(ctx, w, c.read)
	if err != nil {
		return err
	}
	// The target's partitions count too, or one that has become empty would stay.
	c.partitions, c.replaced = union(s.staged, slices.Collect(maps.Keys(inside))), sum(inside)
	mixed := slices.DeleteFunc(slices.Clone(c.partitions), func(id string) bool { return inside[id] >= c.read[id].Rows })
	if len(mixed) == 0 {
		return nil
	}
	if err := awaitMutations(ctx, w, c.partitions); err != nil {
		return err
	}
	old, err := snapshot(ctx, w, mixed)
	if err != nil {
		return err
	}
	c.table = uniqueName(w, spliceInfix)
	if err := copyRows(ctx, w, c.table, old, p.Staying(w.Conn.Dialect())); err != nil {
		return err
	}
	// The result goes in last, so that it wins in a ReplacingMergeTree.
	return attach(ctx, w, c.table, p.Stage, s.staged)
}

func (s *splice) Intent(ctx context.Context, w *attempt.Work) (view.Intent, error) {
	intent := w.Plan.Intent()
	intent.Version, intent.Block = s.version, s.built.read.LastBlock()
	after := &intent.Mark.After
	after.Rows = min(intent.Mark.Before.Rows, s.built.read.Rows()) - s.built.replaced + intent.Mark.Staged
	if intent.Empty = after.Rows <= 0; intent.Mark.Staged == 0 { // the newest part may go
		after.Block = 0
	}
	return intent, checkUnaltered(ctx, w)
}

// Publish replaces the partitions, once the content holds all that others have written.
func (s *splice) Publish(ctx context.Context, w *attempt.Work) error {
	if dailyPartitions(w) != nil {
		return s.built.replace(ctx, w, nil)
	}
	for round := range rounds {
		if round > 0 {
			if err := patched(ctx, w, s.build); err != nil {
				return err
			}
		}
		known, err := ListParts(ctx, w, w.Plan.Definition.Target())
		if err != nil {
			return err
		}
		if current, err := s.built.isCurrent(ctx, w); err != nil {
			return err
		} else if current {
			return s.built.replace(ctx, w, func() error { return s.built.checkNoneLost(ctx, w, known) })
		}
	}
	return chsql.Errorf(chsql.CannotAssignAlter, "Others keep writing to the partitions of %s that the range touches, "+
		"and replacing those would lose their rows", w.Plan.Definition.Target())
}

func (c content) replace(ctx context.Context, w *attempt.Work, check func() error) error {
	err := unlessUntouched(ctx, w, replacePartitions(ctx, w, c.partitions, c.table), c.read, c.partitions)
	if err != nil || len(c.partitions) == 0 {
		return err
	}
	if check != nil {
		err = check()
	}
	return halfReplaced(cmp.Or(purgeReplaced(ctx, w), err))
}

// isCurrent reports whether the partitions are as they were when they were read.
func (c content) isCurrent(ctx context.Context, w *attempt.Work) (bool, error) {
	target := w.Plan.Definition.Target()
	if len(c.partitions) == 0 {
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
	if w.Plan.ByKeys() {
		w.Own(w.Plan.Keys().Table)
	}
	w, err := resume(ctx, w)
	if err == nil {
		err = mendSplice(ctx, w, intent)
	}
	if err == nil {
		s.staged, err = w.Conn.Partitions(ctx, w.Plan.Stage)
	}
	if err == nil {
		err = patched(ctx, w, s.build)
	}
	if err == nil {
		err = s.Publish(ctx, w)
	}
	return halfReplaced(err)
}
