package leader

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler"
	"github.com/chrefresh/chrefresh/store"
)

// mirror is the service behind the store's mirrors. It makes them, and stores what SQL cannot work out: the reasons.
type mirror struct {
	state   *state
	reasons map[view.ID]*store.Reason // as stored
	looked  bool
}

func (m *mirror) service() loop.Service {
	pause := func() time.Duration {
		defer m.state.lock()()
		return time.Second + time.Duration(len(m.state.records))*200*time.Microsecond
	}
	return loop.Service{Pass: m.pass, Timeout: time.Minute, Pause: pause, Failure: "cannot make the mirrors of the system tables"}
}

func (m *mirror) pass(ctx context.Context) (err error) {
	m.explain()
	st := m.state.options.Store
	for _, conn := range st.Servers().Up() {
		err = errors.Join(err, st.Mirror(ctx, conn))
	}
	if err == nil && !m.looked {
		err = m.findReaders(ctx)
		m.looked = err == nil
	}
	if chsql.IsLost(err) { // the journal says so
		return nil
	}
	return err
}

func (m *mirror) explain() {
	views, now := m.state.options.Catalog, time.Now()
	lookup := func(name chsql.Name) (scheduler.Stored, scheduler.Visibility) {
		if r, ok := views.Named(name); ok {
			return scheduler.Stored{Definition: r.Definition, State: r.State}, scheduler.Visible
		}
		return scheduler.Stored{}, scheduler.Missing
	}
	reasons := map[view.ID]*store.Reason{}
	for _, r := range views.All() {
		if text := cmp.Or(r.Stall(), scheduler.Explain(scheduler.Stored{Definition: r.Definition, State: r.State}, lookup, now)); text != "" {
			reasons[r.Definition.ID] = &store.Reason{Text: text}
		}
	}
	defer m.state.lock()()
	for id, was := range m.reasons {
		if was != nil && reasons[id] == nil {
			m.state.entry.Reasons[id] = nil
		}
	}
	for id, is := range reasons {
		if was := m.reasons[id]; was == nil || *was != *is {
			m.state.entry.Reasons[id] = is
		}
	}
	m.reasons = reasons
}

// findReaders also warns of the views that were made past chrefresh, or before it, and so miss its rows.
func (m *mirror) findReaders(ctx context.Context) error {
	o, conn := m.state.options, m.state.term.Conn()
	if !conn.Has(upstream.Definers) {
		return nil
	}
	readers, err := upstream.Rows[struct {
		Name    chsql.Name
		IsBlind bool
	}](ctx, conn, upstream.SQL("SELECT database, name, position(as_select, 'system.view_refreshes') > 0 FROM system.tables "+
		"WHERE engine LIKE '%View' AND position(as_select, '.view_refreshes') > 0 AND database != "+chsql.Literal(o.Store.Name("").Database)))
	for _, r := range readers {
		if o.Store.NoteMirrorReader(); r.IsBlind {
			o.Log.Warn().Stringer("view", r.Name).Msg("this view reads the server's system.view_refreshes, which lacks chrefresh's views: create it again through chrefresh")
		}
	}
	return err
}
