package backup

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy/control/access"
	"github.com/chrefresh/chrefresh/proxy/control/ddl"
	"github.com/chrefresh/chrefresh/proxy/control/request"
	"github.com/chrefresh/chrefresh/proxy/session"
	"github.com/chrefresh/chrefresh/scheduler/saved"
	"github.com/chrefresh/chrefresh/store"
	"github.com/chrefresh/chrefresh/store/message"
)

// bringBack defines views and jobs as the user would, parents first, and goes on past those that fail.
// isFetched says that the user has just taken their cards from a backup.
func bringBack(ctx context.Context, r *request.Request, found []saved.Found, isFetched bool, isExact func(*view.Definition) bool) (done []chsql.Name, err error) {
	r.Action = "RESTORE"
	pending := map[chsql.Name]saved.Found{}
	for _, f := range found {
		pending[f.Name] = f
	}
	var causes []string
	var visit func(chsql.Name)
	visit = func(name chsql.Name) {
		f, ok := pending[name]
		if delete(pending, name); !ok {
			return
		}
		failure := f.Err
		if failure == nil {
			f.Saved = moved(f)
			for _, parent := range f.Definition.Refresh.DependsOn {
				visit(parent)
			}
			failure = define(ctx, r, f, isExact(f.Definition))
		}
		// A user who has restored a forged card must not leave it for an operator to run.
		if chsql.HasCode(failure, chsql.AccessDenied) && isFetched {
			failure = cmp.Or(discard(ctx, r, []saved.Found{f}), failure)
		}
		if failure == nil {
			done = append(done, name)
		} else {
			err, causes = cmp.Or(err, failure), append(causes, name.String()+": "+chsql.AsError(failure).Message)
		}
	}
	for _, name := range slices.SortedFunc(maps.Keys(pending), chsql.Name.Compare) {
		visit(name)
	}
	if err != nil {
		const most = 10
		return done, chsql.Errorf(chsql.AsError(err).Code, "%d did not come back: mend the cause, and run chrefresh_restore. %s", len(causes), strings.Join(causes[:min(most, len(causes))], "; "))
	}
	return done, nil
}

// moved follows a database that was restored under another name.
func moved(f saved.Found) view.Saved {
	from := f.Definition.Name.Database
	if from == f.Name.Database {
		return f.Saved
	}
	return renamed(f.Saved, items{{Name: chsql.Name{Database: from}, As: chsql.Name{Database: f.Name.Database}}}.rename)
}

func define(ctx context.Context, r *request.Request, f saved.Found, isExact bool) error {
	if live, ok := r.Catalog.Named(f.Name); ok && !live.Definition.IsJob() && isStanding(ctx, r, live) { // only its rows are back
		target, err := r.Conn.Table(ctx, live.Definition.Target())
		if err != nil {
			return err
		} else if live.MayWrite(target.UUID) {
			return goBack(ctx, r, f, live.Definition, target, isExact)
		}
		f.Definition = live.Definition
	}
	d := f.Definition
	if parser.IsMasked(d.Body.Text) || strings.Contains(d.Refresh.Settings.Text, chsql.Masked) {
		return chsql.Errorf(chsql.BadArguments, "chrefresh keeps no password in a backup: send the definition again, with OR REPLACE, and it goes on from these rows")
	}
	o := ddl.Options{Restored: &f, IsExact: isExact && f.Rows != nil}
	if d.IsJob() {
		if !r.Trust.Trusts(d.Body.Definer) {
			return chsql.Errorf(chsql.AccessDenied, "%s, who scheduled it, is no trusted user", chsql.ShortIdentifier(d.Body.Definer))
		}
		err := ddl.Schedule(ctx, r, ddl.Job{Name: d.Name.SQL(), Clause: d.Refresh.String(), Statement: d.Body.Text}, o)
		if err != nil {
			return err
		}
		return discard(ctx, r, []saved.Found{f})
	}
	s, err := statement(ctx, r, f)
	if err != nil {
		return err
	}
	return ddl.Create(ctx, r, s, o)
}

// goBack gives a view that exists the watermark of the rows that its table has got.
func goBack(ctx context.Context, r *request.Request, f saved.Found, d *view.Definition, target upstream.Table, isExact bool) error {
	if err := cmp.Or(r.User.Need(ctx, access.OnTable(access.SystemViews, d.Name)), r.User.NeedToWrite(ctx, d)); err != nil {
		return err
	}
	tally, err := r.Conn.Tally(ctx, target)
	if err != nil {
		return err
	}
	if d.Body.Incremental && (tally.Rows != 0 || f.Rows != nil) { // or the backup had nothing for it
		watermark, err := f.Watermark(ctx, r.Store, r.Conn, target, isExact && f.Rows != nil)
		if err != nil || watermark.IsZero() {
			return cmp.Or(err, chsql.Errorf(chsql.BadArguments, "Nothing says up to when its rows are complete: run chrefresh_set_watermark, and then SYSTEM START VIEW"))
		}
		resume := &message.Resume{View: d.ID, Watermark: watermark, Empty: tally.Rows == 0, Restored: true}
		if _, err := r.Change(ctx, message.Change{Names: []chsql.Name{d.Name}, Resume: resume}); err != nil {
			return err
		}
	}
	verb := view.Start
	if f.Stopped {
		verb = view.Stop
	}
	return cmp.Or(r.Leader.Do(ctx, message.Command{Control: &message.Control{Verb: verb, Views: []view.ID{d.ID}}}), discard(ctx, r, []saved.Found{f}))
}

// statement reads each part of a definition as if the user had typed it, since a card may be forged.
func statement(ctx context.Context, r *request.Request, f saved.Found) (s parser.CreateView, err error) {
	d := f.Definition
	s = parser.CreateView{OrReplace: true, Name: d.Name, To: d.To, Cluster: d.Cluster, Query: d.Body.Text, Security: parser.Security{Definer: d.Body.Definer}}
	if d.Body.Definer == "" {
		s.Security.Mode = "NONE"
	}
	if s.Refresh, err = parser.ParseClause(d.Refresh.String()); err != nil {
		return s, err
	}
	table, err := r.Conn.Table(ctx, d.Name)
	switch {
	case err != nil:
	case table.UUID == "" && (d.To.IsZero() || !f.Card.IsZero()):
		err = chsql.Errorf(chsql.UnknownTable, "Its table is missing: restore that, or run chrefresh_forget")
	case f.Reshapes || !d.To.IsZero():
		s.Table, err = parser.ParseShape(d.Body.Table)
	default:
		s.Table, err = parser.ParseTable(table.Create)
		s.Table = s.Table.Declared()
	}
	s.Table.Comment = d.Body.Comment
	if other := writerOf(r, d); err == nil && other != nil {
		err = chsql.Errorf(chsql.BadArguments, "It is a copy of %s, and would write to the same table: restore that under another name too", other.Name)
	}
	return s, cmp.Or(err, parser.CheckQuery(s.Query))
}

// writerOf is the view of which d is a copy under another name, if both have one target.
func writerOf(r *request.Request, d *view.Definition) *view.Definition {
	if record, ok := r.Catalog.Get(d.ID); ok && record.Definition.Name != d.Name && record.Definition.Target() == d.Target() {
		return record.Definition
	}
	return nil
}

// Undrop brings a view back with its table.
func Undrop(ctx context.Context, r *request.Request, s *parser.Undrop) (session.Reply, error) {
	name, err := r.User.Qualify(ctx, s.Name)
	if err != nil || !hasStore(ctx, r) {
		return session.Reply{Forward: true}, err
	}
	notes, err := store.ReadNotes[view.Saved](ctx, r.Store, store.DroppedNote, upstream.Is("name", name))
	if _, isLive := r.Catalog.Named(name); err != nil || isLive || notes[name] == nil {
		return session.Reply{Forward: true}, err
	}
	d := notes[name].Definition
	_, err = r.User.Run(ctx, s.Text)
	onlyDefines := !d.To.IsZero() && chsql.HasCode(err, chsql.UnknownTable) // the server keeps no dropped view, and its rows never went
	if err != nil && !onlyDefines {
		return session.Reply{}, err
	}
	table, err := r.Conn.Table(ctx, name)
	if err == nil && (d.ID.Owns(table.UUID) || onlyDefines && table.UUID == "") {
		_, err = bringBack(ctx, r, []saved.Found{{Saved: *notes[name], Name: name}}, false, func(*view.Definition) bool { return !onlyDefines })
	}
	return session.Reply{}, chsql.Within("the view of the table, which is back", err)
}

// strays gives those in a scope that the user may see. A scope is a view, a database or "".
func strays(ctx context.Context, r *request.Request, scope string) ([]saved.Found, error) {
	var item parser.BackupItem
	if scope != "" {
		name, err := parser.ParseName(scope)
		if item.Name = name; err != nil {
			return nil, err
		} else if name.Database == "" {
			item.Name = chsql.Name{Database: name.Table}
		}
	}
	if err := r.Leader.Sync(ctx); err != nil {
		return nil, err
	}
	all, _, err := saved.Strays(ctx, r.Store, r.Conn, r.Trust, r.Catalog.All())
	var found []saved.Found
	for _, f := range all {
		if _, ok := (items{item}).find(f.Name); ok && err == nil {
			if ok, err = r.User.Has(ctx, access.OnTable(access.ShowTables, f.Name)); ok {
				found = append(found, f)
			}
		}
	}
	return found, err
}

// Finish is chrefresh_restore. With a location it takes one view's card from that backup first.
func Finish(ctx context.Context, r *request.Request, scope, location string) ([]chsql.Name, error) {
	if location != "" {
		name, err := parser.ParseName(scope)
		if err == nil && name.Database == "" {
			err = chsql.Errorf(chsql.BadArguments, "A backup goes with one view, as in 'db.view'. A database that was restored whole needs none")
		}
		if err == nil {
			_, err = fetchCard(ctx, r, location, name, name)
		}
		if err != nil {
			return nil, err
		}
	}
	found, err := strays(ctx, r, scope)
	if err != nil {
		return nil, err
	}
	return bringBack(ctx, r, found, location != "", func(*view.Definition) bool { return false })
}

// Forget is chrefresh_forget.
func Forget(ctx context.Context, r *request.Request, scope string) (done []chsql.Name, err error) {
	found, err := strays(ctx, r, scope)
	if err != nil {
		return nil, err
	}
	for _, f := range found {
		change := message.Change{Verb: "DROP", Names: []chsql.Name{f.Name}}
		if live, ok := r.Catalog.Named(f.Name); ok && !isStanding(ctx, r, live) {
			change.Forget = []view.ID{live.Definition.ID}
		}
		err := loop.Steps(ctx,
			func(ctx context.Context) error { return r.User.Need(ctx, access.OnTable(access.DropView, f.Name)) },
			func(ctx context.Context) error { return discard(ctx, r, []saved.Found{f}) },
			func(ctx context.Context) (err error) { _, err = r.Change(ctx, change); return err },
			func(ctx context.Context) error { return saved.Forget(ctx, r.Store, f.Name) })
		if err != nil {
			return done, err
		}
		done = append(done, f.Name)
	}
	return done, nil
}
