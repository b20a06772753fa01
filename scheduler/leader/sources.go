package leader

import (
	"context"
	"slices"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler"
	"github.com/chrefresh/chrefresh/scheduler/watch"
)

// Each view has the sums of its sources as the core last heard of them. Whoever looks at those
// tables compares, and tells the core. An attempt looks before it reads, so that what it gets is no news later.

// sight is some tables at one look.
type sight struct {
	sums         map[chsql.Name]view.Sum
	began, ended time.Time
}

func look(ctx context.Context, conn *upstream.Conn, tables []chsql.Name) (seen sight, err error) {
	seen.began = time.Now()
	seen.sums, err = watch.Look(ctx, conn, slices.Compact(slices.SortedFunc(slices.Values(tables), chsql.Name.Compare)))
	seen.ended = time.Now()
	return seen, err
}

// track finds what some views read, and looks at that.
func track(ctx context.Context, conn *upstream.Conn, views ...*view.Definition) (reads []view.Reads, seen sight, err error) {
	if reads, err = watch.Resolve(ctx, conn, views); err != nil {
		return nil, seen, err
	}
	var tables []chsql.Name
	for _, r := range reads {
		tables = append(tables, r.Tables...)
	}
	seen, err = look(ctx, conn, tables)
	return reads, seen, err
}

// carrySums gives a view the sums for other tables than it had. Those that are new begin as they were seen.
func (s *state) carrySums(id view.ID, reads view.Reads, seen sight) {
	s.update(id, func(r *view.Record) {
		sums := make([]view.Sum, len(reads.Tables))
		for i, name := range reads.Tables {
			sums[i] = seen.sums[name]
			if known := slices.Index(r.State.Reads.Tables, name); known >= 0 && known < len(r.Sums) {
				sums[i].Rows = r.Sums[known].Rows
			}
		}
		r.Sums = sums
	})
}

// compare tells the core of the sources of a view that have changed.
func (s *state) compare(id view.ID, seen sight) {
	r, ok := s.records[id]
	if !ok || len(r.Sums) == 0 {
		return
	}
	sums, changed := r.Sums, []chsql.Name(nil)
	for i, name := range r.State.Reads.Tables {
		if sum, looked := seen.sums[name]; looked && sum != sums[i] && name != r.Definition.Target() {
			if sum.Kind != sums[i].Kind {
				s.watcher.resolveSoon(id)
			}
			if len(changed) == 0 {
				sums = slices.Clone(sums)
			}
			sums[i], changed = sum, append(changed, name)
		}
	}
	// They are stored with the next state. Older ones only have the change noticed again.
	r.Sums, s.watcher.looked[id] = sums, seen.ended
	s.records[id] = r
	for _, name := range changed {
		s.step(scheduler.Changed{View: id, Table: name})
	}
}

// compareIfNewer is for a look that may be older than the view's last.
func (s *state) compareIfNewer(id view.ID, seen sight) {
	if !seen.began.Before(s.watcher.looked[id]) {
		s.compare(id, seen)
	}
}

// NoteSources implements refresh.Owner. If it fails, the view only refreshes once more.
func (a *running) NoteSources(ctx context.Context) {
	s, id := a.state, a.definition.ID
	if len(a.sources) == 0 {
		return
	}
	seen, err := look(ctx, s.term.Conn(), a.sources)
	if err != nil { // which the watcher or the attempt meets too
		return
	}
	s.apart(func() {
		s.compare(id, seen)
		s.step(scheduler.Reading{View: id, Serial: a.serial})
		for _, partner := range s.core.Partners(id) {
			s.compareIfNewer(partner, seen)
		}
	})
}
