package scheduler

import (
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
)

// Beside DEPENDS ON, views are linked by the tables that they write and read. A cycle of any
// mix of the two is a circle, and on one nothing waits for, or is repaired by, what it merely reads.

func (c *Core) link(e *entry) {
	e.links = c.graph.link(e, e.def.Name, e.def.Refresh.DependsOn)
	e.tables = c.reads.link(e, e.def.Target(), e.Reads.Tables)
}

func (c *Core) unlink(e *entry) {
	readers := e.readers()
	c.touch(e.writers()...)
	c.graph.unlink(e, &e.links)
	c.reads.unlink(e, &e.tables)
	c.listWriters(readers...)
}

// rewire follows a change in what a view writes or reads. It must come before the next update.
func (c *Core) rewire(e *entry, heirs []*entry) {
	c.touch(c.reads.findCycles(append(heirs, e))...)
	c.touch(e.writers()...)
	c.listWriters(append(e.readers(), e)...)
	c.rounds.rewired, c.rounds.stale = true, true
}

func (c *Core) resolve(e *entry, reads view.Reads) {
	c.touch(e.writers()...)
	c.reads.unlink(e, &e.tables)
	c.setReads(e, reads)
	e.tables = c.reads.link(e, e.def.Target(), reads.Tables)
	c.rewire(e, nil)
}

func (c *Core) setReads(e *entry, reads view.Reads) {
	if e.Reads = reads; reads.Blind {
		c.markDirty(e, c.now)
	}
	c.save(e)
}

func (c *Core) listWriters(views ...*entry) {
	for _, e := range views {
		var names []chsql.Name
		for _, parent := range e.writers() {
			names = append(names, parent.def.Name)
		}
		if slices.SortFunc(names, chsql.Name.Compare); !slices.Equal(names, e.ReadsViews) {
			e.ReadsViews = names
			c.save(e)
		}
		c.touch(e)
	}
}

// writers are the other views whose tables it reads.
func (e *entry) writers() (views []*entry) {
	for _, table := range e.tables.parents {
		views = e.appendOthers(views, table.owners)
	}
	return views
}

// readers are the other views that read its table.
func (e *entry) readers() []*entry {
	if e.tables.node == nil {
		return nil
	}
	return e.appendOthers(nil, e.tables.node.children)
}

func (e *entry) appendOthers(to, views []*entry) []*entry {
	for _, other := range views {
		if other != e && !other.Detached {
			to = append(to, other)
		}
	}
	return to
}

func (e *entry) allParents() []*entry { return append(e.declared(), e.writers()...) }

func (e *entry) hasChildren() bool {
	return e.node != nil && (len(e.node.children) > 0 || e.tables.node != nil && len(e.tables.node.children) > 0)
}

// upstream is writers, and downstream readers, without those on a circle with the view.
func (c *Core) upstream(e *entry) []*entry   { return c.offCircle(e, e.writers()) }
func (c *Core) downstream(e *entry) []*entry { return c.offCircle(e, e.readers()) }

func (c *Core) offCircle(e *entry, views []*entry) []*entry {
	return slices.DeleteFunc(views, func(other *entry) bool { return c.reads.circles(e, other) })
}

func (e *entry) declares(parent *entry) bool { return slices.Contains(e.parents, parent.node) }

// tell lets the views further down know what an update has changed for them.
func (c *Core) tell(e *entry, w *work) {
	behind := earliest(e.Dirty, e.Taken)
	for _, parent := range c.upstream(e) {
		behind = earliest(behind, parent.BehindSince())
	}
	// Few views have anyone to tell, and each change is a write.
	busy, cascading := (e.hasChildren() || !e.Awaits.IsZero()) && c.isBusy(e, w), e.IsCascading()
	if !behind.Equal(e.Behind) || busy != e.Busy || cascading != e.cascading {
		set(c, e, &e.Behind, behind)
		set(c, e, &e.Busy, busy)
		e.cascading = cascading
		c.touch(e.readers()...)
		c.touch(e.node.children...)
	}
	c.rounds.stale = c.rounds.stale || c.rounds.involve(e)
}

func (c *Core) isBusy(e *entry, w *work) bool {
	switch a := e.Attempt; {
	case a != nil:
		return !a.Backfill && a.Rebuild == 0 && e.Status != view.Paused
	case w.patient || w.kind.refreshes():
		return true
	case e.Status != view.WaitingForDependencies || e.WaitsFor == 0 || e.Rebuild != nil:
		return false
	}
	for i, n := range e.parents {
		if e.WaitsFor&parentBit(i) == 0 {
			continue
		}
		if parent := n.owner(); (parent.Busy && !c.reads.circles(e, parent)) == e.settings().DependsOnAny {
			return e.settings().DependsOnAny
		}
	}
	return !e.settings().DependsOnAny
}
