package systables

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/proxy/control/access"
	"github.com/chrefresh/chrefresh/proxy/control/request"
	"github.com/chrefresh/chrefresh/scheduler"
)

// Stock is all of our views that are listed for anyone, with the tables that were restored without theirs.
type Stock struct {
	Records []view.Record // by name
	strays  map[chsql.Name]string
}

// TakeStock reads the catalog as it is.
func TakeStock(r *request.Request) Stock {
	s := Stock{slices.DeleteFunc(r.Catalog.All(), func(v view.Record) bool { return v.State.Detached }), map[chsql.Name]string{}}
	for _, stray := range r.Catalog.Strays() {
		s.strays[stray.Name] = stray.Advice()
		if _, ours := r.Catalog.Named(stray.Name); !ours {
			s.Records = append(s.Records, view.Record{Definition: &view.Definition{ID: noID, Name: stray.Name, Body: &view.Body{}}, State: view.State{Status: view.Disabled}})
		}
	}
	slices.SortFunc(s.Records, func(a, b view.Record) int { return a.Definition.Name.Compare(b.Definition.Name) })
	return s
}

// Names has the parents too, since a user may not even learn that one is missing.
func (s Stock) Names() []chsql.Name {
	names := view.Names(s.Records)
	for _, record := range s.Records {
		names = append(names, record.Definition.Refresh.DependsOn...)
	}
	return names
}

// Sight has the names that a user may see, and those whose definitions they may read.
type Sight struct{ Visible, Defined access.Reach }

// See asks the server.
func See(ctx context.Context, r *request.Request, names []chsql.Name) (s Sight, err error) {
	names = slices.Compact(slices.SortedFunc(slices.Values(names), chsql.Name.Compare))
	if s.Visible, err = r.User.Reach(ctx, access.ShowTables, names); err == nil {
		s.Defined, err = r.User.Reach(ctx, access.ShowColumns, slices.DeleteFunc(names, func(n chsql.Name) bool { return !s.Visible.Has(n) }))
	}
	return s, err
}

// Listed is a view whose status, reason and ReadsViews tell one user nothing of views that they may not see.
type Listed struct {
	view.Record
	Reason string
	// Defined says that they may read its definition.
	Defined bool
}

// Share is how much of the running or last work is done, from 0 to 1.
func (v *Listed) Share() float64 {
	if s := &v.State; len(s.Backfills) > 0 && (s.Attempt == nil || s.Attempt.Backfill) {
		return s.Backfills[0].Progress()
	}
	return float64(v.Progress.ReadRows) / float64(max(1, v.Progress.TotalRows, v.Progress.ReadRows))
}

// List gives the views that are in sight, and asks nothing of the user's session.
func (s Stock) List(ctx context.Context, r *request.Request, sight Sight) (views []Listed) {
	lookup := func(name chsql.Name) (scheduler.Stored, scheduler.Visibility) {
		if !sight.Visible.Has(name) {
			return scheduler.Stored{}, scheduler.Hidden
		}
		parent, ok := r.Catalog.Named(name)
		switch stored := (scheduler.Stored{Definition: parent.Definition, State: parent.State}); {
		case !ok:
			return stored, scheduler.Missing
		case !sight.Defined.Has(name):
			return stored, scheduler.Listed
		default:
			return stored, scheduler.Visible
		}
	}
	now, trouble := time.Now(), r.Leader.Trouble()
	for _, record := range sight.Visible.Filter(slices.Clone(s.Records)) {
		stored := scheduler.Stored{Definition: record.Definition, State: record.State}
		reason := scheduler.Explain(stored, lookup, now)
		record.State.Status = scheduler.ShownStatus(stored, lookup)
		if status := record.State.Status; trouble != nil && (status == view.Running || status == view.Queued) {
			reason = "The view is delayed, because chrefresh cannot write to its store: " + trouble.Error()
		}
		record.State.ReadsViews = slices.DeleteFunc(slices.Clone(record.State.ReadsViews), func(n chsql.Name) bool { return !sight.Visible.Has(n) })
		advice := s.strays[record.Definition.Name]
		record.State.Exception = cmp.Or(record.State.Exception, advice)
		views = append(views, Listed{record, cmp.Or(advice, stallReason(ctx, r, record), reason), sight.Defined.Has(record.Definition.Name)})
	}
	return views
}

// stallReason says why a view cannot finish publishing, if that is so.
func stallReason(ctx context.Context, r *request.Request, record view.Record) string {
	intent := record.Storage.Intent
	if intent == nil || record.State.Attempt == nil {
		return ""
	}
	if _, err := r.Store.Server(ctx, intent.Server); chsql.IsException(err) && intent.NeedsServer {
		return "The view waits, because only the server on which it was writing can tell whether it did. " + chsql.AsError(err).Message
	}
	return record.Stall()
}
