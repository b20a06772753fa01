package refresh

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
)

// MOVE and REPLACE PARTITION are atomic for readers, but not on disk. They first
// link the new parts into the target, and then remove the old ones. A server that
// is killed in between comes back with both. Recovery knows the linked parts by
// their checksums, among those that are newer than the intent.

// spliceInfix follows the stage's name in those of its splices.
const spliceInfix = "_splice_"

// prepareMove notes where the target stands, and gives the stage's partitions.
func (a *attempt) prepareMove(ctx context.Context) (partitions []string, err error) {
	rows, err := a.rows(ctx, "SELECT partition_id, toInt64(count()) FROM system.parts WHERE active AND rows > 0 AND "+upstream.Is("table", a.stage)+
		" GROUP BY partition_id UNION ALL SELECT '', max(max_block_number) FROM system.parts WHERE active AND "+upstream.Is("table", a.target.Name), nil)
	if err != nil {
		return nil, err
	}
	mayMerge := false
	for _, row := range rows {
		n, _ := strconv.ParseUint(row[1], 10, 64)
		if row[0] == "" {
			a.intent.Block = n
		} else {
			partitions, mayMerge = append(partitions, row[0]), mayMerge || n > 1
		}
	}
	if mayMerge {
		err = a.stopMerges(ctx, a.stage)
	}
	return partitions, err
}

// mayBeTorn reports whether the server has started since the attempt did.
func (a *attempt) mayBeTorn(ctx context.Context) (bool, error) {
	// A replica goes by its Keeper's list of parts, and an old server shows no checksums.
	if a.replica || !a.conn.Has(upstream.PartChecksums) {
		return false, nil
	}
	const rounding = 2
	young, err := a.value(ctx, fmt.Sprintf("SELECT uptime() <= %d", int64(time.Since(a.State.Attempt.Started).Seconds())+rounding))
	return young == "1", err
}

// twins is the query for the parts of a table that were linked into the target:
// their name and partition_id. A part that has merged there is listed for a while.
func (a *attempt) twins(table chsql.Name) string {
	const numbered = "SELECT name, partition_id, (partition_id, hash_of_all_files, " +
		"row_number() OVER (PARTITION BY partition_id, hash_of_all_files ORDER BY min_block_number)) AS twin FROM system.parts WHERE rows > 0 AND "
	return fmt.Sprintf("SELECT name, partition_id FROM (%s active AND %s) WHERE twin IN (SELECT twin FROM (%[1]s min_block_number > %[3]d AND %[4]s))",
		numbered, upstream.Is("table", table), a.intent.Block, upstream.Is("table", a.target.Name))
}

// mendMove takes the parts out of the stage that the target has too.
func (a *attempt) mendMove(ctx context.Context) error {
	if torn, err := a.mayBeTorn(ctx); !torn {
		return err
	}
	rows, err := a.rows(ctx, a.twins(a.stage), nil)
	if err != nil {
		return err
	}
	return a.alterPartitions(ctx, a.stage, firstColumn(rows), func(part string) string { return "DROP PART " + chsql.Literal(part) })
}

// mendSplice replaces a partition again that has both its old and its new parts,
// or its rows outside the range would be kept twice.
func (a *attempt) mendSplice(ctx context.Context) error {
	torn, err := a.mayBeTorn(ctx)
	if err != nil {
		return err
	}
	splices, err := a.rows(ctx, fmt.Sprintf("SELECT name FROM system.tables WHERE database = %s AND startsWith(name, %s) ORDER BY name",
		chsql.Literal(a.stage.Database), chsql.Literal(a.stage.Table+spliceInfix)), nil)
	for _, name := range firstColumn(splices) {
		splice := a.staging(name)
		if a.leftovers = append(a.leftovers, splice); !torn || err != nil {
			continue
		}
		var rows [][]string
		rows, err = a.rows(ctx, fmt.Sprintf("SELECT DISTINCT partition_id FROM (%s) WHERE partition_id IN "+
			"(SELECT partition_id FROM system.parts WHERE active AND rows > 0 AND min_block_number <= %d AND %s)",
			a.twins(splice), a.intent.Block, upstream.Is("table", a.target.Name)), nil)
		if err == nil {
			err = a.replacePartitions(ctx, firstColumn(rows), splice)
		}
	}
	return err
}

// stopMerges keeps a table's parts, and so their checksums, through a restart.
func (a *attempt) stopMerges(ctx context.Context, table chsql.Name) error {
	if !a.conn.Has(upstream.PartChecksums) {
		return nil
	}
	return a.conn.Exec(ctx, "ALTER TABLE "+table.SQL()+" MODIFY SETTING max_bytes_to_merge_at_max_space_in_pool = 0")
}
