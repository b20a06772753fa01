package leader

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/store/message"
)

const (
	sweepEvery = 5 * time.Minute
	returnPoll = 500 * time.Millisecond
	// tombstoneLife is how long other instances have to learn of a deletion.
	tombstoneLife = time.Hour
	// preparation is how long a statement may take from making its hidden
	// objects to beginning its change.
	preparation = time.Hour
	dropsAtOnce = 4
	// dropPatience is how long a drop waits for a table's readers. The server
	// goes on waiting without us, and the next try finds the table gone.
	dropPatience = 2 * time.Second
)

// discardHidden drops the hidden objects of a definition that nothing needs any
// more. It needs the lock.
func (l *Leader) discardHidden(d *view.Definition) {
	current := l.records[d.ID].Definition
	if current == d {
		return
	}
	var needed []string
	if current != nil {
		needed = current.Body.Hidden()
	}
	if a := l.attempts[d.ID]; a != nil {
		needed = append(needed, a.definition.Body.Hidden()...)
	}
	for _, hidden := range d.Body.Hidden() {
		if !slices.Contains(needed, hidden) {
			l.next.litter = append(l.next.litter, l.Store.Name(hidden))
		}
	}
}

func (l *Leader) discardVersions(versions []view.Version) {
	for _, v := range versions {
		l.next.litter = append(l.next.litter, chsql.Name{Database: l.Term.Staging(), Table: v.Table})
	}
}

// keepDropping drops litter off the refreshes' path. A sweep finds what it misses.
func (l *Leader) keepDropping(ctx context.Context) {
	var drops errgroup.Group
	drops.SetLimit(dropsAtOnce)
	defer drops.Wait() //nolint:errcheck // none returns one
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.littered:
		}
		l.mu.Lock()
		litter := l.litter
		l.litter = nil
		l.unlock()
		for _, conn := range l.Store.Servers().Up() { // one that is down is swept when it returns
			for _, name := range litter {
				drops.Go(func() error { l.drop(ctx, conn, name); return nil })
			}
		}
	}
}

func (l *Leader) drop(ctx context.Context, conn *upstream.Conn, name chsql.Name) {
	ctx, cancel := context.WithTimeout(ctx, dropPatience)
	defer cancel()
	if l.Term.Enter(ctx, conn) != nil { // an old staging database may still hold a stage that is needed
		return
	}
	if err := conn.Drop(ctx, name); chsql.IsException(err) {
		l.Log.Warn().Err(err).Stringer("table", name).Msg("cannot drop a table that is no longer needed")
	} else if err != nil && conn.IsUp() && name.Table != "" { // it is tried again once a write shows that the server is back
		l.mu.Lock()
		defer l.unlock()
		l.next.litter = append(l.next.litter, name)
	}
}

// keepSweeping also fences each server as it returns.
func (l *Leader) keepSweeping(ctx context.Context) {
	var due time.Time
	var returns uint64
	for began := time.Now(); ctx.Err() == nil; _ = upstream.Pause(ctx, returnPoll) {
		before := returns
		returns = 0
		for _, conn := range l.Store.Servers() {
			returns += conn.Returns()
		}
		if returns == before && time.Now().Before(due) {
			continue
		}
		var errs []error
		for _, conn := range l.Store.Servers().Up() {
			errs = append(errs, l.sweep(ctx, conn, began))
		}
		due = time.Now().Add(sweepEvery)
		if err := cmp.Or(append(errs, l.reattach(ctx), l.Term.Compact(ctx, tombstoneLife))...); err != nil && ctx.Err() == nil {
			l.Log.Warn().Err(err).Msg("cannot clean up the store")
			due = time.Now().Add(sweepEvery / 30)
		}
	}
}

// sweep drops what a crash left behind.
func (l *Leader) sweep(ctx context.Context, conn *upstream.Conn, termBegan time.Time) error {
	objects, err := l.Term.Objects(ctx, conn)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.unlock()
	needed := l.needed()
	for _, o := range objects {
		var inUse bool
		if o.Name.Database == l.Term.Staging() {
			inUse = l.isStaging(o.Name.Table)
		} else { // a statement of an earlier term cannot begin its change in this one
			inUse = !o.Stale && o.Age <= min(preparation, time.Since(termBegan)+2*time.Second)
		}
		if !inUse && !needed[o.Name.Table] {
			l.next.litter = append(l.next.litter, o.Name)
		}
	}
	return nil
}

// needed names what definitions, records and changes refer to.
func (l *Leader) needed() map[string]bool {
	needed := map[string]bool{}
	add := func(names ...string) {
		for _, name := range names {
			needed[name] = true
		}
	}
	for _, r := range l.records {
		add(r.Definition.Body.Hidden()...)
		for _, v := range r.Storage.Versions {
			add(v.Table)
		}
		if intent := r.Storage.Intent; intent != nil {
			add(intent.Tables()...)
		}
	}
	for _, a := range l.attempts {
		add(a.definition.Body.Hidden()...)
	}
	for _, c := range l.changes {
		if c.Define != nil {
			add(c.Define.Definition.Body.Hidden()...)
		}
	}
	return needed
}

// isStaging reports whether a table belongs to an attempt that is running or being recovered.
func (l *Leader) isStaging(table string) bool {
	for id, a := range l.attempts {
		if strings.HasPrefix(table, l.ScratchPrefix(id, a.serial)) {
			return true
		}
		if intent := l.records[id].Storage.Intent; intent != nil && intent.Stage != "" && strings.HasPrefix(table, intent.Stage) {
			return true
		}
	}
	return false
}

// reattach finds detached views whose tables are back, as they are after the
// server restarts.
func (l *Leader) reattach(ctx context.Context) error {
	var names []chsql.Name
	for _, r := range l.Catalog.All() {
		if r.State.Detached {
			names = append(names, r.Definition.Name)
		}
	}
	for _, name := range names {
		if err := l.applyChange(ctx, &message.Change{ID: uuid.NewString(), Instance: l.Instance, Verb: "ATTACH", Names: []chsql.Name{name}}); err != nil {
			return err
		}
	}
	return nil
}
