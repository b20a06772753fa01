package publish

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
)

// Part is a row of system.parts.
type Part struct {
	Name, Partition string
	// Hash is the same for a part that was linked into another table.
	Hash                       string
	First, Last, Version, Rows int64
	Active, IsPatch            bool
}

// IsRewritten reports whether a merge or a mutation has made the part, so that its hash is no longer the one that came.
func (p Part) IsRewritten() bool { return p.First != p.Last || p.Version != p.First }

// Parts are those of one table, oldest first. One that has merged or was dropped is listed for a while.
type Parts []Part

// ListParts looks at a table.
func ListParts(ctx context.Context, w *attempt.Work, table chsql.Name) (Parts, error) {
	hash := "hash_of_all_files"
	if !w.Conn.Has(upstream.PartChecksums) {
		hash = "toString((rows, bytes_on_disk))"
	}
	parts, err := attempt.Rows[Part](ctx, w, w.Look("SELECT name, partition_id, "+hash+", min_block_number, max_block_number, data_version, rows, active, 0 "+
		"FROM system.parts WHERE "+upstream.Is("table", table)))
	const patchPrefix = len("patch--") + 32
	for i, p := range parts {
		if strings.HasPrefix(p.Partition, "patch-") && len(p.Partition) > patchPrefix {
			parts[i].Partition, parts[i].IsPatch = p.Partition[patchPrefix:], true
		}
	}
	slices.SortFunc(parts, func(a, b Part) int { return cmp.Or(cmp.Compare(a.First, b.First), cmp.Compare(a.Last, b.Last)) })
	return Parts(parts).where(func(p Part) bool { return p.Rows > 0 }), err
}

// Count tallies the target.
func Count(ctx context.Context, w *attempt.Work) (view.Tally, error) {
	parts, err := ListParts(ctx, w, w.Plan.Definition.Target())
	return parts.Tally(), err
}

func (all Parts) where(keeps func(Part) bool) Parts {
	return slices.DeleteFunc(slices.Clone(all), func(p Part) bool { return !keeps(p) })
}

// live are those that make up the table's rows.
func (all Parts) live() Parts { return all.where(func(p Part) bool { return p.Active && !p.IsPatch }) }

func (all Parts) in(partition string) Parts {
	return all.where(func(p Part) bool { return p.Partition == partition })
}

// after are those that have rows of later blocks.
func (all Parts) after(block int64) Parts {
	return all.where(func(p Part) bool { return p.Last > block })
}

// Tally sums up the live ones.
func (all Parts) Tally() (t view.Tally) {
	for _, p := range all.live() {
		t = view.Tally{Rows: t.Rows + p.Rows, Block: max(t.Block, p.Last)}
	}
	return t
}

// rows counts the live ones' by partition.
func (all Parts) rows() map[string]int64 {
	rows := map[string]int64{}
	for _, p := range all.live() {
		rows[p.Partition] += p.Rows
	}
	return rows
}

func (all Parts) partitions() (ids []string) {
	for _, p := range all.live() {
		ids = append(ids, p.Partition)
	}
	return union(ids, nil)
}

func (all Parts) names() (names []string) {
	for _, p := range all {
		names = append(names, p.Name)
	}
	return names
}

// split parts the list by whether others has an equal part. Each of those counts once.
func (all Parts) split(others Parts) (shared, own Parts) {
	left := map[[2]string]int{}
	for _, p := range others {
		left[[2]string{p.Partition, p.Hash}]++
	}
	for _, p := range all {
		if key := [2]string{p.Partition, p.Hash}; left[key] > 0 {
			left[key]--
			shared = append(shared, p)
		} else {
			own = append(own, p)
		}
	}
	return shared, own
}

// isPatched reports whether a lightweight update has yet to be applied.
func (all Parts) isPatched() bool {
	return slices.ContainsFunc(all, func(patch Part) bool {
		return patch.Active && patch.IsPatch && slices.ContainsFunc(all.in(patch.Partition).live(), func(p Part) bool { return p.Version < patch.Version })
	})
}
