package scheduler

import (
	"maps"
	"slices"
)

// A concurrency group belongs to a team: views that give the same name share a group if
// they have the same definer or database, directly or through other such views. Others
// get a group of their own, so they can neither limit a team's nor take its places.

// groupKey identifies a group. Views without one have the zero key.
type groupKey struct {
	name string
	team tie // the least of its members'
}

// tie is what the views of a team have in common: a database or a definer.
type tie string

func (e *entry) ties() (database, definer tie) {
	database = tie("database " + e.def.Name.Database)
	if e.def.Body == nil {
		return database, database
	}
	return database, tie("definer " + e.def.Body.Definer)
}

// teams has the views that give each group name, and the names whose views have changed.
type teams struct {
	members map[string]map[*entry]bool
	changed []string
}

func (t *teams) add(name string, e *entry) {
	if name == "" {
		return
	}
	if t.members[name] == nil {
		t.members[name] = map[*entry]bool{}
	}
	t.members[name][e], t.changed = true, append(t.changed, name)
}

func (t *teams) remove(name string, e *entry) {
	if name == "" {
		return
	}
	t.changed = append(t.changed, name)
	if delete(t.members[name], e); len(t.members[name]) == 0 {
		delete(t.members, name)
	}
}

// regroup puts each view into its team's group. It must come before places are given out.
func (c *Core) regroup() {
	changed := slices.Compact(slices.Sorted(slices.Values(c.teams.changed)))
	c.teams.changed = nil
	for _, name := range changed {
		members := slices.SortedFunc(maps.Keys(c.teams.members[name]), byNumber)
		for i, team := range teamsOf(members) {
			if e, key := members[i], (groupKey{name, team}); e.group.key != key {
				c.join(e, key, e.settings().MaxConcurrency)
				c.update(e)
			}
		}
	}
}

// teamsOf gives the team of each view, by merging the sets of ties that it links.
func teamsOf(members []*entry) []tie {
	lesser := map[tie]tie{}
	var least func(tie) tie
	least = func(t tie) tie {
		if next, ok := lesser[t]; ok {
			lesser[t] = least(next)
			return lesser[t]
		}
		return t
	}
	for _, e := range members {
		database, definer := e.ties()
		if a, b := least(database), least(definer); a != b {
			lesser[max(a, b)] = min(a, b)
		}
	}
	found := make([]tie, len(members))
	for i, e := range members {
		database, _ := e.ties()
		found[i] = least(database)
	}
	return found
}

// join moves a view into a group, with the place that it holds. It leaves the
// old one with the limit of the definition that it has.
func (c *Core) join(e *entry, key groupKey, limit int) {
	g, placed := c.queue.join(key, limit), e.placed
	if e.group != nil {
		if g != e.group {
			c.queue.withdraw(e.group, e.number)
		}
		c.place(e, false)
		c.queue.leave(e.group, e.settings().MaxConcurrency)
	}
	e.group = g
	c.place(e, placed)
}
