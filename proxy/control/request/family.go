package request

import (
	"cmp"
	"context"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/proxy/control/access"
)

// The directions of Relatives.
const (
	Upstream   = "upstream"
	Downstream = "downstream"
)

// Relatives gives a view with all above or below it, parents first, if the user may refresh every one.
func (r *Request) Relatives(ctx context.Context, name chsql.Name, direction string) ([]view.Record, error) {
	records := newFamily(r.Catalog.All()).inOrder(name, direction)
	return records, needAll(ctx, r, records)
}

// needAll does not name a view that the user may not see.
func needAll(ctx context.Context, r *Request, records []view.Record) error {
	names := view.Names(records)
	allowed, err := r.User.Reach(ctx, access.SystemViews, names)
	if err != nil {
		return err
	}
	for _, name := range slices.DeleteFunc(names, allowed.Has) {
		if visible, err := r.User.Has(ctx, access.OnTable(access.ShowTables, name)); err != nil || !visible {
			return cmp.Or(err, chsql.Errorf(chsql.AccessDenied, "Not enough privileges: that would also refresh a view that you may not see"))
		}
		if err := r.User.Need(ctx, access.OnTable(access.SystemViews, name)); err != nil {
			return err
		}
	}
	return nil
}

// family links views by what they read, and by DEPENDS ON.
type family struct {
	views             map[chsql.Name]view.Record
	parents, children map[chsql.Name][]chsql.Name
}

func newFamily(records []view.Record) family {
	f := family{map[chsql.Name]view.Record{}, map[chsql.Name][]chsql.Name{}, map[chsql.Name][]chsql.Name{}}
	for _, record := range records {
		if !record.State.Detached {
			f.views[record.Definition.Name] = record
		}
	}
	for name, record := range f.views {
		for _, parent := range slices.Concat(record.Definition.Refresh.DependsOn, record.State.ReadsViews) {
			if _, ok := f.views[parent]; ok {
				f.parents[name], f.children[parent] = append(f.parents[name], parent), append(f.children[parent], name)
			}
		}
	}
	return f
}

// inOrder gives a view with all above or below it, parents first. A circle ends at it upstream, and begins at it downstream.
func (f family) inOrder(start chsql.Name, direction string) (records []view.Record) {
	next := map[string]map[chsql.Name][]chsql.Name{Upstream: f.parents, Downstream: f.children}[direction]
	seen := map[chsql.Name]bool{}
	var visit func(chsql.Name)
	visit = func(name chsql.Name) {
		if record, ok := f.views[name]; ok && !seen[name] {
			seen[name] = true
			for _, other := range slices.SortedFunc(slices.Values(next[name]), chsql.Name.Compare) {
				visit(other)
			}
			records = append(records, record)
		}
	}
	if visit(start); direction == Downstream {
		slices.Reverse(records)
	}
	return records
}
