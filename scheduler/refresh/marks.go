package refresh

import (
	"context"
	"strconv"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
)

// mark is what a write to a partition changes and a merge does not, unless it
// removes rows.
type mark struct {
	first   string // block
	last    uint64 // block or mutation
	rows    uint64
	patched bool
}

// marks has the mark of each partition that holds rows.
type marks map[string]mark

func (m marks) rows() (sum uint64) {
	for _, partition := range m {
		sum += partition.rows
	}
	return sum
}

func (m marks) lastBlock() (last uint64) {
	for _, partition := range m {
		last = max(last, partition.last)
	}
	return last
}

// readMarks looks at some partitions of a table, or without any at all of them.
func readMarks(ctx context.Context, conn *upstream.Conn, table chsql.Name, partitions ...string) (marks, error) {
	// A lightweight UPDATE writes to a partition of its own, named patch-<hash>-<id>.
	rows, err := conn.Query(ctx, upstream.Request{
		SQL: "SELECT if(startsWith(partition_id, 'patch-') AS patch, substring(partition_id, 40), partition_id) AS id, " +
			"min(min_block_number), max(max_block_number), max(data_version), sumIf(rows, NOT patch), max(patch) FROM system.parts " +
			"WHERE " + upstream.Is("table", table) + " AND active AND rows > 0" + upstream.Among("id", partitions) + " GROUP BY id",
		Settings: map[string]string{"max_threads": "1"},
	})
	found := make(marks, len(rows))
	for _, row := range rows {
		last, _ := strconv.ParseUint(row[2], 10, 64)
		version, _ := strconv.ParseUint(row[3], 10, 64)
		count, _ := strconv.ParseUint(row[4], 10, 64)
		found[row[0]] = mark{first: row[1], last: max(last, version), rows: count, patched: row[5] == "1"}
	}
	return found, err
}

// mutating reports whether a mutation has parts left to do in the partitions, or
// without any in the table.
func mutating(ctx context.Context, conn *upstream.Conn, table chsql.Name, partitions ...string) (bool, error) {
	count, err := conn.Value(ctx, upstream.Request{SQL: conn.Dialect().PendingMutations(table, partitions), Settings: map[string]string{"max_threads": "1"}})
	return count != "0", err
}
