package control

import (
	"context"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/proxy/session"
)

// Clauses gives the REFRESH clause of each view whose definition the user may
// see. It stands for a SHOW CREATE of every one of them.
func (h *Handler) Clauses(ctx context.Context, s session.Session) (map[chsql.Name]view.Clause, error) {
	records := h.Catalog.All()
	allowed, err := h.newRequest(s, h.Store.Conn()).user.reach(ctx, showColumns, namesOf(records))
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
