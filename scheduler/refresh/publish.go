package refresh

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
)

const (
	// partitionsAtOnce bounds the length of one ALTER.
	partitionsAtOnce = 500
	// movePatience is how long a half-published append insists against the
	// server's refusals, since failing it would add its first half twice.
	movePatience = time.Minute
)

// publish makes the staged rows visible.
func (a *attempt) publish(ctx context.Context) error {
	if err := a.recheckTarget(ctx); err != nil {
		return err
	}
	var moved []string
	var err error
	if a.intent.Method == view.Move {
		if moved, err = a.prepareMove(ctx); err != nil {
			return err
		}
	}
	if a.intent.Method == view.Insert && a.replica { // a refusal now is sure to have added nothing
		if _, err := a.conn.Replica(ctx, a.target.Name); err != nil {
			return err
		}
	}
	if a.stored == nil {
		a.stored = a.owner.Intend(new(a.intent))
	}
	if err := a.stored(ctx); err != nil {
		return err
	}
	switch a.intent.Method {
	case view.Exchange:
		err = a.decide(ctx, "EXCHANGE TABLES "+a.stage.SQL()+" AND "+a.Definition.Target().SQL(), nil)
	case view.Rename:
		err = a.rename(ctx)
	case view.Partitions:
		err = a.replaceAll(ctx)
	case view.Move:
		err = a.move(ctx, moved)
		if chsql.IsException(err) && a.movedSome(ctx, moved) {
			return a.complete(ctx)
		}
	case view.Insert:
		err = a.insert(ctx)
	case view.Splice:
		err = a.replaceRange(ctx)
	}
	if err == nil || chsql.IsException(err) && !a.mustRepeat(err) {
		return err
	}
	return a.complete(ctx)
}

// mustRepeat reports whether a refusal may have left a part done that must not stay so:
// an append that another attempt would add again, or a table without its name.
func (a *attempt) mustRepeat(err error) bool {
	return a.intent.Method == view.Insert && upstream.MayHaveReplicated(err) || errors.As(err, new(halfRenamed))
}

// complete deals with a stored intent of which any part may have been carried out.
func (a *attempt) complete(ctx context.Context) error {
	giveUp := time.Now().Add(movePatience)
	for {
		err := a.rollForward(ctx)
		_, untouched := err.(again) //nolint:errorlint // never wrapped
		insist := a.intent.Method == view.Move && time.Now().Before(giveUp) && !chsql.HasCode(err, chsql.UnknownTable, chsql.TableAlreadyExists)
		if err == nil || untouched || chsql.IsException(err) && !insist && !a.mustRepeat(err) {
			return err
		}
		if chsql.IsException(err) {
			if refusal := a.inUsersTerms(chsql.AsError(err)).Error(); refusal != a.intent.Refusal {
				a.intent.Refusal = refusal
				a.owner.Intend(new(a.intent))
			}
			_ = upstream.Pause(ctx, 400*time.Millisecond)
		}
		if err := a.awaitServer(ctx); err != nil {
			return err
		}
	}
}

func (a *attempt) rollForward(ctx context.Context) (err error) {
	if a.intent.Method == view.Rename {
		return a.finishRename(ctx)
	}
	stage, err := a.conn.Table(ctx, a.stage)
	switch {
	case err != nil:
		return err
	case a.intent.Method == view.Exchange && stage.UUID != "" && stage.UUID != a.intent.UUID:
		return nil
	case a.intent.Method == view.Exchange: // never repeated: a second exchange would undo the first
		return again("it was interrupted before it published")
	case stage.UUID == "":
		return again("its staged rows are gone")
	}
	if a.target, err = a.findTarget(ctx); err != nil {
		return err
	}
	switch a.intent.Method {
	case view.Move:
		return a.moveRest(ctx)
	case view.Insert:
		return a.insertAgain(ctx)
	case view.Partitions:
		return a.replaceAll(ctx)
	}
	if err := a.mendSplice(ctx); err != nil {
		return err
	}
	a.splice = nil
	return a.replaceRange(ctx)
}

// moveRest empties the stage into the target. What is left in it is what is left to do.
func (a *attempt) moveRest(ctx context.Context) error {
	if err := a.mendMove(ctx); err != nil {
		return err
	}
	partitions, err := a.partitions(ctx, a.stage)
	if err != nil {
		return err
	}
	return a.move(ctx, partitions)
}

func (a *attempt) move(ctx context.Context, partitions []string) error {
	return a.alterPartitions(ctx, a.stage, partitions, func(id string) string {
		return "MOVE PARTITION ID " + chsql.Literal(id) + " TO TABLE " + a.Definition.Target().SQL()
	})
}

// movedSome reports whether a move that failed may have published a part.
func (a *attempt) movedSome(ctx context.Context, partitions []string) bool {
	left, err := a.partitions(ctx, a.stage)
	return err != nil || len(left) < len(partitions)
}

func (a *attempt) alterPartitions(ctx context.Context, table chsql.Name, partitions []string, action func(id string) string) error {
	settings := map[string]string{"allow_replace_partition_from_empty_source": "1", "max_partition_size_to_drop": "0"}
	for chunk := range slices.Chunk(partitions, partitionsAtOnce) {
		if err := a.decide(ctx, "ALTER TABLE "+table.SQL()+" "+chsql.List(chunk, action), settings); err != nil {
			return err
		}
	}
	return nil
}
