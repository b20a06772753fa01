package leader

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler"
)

const (
	// lookAtAllEvery is for views without a lag. The pause is at least restPerLook times as long as that look took.
	lookAtAllEvery = 10 * time.Second
	restPerLook    = 200
)

// watcher is the service that looks at the sources of all views. The state's lock guards its maps.
type watcher struct {
	state      *state
	wake       loop.Signal
	looked     map[view.ID]time.Time // when the last look at each one's sources ended
	unresolved map[view.ID]bool

	nextAll time.Time
	last    time.Time // the start of the last pass
}

func newWatcher(s *state) *watcher {
	return &watcher{state: s, wake: make(loop.Signal, 1), looked: map[view.ID]time.Time{}, unresolved: map[view.ID]bool{}}
}

func (w *watcher) service() loop.Service {
	return loop.Service{Pass: w.pass, Timeout: time.Minute, Pause: w.pause, Wake: w.wake, Failure: "cannot watch the views' sources"}
}

// resolveSoon is for a view that may read other tables by now.
func (w *watcher) resolveSoon(id view.ID) {
	w.unresolved[id] = true
	w.wake.Send()
}

func (w *watcher) forget(id view.ID) {
	delete(w.looked, id)
	delete(w.unresolved, id)
}

// beat is how often the tightest lag needs a look.
func (w *watcher) beat() time.Duration {
	beat := lookAtAllEvery
	for _, lag := range w.state.core.Paced() {
		beat = min(beat, scheduler.LookEvery(lag))
	}
	return beat
}

func (w *watcher) pause() time.Duration {
	defer w.state.lock()()
	beat := w.beat()
	return max(beat/2, time.Until(w.last.Add(beat)))
}

func (w *watcher) pass(ctx context.Context) error {
	w.last = time.Now()
	err := errors.Join(w.resolve(ctx), w.look(ctx))
	if chsql.IsLost(err) { // the journal says so
		return nil
	}
	return err
}

// due gives the views that cannot wait for the next beat, and the tables that they read.
func (w *watcher) due(all bool) (ids []view.ID, tables []chsql.Name) {
	s := w.state
	defer s.lock()()
	if all {
		ids = slices.Sorted(maps.Keys(s.records))
	} else {
		next := w.last.Add(w.beat())
		for id, lag := range s.core.Paced() {
			if w.looked[id].Add(scheduler.LookEvery(lag)).Before(next) {
				ids = append(ids, id)
			}
		}
	}
	for _, id := range ids {
		tables = append(tables, s.records[id].State.Reads.Tables...)
	}
	return ids, tables
}

func (w *watcher) look(ctx context.Context) error {
	s, all := w.state, !w.last.Before(w.nextAll)
	ids, tables := w.due(all)
	seen, err := look(ctx, s.term.Conn(), tables)
	if all {
		w.nextAll = w.last.Add(max(lookAtAllEvery*9/10, restPerLook*seen.ended.Sub(seen.began)))
	}
	if err != nil && !chsql.IsException(err) {
		w.nextAll = time.Time{}
		return err
	}
	defer s.lock()()
	for _, id := range ids {
		if err == nil {
			s.compareIfNewer(id, seen)
		} else if d := s.records[id].Definition; d != nil && d.Refresh.Settings.HasLag() { // what cannot be seen may have changed
			s.step(scheduler.Changed{View: id})
		}
	}
	return err
}

func (w *watcher) resolve(ctx context.Context) error {
	s := w.state
	unlock := s.lock()
	var views []*view.Definition
	for id := range w.unresolved {
		views = append(views, s.records[id].Definition)
	}
	clear(w.unresolved)
	unlock()
	reads, seen, err := track(ctx, s.term.Conn(), views...)

	defer s.lock()()
	for i, d := range views {
		r, ok := s.records[d.ID]
		switch was := r.State.Reads; {
		case !ok:
		case err != nil || r.Definition != d:
			w.unresolved[d.ID] = true
		case !slices.Equal(reads[i].Tables, was.Tables) || len(r.Sums) != len(was.Tables) || reads[i].Blind != was.Blind || reads[i].Single != was.Single:
			s.carrySums(d.ID, reads[i], seen)
			s.step(scheduler.Resolve{View: d.ID, Reads: reads[i]})
			if len(was.Tables) > 0 { // an attempt may have read the new ones before they were seen
				s.step(scheduler.Changed{View: d.ID})
			}
		}
	}
	return err
}
