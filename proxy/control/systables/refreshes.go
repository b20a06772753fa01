package systables

import (
	"context"
	"strconv"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/proxy/control/access"
	"github.com/chrefresh/chrefresh/proxy/control/request"
	"github.com/chrefresh/chrefresh/store"
)

// viewRefreshes is system.view_refreshes: our views, and the built-in's.
func viewRefreshes(ctx context.Context, r *request.Request) (substitute, error) {
	if err := r.Leader.Sync(ctx); err != nil {
		return substitute{}, err
	}
	stock := TakeStock(r)
	sight, err := See(ctx, r, stock.Names())
	if err != nil {
		return substitute{}, err
	}
	var rows [][]string
	for _, v := range stock.List(ctx, r, sight) {
		rows = append(rows, refreshRow(v))
	}
	sub := external("_chrefresh_views", store.RefreshColumns(), rows)
	if !r.Conn.Has(upstream.BuiltInViews) {
		return sub, nil
	}
	readable, err := MayReadBuiltIn(ctx, r)
	if readable {
		sub.query += " UNION ALL " + store.BuiltInRows(r.Conn)
	}
	return sub, err
}

// MayReadBuiltIn reports whether the user may read the server's own system.view_refreshes.
func MayReadBuiltIn(ctx context.Context, r *request.Request) (bool, error) {
	return r.User.Has(ctx, access.OnTable(access.SelectRows, system("view_refreshes")))
}

func refreshRow(r Listed) []string {
	d, s, p := r.Definition, &r.State, r.Progress
	count := func(n uint64) string { return strconv.FormatUint(n, 10) }
	var duration, priority string
	if !s.LastSuccess.IsZero() {
		duration = strconv.FormatInt(s.LastSuccessDuration.Milliseconds(), 10)
	}
	if given := d.Refresh.Settings.Priority; given != nil {
		priority = strconv.FormatInt(*given, 10)
	}
	var sources, parents []chsql.Name
	var key string
	if r.Defined {
		sources, parents, key = d.Body.Sources, s.ReadsViews, r.Storage.RefreshKey()
	}
	return []string{
		d.Name.Database, d.Name.Table, string(d.ID), string(s.Status),
		timeText(s.LastSuccess), duration, timeText(s.LastRefresh), "", timeText(s.NextRefresh),
		s.Exception, strconv.FormatInt(s.Retry, 10), strconv.FormatFloat(r.Share(), 'f', -1, 64),
		count(p.ReadRows), count(p.ReadBytes), count(p.TotalRows), count(p.WrittenRows), count(p.WrittenBytes),
		r.Reason, d.Refresh.Settings.GroupName(), priority, timeText(s.Watermark),
		namesText(sources), "chrefresh", timeText(s.BehindSince()), key, namesText(parents),
	}
}

func namesText(names []chsql.Name) string {
	return "[" + chsql.List(names, func(n chsql.Name) string { return chsql.Literal(n.String()) }) + "]"
}
