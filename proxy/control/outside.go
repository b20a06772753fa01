package control

import (
	"context"
	"slices"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy/control/request"
	"github.com/chrefresh/chrefresh/proxy/session"
	"github.com/chrefresh/chrefresh/scheduler/saved"
	"github.com/chrefresh/chrefresh/store/message"
)

// runOutside gives the time functions their values outside a view: all time until now, or the query's parameters.
func runOutside(ctx context.Context, r *request.Request, s *parser.Outside) (session.Reply, error) {
	now := time.Now().Unix()
	times, isWhole := parser.Times{Slot: now, To: now, HasFractions: r.Conn.Has(upstream.Definers)}, true
	for name, value := range map[string]*int64{"refresh_from": &times.From, "refresh_to": &times.To, "refresh_time": &times.Slot} {
		text, given := r.Params[name]
		if !given {
			continue
		}
		zone, err := time.LoadLocation(r.Conn.Server().Zone)
		if err != nil {
			return session.Reply{}, err
		}
		t, err := parser.ParseTime(text, zone)
		if err != nil {
			return session.Reply{}, chsql.Within("the parameter "+name, err)
		}
		*value, isWhole = t.Unix(), false
	}
	fixed := new(*r)
	fixed.Text = s.Fix(times)
	statement, err := parser.Parse(fixed.Text, r.Params)
	if err != nil {
		return session.Reply{}, err
	}
	reply, err := handle(ctx, fixed, statement)
	if err != nil || !reply.Forward {
		return reply, err
	}
	if f, ok := s.Fill(); ok && isWhole {
		if _, usesRange := parser.UsesTime(f.Query); usesRange {
			f.Text = times.Fix(f.Text)
			return fill(ctx, r, f, session.Reply{Query: fixed.Text})
		}
	}
	return session.Reply{Query: fixed.Text}, nil
}

// fill keeps the rows of an incremental query from being in a table twice, since dbt runs a model's query
// itself, before or after it makes the view. plain is the reply if no view can be meant.
func fill(ctx context.Context, r *request.Request, f parser.Fill, plain session.Reply) (session.Reply, error) {
	if err := r.User.Identify(ctx); err != nil {
		return session.Reply{}, err
	}
	r.Leader.TrySync(ctx)
	name, note := f.Into.In(r.User.Database), saved.Fill{Gist: parser.Gist(f.Query, r.User.Database), At: time.Now()}
	writers := r.Catalog.Concerned(&message.Change{Names: []chsql.Name{name}})
	if i := slices.IndexFunc(writers, func(w view.Record) bool { return w.Definition.Body.Gist == note.Gist && w.Definition.To == name }); i >= 0 && note.Gist != "" {
		r.Action = string(view.Refresh)
		for _, verb := range []view.Verb{view.Refresh, view.Wait} {
			if _, err := runSystem(ctx, r, &parser.System{Verb: verb, Name: writers[i].Definition.Name}); err != nil {
				return session.Reply{}, chsql.Within("the refresh of the view that has this query and this table", err)
			}
		}
		return session.Reply{}, nil
	}
	if note.Gist == "" {
		return plain, nil
	}
	look := func() (table upstream.Table, err error) {
		if table, err = r.Conn.Table(ctx, name); err == nil {
			note.After, err = r.Conn.Tally(ctx, table)
		}
		return table, err
	}
	if _, err := look(); err != nil {
		return session.Reply{}, err
	}
	note.WasEmpty = note.After.Rows == 0
	if _, err := r.User.Run(ctx, f.Text); err != nil {
		return session.Reply{}, err
	}
	table, err := look()
	if err == nil && note.After.Rows > 0 {
		err = saved.NoteFill(ctx, r.Store, table, note)
	}
	return session.Reply{}, chsql.Within("chrefresh's note of the rows, which are inserted", err)
}
