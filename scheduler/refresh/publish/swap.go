package publish

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
	"github.com/chrefresh/chrefresh/scheduler/refresh/changes"
)

// swap replaces a range, or some keys, in partitions that others may write to. REPLACE PARTITION would drop
// what they commit after our last look. So the target is exchanged with a twin, and stays
// readable: its parts beyond the base, from which the twin was made, are carried over.
type swap struct {
	ranged
	twin twin
}

func suitsSwap(p attempt.Plan, s *upstream.Server) bool {
	return p.Mode.ReplacesSome() && (!p.OwnsPartitions() || p.Rebuild() != nil) && CanSwap(p, s)
}

// CanSwap reports whether the target can be swapped without losing others' writes.
func CanSwap(p attempt.Plan, s *upstream.Server) bool {
	return p.Shape.HasParts() && p.Target.Shape().HasParts() && !p.Target.Replicated && !p.Target.HasDetached &&
		s.Has(upstream.AtomicDatabases) && s.Has(upstream.PartChecksums)
}

// beginsEarly reports whether to make the twin while the query runs. That needs to know which rows
// stay, and pays only for a quick refresh: during a long one the target would change, and the twin be made again.
func beginsEarly(p attempt.Plan) bool {
	s := p.State
	return !p.ByKeys() && p.Rebuild() == nil && !s.Attempt.Backfill && s.Exception == "" && !s.LastSuccess.IsZero() && s.LastSuccessDuration < time.Second
}

func (s *swap) Prepare(ctx context.Context, w *attempt.Work, fill Fill) error {
	if !beginsEarly(w.Plan) {
		return s.prepare(ctx, w, fill, s.build)
	}
	beside := w.With(w.Plan)
	return s.prepare(ctx, w, func(ctx context.Context) (partitions []string, err error) {
		err = loop.Together(ctx,
			func(ctx context.Context) (err error) { partitions, err = fill(ctx); return err },
			func(ctx context.Context) error { return unlessAltered(ctx, beside, patched(ctx, beside, s.twin.begin)) })
		return partitions, err
	}, s.finish)
}

func (s *swap) build(ctx context.Context, w *attempt.Work) error {
	if err := s.twin.begin(ctx, w); err != nil {
		return err
	}
	return s.finish(ctx, w)
}

// finish gives the twin the result. That goes in last, so that it wins in a ReplacingMergeTree.
func (s *swap) finish(ctx context.Context, w *attempt.Work) error {
	if err := attach(ctx, w, s.twin.name, w.Plan.Stage, s.staged); err != nil {
		return err
	}
	parts, err := ListParts(ctx, w, s.twin.name)
	s.twin.tally = parts.Tally()
	return err
}

func (s *swap) Intent(ctx context.Context, w *attempt.Work) (view.Intent, error) {
	p := w.Plan
	intent := p.Intent()
	intent.Version, intent.Twin, intent.Replaces, intent.Target = s.version, s.twin.name.Table, p.Target.UUID, s.twin.uuid
	intent.Mark.After, intent.Empty, intent.Base = s.twin.tally, s.twin.tally.Rows == 0, s.twin.base.Tally().Rows
	p.Stage = s.twin.name // which gets a new comment
	return intent, checkUnaltered(ctx, w.With(p))
}

func (s *swap) Publish(ctx context.Context, w *attempt.Work) error {
	err := s.catchUp(ctx, w)
	if err == nil {
		if err = exchangeWith(ctx, w, s.twin.name); err == nil {
			return settle(ctx, w, w.Trail.Intent, s.twin.base, false)
		}
	}
	if chsql.IsLost(err) {
		return err
	}
	return cmp.Or(switchMerges(ctx, w, "START"), unlessAltered(ctx, w, err))
}

// catchUp ends with the target's merges stopped, so that its new parts stay apart, and a twin that lacks only those.
func (s *swap) catchUp(ctx context.Context, w *attempt.Work) error {
	for round := range rounds + 1 {
		if err := switchMerges(ctx, w, "STOP"); err != nil {
			return err
		}
		var err error
		if round > 0 {
			err = s.rebuild(ctx, w)
		}
		var late Parts
		if err == nil {
			late, err = s.lookAtTarget(ctx, w)
		}
		// Rows that are carried over are out of sight for a moment, so they should be few and new.
		switch isChanged := errors.Is(err, errChanged) || chsql.HasCode(err, unappliedPatches); {
		case isChanged:
			if err := finishChanges(ctx, w); err != nil {
				return err
			}
		case err != nil || round > 0 || len(late) == 0:
			return err
		}
	}
	return chsql.Errorf(chsql.CannotAssignAlter, "Others keep changing the parts of %s, and publishing the range would undo that. "+
		"If those are merges, GRANT SYSTEM MERGES ON *.* TO %s", w.Plan.Definition.Target(), chsql.ShortIdentifier(w.Conn.User()))
}

// finishChanges lets mutations and lightweight updates reach the target's parts.
func finishChanges(ctx context.Context, w *attempt.Work) error {
	if err := switchMerges(ctx, w, "START"); err != nil {
		return err
	}
	if err := awaitMutations(ctx, w, nil); err != nil {
		return err
	}
	return applyPatches(ctx, w)
}

func (s *swap) rebuild(ctx context.Context, w *attempt.Work) error {
	if err := s.build(ctx, w); err != nil {
		return err
	}
	if len(s.twin.base) == 0 && w.Plan.Mark.Before.Rows > 0 {
		return attempt.RunAgain("the view's table was emptied meanwhile")
	}
	intent, err := s.Intent(ctx, w)
	if err != nil {
		return err
	}
	return w.Intend(intent)(ctx)
}

// lookAtTarget gives the parts that it has gained since the base was linked, or errChanged.
func (s *swap) lookAtTarget(ctx context.Context, w *attempt.Work) (Parts, error) {
	target := w.Plan.Definition.Target()
	if err := awaitQueuedInserts(ctx, w); err != nil {
		return nil, err
	}
	// Mutations go first: one that ends between the two looks shows in the second.
	if busy, err := changes.Mutating(ctx, w.Conn, target); err != nil || busy {
		return nil, cmp.Or(err, errChanged)
	}
	parts, err := ListParts(ctx, w, target)
	if err != nil {
		return nil, err
	}
	return beyond(parts, s.twin.base)
}

// switchMerges can do without the grant: a merge then costs a round, or has the swap taken back.
func switchMerges(ctx context.Context, w *attempt.Work, verb string) error {
	err := w.Conn.Exec(ctx, "SYSTEM "+verb+" MERGES "+w.Plan.Definition.Target().SQL())
	if chsql.HasCode(err, chsql.AccessDenied) {
		return nil
	}
	return err
}

// Recover never begins a swap. It settles one that was made.
func (*swap) Recover(ctx context.Context, w *attempt.Work, intent view.Intent) error {
	_, err := ownTables(ctx, w, "")
	resumed := w
	if err == nil {
		resumed, err = resume(ctx, w)
	}
	if errors.Is(err, errStageGone) { // it has ended, and the store has lost how
		target, err := w.FindTarget(ctx)
		if err != nil || target.UUID == intent.Target {
			return err
		}
		return errStageGone
	}
	var base Parts
	if err == nil {
		base, err = ListParts(ctx, w, w.Own(intent.Twin+baseSuffix))
	}
	var restarted bool
	if err == nil {
		restarted, err = hasRestarted(ctx, w)
	}
	if err != nil {
		return unsettled(w, intent, err)
	}
	return settle(ctx, resumed, intent, base, restarted)
}
