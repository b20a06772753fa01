package publish

import (
	"context"
	"fmt"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
)

// MOVE and REPLACE PARTITION are atomic for readers, but not on disk. They first
// link the new parts into the target, and then remove the old ones. A server that
// is killed in between comes back with both: the statement is torn. Recovery knows
// the linked parts by their checksums, among those that are newer than the intent.

// mayBeTorn reports whether the server has started since the attempt did.
func mayBeTorn(ctx context.Context, w *attempt.Work) (bool, error) {
	// A replica goes by its Keeper's list of parts, and an old server shows no checksums.
	if w.Plan.Target.Replicated || !w.Conn.Has(upstream.PartChecksums) {
		return false, nil
	}
	const rounding = 2
	age := int64(time.Since(w.Plan.State.Attempt.Started).Seconds()) + rounding
	return attempt.One[bool](ctx, w, w.Request(fmt.Sprintf("SELECT uptime() <= %d", age), nil))
}

// linkedParts is the query for the parts of a table that were linked into the target:
// their name and partition_id. A part that has merged there is listed for a while.
func linkedParts(p attempt.Plan, table chsql.Name, intent view.Intent) string {
	const numbered = "SELECT name, partition_id, (partition_id, hash_of_all_files, " +
		"row_number() OVER (PARTITION BY partition_id, hash_of_all_files ORDER BY min_block_number)) AS content FROM system.parts WHERE rows > 0 AND "
	return fmt.Sprintf("SELECT name, partition_id FROM (%s active AND %s) WHERE content IN (SELECT content FROM (%[1]s min_block_number > %[3]d AND %[4]s))",
		numbered, upstream.Is("table", table), intent.Block, upstream.Is("table", p.Definition.Target()))
}

// stopMerges keeps a table's parts, and so their checksums, through a restart.
func stopMerges(ctx context.Context, w *attempt.Work, table chsql.Name) error {
	if !w.Conn.Has(upstream.PartChecksums) {
		return nil
	}
	return w.Conn.Exec(ctx, "ALTER TABLE "+table.SQL()+" MODIFY SETTING max_bytes_to_merge_at_max_space_in_pool = 0")
}
