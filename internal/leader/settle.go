package leader

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/scheduler"
)

// settle ends a change by what the server's tables show.
func (l *Leader) settle(ctx context.Context, s view.Settlement) (err error) {
	l.mu.Lock()
	c := l.changes[s.Change]
	switch {
	case l.stopping:
		err = ErrStopping
	case c == nil || c.settling:
		err = view.Errorf(view.TimeoutExceeded, "chrefresh stopped waiting for the statement: look at system.view_refreshes for what it did")
	default:
		c.settling, c.succeeded = true, c.succeeded || s.Succeeded
	}
	l.unlock()
	if err != nil {
		return err
	}
	found, err := l.inspect(ctx, c)

	l.mu.Lock()
	defer l.unlock()
	if err != nil {
		c.settling, c.deadline = false, time.Time{}
		return err
	}
	for _, held := range c.Held {
		l.follow(c, held, found)
	}
	switch {
	case found.defined != nil:
		l.define(c.Define, found.defined)
	case c.Define != nil:
		l.discardHidden(c.Define.Definition)
	case c.Rollback != nil && found.names[c.Rollback.Version.UUID] != (view.Name{}):
		l.rolledBack(c.Rollback)
	}
	l.release(c)
	return nil
}

// findings are the tables that a change covers, after its statement.
type findings struct {
	uuids   map[view.Name]string
	names   map[string]view.Name
	defined *view.Definition // nil unless a definition takes effect
}

func (l *Leader) inspect(ctx context.Context, c *change) (f findings, err error) {
	if !c.succeeded { // a statement whose connection broke may still run
		if err := l.Conn.AwaitEnd(ctx, upstream.QueryID(c.ID)); err != nil {
			return f, err
		}
	}
	if f.uuids, err = l.Conn.UUIDs(ctx, c.Names, c.Databases); err != nil {
		return f, err
	}
	f.names = map[string]view.Name{}
	for name, table := range f.uuids {
		f.names[table] = name
	}
	if c.Define == nil {
		return f, nil
	}
	d := c.Define.Definition
	if witness := c.Define.Witness; witness == "" && c.succeeded || witness != "" && f.uuids[d.Name] == witness {
		if f.defined, err = l.asCreated(ctx, d); err != nil {
			return f, err
		}
	}
	return f, l.alignDefiner(ctx, d, f.defined != nil)
}

// asCreated fills in the table's definition, where only the server could complete it.
func (l *Leader) asCreated(ctx context.Context, d *view.Definition) (*view.Definition, error) {
	if d.Body.Table != "" || d.IsJob() {
		return d, nil
	}
	table, err := l.Conn.Table(ctx, d.Name)
	if err != nil {
		return nil, err
	}
	parsed, _ := parser.ParseTable(table.Create) // if it was dropped this instant, the first refresh says so
	complete := *d
	complete.Body = new(*d.Body)
	complete.Body.Table = parsed.Shape()
	return &complete, nil
}

// alignDefiner gives the hidden views that two revisions share the definer of
// the one that stands. They are altered, since only the server has their text whole.
func (l *Leader) alignDefiner(ctx context.Context, d *view.Definition, defined bool) error {
	old, ok := l.Catalog.Get(d.ID)
	if !ok || old.Definition.Body.Definer == d.Body.Definer {
		return nil
	}
	stands := old.Definition.Body
	if defined {
		stands = d.Body
	}
	for _, hidden := range d.Body.HiddenViews() {
		if !slices.Contains(old.Definition.Body.HiddenViews(), hidden) {
			continue
		}
		err := l.Conn.Exec(ctx, "ALTER TABLE "+l.Store.Name(hidden).SQL()+" MODIFY "+stands.Security())
		if err != nil && !view.HasCode(err, view.UnknownTable, view.UnknownUser) {
			return err
		}
	}
	return nil
}

// follow brings one view in line with what became of its tables.
func (l *Leader) follow(c *change, held view.Held, f findings) {
	record, ok := l.records[held.View]
	if !ok {
		return
	}
	d := record.Definition
	// Whoever moves a TO table through us means the view to write to its successor.
	// A detached table has none, and an attached one may be a stranger.
	if successor := f.uuids[d.To]; c.Covers(d.To) && successor != held.To && !slices.Contains([]string{"", "DETACH", "ATTACH"}, c.Verb) {
		if c.isOwn(successor) { // it stays that view's
			successor = uuid.Nil.String()
		}
		l.update(d.ID, func(r *view.Record) { r.Storage.Bound = successor })
	}
	if c.Verb == "" {
		if f.defined != nil && f.defined.Name == d.Name && f.defined.ID != d.ID {
			l.remove(d)
		}
		return
	}
	name, exists := f.names[held.Own]
	switch {
	case !c.Covers(d.Name):
	case exists:
		l.rename(d, name)
		if record.State.Detached { // the server has attached its table meanwhile
			l.step(scheduler.Attach{View: d.ID})
		}
	case held.Own != "" && c.Verb == "DETACH":
		l.step(scheduler.Detach{View: d.ID})
	case held.Own != "":
		l.remove(d)
	default:
		l.followAbsent(c, record, f)
	}
}

// followAbsent is follow for a view whose table was detached or lost before.
func (l *Leader) followAbsent(c *change, record view.Record, f findings) {
	d := record.Definition
	ofDatabase := slices.Index(c.Databases, d.Name.Database)
	switch {
	case d.ID.Owns(f.uuids[d.Name]):
		l.step(scheduler.Attach{View: d.ID})
	case c.isOwn(f.uuids[d.Name]), c.succeeded && slices.Contains(c.Forget, d.ID), c.succeeded && c.Verb == "DROP" && ofDatabase >= 0:
		l.remove(d)
	case c.succeeded && c.Verb == "RENAME" && ofDatabase == 0 && len(c.Databases) == 2:
		l.rename(d, view.Name{Database: c.Databases[1], Table: d.Name.Table})
	}
}

func (l *Leader) rename(d *view.Definition, name view.Name) {
	if name == d.Name {
		return
	}
	renamed := *d
	renamed.Name, renamed.Revision = name, d.Revision+1
	l.define(&view.Redefinition{}, &renamed)
}

func (l *Leader) define(how *view.Redefinition, d *view.Definition) {
	old := l.records[d.ID]
	next := old
	next.Definition = d
	if old.Definition == nil || how.Witness != "" || old.Definition.To != d.To {
		l.discardVersions(old.Storage.Versions)
		next.Storage = view.Storage{Bound: how.Bound}
	} else if how.Bound != "" {
		next.Storage.Bound = how.Bound
	}
	excess := max(0, len(next.Storage.Versions)-d.Refresh.Settings.KeepVersions)
	l.discardVersions(next.Storage.Versions[:excess])
	next.Storage.Versions = next.Storage.Versions[excess:]

	l.records[d.ID], l.next.Definitions[d.ID] = next, d
	l.update(d.ID, func(*view.Record) {})
	l.step(scheduler.Define{Definition: d, Empty: how.Empty, Reset: how.Reset, Outdate: how.Outdate})
	if how.Stopped {
		l.step(scheduler.Control{Verb: view.Stop, Views: []view.ID{d.ID}})
	}
	if old.Definition != nil {
		l.discardHidden(old.Definition)
	}
}

func (l *Leader) remove(d *view.Definition) {
	l.discardVersions(l.records[d.ID].Storage.Versions)
	delete(l.records, d.ID)
	l.touched[d.ID], l.next.Records[d.ID], l.next.Definitions[d.ID] = true, nil, nil
	l.step(scheduler.Remove{View: d.ID})
	l.discardHidden(d)
}

// keepSettling settles the changes whose instances have fallen silent.
func (l *Leader) keepSettling(ctx context.Context) {
	for ; ctx.Err() == nil; _ = upstream.Pause(ctx, time.Second) {
		l.mu.Lock()
		var overdue []*change
		for _, c := range l.changes {
			if !c.settling && time.Now().After(c.deadline) {
				overdue = append(overdue, c)
			}
		}
		l.unlock()
		for _, c := range overdue {
			running, err := l.Conn.Running(ctx, upstream.QueryID(c.ID))
			if err == nil && !running {
				_ = l.settle(ctx, view.Settlement{Change: c.ID}) // it stays overdue if this fails
			} else if running {
				l.mu.Lock()
				c.deadline = time.Now().Add(l.changePatience() / 10)
				l.unlock()
			}
		}
	}
}
