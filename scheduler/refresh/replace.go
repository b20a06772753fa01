package refresh

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// These replace all rows of a table that EXCHANGE cannot swap.

// replicaPatience is how long an attempt waits for what other replicas have written.
const replicaPatience = 10 * time.Second

// rename swaps the stage in. Its first step does nothing but fail once the stage
// has been taken away, since the steps before a failure stay done.
func (a *attempt) rename(ctx context.Context) error {
	fresh, old := a.swap()
	a.leftovers = append(a.leftovers, fresh, old)
	err := a.decide(ctx, fmt.Sprintf("RENAME TABLE %s TO %s, %s TO %s, %[2]s TO %[3]s",
		a.stage.SQL(), fresh.SQL(), a.Definition.Target().SQL(), old.SQL()), nil)
	if !chsql.IsException(err) {
		return err
	}
	if aside, failure := a.conn.Table(ctx, old); failure != nil || aside.UUID != "" {
		return halfRenamed{err}
	}
	return err
}

// halfRenamed is a refusal after which the old table may be in the staging database.
// Giving up would drop it there.
type halfRenamed struct{ error }

func (e halfRenamed) Unwrap() error { return e.error }

func (a *attempt) swap() (fresh, old chsql.Name) {
	freshTable, oldTable := a.intent.Swap()
	return a.staging(freshTable), a.staging(oldTable)
}

// finishRename tells by the names how far a rename came.
func (a *attempt) finishRename(ctx context.Context) error {
	fresh, old := a.swap()
	found, err := a.conn.UUIDs(ctx, []chsql.Name{fresh, old}, nil)
	switch {
	case err != nil:
		return halfRenamed{err}
	case found[old] == "":
		return again("it was interrupted before it published")
	case found[fresh] == "":
		return nil
	}
	if target, err := a.conn.Table(ctx, a.Definition.Target()); err == nil && target.UUID != "" {
		return again("a table was put at its name by hand")
	}
	if err := a.decide(ctx, "RENAME TABLE "+fresh.SQL()+" TO "+a.Definition.Target().SQL(), nil); err != nil {
		return halfRenamed{chsql.Within("the last step of RENAME, with the old table at "+old.String(), err)}
	}
	return nil
}

// replaceAll gives a Replicated target the stage's partitions, and empties its
// others. The other replicas fetch the parts. A repeat changes nothing.
func (a *attempt) replaceAll(ctx context.Context) error {
	partitions := []string{"all"}
	if !a.isOnePartition() {
		if err := a.catchUp(ctx); err != nil {
			return err
		}
		staged, err := a.partitions(ctx, a.stage)
		if err != nil {
			return err
		}
		old, err := a.partitions(ctx, a.target.Name)
		if err != nil {
			return err
		}
		partitions = slices.Compact(slices.Sorted(slices.Values(append(staged, old...))))
	}
	return a.replacePartitions(ctx, partitions, a.stage)
}

// isOnePartition is false for the old syntax too, which has no ORDER BY and partitions by month.
func (a *attempt) isOnePartition() bool {
	return !strings.Contains(a.target.Create, " PARTITION BY ") && strings.Contains(a.target.Create, " ORDER BY ")
}

// catchUp lets the server's replica of the target stand for all of them.
func (a *attempt) catchUp(ctx context.Context) error {
	if !a.replica {
		return nil
	}
	return a.conn.CatchUp(ctx, a.target.Name, replicaPatience)
}
