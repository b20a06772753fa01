package leader

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler"
	"github.com/chrefresh/chrefresh/scheduler/journal"
	"github.com/chrefresh/chrefresh/store"
)

const (
	// longestSleep bounds how late a jump of the wall clock is noticed.
	longestSleep = time.Second
	// intentTimeout is how long a write waits for the intent of an attempt that has
	// just begun, so that SYSTEM REFRESH VIEW and its refresh share one.
	intentTimeout = 50 * time.Millisecond
)

// state is all that the leader knows. No I/O happens under its lock, and whenever
// the lock is free:
//
//   - The core, records and the catalog have the same views, in the same states.
//   - All that was done under the lock is in one entry of the journal, so it is stored whole or not at all.
//   - A view has at most one of attempts, and each is that of its State.Attempt, unless the view is gone.
//   - No two changes overlap, and the core holds exactly the views that a change holds.
//   - A table is handed to the janitor only in the entry that removes the last reference to it.
type state struct {
	options Options
	term    Term
	runner  Runner
	journal *journal.Journal
	watcher *watcher
	sweep   func()
	lasting context.Context //nolint:containedctx // the term's: commands start attempts that outlive them
	workers sync.WaitGroup
	rewake  loop.Signal // the core's next wake may have changed

	mu         sync.Mutex
	core       *scheduler.Core
	records    map[view.ID]view.Record
	attempts   map[view.ID]*running
	changes    map[string]*change
	entry      *journal.Entry // what has been done since the lock was taken
	intentDue  time.Time      // of the attempt that began last, until it has handed its intent over
	progressed chan struct{}  // closes when an attempt or a change ends
	stopping   bool
}

func newState(o Options, term Term, runner Runner) *state {
	if room := term.Conn().Server().Room(); room > 0 && (o.MaxConcurrency <= 0 || room < o.MaxConcurrency) {
		o.MaxConcurrency = room
	}
	return &state{
		options: o, term: term, runner: runner, rewake: make(loop.Signal, 1),
		core:    scheduler.New(scheduler.Options{MaxConcurrency: o.MaxConcurrency, Seed: rand.Uint64()}),
		records: map[view.ID]view.Record{}, attempts: map[view.ID]*running{}, changes: map[string]*change{},
		entry: journal.NewEntry(), progressed: make(chan struct{}),
	}
}

// lock gives the function that unlocks. The methods that do not call it need the lock.
func (s *state) lock() (unlock func()) {
	s.mu.Lock()
	return s.unlock
}

// unlock shows in the catalog, and hands to the journal, all that was done under the lock.
func (s *state) unlock() {
	defer s.mu.Unlock()
	if s.entry.IsEmpty() {
		return
	}
	if len(s.entry.Records) > 0 {
		s.options.Catalog.Update(s.entry.Views(func(id view.ID) (view.Record, bool) { return s.records[id], true }))
	}
	s.journal.Add(s.entry, s.intentDue)
	s.entry = journal.NewEntry()
}

func (s *state) load(stored store.Snapshot) {
	records, _ := stored.Views(func(view.ID) (view.Record, bool) { return view.Record{}, false })
	s.options.Catalog.Reset(records)
	if strays := stored.Strays[""]; strays != nil {
		s.options.Catalog.SetStrays(*strays)
	}
	defer s.lock()()
	if rows := stored.Unlogged[""]; rows != nil && len(*rows) > 0 {
		s.entry.Log, s.entry.Unlogged[""] = slices.Clone(*rows), rows
	}
	load := scheduler.Load{Stopped: s.options.StartStopped}
	for _, r := range records {
		if s.records[r.Definition.ID] = r; len(r.Sums) == 0 && !r.State.Reads.Blind {
			s.watcher.resolveSoon(r.Definition.ID)
		}
		load.Views = append(load.Views, scheduler.Stored{Definition: r.Definition, State: r.State})
	}
	// Views in a change must be held before any of them starts.
	for _, c := range stored.Changes {
		if c == nil {
			continue
		}
		if s.changes[c.ID] = (&change{stored: *c}); c.Instance != s.options.Instance && c.Rollback == nil {
			s.changes[c.ID].deadline = time.Now().Add(s.changeTimeout())
		}
		for _, held := range c.Held {
			load.Held = append(load.Held, held.View)
		}
	}
	s.step(load)
	for _, r := range records {
		if r.State.Attempt != nil {
			a := s.launch(r, s.runner.Recover)
			a.publishing, a.counters = !r.Definition.IsJob(), r.Progress
		}
	}
}

// stop aborts the attempts that can be, and lets the others publish. The next
// leader finds the aborted ones under way, and runs them again.
func (s *state) stop() {
	ctx, cancel := context.WithTimeout(s.lasting, stopTimeout)
	defer cancel()
	defer s.lock()()
	s.stopping = true
	for _, a := range s.attempts {
		if !a.isCommitted() {
			a.abort()
		}
	}
	s.await(ctx, func() bool {
		return !slices.ContainsFunc(slices.Collect(maps.Values(s.attempts)), (*running).isCommitted)
	})
}

// clock is the service that tells the core the time.
func (s *state) clock() loop.Service {
	var wake time.Time
	tick := func(context.Context) error {
		defer s.lock()()
		if wake = time.Now().Add(longestSleep); s.stopping {
			return nil
		}
		s.apply(s.core.Step(time.Now(), scheduler.Tick{}))
		if at, ok := s.core.NextWake(); ok && at.Before(wake) {
			wake = at
		}
		return nil
	}
	return loop.Service{Pass: tick, Timeout: longestSleep, Pause: func() time.Duration { return time.Until(wake) }, Wake: s.rewake}
}

// step hands an event to the core and does what it says.
func (s *state) step(event scheduler.Event) {
	s.apply(s.core.Step(time.Now(), event))
	s.rewake.Send()
}

func (s *state) apply(actions []scheduler.Action) {
	for _, action := range actions {
		a := s.attempts[action.View]
		switch {
		case action.Kind == scheduler.Save:
			saved, _ := s.core.State(action.View)
			s.update(action.View, func(r *view.Record) {
				if r.State = saved; r.Storage.Aside != nil && a == nil && (saved.Rebuild == nil || saved.Rebuild.Number != r.Storage.Aside.Rebuild) {
					r.Storage = r.Storage.WithoutAside()
				}
			})
		case action.Kind == scheduler.Log:
			s.log(*action.Entry)
		case s.stopping:
		case action.Kind == scheduler.Start:
			s.update(action.View, func(r *view.Record) { r.Progress = view.Progress{} })
			s.intentDue = time.Now().Add(intentTimeout)
			s.launch(s.records[action.View], s.runner.Run)
		case action.Kind == scheduler.Publish && a != nil:
			a.publishing = true
			close(a.permitted)
		case action.Kind == scheduler.Abort && a != nil:
			a.abort()
		}
	}
}

func (s *state) log(entry view.LogEntry) {
	s.entry.Log = append(s.entry.Log, entry)
	s.options.Observe(entry)
	if entry.Outcome == view.Failed {
		s.options.Log.Warn().Stringer("view", entry.Name).Int64("attempt", entry.Attempt).Str("exception", entry.Exception).Msg("refresh failed")
	}
}

// update changes a view's record, if there still is one, and drops the tables that it no longer keeps.
func (s *state) update(id view.ID, change func(*view.Record)) {
	if r, ok := s.records[id]; ok {
		kept := r.Storage.Kept()
		change(&r)
		s.discardKept(kept, r.Storage.Kept())
		s.records[id], s.entry.Records[id] = r, &r
	}
}

// await gives up the lock until the condition holds, which the end of an attempt
// or of a change may bring about. It reports false if ctx ends first.
func (s *state) await(ctx context.Context, condition func() bool) bool {
	for !condition() {
		if ctx.Err() != nil {
			return false
		}
		progressed := s.progressed
		s.unlock()
		select {
		case <-progressed:
		case <-ctx.Done():
		}
		s.mu.Lock()
	}
	return true
}

func (s *state) progress() {
	close(s.progressed)
	s.progressed = make(chan struct{})
}
