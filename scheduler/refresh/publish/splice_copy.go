package publish

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
	"github.com/chrefresh/chrefresh/scheduler/refresh/changes"
)

const (
	// spliceInfix follows the stage's name in those of its contents, by which recovery finds them.
	spliceInfix = "_splice_"
	// mutationTimeout is how long a copy of partitions waits for their mutations.
	mutationTimeout = 10 * time.Second
	// unappliedPatches is the server's code SUPPORT_IS_DISABLED.
	unappliedPatches chsql.Code = 344
)

// uniqueName is for a table that recovery finds by the stage's name and an infix.
func uniqueName(w *attempt.Work, infix string) chsql.Name {
	return w.Own(w.Plan.Stage.Table + infix + strconv.FormatInt(time.Now().UnixNano(), 10))
}

// copyRows makes a table of some rows of one of ours. They may be the only copy, so they are synced to disk.
func copyRows(ctx context.Context, w *attempt.Work, table, from chsql.Name, condition string) error {
	return copyRowsLike(ctx, w, table, w.Plan.Stage, from, condition)
}

func copyRowsLike(ctx context.Context, w *attempt.Work, table, model, from chsql.Name, condition string) error {
	if _, err := w.Copy(ctx, table, model, ""); err != nil {
		return err
	}
	if err := keepParts(ctx, w, table, "fsync_after_insert = 1"); err != nil {
		return err
	}
	return insertRows(ctx, w, table, from, condition)
}

func insertRows(ctx context.Context, w *attempt.Work, table, from chsql.Name, condition string) error {
	p := w.Plan
	columns, err := w.Conn.Columns(ctx, table)
	if err == nil && p.Reshapes {
		columns, err = sharedColumns(ctx, w, columns, from, condition)
	}
	if err != nil {
		return err
	}
	materialized := slices.ContainsFunc(columns, func(c upstream.Column) bool { return c.Default == "MATERIALIZED" })
	_, names := upstream.Plain(slices.DeleteFunc(columns, func(c upstream.Column) bool { return c.Default == "ALIAS" || c.Default == "EPHEMERAL" }))
	r := w.Insert(table, names, from.SQL()+" WHERE "+condition, map[string]string{
		"insert_allow_materialized_columns": "1", "max_partitions_per_insert_block": "0", "max_threads": "1", "max_insert_threads": "1",
	})
	maps.Copy(r.Settings, anyParts())
	if p.Target.Shape().Local().Engine != "MergeTree" || p.Reshapes && p.Shape.Engine != "MergeTree" { // the order of rows decides between equal keys
		r.Needs = append(r.Needs, upstream.NeedOneReader, upstream.NeedOneWriter)
	}
	if materialized {
		r.Needs = append(r.Needs, upstream.NeedMaterialized)
	}
	return w.Do(ctx, r)
}

// snapshot links partitions of the target into a table of ours. No row policy
// holds there, and nobody can alter what reading it evaluates.
func snapshot(ctx context.Context, w *attempt.Work, partitions []string) (chsql.Name, error) {
	table := w.Scratch("snapshot")
	if _, err := w.Copy(ctx, table, w.Plan.Stage, ""); err != nil {
		return table, err
	}
	return table, attach(ctx, w, table, w.Plan.Definition.Target(), partitions)
}

func attach(ctx context.Context, w *attempt.Work, to, from chsql.Name, partitions []string) error {
	for chunk := range slices.Chunk(partitions, partitionsAtOnce) {
		err := w.Do(ctx, w.Request("ALTER TABLE "+to.SQL()+" "+chsql.List(chunk, func(id string) string {
			return "ATTACH PARTITION ID " + chsql.Literal(id) + " FROM " + from.SQL()
		}), nil))
		if err != nil {
			return err
		}
	}
	return nil
}

// patched runs a step that links the target's parts, which the server refuses
// while lightweight updates are not applied to them. So the step may run twice, and must not add to what it did the first time.
func patched(ctx context.Context, w *attempt.Work, step func(context.Context, *attempt.Work) error) error {
	if refusal := step(ctx, w); !chsql.HasCode(refusal, unappliedPatches) {
		return refusal
	}
	if err := applyPatches(ctx, w); err != nil {
		return err
	}
	return step(ctx, w)
}

func applyPatches(ctx context.Context, w *attempt.Work) error {
	target := w.Plan.Definition.Target()
	all, err := changes.ReadPartitions(ctx, w.Conn, target)
	maps.DeleteFunc(all, func(_ string, p changes.Partition) bool { return !p.Patched })
	if len(all) == 0 {
		return err
	}
	// Any mutation applies them. APPLY PATCHES would need one more grant.
	partitions := slices.Sorted(maps.Keys(all))
	err = w.Do(ctx, w.Request("ALTER TABLE "+target.SQL()+" "+chsql.List(partitions, func(id string) string {
		return "(DELETE IN PARTITION ID " + chsql.Literal(id) + " WHERE 0)"
	}), map[string]string{"mutations_sync": "0", "distributed_ddl_task_timeout": "0"}))
	if err != nil {
		return err
	}
	return awaitMutations(ctx, w, partitions)
}

// awaitMutations waits for those that a copy of the partitions, or without any of the table, would escape.
func awaitMutations(ctx context.Context, w *attempt.Work, partitions []string) error {
	target := w.Plan.Definition.Target()
	err := loop.Until(ctx, loop.Pace{First: 50 * time.Millisecond, Limit: mutationTimeout}, func() (bool, error) {
		busy, err := changes.Mutating(ctx, w.Conn, target, partitions...)
		return !busy, err
	})
	if !errors.Is(err, loop.ErrGaveUp) {
		return err
	}
	return chsql.Errorf(chsql.CannotAssignAlter, "A mutation of %s has yet to finish, "+
		"and publishing the range would undo it: see system.mutations", target)
}
