package control

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/proxy/control/access"
	"github.com/chrefresh/chrefresh/proxy/control/request"
	"github.com/chrefresh/chrefresh/store/message"
)

// cascade is chrefresh_refresh.
func cascade(ctx context.Context, r *request.Request, start view.Record, direction string) error {
	direction = strings.ToLower(direction)
	if direction != "" && direction != "upstream" && direction != "downstream" {
		return chsql.Errorf(chsql.BadArguments, "The second argument of chrefresh_refresh is 'upstream' or 'downstream'")
	}
	records := newFamily(r.Catalog.All()).inOrder(start.Definition.Name, direction)
	if err := needAll(ctx, r, records); err != nil {
		return err
	}
	command := message.Cascade{}
	for _, record := range records {
		command.Views = append(command.Views, record.Definition.ID)
	}
	r.Details = direction
	if err := r.Command(ctx, message.Command{Cascade: &command}, records...); err != nil {
		return err
	}
	return awaitCascade(ctx, r, records)
}

// needAll does not name a view that the user may not see.
func needAll(ctx context.Context, r *request.Request, records []view.Record) error {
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

// awaitCascade goes parents first, and so meets a failure before the views that it has cancelled.
func awaitCascade(ctx context.Context, r *request.Request, records []view.Record) error {
	for len(records) > 0 {
		changed, name := r.Catalog.Changed(), records[0].Definition.Name
		switch now, ok := r.Catalog.Get(records[0].Definition.ID); {
		case !ok || now.State.Detached:
			return chsql.Errorf(chsql.RefreshFailed, "Refresh of %s failed: the view was dropped or detached", name)
		case now.State.IsCascading():
			select {
			case <-changed:
			case <-ctx.Done():
				return chsql.Errorf(chsql.QueryWasCancelled, "Query was cancelled. The refreshes go on")
			}
		case now.State.Exception != "":
			return chsql.Errorf(chsql.RefreshFailed, "Refresh of %s failed: %s", name, now.State.Exception)
		default:
			records = records[1:]
		}
	}
	if r.Store.HasMirrorReader() { // a script may look there next
		return r.Leader.Flush(ctx)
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
	next := map[string]map[chsql.Name][]chsql.Name{"upstream": f.parents, "downstream": f.children}[direction]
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
	if visit(start); direction == "downstream" {
		slices.Reverse(records)
	}
	return records
}
