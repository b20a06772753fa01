package ddl

import (
	"context"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/proxy/control/access"
)

// checkParents refuses a new parent that the user may not see, whether it exists or
// not: a dependent's runs would tell them that it does, and when it refreshes.
func (d *draft) checkParents(ctx context.Context) error {
	record, _ := d.r.Catalog.Named(d.def.Name)
	old := record.Definition
	for _, parent := range d.def.Refresh.DependsOn {
		if old != nil && slices.Contains(old.Refresh.DependsOn, parent) {
			continue
		}
		if err := d.r.User.Need(ctx, access.OnTable(access.ShowTables, parent)); err != nil {
			return chsql.Within("DEPENDS ON", err)
		}
	}
	return nil
}
