package refresh

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
)

const (
	// mutationPatience is how long a copy of partitions waits for their mutations.
	mutationPatience = 10 * time.Second
	// unappliedPatches is the server's code SUPPORT_IS_DISABLED.
	unappliedPatches chsql.Code = 344
)

// snapshot links partitions of the target into a table of ours. No row policy
// holds there, and nobody can alter what reading it evaluates.
func (a *attempt) snapshot(ctx context.Context, partitions []string) (chsql.Name, error) {
	table, _, err := a.copyTable(ctx, "snapshot", a.stage)
	if err == nil {
		err = a.attach(ctx, table, a.target.Name, partitions)
	}
	return table, err
}

func (a *attempt) attach(ctx context.Context, to, from chsql.Name, partitions []string) error {
	for chunk := range slices.Chunk(partitions, partitionsAtOnce) {
		err := a.do(ctx, a.request("ALTER TABLE "+to.SQL()+" "+chsql.List(chunk, func(id string) string {
			return "ATTACH PARTITION ID " + chsql.Literal(id) + " FROM " + from.SQL()
		}), nil))
		if err != nil {
			return err
		}
	}
	return nil
}

// keepVersion copies the whole target as hard links, if results are kept.
func (a *attempt) keepVersion(ctx context.Context) error {
	if a.version(chsql.Name{}, "") == nil {
		return nil
	}
	kept, uuid, err := a.copyTable(ctx, "version", a.stage)
	if err != nil {
		return err
	}
	a.intent.Version = a.version(kept, uuid)
	partitions, err := a.partitions(ctx, a.target.Name)
	if err != nil {
		return err
	}
	return a.attach(ctx, kept, a.target.Name, partitions)
}

// patched runs a step that links the target's parts, which the server refuses
// while lightweight updates are not applied to them.
func (a *attempt) patched(ctx context.Context, step func(context.Context) error) error {
	refusal := step(ctx)
	if !chsql.HasCode(refusal, unappliedPatches) {
		return refusal
	}
	all, err := readMarks(ctx, a.conn, a.target.Name)
	maps.DeleteFunc(all, func(_ string, m mark) bool { return !m.patched })
	if err != nil || len(all) == 0 {
		return cmp.Or(err, refusal)
	}
	// Any mutation applies them. APPLY PATCHES would need one more grant.
	partitions := slices.Sorted(maps.Keys(all))
	err = a.do(ctx, a.request("ALTER TABLE "+a.target.Name.SQL()+" "+chsql.List(partitions, func(id string) string {
		return "(DELETE IN PARTITION ID " + chsql.Literal(id) + " WHERE 0)"
	}), map[string]string{"mutations_sync": "0"}))
	if err = cmp.Or(err, a.awaitMutations(ctx, partitions)); err != nil {
		return err
	}
	return step(ctx)
}

// awaitMutations waits for those that a copy of the partitions would escape.
func (a *attempt) awaitMutations(ctx context.Context, partitions []string) error {
	for giveUp := time.Now().Add(mutationPatience); time.Now().Before(giveUp); {
		if busy, err := mutating(ctx, a.conn, a.target.Name, partitions...); err != nil || !busy {
			return err
		}
		if err := upstream.Pause(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
	return chsql.Errorf(chsql.CannotAssignAlter, "A mutation of %s has yet to reach the partitions that the range touches, "+
		"and replacing those would undo it: see system.mutations", a.target.Name)
}
