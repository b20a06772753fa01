package changes

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/parser"
)

// AwaitReplicas lets the server fetch what was written to other replicas of the sources, and
// of the tables behind those that are views. Unless strict, one that cannot is left as it is.
func AwaitReplicas(ctx context.Context, conn *upstream.Conn, sources []chsql.Name, timeout time.Duration, strict bool) error {
	names := slices.Clone(sources)
	for i := 0; i < min(len(names), maxSources); i++ {
		table, err := conn.Table(ctx, names[i])
		if err != nil {
			return err
		}
		behind, _ := parser.Sources(table.Select, table.Name.Database)
		if table.Engine == "MaterializedView" {
			target, err := rowsOf(table)
			if err != nil {
				return err
			}
			behind = []chsql.Name{target}
		}
		for _, name := range behind {
			if !name.IsZero() && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
		if (parser.Table{Engine: table.Engine}).IsReplicated() {
			err = conn.CatchUp(ctx, table.Name, timeout)
		} else if table.Engine == "Distributed" && strict && conn.Has(upstream.Definers) {
			err = awaitShards(ctx, conn, table, timeout)
		}
		if err != nil && (strict || !chsql.IsException(err)) {
			return err
		}
	}
	return nil
}

// rowsOf names the table that holds a materialized view's rows.
func rowsOf(t upstream.Table) (chsql.Name, error) {
	head, err := parser.ParseMaterializedView(t.Create)
	return cmp.Or(head.To, upstream.InnerTable(t.Name, t.UUID)), err
}
