// Package catalog owns an instance's picture of all views. The leader keeps it
// current as things happen; other instances fill it from the store.
package catalog

import (
	"maps"
	"slices"
	"sync"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/store/message"
)

// Catalog is safe for concurrent use.
type Catalog struct {
	mu      sync.RWMutex
	records map[view.ID]view.Record
	ids     map[chsql.Name]view.ID
	writers map[chsql.Name][]view.ID // by TO table
	strays  []view.Stray
	changed chan struct{} // nil while nobody waits
}

// New returns an empty catalog.
func New() *Catalog {
	return &Catalog{records: map[view.ID]view.Record{}, ids: map[chsql.Name]view.ID{}, writers: map[chsql.Name][]view.ID{}}
}

// Get finds a view by its id.
func (c *Catalog) Get(id view.ID) (view.Record, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	r, ok := c.records[id]
	return r, ok
}

// Named finds a view, also a detached one, by its name.
func (c *Catalog) Named(name chsql.Name) (view.Record, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	r, ok := c.records[c.ids[name]]
	return r, ok
}

// All returns every view, in no order.
func (c *Catalog) All() []view.Record {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.AppendSeq(make([]view.Record, 0, len(c.records)), maps.Values(c.records))
}

// Concerned returns the views whose name or TO table the change covers.
func (c *Catalog) Concerned(change *message.Change) []view.Record {
	if len(change.Databases) > 0 {
		return slices.DeleteFunc(c.All(), func(r view.Record) bool {
			return !change.Covers(r.Definition.Name) && !change.Covers(r.Definition.To)
		})
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	found := map[view.ID]view.Record{}
	for _, name := range change.Names {
		for _, id := range append([]view.ID{c.ids[name]}, c.writers[name]...) {
			if r, ok := c.records[id]; ok {
				found[id] = r
			}
		}
	}
	return slices.Collect(maps.Values(found))
}

// Strays are the tables that wait for chrefresh_restore, as the leader last saw them.
func (c *Catalog) Strays() []view.Stray {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.strays
}

// SetStrays takes the list over.
func (c *Catalog) SetStrays(strays []view.Stray) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.strays = strays
}

// Changed returns a channel that closes at the next change.
func (c *Catalog) Changed() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.changed == nil {
		c.changed = make(chan struct{})
	}
	return c.changed
}

// Update puts and removes views in one step.
func (c *Catalog) Update(put []view.Record, removed []view.ID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.update(put, removed)
}

// Reset replaces all views.
func (c *Catalog) Reset(records []view.Record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.update(records, slices.Collect(maps.Keys(c.records)))
}

func (c *Catalog) update(put []view.Record, removed []view.ID) {
	for _, id := range removed {
		c.unindex(c.records[id].Definition)
		delete(c.records, id)
	}
	for _, r := range put {
		d := r.Definition
		if before := c.records[d.ID].Definition; before != d {
			c.unindex(before)
			c.ids[d.Name] = d.ID
			if !d.To.IsZero() {
				c.writers[d.To] = append(c.writers[d.To], d.ID)
			}
		}
		c.records[d.ID] = r
	}
	if c.changed != nil {
		close(c.changed)
		c.changed = nil
	}
}

func (c *Catalog) unindex(d *view.Definition) {
	if d == nil {
		return
	}
	// When two views swap names, the other may have taken this one already.
	if c.ids[d.Name] == d.ID {
		delete(c.ids, d.Name)
	}
	if rest := slices.DeleteFunc(c.writers[d.To], func(id view.ID) bool { return id == d.ID }); len(rest) > 0 {
		c.writers[d.To] = rest
	} else {
		delete(c.writers, d.To)
	}
}
