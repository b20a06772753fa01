package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
)

// After a swap, the table that is set aside may have got more from others. Inserts are carried
// over. Anything else is kept by swapping back, and carrying over what the twin got meanwhile.
// The names of the tables tell how far that has come, so it can be done again at any point.

// These follow the twin's name in that of the rows to carry over: from the old table, and from the twin.
const (
	lateSuffix = "_late"
	backSuffix = "_back"
)

// errChanged says that more has happened to a table than inserts.
var errChanged = errors.New("others have changed the view's table")

// beyond gives the parts of a table that its base lacks.
func beyond(parts, base Parts) (Parts, error) {
	shared, late := parts.live().split(base.live())
	if len(shared) < len(base.live()) || parts.isPatched() {
		return nil, errChanged
	}
	return late, nil
}

// beyondBlock is beyond for a twin, all of whose own parts have numbers up to the block.
func beyondBlock(parts Parts, block int64) (Parts, error) {
	mixed := slices.ContainsFunc(parts.live(), func(p Part) bool {
		return p.First <= block && p.Last > block || p.Version != p.First && p.Version > block
	})
	if mixed || parts.isPatched() {
		return nil, errChanged
	}
	return parts.live().after(block), nil
}

type settling struct {
	*attempt.Work
	intent    view.Intent
	aside     chsql.Name
	restarted bool // the server, since the twin was made
}

func settle(ctx context.Context, w *attempt.Work, intent view.Intent, base Parts, restarted bool) error {
	return unsettled(w, intent, settling{w, intent, w.Own(intent.Twin), restarted}.settle(ctx, base))
}

// unsettled keeps the table that is set aside from being dropped.
func unsettled(w *attempt.Work, intent view.Intent, err error) error {
	remedy := fmt.Sprintf("Until the next attempt, %s has what others wrote to %s: bring over what is missing, and then run SYSTEM START VIEW",
		w.Own(intent.Twin), w.Plan.Definition.Target())
	switch {
	case errors.Is(err, errChanged):
		return attempt.Unknown("The view's table was changed both just before and after it was swapped, in ways that cannot be joined. " + remedy)
	case chsql.IsException(err):
		return attempt.Unfinished{Cause: err, Remedy: remedy}
	}
	return err
}

func (s settling) settle(ctx context.Context, base Parts) error {
	aside, err := s.Conn.Table(ctx, s.aside)
	if err == nil && aside.UUID == "" {
		if err = reattach(ctx, s.Work, s.aside); err == nil {
			aside, err = s.Conn.Table(ctx, s.aside)
		}
	}
	if err != nil {
		return err
	}
	if aside.UUID != s.intent.Target {
		if aside.UUID == s.intent.Replaces {
			if err := s.carry(ctx, lateSuffix, s.intent.Mark.After.Block, func() (Parts, error) { return s.lateInOld(ctx, base) }); err == nil {
				return s.checkOrder(ctx)
			} else if !errors.Is(err, errChanged) {
				return err
			}
		}
		if err := s.swapBack(ctx, aside); err != nil {
			return err
		}
	}
	if err := switchMerges(ctx, s.Work, "START"); err != nil {
		return err
	}
	err = s.carry(ctx, backSuffix, s.intent.Mark.Before.Block, func() (Parts, error) {
		if err := awaitWriters(ctx, s.Work, s.aside); err != nil {
			return nil, err
		}
		_, late, err := s.lookAtTwin(ctx, s.aside)
		return late, err
	})
	return cmp.Or(err, attempt.RunAgain("it was interrupted, or others changed the view's table, as it published"))
}

// swapBack does nothing if what the twin has got could not be carried over either.
func (s settling) swapBack(ctx context.Context, old upstream.Table) error {
	target, err := s.Conn.Table(ctx, s.Plan.Definition.Target())
	if err != nil || target.UUID != s.intent.Target {
		return cmp.Or(err, errChanged)
	}
	parts, late, err := s.lookAtTwin(ctx, target.Name)
	if err != nil {
		return err
	}
	if s.Plan.Target.Shape().KeepsRows() && parts.Tally().Rows-late.Tally().Rows != s.intent.Mark.After.Rows {
		return errChanged
	}
	if old.UUID == s.intent.Replaces { // it gets its merges back
		action := "RESET SETTING " + noMerges
		if own := (attempt.Target{Table: target}).Shape().Setting(noMerges); own != "" {
			action = "MODIFY SETTING " + noMerges + " = " + chsql.Literal(own)
		}
		if err := s.Conn.Exec(ctx, "ALTER TABLE "+s.aside.SQL()+" "+action); err != nil {
			return err
		}
	}
	return exchangeWith(ctx, s.Work, s.aside)
}

// carry moves the rows of some parts into the target, by a table that gets its name once it has them all.
// They come after the target's block.
func (s settling) carry(ctx context.Context, suffix string, block int64, find func() (Parts, error)) error {
	ready := chsql.Name{Database: s.aside.Database, Table: s.aside.Table + suffix}
	if !slices.Contains(s.Trail.Tables, ready) { // recovery has listed all that are there
		late, err := find()
		if err != nil || len(late) == 0 {
			return err
		}
		rows, model := s.Scratch("late"), s.Plan.Stage
		if suffix == backSuffix && s.Plan.Reshapes {
			model = s.Own(s.aside.Table + baseSuffix)
		}
		if err := copyRowsLike(ctx, s.Work, rows, model, s.aside, "_part IN ("+chsql.List(late.names(), chsql.Literal)+")"); err != nil {
			return err
		}
		if err := s.Protect(ctx, ready); err != nil {
			return err
		}
		if err := s.Decide(ctx, s.Request("RENAME TABLE "+rows.SQL()+" TO "+ready.SQL(), nil)); err != nil {
			return err
		}
	}
	return moveRest(ctx, s.Work, s.Own(ready.Table), block, nil)
}
