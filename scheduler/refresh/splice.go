package refresh

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
)

// spliceRounds is how often the partitions are rebuilt while others write to them.
const spliceRounds = 3

// splice is the new content of the partitions that a range touches: the result,
// and the target's rows outside the range. It can be built again at any point of
// publishing, with the same outcome.
type splice struct {
	table      chsql.Name
	partitions []string
	marks      marks // of the target before its rows were read; nil if none can lie outside the range
}

// prepareSplice does the slow part before publishing, where it can be aborted.
func (a *attempt) prepareSplice(ctx context.Context) (err error) {
	if a.intent.Method != view.Splice {
		return nil
	}
	if err = a.patched(ctx, a.keepVersion); err == nil {
		err = a.patched(ctx, a.buildSplice)
	}
	if chsql.IsException(err) { // parts do not fit the stage if the target was altered
		if changed := a.recheckTarget(ctx); errors.As(changed, new(again)) {
			return changed
		}
	}
	return err
}

func (a *attempt) buildSplice(ctx context.Context) (err error) {
	if days := a.dailyPartitions(); days != nil {
		a.splice = &splice{table: a.stage, partitions: days}
		return nil
	}
	if a.staged == nil { // the attempt is recovered
		if a.staged, err = a.partitions(ctx, a.stage); err != nil {
			return err
		}
	}
	s := &splice{table: a.stage}
	a.splice = s
	if err := a.catchUp(ctx); err != nil {
		return err
	}
	if s.marks, err = readMarks(ctx, a.conn, a.target.Name); err != nil {
		return err
	}
	if a.stored == nil { // the intent is yet to be stored
		a.intent.Block = s.marks.lastBlock()
	}
	inside, err := a.findRange(ctx, s.marks)
	if err != nil {
		return err
	}
	// The target's partitions count too, or one that has become empty would stay.
	s.partitions = slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(a.staged), maps.Keys(inside)))))
	mixed := slices.DeleteFunc(slices.Clone(s.partitions), func(id string) bool { return inside[id] >= s.marks[id].rows })
	if len(mixed) == 0 {
		return nil
	}
	if err := a.awaitMutations(ctx, s.partitions); err != nil {
		return err
	}
	if s.table, err = a.copyOtherRows(ctx, mixed); err != nil {
		return err
	}
	if err := a.stopMerges(ctx, s.table); err != nil {
		return err
	}
	// The result goes in last, so that it wins in a ReplacingMergeTree.
	return a.attach(ctx, s.table, a.stage, a.staged)
}

// copyOtherRows makes a table of the partitions' rows outside the range.
func (a *attempt) copyOtherRows(ctx context.Context, partitions []string) (table chsql.Name, err error) {
	old, err := a.snapshot(ctx, partitions)
	if err != nil {
		return table, err
	}
	columns, err := a.conn.Columns(ctx, a.stage)
	if err != nil {
		return table, err
	}
	// Recovery finds it by its name.
	table = a.staging(a.stage.Table + spliceInfix + strconv.FormatInt(time.Now().UnixNano(), 10))
	a.leftovers = append(a.leftovers, table)
	if _, err = a.createCopy(ctx, table, a.stage, ""); err != nil {
		return table, err
	}
	materialized := slices.ContainsFunc(columns, func(c upstream.Column) bool { return c.Default == "MATERIALIZED" })
	_, names := upstream.Plain(slices.DeleteFunc(columns, func(c upstream.Column) bool { return c.Default == "ALIAS" || c.Default == "EPHEMERAL" }))
	r := a.insertRequest(insertSelect(table, names, old.SQL()+" WHERE "+a.outsideRange()), map[string]string{
		"insert_allow_materialized_columns": "1", "max_partitions_per_insert_block": "0", "max_threads": "1", "max_insert_threads": "1",
	})
	if a.shape.Local().Engine != "MergeTree" { // the order of rows decides between equal keys
		r.Needs = append(r.Needs, upstream.NeedOneReader, upstream.NeedOneWriter)
	}
	if materialized {
		r.Needs = append(r.Needs, upstream.NeedMaterialized)
	}
	return table, a.do(ctx, r)
}

// isCurrent reports whether the partitions are as they were when they were read.
func (a *attempt) isCurrent(ctx context.Context, s *splice) (bool, error) {
	if s.marks == nil {
		return true, nil
	}
	if err := a.catchUp(ctx); err != nil {
		return false, err
	}
	// Mutations go first: one that ends between the two looks shows in the marks.
	if s.table != a.stage {
		if busy, err := mutating(ctx, a.conn, a.target.Name, s.partitions...); err != nil || busy {
			return false, err
		}
	}
	now, err := readMarks(ctx, a.conn, a.target.Name, s.partitions...)
	return !slices.ContainsFunc(s.partitions, func(id string) bool { return now[id] != s.marks[id] }), err
}

// replaceRange publishes the splice, once it holds all that others have written.
func (a *attempt) replaceRange(ctx context.Context) error {
	for range spliceRounds {
		if a.splice == nil {
			if err := a.patched(ctx, a.buildSplice); err != nil {
				return err
			}
		}
		s := a.splice
		if len(s.partitions) == 0 {
			return nil
		}
		current, err := a.isCurrent(ctx, s)
		if err != nil {
			return err
		}
		if current {
			return a.replacePartitions(ctx, s.partitions, s.table)
		}
		a.splice = nil
	}
	return chsql.Errorf(chsql.CannotAssignAlter, "Others keep writing to the partitions of %s that the range touches, "+
		"and replacing those would lose their rows", a.target.Name)
}

func (a *attempt) replacePartitions(ctx context.Context, partitions []string, from chsql.Name) error {
	return a.alterPartitions(ctx, a.target.Name, partitions, func(id string) string {
		action := "REPLACE PARTITION ID " + chsql.Literal(id) + " FROM " + from.SQL()
		if !a.replica && id == partitions[len(partitions)-1] {
			action += a.conn.Dialect().AfterReplace()
		}
		return action
	})
}
