package refresh

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
)

// spliceRounds is how often the partitions are rebuilt while others write to them.
const spliceRounds = 3

// splice is the new content of the partitions that a range touches: the result,
// and the target's rows outside the range. It can be built again at any point of
// publishing, with the same outcome.
type splice struct {
	table      view.Name
	partitions []string
	mark       string // of those partitions in the target, when their rows were read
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
	if a.version(view.Name{}, "") != nil {
		kept, uuid, err := a.copyTable(ctx, "version", a.target.Name)
		if err != nil {
			return err
		}
		a.intent.Version = a.version(kept, uuid)
		if err := a.attachAll(ctx, kept, a.target.Name); err != nil {
			return err
		}
	}
	a.splice, err = a.buildSplice(ctx)
	return err
}

// attachAll copies a table's parts as hard links.
func (a *attempt) attachAll(ctx context.Context, to, from view.Name) error {
	return a.do(ctx, a.request("ALTER TABLE "+to.SQL()+" ATTACH PARTITION ALL FROM "+from.SQL(), nil))
}

func (a *attempt) buildSplice(ctx context.Context) (*splice, error) {
	target := a.target.Name
	s := &splice{table: a.stage}
	staged, err := a.partitions(ctx, a.stage)
	if err != nil {
		return nil, err
	}
	// The target's partitions count too, or one that has become empty would stay.
	old := a.request("SELECT DISTINCT _partition_id::String FROM "+target.SQL()+" WHERE "+a.insideRange(), nil)
	defer a.killIfEnded(ctx, old.ID)
	rows, err := a.Conn.Query(ctx, old)
	if err != nil {
		return nil, err
	}
	if s.partitions = slices.Compact(slices.Sorted(slices.Values(append(staged, firstColumn(rows)...)))); len(s.partitions) == 0 {
		return s, nil
	}
	if s.mark, err = a.mark(ctx, s); err != nil {
		return nil, err
	}
	if others, err := a.hasOtherRows(ctx, s); err != nil || !others {
		return s, err
	}
	if s.table, _, err = a.copyTable(ctx, "splice", a.stage); err != nil {
		return nil, err
	}
	if err := a.copyOtherRows(ctx, s); err != nil {
		return nil, err
	}
	// The result goes in last, so that it wins in a ReplacingMergeTree.
	return s, a.attachAll(ctx, s.table, a.stage)
}

func (s *splice) in(column string) string {
	return column + " IN (" + view.List(s.partitions, view.Literal) + ")"
}

// mark changes when somebody writes to the partitions, but not when they merge.
func (a *attempt) mark(ctx context.Context, s *splice) (string, error) {
	return a.value(ctx, "SELECT toString(arraySort(groupArray((partition_id, latest)))) FROM ("+
		"SELECT partition_id, max(greatest(max_block_number, data_version)) AS latest FROM system.parts WHERE active AND rows > 0 AND "+
		upstream.Is("table", a.target.Name)+" AND "+s.in(`replaceRegexpOne(partition_id, '^patch-[0-9a-f]+-', '')`)+" GROUP BY partition_id)")
}

// hasOtherRows reports whether the partitions hold rows outside the range. It
// fails if a row policy hides rows from us, since those would be lost.
func (a *attempt) hasOtherRows(ctx context.Context, s *splice) (bool, error) {
	count := a.request(fmt.Sprintf(
		"SELECT ifNull(countIf(%s) > 0, 0), ifNull(count() >= (SELECT sum(rows) FROM system.parts WHERE active AND %s AND %s), 1) FROM %s WHERE %s",
		a.outsideRange(), upstream.Is("table", a.target.Name), s.in("partition_id"), a.target.Name.SQL(), s.in("_partition_id")),
		map[string]string{"apply_deleted_mask": "0"})
	defer a.killIfEnded(ctx, count.ID)
	for range spliceRounds { // a merge between the two counts can remove rows too
		rows, err := a.Conn.Query(ctx, count)
		if err != nil {
			return false, err
		}
		if rows[0][1] == "1" {
			return rows[0][0] == "1", nil
		}
	}
	return false, view.Errorf(view.AccessDenied, "A row policy hides rows of %s from chrefresh's account %s, "+
		"and replacing a range would lose them", a.target.Name, view.ShortIdentifier(a.Conn.Server().User))
}

func (a *attempt) copyOtherRows(ctx context.Context, s *splice) error {
	columns, err := a.Conn.Columns(ctx, a.stage)
	if err != nil {
		return err
	}
	_, names := upstream.Plain(slices.DeleteFunc(columns, func(c upstream.Column) bool { return c.Default == "ALIAS" || c.Default == "EPHEMERAL" }))
	return a.do(ctx, a.request(
		insertSelect(s.table, names, a.target.Name.SQL()+" WHERE "+s.in("_partition_id")+" AND "+a.outsideRange()),
		map[string]string{
			"insert_allow_materialized_columns": "1", "apply_mutations_on_fly": "1", "max_partitions_per_insert_block": "0",
			"insert_deduplicate": "0", "deduplicate_insert": "disable", "deduplicate_insert_select": "disable",
			// Rows keep their order, which decides between equal keys in some engines.
			"max_threads": "1", "max_insert_threads": "1",
		}))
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
		mark, err := a.mark(ctx, s)
		if err != nil {
			return err
		}
		if mark == s.mark {
			return a.alterPartitions(ctx, a.target.Name, s.partitions, func(id string) string {
				return "REPLACE PARTITION ID " + view.Literal(id) + " FROM " + s.table.SQL()
			})
		}
		a.splice = nil
	}
	return view.Errorf(view.CannotAssignAlter, "Others keep writing to the partitions of %s that the range touches, "+
		"and replacing those would lose their rows", a.target.Name)
}
