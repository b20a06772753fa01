package backup

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy/control/access"
	"github.com/chrefresh/chrefresh/proxy/control/request"
	"github.com/chrefresh/chrefresh/proxy/session"
	"github.com/chrefresh/chrefresh/scheduler/saved"
	"github.com/chrefresh/chrefresh/store"
	"github.com/chrefresh/chrefresh/store/message"
)

// asyncWait is how long a RESTORE … ASYNC keeps its client, whose rights the views need.
const asyncWait = 10 * time.Second

// Restore brings back the views whose tables the statement restores.
func Restore(ctx context.Context, r *request.Request, s *parser.Backup) (session.Reply, error) {
	if !hasStore(ctx, r) { // it may be the store that is being restored
		return session.Reply{Forward: true}, nil
	}
	list, err := qualify(ctx, r, s)
	if err != nil {
		return session.Reply{}, err
	}
	after := list.destinations()
	waiting, err := emptyViews(ctx, r, after)
	if err != nil {
		return session.Reply{}, err
	}
	fetched, err := fetchCards(ctx, r, s, list)
	if err != nil {
		return session.Reply{}, err
	}
	if concerns, err := mayConcern(ctx, r, after); err != nil || !concerns && len(waiting)+len(fetched) == 0 {
		return session.Reply{Forward: true}, err
	}
	earlier, _, err := saved.Strays(ctx, r.Store, r.Conn, r.Trust, r.Catalog.All())
	if err != nil {
		return session.Reply{}, err
	}
	op := newOperation(r, s)
	if err := op.restore(ctx, s, waiting); err != nil || op.status != "RESTORED" {
		if op.status == "RESTORING" { // the leader finds what comes
			return op.reply(s), err
		}
		return op.reply(s), errors.Join(err, discard(ctx, r, fetched))
	}
	found, err := gather(ctx, r, list, fetched, earlier, waiting)
	if err == nil {
		_, err = bringBack(ctx, r, found, true, func(d *view.Definition) bool { return !s.Adds && !s.StructureOnly && after.hasWhole(d.Target()) })
	}
	if err != nil {
		return session.Reply{}, chsql.Errorf(chsql.AsError(err).Code, "The tables are restored, but not all views. %s", chsql.AsError(err).Message)
	}
	return op.reply(s), nil
}

// emptyViews are those that exist, and may get the rows of an earlier time.
func emptyViews(ctx context.Context, r *request.Request, after items) (views []view.Record, err error) {
	for _, record := range r.Catalog.All() {
		d := record.Definition
		if _, ok := after.find(d.Target()); !ok || d.IsJob() || record.State.Detached {
			continue
		}
		target, err := r.Conn.Table(ctx, d.Target())
		if err != nil {
			return nil, err
		}
		if tally, err := r.Conn.Tally(ctx, target); err != nil {
			return nil, err
		} else if tally.Rows == 0 && (d.Body.Incremental || target.UUID == "") {
			views = append(views, record)
		}
	}
	return views, nil
}

// mayConcern reports whether a view may come back that has no card of which we know.
func mayConcern(ctx context.Context, r *request.Request, after items) (bool, error) {
	if slices.ContainsFunc(after, func(item parser.BackupItem) bool {
		return item.Name.Table == "" || strings.HasPrefix(item.Name.Table, view.CardPrefix)
	}) {
		return true, nil
	}
	dropped, err := r.Store.NotedNames(ctx, store.DroppedNote)
	return slices.ContainsFunc(append(dropped, view.Names(r.Catalog.All())...), func(name chsql.Name) bool { _, ok := after.find(name); return ok }), err
}

// fetchCards restores those of single tables. A database brings its own along.
func fetchCards(ctx context.Context, r *request.Request, s *parser.Backup, list items) (found []saved.Found, err error) {
	for _, item := range list {
		if item.Name.Table == "" || item.IsPartial || strings.HasPrefix(item.Name.Table, view.CardPrefix) {
			continue
		}
		f, err := fetchCard(ctx, r, s.Location, item.Name, item.As)
		if chsql.IsException(err) { // most tables have none, and the statement itself meets any other cause
			continue
		} else if err != nil {
			return nil, err
		}
		found = append(found, f)
	}
	return found, nil
}

func fetchCard(ctx context.Context, r *request.Request, location string, name, as chsql.Name) (f saved.Found, err error) {
	card := view.Card(as)
	b, err := parser.ParseLocation(location)
	if err != nil {
		return f, err
	}
	sql := strings.Replace(b.Text(nil, nil, "chrefresh looks for a view: "+uuid.NewString()), "RESTORE ALL", "RESTORE TABLE "+view.Card(name).SQL()+" AS "+card.SQL(), 1)
	if _, err := r.User.Run(ctx, sql); err != nil {
		return f, err
	}
	found, err := saved.Cards(ctx, r.Conn, r.Trust, upstream.Is("name", card))
	if err != nil || len(found) == 0 {
		return f, cmp.Or(err, chsql.Errorf(chsql.UnknownTable, "%s is gone", card))
	}
	if f = found[0]; as.Table != name.Table { // it would pass for that of the table with the old name
		err = r.Conn.Drop(ctx, card)
	}
	return f, err
}

// restore runs the statement. The views that get rows are stopped before they can publish again.
func (o *operation) restore(ctx context.Context, s *parser.Backup, waiting []view.Record) error {
	r := o.r
	work := func(id string) error {
		err := o.run(ctx, id, s.Text(nil, nil, o.id))
		if err == nil && s.Async {
			err = loop.Until(ctx, loop.Pace{First: 20 * time.Millisecond, Limit: asyncWait}, func() (done bool, err error) {
				o.status, _, err = o.look(ctx)
				return o.status != "RESTORING", err
			})
		}
		if errors.Is(err, loop.ErrGaveUp) {
			return nil
		}
		return err
	}
	stop := message.Control{Verb: view.Stop}
	for _, record := range waiting {
		if may, err := r.User.Has(ctx, access.OnTable(access.SystemViews, record.Definition.Name)); err != nil {
			return err
		} else if may {
			stop.Views = append(stop.Views, record.Definition.ID)
		}
	}
	if len(stop.Views) == 0 {
		return work("")
	}
	_, err := r.While(ctx, message.Change{Verb: "BACKUP", Names: view.Names(waiting)}, func(id string) error {
		if err := work(id); err != nil || strings.HasSuffix(o.status, "FAILED") {
			return err
		}
		return r.Leader.Do(ctx, message.Command{Control: &stop})
	})
	return err
}

// gather gives the views that have come back, under their new names. The strays that were there earlier are not this statement's.
func gather(ctx context.Context, r *request.Request, list items, fetched, earlier []saved.Found, waiting []view.Record) ([]saved.Found, error) {
	after, found := list.destinations(), map[chsql.Name]saved.Found{}
	for _, record := range waiting {
		found[record.Definition.Name] = saved.Found{Saved: record.Saved(), Name: record.Definition.Name}
	}
	strays, _, err := saved.Strays(ctx, r.Store, r.Conn, r.Trust, r.Catalog.All())
	strays = slices.DeleteFunc(strays, func(f saved.Found) bool {
		return slices.ContainsFunc(earlier, func(old saved.Found) bool { return old.Name == f.Name && old.Card == f.Card })
	})
	// If a database has come with cards, a table without one was no view's.
	hasCards := map[string]bool{}
	for _, f := range strays {
		hasCards[f.Card.Database] = true
	}
	var unwanted []saved.Found
	for _, f := range append(strays, fetched...) {
		if f.Err == nil && !f.Card.IsZero() {
			f.Saved = renamed(f.Saved, list.rename)
			if f.Definition.Name.Database == f.Card.Database { // or an earlier restore has left it
				f.Name = f.Definition.Name
			}
		}
		_, hasName := after.find(f.Name)
		_, hasCard := after.find(f.Card)
		live, isLive := r.Catalog.Named(f.Name)
		_, isWaiting := found[f.Name]
		switch {
		case !hasName && hasCard && !f.Card.IsZero(), hasName && isLive && !isWaiting && !f.Card.IsZero() && isStanding(ctx, r, live):
			unwanted = append(unwanted, f)
		case hasName && (!f.Card.IsZero() || !isWaiting && !hasCards[f.Name.Database]):
			found[f.Name] = f
		}
	}
	return slices.Collect(maps.Values(found)), errors.Join(err, discard(ctx, r, unwanted))
}

// isStanding takes a failure for no, after which the view is defined again, and meets it once more.
func isStanding(ctx context.Context, r *request.Request, live view.Record) bool {
	table, _ := r.Conn.Table(ctx, live.Definition.Name)
	return live.Definition.IsJob() || live.Definition.ID.Owns(table.UUID)
}

func discard(ctx context.Context, r *request.Request, found []saved.Found) (err error) {
	for _, f := range found {
		if !f.Card.IsZero() {
			err = errors.Join(err, r.Conn.Drop(ctx, f.Card))
		}
	}
	return err
}
