package ddl

import (
	"context"
	"slices"

	"github.com/chrefresh/chrefresh/internal/view"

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
		if err := d.checkScheduler(ctx, parent); err != nil {
			return err
		}
	}
	if d.def.Body.Incremental && d.boundsItself(&d.def, map[chsql.Name]bool{}) {
		return chsql.Errorf(chsql.BadArguments, "DEPENDS ON would close a cycle of incremental views. Each may go only as far as its parent has come, so none could go first")
	}
	return nil
}

// checkScheduler refuses a parent whose runs we cannot see.
func (d *draft) checkScheduler(ctx context.Context, parent chsql.Name) error {
	if _, ours := d.r.Catalog.Named(parent); ours || d.assumed != nil || d.fallback != nil {
		return nil
	}
	if theirs, err := d.r.Conn.IsBuiltIn(ctx, parent); !theirs {
		return err
	}
	return chsql.Errorf(chsql.NotImplemented, "DEPENDS ON %s: the server runs that view, so chrefresh cannot follow it. "+
		"Define it again through chrefresh, with OR REPLACE, or give this view a schedule of its own", parent)
}

func (d *draft) boundsItself(from *view.Definition, seen map[chsql.Name]bool) bool {
	return slices.ContainsFunc(from.Refresh.DependsOn, func(name chsql.Name) bool {
		parent, ok := d.r.Catalog.Named(name)
		if name == d.def.Name || !ok || seen[name] {
			return name == d.def.Name
		}
		seen[name] = true
		return parent.Definition.Body.Incremental && d.boundsItself(parent.Definition, seen)
	})
}
