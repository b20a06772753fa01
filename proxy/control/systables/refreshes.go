package systables

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/proxy/control/access"
	"github.com/chrefresh/chrefresh/proxy/control/request"
	"github.com/chrefresh/chrefresh/scheduler"
	"github.com/chrefresh/chrefresh/store"
)

// viewRefreshes is system.view_refreshes: our views, and the built-in's.
func viewRefreshes(ctx context.Context, r *request.Request) (substitute, error) {
	if err := r.Leader.Sync(ctx); err != nil {
		return substitute{}, err
	}
	records := slices.DeleteFunc(r.Catalog.All(), func(v view.Record) bool { return v.State.Detached })
	strays := map[chsql.Name]string{}
	for _, stray := range r.Catalog.Strays() {
		strays[stray.Name] = stray.Advice()
		if _, ours := r.Catalog.Named(stray.Name); !ours {
			records = append(records, view.Record{Definition: &view.Definition{ID: noID, Name: stray.Name, Body: &view.Body{}}, State: view.State{Status: view.Disabled}})
		}
	}
	names := view.Names(records)
	for _, record := range records { // of a parent that is missing, too, a user may not learn
		names = append(names, record.Definition.Refresh.DependsOn...)
	}
	visible, err := r.User.Reach(ctx, access.ShowTables, names)
	if err != nil {
		return substitute{}, err
	}
	records = visible.Filter(records)
	defined, err := r.User.Reach(ctx, access.ShowColumns, view.Names(records))
	if err != nil {
		return substitute{}, err
	}
	slices.SortFunc(records, func(a, b view.Record) int { return a.Definition.Name.Compare(b.Definition.Name) })

	lookup := func(name chsql.Name) (scheduler.Stored, scheduler.Visibility) {
		if !visible.Has(name) {
			return scheduler.Stored{}, scheduler.Hidden
		}
		parent, ok := r.Catalog.Named(name)
		switch stored := (scheduler.Stored{Definition: parent.Definition, State: parent.State}); {
		case !ok:
			return stored, scheduler.Missing
		case !defined.Has(name):
			return stored, scheduler.Listed
		default:
			return stored, scheduler.Visible
		}
	}
	now, trouble := time.Now(), r.Leader.Trouble()
	rows := make([][]string, len(records))
	for i, record := range records {
		stored := scheduler.Stored{Definition: record.Definition, State: record.State}
		reason := scheduler.Explain(stored, lookup, now)
		record.State.Status = scheduler.ShownStatus(stored, lookup)
		if status := record.State.Status; trouble != nil && (status == view.Running || status == view.Queued) {
			reason = "The view is delayed, because chrefresh cannot write to its store: " + trouble.Error()
		}
		record.State.ReadsViews = slices.DeleteFunc(slices.Clone(record.State.ReadsViews), func(n chsql.Name) bool { return !visible.Has(n) })
		advice := strays[record.Definition.Name]
		record.State.Exception = cmp.Or(record.State.Exception, advice)
		rows[i] = refreshRow(record, cmp.Or(advice, stallReason(ctx, r, record), reason), defined.Has(record.Definition.Name))
	}
	sub := external("_chrefresh_views", store.RefreshColumns(), rows)
	if !r.Conn.Has(upstream.BuiltInViews) {
		return sub, nil
	}
	readable, err := r.User.Has(ctx, access.OnTable(access.SelectRows, chsql.Name{Database: "system", Table: "view_refreshes"}))
	if readable {
		sub.query += " UNION ALL " + store.BuiltInRows(r.Conn)
	}
	return sub, err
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

func refreshRow(r view.Record, reason string, withSources bool) []string {
	d, s, p := r.Definition, &r.State, r.Progress
	count := func(n uint64) string { return strconv.FormatUint(n, 10) }
	var duration, priority string
	if !s.LastSuccess.IsZero() {
		duration = strconv.FormatInt(s.LastSuccessDuration.Milliseconds(), 10)
	}
	if given := d.Refresh.Settings.Priority; given != nil {
		priority = strconv.FormatInt(*given, 10)
	}
	progress := float64(p.ReadRows) / float64(max(1, p.TotalRows, p.ReadRows))
	if len(s.Backfills) > 0 && (s.Attempt == nil || s.Attempt.Backfill) {
		progress = s.Backfills[0].Progress()
	}
	var sources, parents []chsql.Name
	var key string
	if withSources {
		sources, parents, key = d.Body.Sources, s.ReadsViews, r.Storage.RefreshKey()
	}
	return []string{
		d.Name.Database, d.Name.Table, string(d.ID), string(s.Status),
		timeText(s.LastSuccess), duration, timeText(s.LastRefresh), "", timeText(s.NextRefresh),
		s.Exception, strconv.FormatInt(s.Retry, 10), strconv.FormatFloat(progress, 'f', -1, 64),
		count(p.ReadRows), count(p.ReadBytes), count(p.TotalRows), count(p.WrittenRows), count(p.WrittenBytes),
		reason, d.Refresh.Settings.GroupName(), priority, timeText(s.Watermark),
		namesText(sources), "chrefresh", timeText(s.BehindSince()), key, namesText(parents),
	}
}

func namesText(names []chsql.Name) string {
	return "[" + chsql.List(names, func(n chsql.Name) string { return chsql.Literal(n.String()) }) + "]"
}
