package publish

import (
	"context"
	"fmt"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
)

// An append is never repeated in doubt. These are its ways out.

// errRestarted is for an append that has added nothing. Its stage or its table may have lost
// parts, and the next attempt looks at the table before its new parts take those numbers.
var errRestarted = attempt.RunAgain("the server restarted before it published")

// howToGoOn is for an append of which any part may have been added.
func howToGoOn(p attempt.Plan) string {
	where := p.Definition.Target().String()
	if p.Target.Feeds {
		where += " and the views that it feeds"
	}
	if p.Definition.Body.Incremental {
		return fmt.Sprintf("Delete the rows of the range from %s to %s UTC from %s, and then run SYSTEM START VIEW, which appends it again",
			p.Range.From.Format(time.DateTime), p.Range.To.Format(time.DateTime), where)
	}
	return fmt.Sprintf("See that %s have the rows of the slot %s UTC once, and then run SYSTEM START VIEW: that slot does not run again",
		where, p.State.Attempt.Slot.Format(time.DateTime))
}

// Halfway is for a refusal after which some shards have published, and others not.
func Halfway(p attempt.Plan, err error) error {
	if p.Definition.Overwrites() {
		return attempt.Unfinished{Cause: err, Remedy: "The next attempt replaces all of it", Harmless: true}
	}
	return attempt.Unfinished{Cause: err, Remedy: howToGoOn(p)}
}

// InDoubt stops an append.
func InDoubt(p attempt.Plan, cause string) error {
	return attempt.Unknown("It is unknown which rows were appended, since " + cause + ". " + howToGoOn(p))
}

// unlessSure keeps a refusal during an append's recovery from passing for a failure, which would be retried.
func unlessSure(p attempt.Plan, err error, remedy string) error {
	switch {
	case isTargetGone(err):
		return InDoubt(p, "the view's table was away when chrefresh came to look")
	case upstream.MayHaveReplicated(err):
		return unlessReplicated(err)
	case chsql.IsException(err):
		return attempt.Unfinished{Cause: chsql.AsError(err), Remedy: remedy}
	}
	return err
}

// judgeByMark is for an append whose stage is gone. So it has ended, and the store has lost how.
func judgeByMark(ctx context.Context, w *attempt.Work) (err error) {
	p := w.Plan
	if p.Target, err = w.FindTarget(ctx); err != nil {
		return err
	}
	switch now, err := Count(ctx, w); {
	case err != nil:
		return err
	case p.Mark.Boot == "" || p.Target.Feeds:
	case now == p.Mark.Before:
		return errStageGone
	case now.Rows == p.Mark.After.Rows && now.Block >= p.Mark.After.Block:
		return nil
	}
	return InDoubt(p, "the store has lost its last writes, or the staged rows were dropped")
}
