package scheduler

import (
	"slices"

	"github.com/chrefresh/chrefresh/internal/view"
)

// A cascade asks several views for one refresh each. Until its parents among them are done,
// a view does nothing by itself, so that it does not also follow their runs.

func (c *Core) cascade(views []view.ID) {
	earlier := map[*entry]bool{}
	for _, id := range views {
		e := c.find(id)
		if e == nil || e.Detached {
			continue
		}
		var after []view.ID
		for _, parent := range e.allParents() {
			// What is left of another cascade still holds, but on a circle the two could wait for each other.
			if earlier[parent] || e.Cascade != nil && slices.Contains(e.Cascade.After, parent.def.ID) && !c.reads.circles(e, parent) {
				after = append(after, parent.def.ID)
			}
		}
		earlier[e] = true
		set(c, e, &e.Cascade, &view.Cascade{After: after})
		c.touch(e)
	}
}

// followCascade makes it a request once the parents are done, and drops it if one has failed.
func (c *Core) followCascade(e *entry) {
	if e.Cascade == nil {
		return
	}
	var left []view.ID
	for _, id := range e.Cascade.After {
		switch parent := c.find(id); {
		case !slices.Contains(e.allParents(), parent):
		case parent.IsCascading():
			left = append(left, id)
		case parent.Exception != "":
			c.dropCascade(e)
			return
		}
	}
	switch {
	case len(left) == 0:
		c.control(e, view.Refresh)
		e.Cascade, e.Cascaded = nil, e.Asked
	case len(left) < len(e.Cascade.After):
		set(c, e, &e.Cascade, &view.Cascade{After: left})
	}
}

func (c *Core) dropCascade(e *entry) {
	if e.Cascade != nil {
		e.Cascade, e.Exception = nil, cancelled
		c.save(e)
	}
}

func (c *Core) awaitedByCascade(e *entry) *entry { return c.find(e.Cascade.After[0]) }
