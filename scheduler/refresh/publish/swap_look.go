package publish

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
)

// These find out what others have done to the two tables of a swap.

func (s settling) lateInOld(ctx context.Context, base Parts) (Parts, error) {
	if err := keepParts(ctx, s.Work, s.aside); err != nil {
		return nil, err
	}
	if err := awaitWriters(ctx, s.Work, s.aside); err != nil {
		return nil, err
	}
	if base.Tally().Rows != s.intent.Base { // it has lost parts, and theirs would pass for late
		return nil, errChanged
	}
	parts, err := s.lookAt(ctx, s.aside, s.Own(s.aside.Table+baseSuffix))
	if err == nil && s.restarted {
		err = s.checkTwinWhole(ctx)
	}
	if err != nil {
		return nil, err
	}
	return beyond(parts, base)
}

func (s settling) lookAtTwin(ctx context.Context, name chsql.Name) (all, late Parts, err error) {
	if all, err = s.lookAt(ctx, name, s.Plan.Stage); err == nil {
		late, err = beyondBlock(all, s.intent.Mark.After.Block)
	}
	return all, late, err
}

// lookAt gives the parts of a table, or errChanged if it is no longer like its model, or has detached parts.
func (s settling) lookAt(ctx context.Context, table, model chsql.Name) (parts Parts, err error) {
	isLikeModel := func(ctx context.Context) error {
		creates, err := attempt.Rows[string](ctx, s.Work, s.Look(fmt.Sprintf(
			"SELECT create_table_query FROM system.tables WHERE database IN (%s) AND name IN (%s)",
			chsql.List([]string{table.Database, model.Database}, chsql.Literal), chsql.List([]string{table.Table, model.Table}, chsql.Literal))))
		if err == nil && (len(creates) != 2 || !createSame(creates[0], creates[1])) {
			return errChanged
		}
		return err
	}
	hasNoneDetached := func(ctx context.Context) error {
		if detached, err := s.Conn.HasDetachedParts(ctx, table); err != nil || detached {
			return cmp.Or(err, errChanged)
		}
		return nil
	}
	err = loop.Together(ctx, isLikeModel, hasNoneDetached, func(ctx context.Context) (err error) { parts, err = ListParts(ctx, s.Work, table); return err })
	return parts, err
}

func createSame(create, other string) bool {
	a, errA := parser.ParseTable(create)
	b, errB := parser.ParseTable(other)
	return errA == nil && errB == nil && sameShape(a, b)
}

// checkTwinWhole keeps the old table from being dropped if a power cut has taken rows of its from the twin.
func (s settling) checkTwinWhole(ctx context.Context) error {
	if !s.Plan.Target.Shape().KeepsRows() || len(s.Plan.Policies) > 0 {
		return nil
	}
	inside, all, err := CountRange(ctx, s.Work)
	if mark := s.intent.Mark; err == nil && all-inside < mark.After.Rows-mark.Staged {
		return errChanged
	}
	return err
}

// checkOrder is for rows that were carried over. A mutation or a TRUNCATE that came while they were away has missed them.
func (s settling) checkOrder(ctx context.Context) error {
	if !slices.Contains(s.Trail.Tables, chsql.Name{Database: s.aside.Database, Table: s.aside.Table + lateSuffix}) {
		return nil
	}
	target, own := s.Plan.Definition.Target(), s.intent.Mark.After
	mutated, err := attempt.One[bool](ctx, s.Work, s.Look("SELECT count() FROM system.mutations WHERE "+upstream.Is("table", target)))
	if err != nil {
		return err
	}
	parts, err := ListParts(ctx, s.Work, target)
	emptied := own.Rows > 0 && s.Plan.Target.Shape().KeepsRows() && !slices.ContainsFunc(parts.live(), func(p Part) bool { return p.First <= own.Block })
	if err != nil || !mutated && !emptied && !slices.ContainsFunc(parts, func(p Part) bool { return p.IsPatch }) {
		return err
	}
	return attempt.Unknown(fmt.Sprintf("Someone deleted or updated rows of %s while the last inserts were being carried over, and may have missed those. "+
		"Repeat that statement if it was meant for them too (see system.mutations), and then run SYSTEM START VIEW", target))
}
