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
const lookQuery = "SELECT database, name, toUInt32(sipHash64(engine, if(engine LIKE '%%View', %[1]s, ''))), sipHash64(%[1]s, toString(metadata_modification_time)), " +
	"endsWith(engine, 'MergeTree'), if(engine = 'Distributed', create_table_query, '') " +
	"FROM system.tables WHERE %[2]s " +
	"UNION ALL SELECT database, table, toUInt32(0), sum(one), 0, '' FROM (SELECT database, table, " +
	"sipHash64(toString((partition_id, min(min_block_number), greatest(max(max_block_number), toInt64(max(data_version))), sum(rows)))) AS one " +
	"FROM system.parts WHERE active AND rows > 0 AND %[3]s GROUP BY database, table, partition_id) GROUP BY database, table " +
	"UNION ALL SELECT database, table, toUInt32(0), toUInt64(parts_to_do), 0, '' FROM system.mutations WHERE NOT is_done AND %[3]s"

// sight is one table at a look.
type sight struct {
	view.Sum
	HasParts bool
	Create   string // of a Distributed table
}

// Look gives a Sum for each of the tables. That of a Distributed table has its shards'.
func Look(ctx context.Context, conn *upstream.Conn, tables []chsql.Name) (map[chsql.Name]view.Sum, error) {
	sights, err := lookHere(ctx, conn, tables)
	if err != nil {
		return nil, err
	}
	sums, distributed := make(map[chsql.Name]view.Sum, len(tables)), map[chsql.Name]string{}
	for name, s := range sights {
		if sums[name] = s.Sum; s.Create != "" {
			distributed[name] = s.Create
		}
	}
	for name, rows := range lookAtShards(ctx, conn, distributed) {
		sums[name] = view.Sum{Kind: sums[name].Kind ^ 2, Rows: sums[name].Rows + rows} // it is resolved again once they cannot be seen
	}
	return sums, ctx.Err()
}

func lookHere(ctx context.Context, conn *upstream.Conn, tables []chsql.Name) (map[chsql.Name]sight, error) {
	type row struct {
		Name  chsql.Name
		Sight sight
	}
	id, sights := "toString(uuid)", make(map[chsql.Name]sight, len(tables))
	if !conn.Has(upstream.AtomicDatabases) {
		id = "create_table_query"
	}
	for some := range slices.Chunk(tables, tablesAtOnce) {
		rows, err := upstream.Rows[row](ctx, conn, upstream.Quiet(fmt.Sprintf(lookQuery, id, among("name", some), among("table", some))))
		if err != nil {
			return nil, err
		}
		found := make(map[chsql.Name]sight, len(some))
		for _, r := range rows {
			was, more := found[r.Name], r.Sight
			found[r.Name] = sight{view.Sum{Kind: was.Kind + more.Kind, Rows: was.Rows + more.Rows}, was.HasParts || more.HasParts, was.Create + more.Create}
		}
		for _, name := range some {
			s := found[name]
			s.Kind = max(s.Kind, absent)
			sights[name] = s
		}
	}
	return sights, nil
}
