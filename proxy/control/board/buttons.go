package board

import (
	"context"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/proxy/control/access"
	"github.com/chrefresh/chrefresh/proxy/control/ddl"
	"github.com/chrefresh/chrefresh/proxy/control/request"
)

// Refusals say why a user may not do something to a view, and are "" where they may. They only
// spare the user a try: each statement is checked when it is sent.
type Refusals struct {
	// Control is for the SYSTEM statements. Whoever may not send those may do nothing else.
	Control                               string
	Upstream, Backfill, Rebuild, Rollback string
}

// Refusals asks once for each view.
func (b *Board) Refusals(ctx context.Context, v *View) (Refusals, error) {
	name := v.Definition.Name
	if known, ok := b.rights.buttons.Load(name); ok {
		return known.(Refusals), nil
	}
	refusals, err := b.askRefusals(ctx, v)
	if err == nil {
		b.rights.buttons.Store(name, refusals)
	}
	return refusals, err
}

func (b *Board) askRefusals(ctx context.Context, v *View) (all Refusals, failure error) {
	r, d := b.r, v.Definition
	if v.BuiltIn && !r.Conn.Has(upstream.CheckGrant) { // only a try could tell
		return all, nil
	}
	text := func(err error) string {
		if chsql.HasCode(err, chsql.AccessDenied, chsql.Readonly, chsql.QueryIsProhibited) {
			return chsql.AsError(err).Message
		} else if err != nil {
			failure = err
		}
		return ""
	}
	if why := text(r.User.Need(ctx, access.OnTable(access.SystemViews, d.Name))); why != "" || v.BuiltIn {
		return Refusals{why, why, why, why, why}, failure
	}
	if len(slices.Concat(d.Refresh.DependsOn, v.State.ReadsViews)) > 0 {
		_, err := r.Relatives(ctx, d.Name, request.Upstream)
		all.Upstream = text(err)
	}
	if d.IsJob() {
		all.Backfill = text(ddl.NeedTrust(ctx, r))
	} else {
		all.Rebuild = text(r.User.NeedToReplace(ctx, d))
		all.Rollback = all.Rebuild // only views that replace rows keep versions
	}
	if !v.Defined && all.Rebuild != "" { // it would name the view's table
		all.Rebuild, all.Rollback = lacksRights, lacksRights
	}
	return all, failure
}

const lacksRights = "Not enough privileges on the view's table."
