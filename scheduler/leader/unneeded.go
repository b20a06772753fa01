package leader

import (
	"maps"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
)

// discardHidden drops those hidden objects of a definition that nothing needs any more.
func (s *state) discardHidden(d *view.Definition) {
	current := s.records[d.ID].Definition
	if current == d {
		return
	}
	var needed []string
	if current != nil {
		needed = current.Hidden()
	}
	if a := s.attempts[d.ID]; a != nil {
		needed = append(needed, a.definition.Hidden()...)
	}
	for _, hidden := range d.Hidden() {
		if !slices.Contains(needed, hidden) {
			s.entry.Unneeded = append(s.entry.Unneeded, s.options.Store.Name(hidden))
		}
	}
}

func (s *state) discardKept(before, after []view.Kept) {
	for _, table := range before {
		if !slices.Contains(after, table) {
			s.entry.Unneeded = append(s.entry.Unneeded, s.term.KeptName(table))
		}
	}
}

// discardUnneeded drops those of the tables that no definition, record, attempt or change refers to.
func (s *state) discardUnneeded(tables []chsql.Name) {
	defer s.lock()()
	var names, prefixes []string
	for _, r := range s.records {
		names = append(names, r.Definition.Hidden()...)
		for _, k := range r.Storage.Kept() {
			names = append(names, k.Table)
		}
		begun, whole := r.Storage.Intent.Needs()
		prefixes, names = append(prefixes, begun...), append(names, whole...)
	}
	for id, a := range s.attempts {
		names, prefixes = append(names, a.definition.Hidden()...), append(prefixes, attempt.Prefix(id, s.term.Epoch(), a.serial))
	}
	for _, c := range s.changes {
		if how := c.stored.Define; how != nil {
			names = append(names, how.Definition.Hidden()...)
		}
	}
	slices.Sort(names)
	for _, name := range tables {
		_, named := slices.BinarySearch(names, name.Table)
		if !named && !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name.Table, prefix) }) {
			s.entry.Unneeded = append(s.entry.Unneeded, name)
		}
	}
}

// shardServers are those that have done some view's last refresh, or have its versions.
func (s *state) shardServers() []string {
	defer s.lock()()
	servers := map[string]bool{}
	for _, r := range s.records {
		for _, shard := range r.Storage.Shards {
			servers[shard.Server] = true
		}
		for _, k := range r.Storage.Kept() {
			servers[k.Server] = true
		}
	}
	delete(servers, "")
	return slices.Collect(maps.Keys(servers))
}
