package refresh

import (
	"context"
	"slices"

	"github.com/chrefresh/chrefresh/internal/view"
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
			behind = []view.Name{parser.TargetOf(table.Create)}
		}
		for _, name := range behind {
			if !name.IsZero() && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
		if (parser.Table{Engine: table.Engine}).IsReplicated() {
			err = a.conn.CatchUp(ctx, table.Name, replicaPatience)
		}
		if err != nil && (body.Incremental || a.Definition.Refresh.Append || !view.IsException(err)) {
			return err
		}
	}
	return nil
}
