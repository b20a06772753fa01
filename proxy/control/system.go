package control

import (
	"cmp"
	"context"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy/control/access"
	"github.com/chrefresh/chrefresh/proxy/control/request"
	"github.com/chrefresh/chrefresh/proxy/session"
	"github.com/chrefresh/chrefresh/scheduler"
	"github.com/chrefresh/chrefresh/store/message"
)

func runSystem(ctx context.Context, r *request.Request, s *parser.System) (session.Reply, error) {
	if s.Name.IsZero() {
		// The server has the built-in's views. Where it has no PAUSE, that word is ours alone.
		err := controlAll(ctx, r, s.Verb)
		reaches := r.Conn.Has(upstream.BuiltInViews) && (s.Verb != view.Pause || r.Conn.Has(upstream.PauseView))
		return session.Reply{Forward: reaches}, err
	}
	name, err := r.User.Qualify(ctx, s.Name)
	if err != nil {
		return session.Reply{}, err
	}
	_, ours, err := r.Find(ctx, name)
	theirs := !ours && s.Bare
	if err == nil && !ours && !theirs {
		theirs, err = r.Conn.IsBuiltIn(ctx, name)
	}
	if err != nil || theirs {
		return session.Reply{Forward: true}, err
	}
	record, err := controlled(ctx, r, name)
	if err != nil {
		return session.Reply{}, err
	}
	if s.Verb == parser.Test {
		return session.Reply{}, chsql.Errorf(chsql.NotImplemented, "chrefresh has no fake clock: use SYSTEM REFRESH VIEW, or chrefresh next to see a schedule's slots")
	}
	if s.Verb == view.Wait {
		return session.Reply{}, wait(ctx, r, record)
	}
	return session.Reply{}, r.Command(ctx, message.Command{Control: &message.Control{Verb: s.Verb, Views: []view.ID{record.Definition.ID}}}, record)
}

// controlled gives a view that the user may control.
func controlled(ctx context.Context, r *request.Request, name chsql.Name) (view.Record, error) {
	return viewFor(ctx, r, access.SystemViews, name)
}

func viewFor(ctx context.Context, r *request.Request, privilege access.Privileges, name chsql.Name) (view.Record, error) {
	if err := r.Leader.Sync(ctx); err != nil {
		return view.Record{}, err
	}
	if err := r.User.Need(ctx, access.OnTable(privilege, name)); err != nil {
		return view.Record{}, err
	}
	if record, ok := r.Catalog.Named(name); ok && !record.State.Detached {
		return record, nil
	}
	if engine, err := r.Conn.DatabaseEngine(ctx, name.Database); err != nil || engine == "" {
		return view.Record{}, cmp.Or(err, chsql.NoDatabase(name.Database))
	}
	return view.Record{}, chsql.Errorf(chsql.BadArguments, "Refreshable view %s doesn't exist", name)
}

// controlAll reaches every view that the user may control.
func controlAll(ctx context.Context, r *request.Request, verb view.Verb) error {
	if err := r.Leader.Sync(ctx); err != nil {
		return err
	}
	records := r.Catalog.All()
	allowed, err := r.User.Reach(ctx, access.SystemViews, view.Names(records))
	if err != nil {
		return err
	}
	command := message.Control{Verb: verb}
	records = allowed.Filter(records)
	for _, record := range records {
		command.Views = append(command.Views, record.Definition.ID)
	}
	if len(command.Views) == 0 && !allowed.All {
		return nil
	}
	return r.Command(ctx, message.Command{Control: &command}, records...)
}

func wait(ctx context.Context, r *request.Request, record view.Record) error {
	id, ticket := record.Definition.ID, scheduler.Awaited(record.State)
	lookup := func(name chsql.Name) (scheduler.Stored, bool) {
		parent, ok := r.Catalog.Named(name)
		return scheduler.Stored{Definition: parent.Definition, State: parent.State}, ok
	}
	for {
		changed := r.Catalog.Changed()
		record, ok := r.Catalog.Get(id)
		if !ok {
			return chsql.Errorf(chsql.RefreshFailed, "Refresh failed: the view was dropped")
		}
		if record.State.Parks {
			if err := r.Leader.Do(ctx, message.Command{Control: &message.Control{Verb: view.Wait, Views: []view.ID{id}}}); err != nil {
				return err
			}
		}
		if done, err := ticket.Done(scheduler.Stored{Definition: record.Definition, State: record.State}, lookup); done {
			if r.Store.HasMirrorReader() { // a script may look there next
				return cmp.Or(err, r.Leader.Flush(ctx))
			}
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return chsql.Errorf(chsql.QueryWasCancelled, "Query was cancelled")
		}
	}
}
