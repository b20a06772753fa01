package refresh

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
)

const (
	// spliceRounds is how often the partitions are rebuilt while others write to them.
	spliceRounds = 3
	// mutationPatience is how long a splice waits for mutations of its partitions.
	mutationPatience = 10 * time.Second
)

// splice is the new content of the partitions that a range touches: the result,
// and the target's rows outside the range. It can be built again at any point of
// publishing, with the same outcome.
type splice struct {
	table      view.Name
	partitions []string
	marks      marks // of the target, from before its rows were read
}

func (a *attempt) insideRange() string {
	column, r := view.Identifier(a.Definition.Refresh.Settings.RangeColumn), a.intent.Range
	if !a.Definition.Body.RangeOfDays {
		return fmt.Sprintf("%s >= toDateTime(%d) AND %[1]s < toDateTime(%[3]d)", column, r.From.Unix(), r.To.Unix())
	}
	zone, _ := a.Definition.Refresh.Location() // checked at CREATE
	day := func(t time.Time) string { return max("1970-01-01", t.In(zone).Format(time.DateOnly)) }
	return fmt.Sprintf("%s >= '%s' AND %[1]s <= '%[3]s'", column, day(r.From), day(r.To.Add(-time.Second)))
}

func (a *attempt) outsideRange() string {
	return fmt.Sprintf("(NOT (%s) OR %s IS NULL)", a.insideRange(), view.Identifier(a.Definition.Refresh.Settings.RangeColumn))
}

// prepareSplice does the slow part before publishing, where it can be aborted.
func (a *attempt) prepareSplice(ctx context.Context) (err error) {
	if a.intent.Method != view.Splice {
		return nil
	}
	if err = a.keepVersion(ctx); err == nil {
		a.splice, err = a.buildSplice(ctx)
	}
	if view.IsException(err) { // parts do not fit the stage if the target was altered
		if changed := a.recheckTarget(ctx); errors.As(changed, new(again)) {
			return changed
		}
	}
	return err
}

// keepVersion copies the whole target as hard links, if results are kept.
func (a *attempt) keepVersion(ctx context.Context) error {
	if a.version(view.Name{}, "") == nil {
		return nil
	}
	kept, uuid, err := a.copyTable(ctx, "version", a.stage)
	if err != nil {
		return err
	}
	a.intent.Version = a.version(kept, uuid)
	return a.attachAll(ctx, kept, a.target.Name)
}

func (a *attempt) attachAll(ctx context.Context, to, from view.Name) error {
	return a.do(ctx, a.request("ALTER TABLE "+to.SQL()+" ATTACH PARTITION ALL FROM "+from.SQL(), nil))
}

func (a *attempt) buildSplice(ctx context.Context) (_ *splice, err error) {
	if a.staged == nil { // the attempt is recovered
		if a.staged, err = a.partitions(ctx, a.stage); err != nil {
			return nil, err
		}
	}
	s := &splice{table: a.stage}
	if s.marks, err = readMarks(ctx, a.Conn, a.target.Name); err != nil {
		return nil, err
	}
	inside, err := a.findRange(ctx, s.marks)
	if err != nil {
		return nil, err
	}
	// The target's partitions count too, or one that has become empty would stay.
	s.partitions = slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(a.staged), maps.Keys(inside)))))
	mixed := slices.DeleteFunc(slices.Clone(s.partitions), func(id string) bool { return inside[id] >= s.marks[id].rows })
	if len(mixed) == 0 {
		return s, nil
	}
	if err := a.awaitMutations(ctx, mixed); err != nil {
		return nil, err
	}
	if s.table, err = a.copyOtherRows(ctx, mixed); err != nil {
		return nil, err
	}
	// The result goes in last, so that it wins in a ReplacingMergeTree.
	return s, a.attachAll(ctx, s.table, a.stage)
}

// findRange counts the target's rows in the range, by partition.
func (a *attempt) findRange(ctx context.Context, all marks) (map[string]uint64, error) {
	inside, visible, err := a.countRows(ctx, a.target.Name)
	if view.IsException(err) && !a.Trust.Trusts(a.Definition.Body.Definer) {
		// Its owner may just have given it a column that quotes, as it fails, what only we may read.
		err = view.Errorf(view.AsError(err).Code, "Cannot read range_column in %s", a.target.Name)
	}
	if err != nil || visible >= all.rows() {
		return inside, err
	}
	// A row policy hides rows from us, in any partition.
	whole, err := a.snapshot(ctx, slices.Sorted(maps.Keys(all)))
	if err != nil {
		return nil, err
	}
	inside, _, err = a.countRows(ctx, whole)
	return inside, err
}

// countRows counts as system.parts does: with the rows that DELETE has masked.
func (a *attempt) countRows(ctx context.Context, table view.Name) (inside map[string]uint64, all uint64, err error) {
	rows, err := a.rows(ctx, fmt.Sprintf(
		"SELECT _partition_id::String, count() FROM %s WHERE %s GROUP BY _partition_id UNION ALL SELECT '', count() FROM %[1]s",
		table.SQL(), a.insideRange()), map[string]string{"apply_deleted_mask": "0", "apply_patch_parts": "0"})
	inside = map[string]uint64{}
	for _, row := range rows {
		inside[row[0]], _ = strconv.ParseUint(row[1], 10, 64)
	}
	all = inside[""]
	delete(inside, "")
	return inside, all, err
}

// snapshot links partitions of the target into a table of ours. No row policy
// holds there, and nobody can alter what reading it evaluates.
func (a *attempt) snapshot(ctx context.Context, partitions []string) (view.Name, error) {
	table, _, err := a.copyTable(ctx, "snapshot", a.stage)
	for chunk := range slices.Chunk(partitions, partitionsAtOnce) {
		if err != nil {
			break
		}
		err = a.do(ctx, a.request("ALTER TABLE "+table.SQL()+" "+view.List(chunk, func(id string) string {
			return "ATTACH PARTITION ID " + view.Literal(id) + " FROM " + a.target.Name.SQL()
		}), nil))
	}
	return table, err
}

// copyOtherRows makes a table of the partitions' rows outside the range.
func (a *attempt) copyOtherRows(ctx context.Context, partitions []string) (table view.Name, err error) {
	old, err := a.snapshot(ctx, partitions)
	if err != nil {
		return table, err
	}
	columns, err := a.Conn.Columns(ctx, a.stage)
	if err != nil {
		return table, err
	}
	if table, _, err = a.copyTable(ctx, "splice", a.stage); err != nil {
		return table, err
	}
	_, names := upstream.Plain(slices.DeleteFunc(columns, func(c upstream.Column) bool { return c.Default == "ALIAS" || c.Default == "EPHEMERAL" }))
	return table, a.do(ctx, a.request(insertSelect(table, names, old.SQL()+" WHERE "+a.outsideRange()), map[string]string{
		"insert_allow_materialized_columns": "1", "max_partitions_per_insert_block": "0",
		"insert_deduplicate": "0", "deduplicate_insert": "disable", "deduplicate_insert_select": "disable",
		// Rows keep their order, which decides between equal keys in some engines.
		"max_threads": "1", "max_insert_threads": "1",
	}))
}

// awaitMutations waits for those that a copy of the partitions would escape.
func (a *attempt) awaitMutations(ctx context.Context, partitions []string) error {
	for giveUp := time.Now().Add(mutationPatience); time.Now().Before(giveUp); {
		if busy, err := mutating(ctx, a.Conn, a.target.Name, partitions...); err != nil || !busy {
			return err
		}
		if err := upstream.Pause(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
	return view.Errorf(view.CannotAssignAlter, "A mutation of %s has yet to reach the partitions that the range touches, "+
		"and replacing those would undo it: see system.mutations", a.target.Name)
}

// isCurrent reports whether the partitions are as they were when they were read.
func (a *attempt) isCurrent(ctx context.Context, s *splice) (bool, error) {
	// Mutations go first: one that ends between the two looks shows in the marks.
	if s.table != a.stage {
		if busy, err := mutating(ctx, a.Conn, a.target.Name, s.partitions...); err != nil || busy {
			return false, err
		}
	}
	now, err := readMarks(ctx, a.Conn, a.target.Name, s.partitions...)
	return !slices.ContainsFunc(s.partitions, func(id string) bool { return now[id] != s.marks[id] }), err
}

// replaceRange publishes the splice, once it holds all that others have written.
func (a *attempt) replaceRange(ctx context.Context) (err error) {
	for range spliceRounds {
		if a.splice == nil {
			if a.splice, err = a.buildSplice(ctx); err != nil {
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
			return a.alterPartitions(ctx, a.target.Name, s.partitions, func(id string) string {
				return "REPLACE PARTITION ID " + view.Literal(id) + " FROM " + s.table.SQL()
			})
		}
		a.splice = nil
	}
	return view.Errorf(view.CannotAssignAlter, "Others keep writing to the partitions of %s that the range touches, "+
		"and replacing those would lose their rows", a.target.Name)
}
