package watch

import (
	"context"
	"fmt"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
)

// absent is the Kind of a name without a table. No Sum that a look gives is zero.
const absent = 1

// lookQuery sums up what a write changes and a merge does not, unless it removes rows: each partition's
// first and last number, and its rows. Half a mutation can leave the same numbers as all of it, so those count too.
const lookQuery = "SELECT database, name, toUInt32(sipHash64(engine, if(engine LIKE '%%View', %[1]s, ''))), sipHash64(%[1]s, toString(metadata_modification_time)) " +
	"FROM system.tables WHERE %[2]s " +
	"UNION ALL SELECT database, table, toUInt32(0), sum(one) FROM (SELECT database, table, " +
	"sipHash64(toString((partition_id, min(min_block_number), greatest(max(max_block_number), toInt64(max(data_version))), sum(rows)))) AS one " +
	"FROM system.parts WHERE active AND rows > 0 AND %[3]s GROUP BY database, table, partition_id) GROUP BY database, table " +
	"UNION ALL SELECT database, table, toUInt32(0), toUInt64(parts_to_do) FROM system.mutations WHERE NOT is_done AND %[3]s"

// Look gives a Sum for each of the tables.
func Look(ctx context.Context, conn *upstream.Conn, tables []chsql.Name) (map[chsql.Name]view.Sum, error) {
	type row struct {
		Name chsql.Name
		view.Sum
	}
	id, sums := "toString(uuid)", make(map[chsql.Name]view.Sum, len(tables))
	if !conn.Has(upstream.AtomicDatabases) {
		id = "create_table_query"
	}
	for some := range slices.Chunk(tables, tablesAtOnce) {
		rows, err := upstream.Rows[row](ctx, conn, quiet(fmt.Sprintf(lookQuery, id, among("name", some), among("table", some))))
		if err != nil {
			return nil, err
		}
		found := make(map[chsql.Name]view.Sum, len(some))
		for _, r := range rows {
			found[r.Name] = view.Sum{Kind: found[r.Name].Kind + r.Kind, Rows: found[r.Name].Rows + r.Rows}
		}
		for _, name := range some {
			sums[name] = view.Sum{Kind: max(found[name].Kind, absent), Rows: found[name].Rows}
		}
	}
	return sums, nil
}
