package control

import (
	"cmp"
	"context"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy/session"
	"github.com/chrefresh/chrefresh/scheduler"
	"github.com/chrefresh/chrefresh/store/message"
)

func (r *request) system(ctx context.Context, s *parser.System) (session.Reply, error) {
	if s.Name.IsZero() {
		// The server has the built-in's views. Where it has no PAUSE, that word is ours alone.
		err := r.controlAll(ctx, s.Verb)
		reaches := r.conn.Has(upstream.BuiltInViews) && (s.Verb != view.Pause || r.conn.Has(upstream.PauseView))
		return session.Reply{Forward: reaches}, err
	}
	name, err := r.user.qualify(ctx, s.Name)
	if err != nil {
		return session.Reply{}, err
	}
	_, ours, err := r.find(ctx, name)
	theirs := !ours && s.Bare
	if err == nil && !ours && !theirs {
		theirs, err = r.conn.IsBuiltIn(ctx, name)
	}
	if err != nil || theirs {
		return session.Reply{Forward: true}, err
	}
	record, err := r.controlled(ctx, name)
	if err != nil {
		return session.Reply{}, err
	}
	if s.Verb == view.Wait {
		_ = r.command(ctx, message.Command{}, record) // a wait does not need the store
		return session.Reply{}, r.wait(ctx, record)
	}
	return session.Reply{}, r.command(ctx, message.Command{Control: &message.Control{Verb: s.Verb, Views: []view.ID{record.Definition.ID}}}, record)
}

// controlled gives a view that the user may control.
func (r *request) controlled(ctx context.Context, name chsql.Name) (view.Record, error) {
	if err := r.Instance.Sync(ctx); err != nil {
		return view.Record{}, err
	}
	if err := r.user.need(ctx, onTable(systemViews, name)); err != nil {
		return view.Record{}, err
	}
	if record, ok := r.Catalog.Named(name); ok && !record.State.Detached {
		return record, nil
	}
	if engine, err := r.conn.DatabaseEngine(ctx, name.Database); err != nil || engine == "" {
		return view.Record{}, cmp.Or(err, chsql.NoDatabase(name.Database))
	}
	return view.Record{}, chsql.Errorf(chsql.BadArguments, "Refreshable view %s doesn't exist", name)
}

// controlAll reaches every view that the user may control.
func (r *request) controlAll(ctx context.Context, verb view.Verb) error {
	if err := r.Instance.Sync(ctx); err != nil {
		return err
	}
	records := r.Catalog.All()
	allowed, err := r.user.reach(ctx, systemViews, view.Names(records))
	if err != nil {
		return err
	}
	command := message.Control{Verb: verb}
	records = allowed.filter(records)
	for _, record := range records {
		command.Views = append(command.Views, record.Definition.ID)
	}
	if len(command.Views) == 0 && !allowed.all {
		return nil
	}
	return r.command(ctx, message.Command{Control: &command}, records...)
}

func (r *request) wait(ctx context.Context, record view.Record) error {
	id, ticket := record.Definition.ID, scheduler.Awaited(record.State)
	for {
		changed := r.Catalog.Changed()
		record, ok := r.Catalog.Get(id)
		if !ok {
			return chsql.Errorf(chsql.RefreshFailed, "Refresh failed: the view was dropped")
		}
		if done, err := ticket.Done(record.State); done {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return chsql.Errorf(chsql.QueryWasCancelled, "Query was cancelled")
		}
	}
}
