package dashboard

import (
	"context"
	"net/http"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/proxy/control"
	"github.com/chrefresh/chrefresh/proxy/control/board"
	"github.com/chrefresh/chrefresh/proxy/session"
)

// The verbs beside those of the SYSTEM statements.
const (
	upstreamVerb view.Verb = "UPSTREAM"
	backfillVerb view.Verb = "BACKFILL"
	rebuildVerb  view.Verb = "REBUILD"
	rollbackVerb view.Verb = "ROLLBACK"
)

type button struct {
	Verb           view.Verb
	Label, Refusal string
	// Warning is shown first, and must be confirmed.
	Warning string
}

// buttons are those that make sense for a view.
func buttons(v *board.View, refusals board.Refusals, hasParents bool) []button {
	d := v.Definition
	all := []button{
		{view.Refresh, "Refresh", refusals.Control, ""}, {view.Cancel, "Cancel", refusals.Control, ""},
		{view.Stop, "Stop", refusals.Control, ""}, {view.Start, "Start", refusals.Control, ""},
	}
	if v.BuiltIn {
		return all
	}
	if hasParents {
		all = append(all, button{upstreamVerb, "Refresh with upstream", refusals.Upstream,
			"This refreshes every view and job that this one reads or depends on, also those that are stopped, and then this one."})
	}
	if d.Mode().ReplacesSome() || d.IsJob() && d.Refresh.Schedule.Kind == view.Every {
		all = append(all, button{backfillVerb, "Backfill", refusals.Backfill,
			"This does the work of a past range again, from the sources as they are now, and then that of the views below. The times are in the view's timezone, and the end is not part of the range."})
	}
	if !d.IsJob() {
		all = append(all, button{rebuildVerb, "Rebuild", refusals.Rebuild,
			"This computes all rows again, and swaps them in when it is done. The views below follow."})
	}
	if len(v.Storage.Versions) > 0 {
		all = append(all, button{rollbackVerb, "Roll back", refusals.Rollback,
			"This puts the previous result back, drops the present one for good, and stops the view."})
	}
	return all
}

// act does what a button stands for. A refusal shows on the view's own page.
func (d *dashboard) act(ctx context.Context, v *visitor, r *http.Request) (answer, error) {
	if err := v.Ping(ctx); err != nil {
		return answer{}, err
	}
	name, err := nameIn(r)
	if err != nil {
		return answer{}, err
	}
	refusal := d.press(ctx, v, name, r)
	if refusal == nil {
		return answer{location: link(name)}, nil
	}
	page, err := d.details(ctx, v, r)
	if err != nil { // the refusal says more than that the user may not see the view
		return answer{}, refusal
	}
	page.Refused = chsql.AsError(refusal).Message
	return answer{template: "view", title: name.String(), data: page, status: statusOf(refusal)}, nil
}

func (d *dashboard) press(ctx context.Context, v *visitor, name chsql.Name, r *http.Request) error {
	if err := r.ParseForm(); err != nil {
		return chsql.Errorf(chsql.BadArguments, "The form cannot be read: %v", err)
	}
	call := func(function string, args ...string) string {
		return "SELECT chrefresh_" + function + "(" + chsql.List(append([]string{name.String()}, args...), chsql.Literal) + ")"
	}
	var sql string
	switch verb := view.Verb(r.Form.Get("verb")); verb {
	case view.Refresh, view.Stop, view.Start, view.Cancel:
		sql = "SYSTEM " + string(verb) + " VIEW " + name.SQL()
	case upstreamVerb:
		return control.RefreshUpstream(ctx, d.handler.Request(v, v.server), name)
	case backfillVerb:
		sql = call("backfill", r.Form.Get("from"), r.Form.Get("to"))
	case rebuildVerb:
		sql = call("rebuild", r.Form.Get("leave"))
	case rollbackVerb:
		sql = call("rollback")
	default:
		return chsql.Errorf(chsql.BadArguments, "The verb must be REFRESH, STOP, START, CANCEL, UPSTREAM, BACKFILL, REBUILD or ROLLBACK.")
	}
	reply, err := d.handler.Handle(ctx, v, session.Statement{Text: sql, Upstream: v.server})
	if err == nil && reply.Forward {
		_, err = v.Run(ctx, "", sql)
	}
	return err
}
