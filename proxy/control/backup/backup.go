package backup

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy/control/access"
	"github.com/chrefresh/chrefresh/proxy/control/request"
	"github.com/chrefresh/chrefresh/proxy/session"
	"github.com/chrefresh/chrefresh/scheduler/saved"
	"github.com/chrefresh/chrefresh/store/message"
)

// Backup adds the views' cards to a backup. No view publishes from the writing of its card until the
// server has taken its table's parts, so the two agree.
func Backup(ctx context.Context, r *request.Request, s *parser.Backup) (session.Reply, error) {
	if !hasStore(ctx, r) { // the rows matter most then
		return session.Reply{Forward: true}, nil
	}
	list, err := qualify(ctx, r, s)
	if err != nil {
		return session.Reply{}, err
	}
	views, err := viewsIn(ctx, r, s, list)
	if err != nil {
		return session.Reply{}, err
	}
	except, err := ownDatabases(ctx, r, list)
	op := newOperation(r, s)
	switch {
	case err != nil || len(views)+len(except) == 0:
		return session.Reply{Forward: true}, err
	case len(views) == 0:
		return session.Reply{Query: s.Text(nil, except, op.id) + " " + s.Tail}, nil
	}
	change := message.Change{Verb: "BACKUP"}
	var added []parser.BackupItem
	for _, d := range views {
		card := view.Card(d.Name)
		if _, has := list.find(card); !has || view.Card(list.rename(d.Name)) != list.rename(card) {
			added = append(added, parser.BackupItem{Name: card, As: view.Card(list.rename(d.Name))})
		}
		change.Names = append(change.Names, d.Name)
	}
	var running errgroup.Group
	var begun bool
	_, err = r.While(ctx, change, func(id string) (err error) {
		defer func() { err = errors.Join(err, dropCards(context.WithoutCancel(ctx), r, views)) }()
		for _, d := range views {
			if err := writeCard(ctx, r, s, list, d); err != nil {
				return err
			}
		}
		ended := make(chan struct{})
		begun = true
		running.Go(func() error { defer close(ended); return op.run(ctx, id, s.Text(added, except, op.id)) })
		return op.awaitSnapshot(ctx, s, ended)
	})
	if failure := running.Wait(); failure != nil || err == nil || !begun {
		return op.reply(s), cmp.Or(failure, err)
	}
	return session.Reply{}, chsql.Errorf(chsql.AsError(err).Code, "The views' watermarks in the backup may not fit their rows, so make another: %s", chsql.AsError(err).Message)
}

// viewsIn gives those whose cards the user may back up. On a cluster only a whole database can have one.
func viewsIn(ctx context.Context, r *request.Request, s *parser.Backup, list items) (views []*view.Definition, err error) {
	allowed := map[string]bool{}
	for _, record := range r.Catalog.All() {
		d := record.Definition
		item, ok := list.find(d.Name)
		if !ok || item.IsPartial || record.State.Detached || d.Body.Inline || item.Name.Table != "" && (d.IsJob() || s.Cluster != "") {
			continue
		}
		if _, known := allowed[d.Name.Database]; !known {
			if allowed[d.Name.Database], err = r.User.Has(ctx, access.OnTable(access.Backup, view.Card(d.Name))); err != nil {
				return nil, err
			}
		}
		if allowed[d.Name.Database] {
			views = append(views, d)
		}
	}
	return views, nil
}

// ownDatabases are what ALL leaves out: a restore would put them over those of the store that it finds.
func ownDatabases(ctx context.Context, r *request.Request, list items) ([]string, error) {
	if !slices.ContainsFunc(list, func(item parser.BackupItem) bool { return item.Name.IsZero() }) {
		return nil, nil
	}
	all, err := upstream.Rows[string](ctx, r.Conn, upstream.SQL("SELECT name FROM system.databases"))
	return slices.DeleteFunc(all, func(name string) bool { return !r.Store.Owns(name) }), err
}

func writeCard(ctx context.Context, r *request.Request, s *parser.Backup, list items, d *view.Definition) error {
	record, ok := r.Catalog.Get(d.ID)
	if !ok || record.Definition.Name != d.Name {
		return nil // and the server says that the table is missing, if that matters
	}
	state := record.Saved()
	if !d.IsJob() {
		target, err := r.Model(ctx, view.Record{Definition: record.Definition, Storage: view.Storage{Bound: record.Storage.Bound, Template: record.Definition.Body.Template}})
		if err != nil {
			return err
		}
		tally, err := r.Conn.Tally(ctx, target)
		if err != nil {
			return err
		}
		if s.StructureOnly || target.UUID == "" {
			state.Watermark = time.Time{}
		} else if list.hasWhole(d.Target()) {
			state.Rows = &tally.Rows
		}
	}
	sql, err := saved.WriteCard(view.Card(d.Name), renamed(state, list.rename), r.Conn.User())
	if err != nil {
		return err
	}
	return chsql.Within("the card of "+d.Name.String(), r.Conn.Do(ctx, upstream.Request{SQL: sql, Settings: r.Conn.Server().CopySettings()}))
}

func dropCards(ctx context.Context, r *request.Request, views []*view.Definition) (err error) {
	for _, d := range views { // without SYNC, which would wait for the backup
		err = errors.Join(err, r.Conn.Do(ctx, upstream.Request{SQL: "DROP TABLE IF EXISTS " + view.Card(d.Name).SQL(), Settings: r.Conn.Server().CopySettings()}))
	}
	return err
}

// awaitSnapshot returns once the server has begun to write files, or the backup has ended.
func (o *operation) awaitSnapshot(ctx context.Context, s *parser.Backup, returned <-chan struct{}) error {
	const creating = "CREATING_BACKUP"
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		hasReturned := false
		select {
		case <-returned:
			if hasReturned = true; !s.Async {
				return nil
			}
			loop.Pause(ctx, pause)
		case <-time.After(pause):
		}
		// Until the statement has begun, an earlier backup may have the id.
		if status, files, err := o.look(ctx); err != nil || status == creating && files > 0 || status != creating && hasReturned {
			return err
		}
	}
}
