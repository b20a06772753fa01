package systables

import (
	"context"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/proxy/control/access"
	"github.com/chrefresh/chrefresh/proxy/control/request"
)

// Clauses gives the REFRESH clause of each view whose definition the user may
// see. It stands for a SHOW CREATE of every one of them.
func Clauses(ctx context.Context, r *request.Request) (map[chsql.Name]view.Clause, error) {
	records := r.Catalog.All()
	allowed, err := r.User.Reach(ctx, access.ShowColumns, view.Names(records))
	if err != nil {
		return nil, err
	}
	clauses := map[chsql.Name]view.Clause{}
	for _, record := range allowed.Filter(records) {
		if !record.State.Detached {
			clauses[record.Definition.Name] = record.Definition.Refresh
		}
	}
	return clauses, nil
}
