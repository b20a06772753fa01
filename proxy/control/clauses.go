package control

import (
	"context"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
)

// clauses gives the REFRESH clause of each view whose definition the user may
// see. It stands for a SHOW CREATE of every one of them.
func (r *request) clauses(ctx context.Context) (map[chsql.Name]view.Clause, error) {
	records := r.Catalog.All()
	allowed, err := r.user.reach(ctx, showColumns, view.Names(records))
	if err != nil {
		return nil, err
	}
	clauses := map[chsql.Name]view.Clause{}
	for _, record := range allowed.filter(records) {
		if !record.State.Detached {
			clauses[record.Definition.Name] = record.Definition.Refresh
		}
	}
	return clauses, nil
}
