package leader

import (
	"slices"

	"github.com/google/uuid"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler"
	"github.com/chrefresh/chrefresh/store/message"
)

// follow brings one view in line with what became of its tables.
func (l *Leader) follow(c *change, held message.Held, f findings) {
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
		l.rename(d, chsql.Name{Database: c.Databases[1], Table: d.Name.Table})
	}
}

func (l *Leader) rename(d *view.Definition, name chsql.Name) {
	if name == d.Name {
		return
	}
	renamed := *d
	renamed.Name, renamed.Revision = name, d.Revision+1
	l.define(&message.Redefinition{}, &renamed)
}

func (l *Leader) define(how *message.Redefinition, d *view.Definition) {
	old := l.records[d.ID]
	next := old
	next.Definition = d
	if old.Definition == nil || how.NewUUID != "" || old.Definition.To != d.To {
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
