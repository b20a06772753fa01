package publish

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
)

// MOVE and REPLACE PARTITION are atomic for readers, but not on disk. They first
// link the new parts into the target, and then remove the old ones. A server that
// is killed in between comes back with both: the statement is torn. Recovery knows
// the linked parts by their hashes, or once they have merged by their rows.

// noMerges is the setting of a table by which it keeps its parts, also through a restart.
const noMerges = "max_bytes_to_merge_at_max_space_in_pool"

// hasRestarted reports whether the server may have started since the attempt did.
func hasRestarted(ctx context.Context, w *attempt.Work) (bool, error) {
	if boot := w.Plan.Mark.Boot; boot != "" {
		now, err := w.Store.Boot(ctx, w.Conn)
		return now != boot, err
	}
	const rounding = 2
	age := int64(time.Since(w.Plan.State.Attempt.Started).Seconds()) + rounding
	return attempt.One[bool](ctx, w, w.Request(fmt.Sprintf("SELECT uptime() <= %d", age), nil))
}

// linkedParts gives those of a table's parts that the target has too, among its parts after
// a block. before has the rows that the target's partitions had then, if those are known.
func linkedParts(ctx context.Context, w *attempt.Work, table chsql.Name, block int64, before map[string]int64) (Parts, error) {
	ours, err := ListParts(ctx, w, table)
	if err != nil || len(ours.live()) == 0 {
		return nil, err
	}
	all, err := ListParts(ctx, w, w.Plan.Definition.Target())
	if err != nil {
		return nil, err
	}
	unmerged := all.after(block).where(func(p Part) bool { return !p.IsRewritten() })
	linked, others := ours.live().split(unmerged)
	if int64(len(unmerged)) == all.Tally().Block-block { // every part that came is still listed
		return linked, nil
	}
	for _, id := range others.partitions() {
		newer := all.in(id).live().after(block)
		if !slices.ContainsFunc(newer, Part.IsRewritten) {
			continue
		}
		found, err := findRows(ctx, w, table, others.in(id))
		if err != nil {
			return nil, err
		}
		linked = append(linked, found...)
		had, known := before[id]
		if grown := all.rows()[id] - had; !w.Plan.Target.Shape().KeepsRows() || len(found) > 0 && (!known || grown != linked.in(id).Tally().Rows) {
			return nil, attempt.Unknown(fmt.Sprintf("The server was killed while it moved rows into the partition %s of %s, and it is unknown whether they arrived. "+
				"%s has them until the next attempt: insert those that are missing, and then run SYSTEM START VIEW", chsql.Literal(id), w.Plan.Definition.Target(), table))
		}
	}
	return linked, nil
}

// findRows gives those of some parts in one partition all of whose rows the target has.
func findRows(ctx context.Context, w *attempt.Work, table chsql.Name, parts Parts) (Parts, error) {
	there, err := snapshot(ctx, w, parts.partitions())
	if err != nil {
		return nil, err
	}
	const row = "sipHash128(formatRow('RowBinary', *))"
	names, err := attempt.Rows[string](ctx, w, w.Request(fmt.Sprintf("SELECT toString(_part) AS part FROM %s WHERE _part IN (%s) GROUP BY part "+
		"HAVING min(%s IN (SELECT %[3]s AS content FROM %[4]s WHERE content IN (SELECT %[3]s FROM %[1]s)))",
		table.SQL(), chsql.List(parts.names(), chsql.Literal), row, there.SQL()), nil))
	return parts.where(func(p Part) bool { return slices.Contains(names, p.Name) }), err
}

// keepParts stops a table's merges for good, so that its parts keep their hashes.
func keepParts(ctx context.Context, w *attempt.Work, table chsql.Name, more ...string) error {
	if !w.Conn.Has(upstream.PartChecksums) {
		return nil
	}
	return w.Conn.Exec(ctx, "ALTER TABLE "+table.SQL()+" MODIFY SETTING "+strings.Join(append(more, noMerges+" = 0"), ", "))
}
