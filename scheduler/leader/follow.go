package leader

import (
	"cmp"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler"
	"github.com/chrefresh/chrefresh/store"
	"github.com/chrefresh/chrefresh/store/message"
)

// follow brings the views in line with what a change has done to their tables.
func (s *state) follow(c *change, f findings) {
	var before []*view.Definition
	for _, held := range c.stored.Held {
		before = append(before, s.records[held.View].Definition)
		s.followView(c, held, f)
	}
	s.followParents(before)
	for _, name := range c.stored.Names {
		s.claimStray(name)
	}
	switch how, back := c.stored.Define, c.stored.Rollback; {
	case f.defined != nil:
		s.define(how, f.defined, f.reads, f.seen)
	case how != nil:
		s.discardHidden(how.Definition)
	case c.stored.Resume != nil && c.succeeded:
		s.resume(*c.stored.Resume)
	case f.rolledBack: // the view's state becomes that of the result which is back
		s.update(back.View, func(r *view.Record) {
			versions := slices.DeleteFunc(slices.Clone(r.Storage.Versions), func(v view.Version) bool { return v.Table == back.Version.Table })
			r.Storage = view.Storage{Bound: cmp.Or(back.Version.UUID, r.Storage.Bound), Filled: true, Template: back.Version.Template, Versions: versions}
		})
		s.step(scheduler.Control{Verb: view.Stop, Views: []view.ID{back.View}})
		s.step(scheduler.Rewind{View: back.View, Watermark: back.Version.Watermark, Range: back.Version.Range})
	}
}

// isOwn reports whether the table is the one at the name of a held view.
func (c *change) isOwn(tableUUID string) bool {
	return tableUUID != "" && slices.ContainsFunc(c.stored.Held, func(h message.Held) bool { return h.Own == tableUUID })
}

func (s *state) followView(c *change, held message.Held, f findings) {
	record, ok := s.records[held.View]
	if !ok {
		return
	}
	d := record.Definition
	// Whoever moves a TO table through us means the view to write to its successor.
	// A detached table has none, and an attached one may be a stranger.
	if successor := f.uuids[d.To]; c.stored.Covers(d.To) && successor != held.To && !slices.Contains([]string{"", "DETACH", "ATTACH"}, c.stored.Verb) {
		if c.isOwn(successor) { // it stays that view's
			successor = uuid.Nil.String()
		}
		s.update(d.ID, func(r *view.Record) { r.Storage.Bound = successor })
	}
	if c.stored.Verb == "" {
		if f.defined != nil && f.defined.Name == d.Name && f.defined.ID != d.ID {
			s.remove(d)
		}
		return
	}
	name, exists := f.names[held.Own]
	switch {
	case !c.stored.Covers(d.Name):
	case exists:
		s.rename(d, name)
		if record.State.Detached { // the server has attached its table meanwhile
			s.step(scheduler.Attach{View: d.ID})
		}
	case held.Own != "" && c.stored.Verb == "DETACH":
		s.step(scheduler.Detach{View: d.ID})
	case held.Own != "":
		s.entry.Notes = append(s.entry.Notes, store.Dropped(record))
		s.remove(d)
	default:
		s.followAbsent(c, record, f)
	}
}

// followAbsent is followView for a view whose table was detached or lost before.
func (s *state) followAbsent(c *change, record view.Record, f findings) {
	d := record.Definition
	ofDatabase := slices.Index(c.stored.Databases, d.Name.Database)
	switch {
	case d.ID.Owns(f.uuids[d.Name]):
		s.step(scheduler.Attach{View: d.ID})
	case c.isOwn(f.uuids[d.Name]), c.succeeded && slices.Contains(c.stored.Forget, d.ID), c.succeeded && c.stored.Verb == "DROP" && ofDatabase >= 0:
		s.entry.Notes = append(s.entry.Notes, store.Dropped(record))
		s.remove(d)
	case c.succeeded && c.stored.Verb == "RENAME" && ofDatabase == 0 && len(c.stored.Databases) == 2:
		s.rename(d, chsql.Name{Database: c.stored.Databases[1], Table: d.Name.Table})
	}
}

func (s *state) rename(d *view.Definition, name chsql.Name) {
	if name == d.Name {
		return
	}
	renamed := *d
	renamed.Name, renamed.Revision = name, d.Revision+1
	s.redefine(&renamed)
}

// followParents has DEPENDS ON follow each renamed view whose old name no other has taken.
func (s *state) followParents(before []*view.Definition) {
	names := map[chsql.Name]chsql.Name{}
	for _, d := range slices.DeleteFunc(before, func(d *view.Definition) bool { return d == nil }) {
		if now := s.records[d.ID].Definition; now != nil && now.Name != d.Name {
			names[d.Name] = now.Name
		}
	}
	for _, now := range slices.Collect(maps.Values(names)) {
		delete(names, now)
	}
	if len(names) == 0 {
		return
	}
	for _, r := range s.records {
		child := *r.Definition
		child.Refresh.DependsOn, child.Revision = nil, child.Revision+1
		for _, parent := range r.Definition.Refresh.DependsOn {
			if parent = cmp.Or(names[parent], parent); !slices.Contains(child.Refresh.DependsOn, parent) {
				child.Refresh.DependsOn = append(child.Refresh.DependsOn, parent)
			}
		}
		if !slices.Equal(child.Refresh.DependsOn, r.Definition.Refresh.DependsOn) {
			s.redefine(&child)
		}
	}
}

// redefine is for a definition in which only names have changed.
func (s *state) redefine(d *view.Definition) {
	old := s.records[d.ID].Definition
	s.put(d)
	s.step(scheduler.Define{Definition: d})
	s.discardHidden(old)
}

func (s *state) put(d *view.Definition) {
	r := s.records[d.ID]
	r.Definition = d
	s.records[d.ID], s.entry.Definitions[d.ID], s.entry.Records[d.ID] = r, d, &r
}

func (s *state) define(how *message.Redefinition, d *view.Definition, reads *view.Reads, seen sight) {
	old := s.records[d.ID]
	if s.put(d); reads != nil {
		s.carrySums(d.ID, *reads, seen)
	} else {
		s.watcher.resolveSoon(d.ID)
	}
	if d.Refresh.Settings.HasLag() {
		s.watcher.wake.Send()
	}
	s.update(d.ID, func(r *view.Record) {
		if old.Definition == nil || how.NewUUID != "" && how.Reset || old.Definition.To != d.To {
			r.Storage = view.Storage{}
		}
		r.Storage.Bound = cmp.Or(how.Bound, r.Storage.Bound)
		r.Storage.Versions = r.Storage.Versions[max(0, len(r.Storage.Versions)-d.Refresh.Settings.KeepVersions):]
	})
	s.step(scheduler.Define{
		Definition: d, Reads: reads, Empty: how.Empty || how.Resume != nil, Reset: how.Reset, Outdate: how.Outdate,
		Rebuild: how.Rebuild, Reverts: how.Reverts, AwaitsRows: how.AwaitsRows,
	})
	if how.Stopped {
		s.step(scheduler.Control{Verb: view.Stop, Views: []view.ID{d.ID}})
	}
	if how.Resume != nil {
		s.resume(*how.Resume)
	}
	if state := s.records[d.ID].State; how.Refresh && (state.Halt == "" || state.Rebuild != nil) {
		s.step(scheduler.Control{Verb: view.Refresh, Views: []view.ID{d.ID}})
	}
	if old.Definition != nil {
		s.discardHidden(old.Definition)
	}
}

func (s *state) resume(at message.Resume) {
	s.update(at.View, func(r *view.Record) {
		if !at.Watermark.IsZero() {
			r.Storage.Marks, r.Storage.Fingerprint, r.Storage.Filled, r.Storage.Empty = nil, "", true, at.Empty
			r.Storage.Shards = nil
		}
	})
	if r, ok := s.records[at.View]; ok {
		s.step(scheduler.Resume{View: at.View, Watermark: at.Watermark, Careful: at.Restored, Reshapes: r.PendingTemplate() != "" && r.Definition.HoldsHistory()})
	}
}

func (s *state) remove(d *view.Definition) {
	s.discardKept(s.records[d.ID].Storage.Kept(), nil)
	delete(s.records, d.ID)
	s.watcher.forget(d.ID)
	s.entry.Records[d.ID], s.entry.Definitions[d.ID] = nil, nil
	s.step(scheduler.Remove{View: d.ID})
	s.discardHidden(d)
}
