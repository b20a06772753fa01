// Package changes owns what we can tell of how tables have changed, without reading their rows.
package changes

import (
	"context"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
)

// Partition is what a write to a partition changes and a merge does not, unless it removes rows.
type Partition struct {
	First   int64 // block
	Last    int64 // block or mutation
	Rows    int64
	Patched bool
}

// Partitions has each that holds rows, by its id.
type Partitions map[string]Partition

// Rows counts those of all.
func (all Partitions) Rows() (sum int64) {
	for _, p := range all {
		sum += p.Rows
	}
	return sum
}

// LastBlock is the highest number in any.
func (all Partitions) LastBlock() (last int64) {
	for _, p := range all {
		last = max(last, p.Last)
	}
	return last
}

// ReadPartitions looks at some partitions of a table, or without any at all of them.
func ReadPartitions(ctx context.Context, conn *upstream.Conn, table chsql.Name, ids ...string) (Partitions, error) {
	type row struct {
		ID                         string
		First, Last, Version, Rows int64
		Patched                    bool
	}
	// A lightweight UPDATE writes to a partition of its own, named patch-<hash>-<id>.
	rows, err := upstream.Rows[row](ctx, conn, upstream.Request{
		SQL: "SELECT if(startsWith(partition_id, 'patch-') AS patch, substring(partition_id, 40), partition_id) AS id, " +
			"min(min_block_number), max(max_block_number), max(data_version), sumIf(rows, NOT patch), max(patch) FROM system.parts " +
			"WHERE " + upstream.Is("table", table) + " AND active AND rows > 0" + upstream.Among("id", ids) + " GROUP BY id",
		Settings: map[string]string{"max_threads": "1"},
	})
	found := make(Partitions, len(rows))
	for _, r := range rows {
		found[r.ID] = Partition{r.First, max(r.Last, r.Version), r.Rows, r.Patched}
	}
	return found, err
}

// Mutating reports whether a mutation has parts left to do in the partitions, or
// without any in the table.
func Mutating(ctx context.Context, conn *upstream.Conn, table chsql.Name, ids ...string) (bool, error) {
	return upstream.One[bool](ctx, conn, upstream.Request{SQL: conn.Dialect().PendingMutations(table, ids), Settings: map[string]string{"max_threads": "1"}})
}
