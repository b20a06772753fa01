package scheduler

import "slices"

// diamond is what lies between a view and the tables that it reaches by several ways.
type diamond struct {
	// members write or read such a table, or come after one that does. Parents come first.
	members []*entry
	foot    *entry
	shared  map[*node]bool
}

func (c *Core) diamondOf(foot *entry) (d diamond) {
	if len(foot.tables.parents) < 2 || len(foot.ReadsViews) == 0 {
		return d
	}
	d.foot, d.shared = foot, map[*node]bool{}
	ways := map[*node]int{} // the last by which each table was reached, from 1
	var climb func(reader *entry, table *node, way int)
	climb = func(reader *entry, table *node, way int) {
		if ways[table] == way {
			return
		}
		d.shared[table], ways[table] = ways[table] != 0, way
		for _, writer := range c.offCircle(reader, reader.appendOthers(nil, table.owners)) {
			for _, source := range writer.tables.parents {
				if source != table {
					climb(writer, source, way)
				}
			}
		}
	}
	for i, table := range foot.tables.parents {
		climb(foot, table, i+1)
	}
	isMember := map[*entry]bool{}
	var visit func(e *entry) bool
	visit = func(e *entry) bool {
		if is, seen := isMember[e]; seen {
			return is
		}
		is := d.shared[e.tables.node] || slices.ContainsFunc(e.tables.parents, func(table *node) bool { return d.shared[table] })
		for _, parent := range c.upstream(e) {
			is = visit(parent) || is
		}
		if isMember[e] = is; is {
			d.members = append(d.members, e)
		}
		return is
	}
	for _, parent := range c.upstream(foot) {
		visit(parent)
	}
	return d
}

// readsShared reports whether a member is one of several ways to a table that no view writes.
func (d diamond) readsShared(e *entry) bool {
	isFork := func(table *node) bool {
		return d.shared[table] && len(table.owners) == 0 && slices.ContainsFunc(table.children, func(other *entry) bool {
			return other != e && (other == d.foot || slices.Contains(d.members, other))
		})
	}
	return slices.ContainsFunc(e.tables.parents, isFork)
}
