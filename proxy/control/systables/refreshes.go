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
)

// builtInColumns are those of the server's system.view_refreshes, and ourColumns follow.
func builtInColumns() []chsql.Column {
	const count = "Nullable(UInt64)"
	return []chsql.Column{
		{Name: "database", Type: "String"}, {Name: "view", Type: "String"}, {Name: "uuid", Type: "UUID"},
		{Name: "status", Type: "String"},
		{Name: "last_success_time", Type: "Nullable(DateTime)"}, {Name: "last_success_duration_ms", Type: count},
		{Name: "last_refresh_time", Type: "Nullable(DateTime)"}, {Name: "last_refresh_replica", Type: "String"},
		{Name: "next_refresh_time", Type: "Nullable(DateTime)"},
		{Name: "exception", Type: "String"}, {Name: "retry", Type: "UInt64"}, {Name: "progress", Type: "Nullable(Float64)"},
		{Name: "read_rows", Type: count}, {Name: "read_bytes", Type: count}, {Name: "total_rows", Type: count},
		{Name: "written_rows", Type: count}, {Name: "written_bytes", Type: count},
	}
}

func ourColumns() []chsql.Column {
	return []chsql.Column{
		{Name: "reason", Type: "String"}, {Name: "concurrency_group", Type: "String"}, {Name: "priority", Type: "Nullable(Int64)"},
		{Name: "watermark", Type: "Nullable(DateTime)"}, {Name: "sources", Type: "Array(String)"}, {Name: "scheduler", Type: "String"},
	}
}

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
		advice := strays[record.Definition.Name]
		record.State.Exception = cmp.Or(record.State.Exception, advice)
		rows[i] = refreshRow(record, cmp.Or(advice, stallReason(ctx, r, record), reason), defined.Has(record.Definition.Name))
	}
	sub := external("_chrefresh_views", append(builtInColumns(), ourColumns()...), rows)
	if !r.Conn.Has(upstream.BuiltInViews) {
		return sub, nil
	}
	readable, err := r.User.Has(ctx, access.OnTable(access.SelectRows, chsql.Name{Database: "system", Table: "view_refreshes"}))
	if readable {
		sub.query += " UNION ALL SELECT " + chsql.List(builtInColumns(), func(c chsql.Column) string { return builtInValue(r, c) }) + ", '', '', NULL, NULL, [], 'clickhouse' FROM system.view_refreshes"
	}
	return sub, err
}

// builtInValue is a column of the server's own table, or what stands for it.
func builtInValue(r *request.Request, c chsql.Column) string {
	if r.Conn.Has(upstream.BuiltInAttempts) {
		return columnName(c)
	}
	switch c.Name {
	case "last_success_duration_ms":
		return "if(last_refresh_result = 'Finished', duration_ms, NULL)"
	case "uuid", "retry", "last_refresh_replica":
		return "defaultValueOfTypeName(" + chsql.Literal(c.Type) + ")"
	}
	return columnName(c)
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
	if intent.Refusal != "" {
		return "A part of the result may be published. The view keeps trying to publish the rest, but the server refuses: " + intent.Refusal
	}
	return ""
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
	var sources []chsql.Name
	if withSources {
		sources = d.Body.Sources
	}
	return []string{
		d.Name.Database, d.Name.Table, string(d.ID), string(s.Status),
		timeText(s.LastSuccess), duration, timeText(s.LastRefresh), "", timeText(s.NextRefresh),
		s.Exception, strconv.FormatInt(s.Retry, 10), strconv.FormatFloat(progress, 'f', -1, 64),
		count(p.ReadRows), count(p.ReadBytes), count(p.TotalRows), count(p.WrittenRows), count(p.WrittenBytes),
		reason, d.Refresh.Settings.GroupName(), priority, timeText(s.Watermark),
		"[" + chsql.List(sources, func(n chsql.Name) string { return chsql.Literal(n.String()) }) + "]", "chrefresh",
	}
}
