package leader

import (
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

func (s *state) discardKept(before, after []string) {
	for _, table := range before {
		if !slices.Contains(after, table) {
			s.entry.Unneeded = append(s.entry.Unneeded, chsql.Name{Database: s.term.Staging(), Table: table})
		}
	}
}

// discardUnneeded drops those of the tables that no definition, record, attempt or change refers to.
func (s *state) discardUnneeded(tables []chsql.Name) {
	defer s.lock()()
	var names, prefixes []string
	for _, r := range s.records {
		names = append(names, r.Definition.Hidden()...)
		names = append(names, r.Storage.Kept()...)
		if intent := r.Storage.Intent; intent != nil && intent.Stage != "" {
			if prefixes = append(prefixes, intent.Stage); intent.Version != nil {
				names = append(names, intent.Version.Table)
			}
			if aside := intent.Rebuilt.Aside; aside != nil {
				names = append(names, aside.Table)
			}
			if intent.Ledger != nil {
				names = append(names, intent.Ledger.Table)
			}
		}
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
