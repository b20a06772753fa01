package leader

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/saved"
)

// strays is the service that tells the operator of tables which were restored without their views.
type strays struct{ state *state }

func (st *strays) service() loop.Service {
	// A look costs the server more with each table.
	pause := func() time.Duration {
		defer st.state.lock()()
		return 10*time.Second + time.Duration(len(st.state.records))*10*time.Millisecond
	}
	return loop.Service{Pass: st.pass, Timeout: time.Minute, Pause: pause, Failure: "cannot look for restored tables"}
}

func (st *strays) pass(ctx context.Context) error {
	s, o := st.state, st.state.options
	views := o.Catalog.All()
	found, cards, err := saved.Strays(ctx, o.Store, s.term.Conn(), o.Trust, views)
	if chsql.IsLost(err) { // the journal says so
		return nil
	} else if err != nil {
		return err
	}
	defer s.lock()()
	if !slices.ContainsFunc(slices.Collect(maps.Values(s.changes)), func(c *change) bool { return c.stored.Verb == "BACKUP" }) {
		s.entry.Unneeded = append(s.entry.Unneeded, cards...)
	}
	now := []view.Stray{}
	for _, f := range found {
		if f.Card.IsZero() && st.isNew(f.Name, views) {
			continue
		}
		stray := view.Stray{Name: f.Name}
		if now = append(now, stray); !slices.Contains(o.Catalog.Strays(), stray) {
			o.Log.Warn().Stringer("view", f.Name).Msg(stray.Advice())
		}
	}
	if !slices.Equal(now, o.Catalog.Strays()) {
		s.setStrays(now)
	}
	return nil
}

// isNew reports whether a statement may have made the table since the views were listed.
func (st *strays) isNew(name chsql.Name, listed []view.Record) bool {
	now, ok := st.state.options.Catalog.Named(name)
	return ok && !slices.ContainsFunc(listed, func(r view.Record) bool { return r.Definition == now.Definition }) ||
		slices.ContainsFunc(slices.Collect(maps.Values(st.state.changes)), func(c *change) bool { return c.stored.Covers(name) })
}

func (s *state) setStrays(list []view.Stray) {
	s.options.Catalog.SetStrays(list)
	s.entry.Strays[""] = &list
}

// claimStray is for a name that a statement has dealt with.
func (s *state) claimStray(name chsql.Name) {
	if list := s.options.Catalog.Strays(); slices.Contains(list, view.Stray{Name: name}) {
		s.setStrays(slices.DeleteFunc(slices.Clone(list), func(stray view.Stray) bool { return stray.Name == name }))
	}
}
