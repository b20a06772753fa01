package refresh

import (
	"cmp"
	"context"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/parser"
)

// awaitSources lets the server fetch what clients, and views that ran before, have
// written to other upstreams. A view that adds to its rows fails if it cannot, since
// what it missed would stay missing. Any other reads what there is, as a client would.
func (a *attempt) awaitSources(ctx context.Context) error {
	if !a.Store.Servers().Several() {
		return nil
	}
	body := a.Definition.Body
	names := slices.Clone(body.Sources)
	for i := 0; i < min(len(names), maxSources); i++ {
		table, err := a.conn.Table(ctx, names[i])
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
			err = a.conn.CatchUp(ctx, table.Name, replicaPatience)
		}
		if err != nil && (body.Incremental || a.Definition.Refresh.Append || !chsql.IsException(err)) {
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
