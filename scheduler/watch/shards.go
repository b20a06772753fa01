package watch

import (
	"context"
	"maps"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/parser"
)

// lookAtShards sums up what is behind Distributed tables, given their definitions. Every live replica counts, since a
// query may have read one that lagged. A table is left out if some shard cannot be seen, for whatever cause: its views are then blind.
func lookAtShards(ctx context.Context, conn *upstream.Conn, tables map[chsql.Name]string) map[chsql.Name]uint64 {
	byCluster := map[string]map[chsql.Name]chsql.Name{}
	for name, create := range tables {
		table, _ := parser.ParseTable(create)
		if d, ok := table.Distribution(); ok && conn.Has(upstream.Definers) {
			if byCluster[d.Cluster] == nil {
				byCluster[d.Cluster] = map[chsql.Name]chsql.Name{}
			}
			byCluster[d.Cluster][name] = d.Local
		}
	}
	clusters := slices.Collect(maps.Keys(byCluster))
	seen := make([][]map[chsql.Name]sight, len(clusters))
	errs := loop.AtOnce(clusters, func(i int, cluster string) error {
		shards, err := conn.OwnShards(ctx, cluster)
		if err == nil {
			locals := slices.Collect(maps.Values(byCluster[cluster]))
			seen[i], err = upstream.OnLive(ctx, conn, shards, func(there *upstream.Conn) (map[chsql.Name]sight, error) { return lookHere(ctx, there, locals) })
		}
		return err
	})
	sums := map[chsql.Name]uint64{}
	for i, cluster := range clusters {
		for name, local := range byCluster[cluster] {
			if errs[i] != nil || len(seen[i]) == 0 || slices.ContainsFunc(seen[i], func(there map[chsql.Name]sight) bool { return !there[local].HasParts }) {
				continue
			}
			for _, there := range seen[i] {
				sums[name] = 31*sums[name] + there[local].Rows
			}
		}
	}
	return sums
}
