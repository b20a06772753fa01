// Package leader owns one instance's term as leader. It drives the scheduler's
// core with the clock, starts the attempts that the core asks for, carries out
// commands, and is the only writer of state.
package leader

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler"
	"github.com/chrefresh/chrefresh/scheduler/refresh"
	"github.com/chrefresh/chrefresh/store"
	"github.com/chrefresh/chrefresh/store/catalog"
)

const (
	// longestSleep bounds how late a jump of the wall clock is noticed.
	longestSleep = time.Second
	// stopPatience is how long a shutdown waits for jobs, and attempts that are publishing.
	stopPatience = 10 * time.Second
)

// Options configure a Leader.
type Options struct {
	refresh.Runner
	Catalog        *catalog.Catalog
	Instance       string
	MaxConcurrency int
	StartStopped   bool
	// Lease is how long a leader may be silent before another takes over.
	Lease time.Duration
	// Observe is told of every row of the refresh log. It must not block.
	Observe func(view.LogEntry)
	Log     zerolog.Logger
}

// Leader is safe for concurrent use.
type Leader struct {
	Options
	term     context.Context //nolint:containedctx // commands start attempts that outlive them
	endTerm  context.CancelCauseFunc
	workers  sync.WaitGroup
	rewake   signal // the core's next wake may have changed
	urgent   signal // somebody waits for the next write
	littered signal

	mu         sync.Mutex
	core       *scheduler.Core
	records    map[view.ID]view.Record
	touched    map[view.ID]bool // not yet in the catalog
	attempts   map[view.ID]*attempt
	changes    map[string]*change
	progressed chan struct{} // closes when an attempt or a change ends
	next       *write
	intentDue  time.Time // of the attempt that began last, until it has handed its intent over
	trouble    error
	litter     []chsql.Name
	stopping   bool
}

// signal wakes one goroutine, however often it is sent.
type signal chan struct{}

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// New takes over what was stored, fills the catalog, and begins to refresh.
// Run must follow.
func New(ctx context.Context, o Options, stored store.Snapshot) *Leader {
	l := &Leader{
		Options: o,
		rewake:  make(signal, 1), urgent: make(signal, 1), littered: make(signal, 1),
		core:    scheduler.New(scheduler.Options{MaxConcurrency: o.MaxConcurrency, Seed: rand.Uint64()}),
		records: map[view.ID]view.Record{}, touched: map[view.ID]bool{},
		attempts: map[view.ID]*attempt{}, changes: map[string]*change{},
		progressed: make(chan struct{}), next: newWrite(),
	}
	l.term, l.endTerm = context.WithCancelCause(context.WithoutCancel(ctx))
	records, _ := stored.Views(func(view.ID) (view.Record, bool) { return view.Record{}, false })
	l.Catalog.Reset(records)

	l.mu.Lock()
	defer l.unlock()
	load := scheduler.Load{Stopped: o.StartStopped}
	for _, r := range records {
		l.records[r.Definition.ID] = r
		load.Views = append(load.Views, scheduler.Stored{Definition: r.Definition, State: r.State})
	}
	// Views in a change must be held before any of them starts.
	for _, c := range stored.Changes {
		if c != nil {
			l.changes[c.ID] = l.inherit(c)
			for _, held := range c.Held {
				load.Held = append(load.Held, held.View)
			}
		}
	}
	l.step(load)
	for _, r := range records {
		if r.State.Attempt != nil {
			l.recover(r)
		}
	}
	l.urgent.send()
	return l
}

// Run leads until ctx ends, another instance has taken the lead, or the term's server has failed.
func (l *Leader) Run(ctx context.Context) error {
	var loops sync.WaitGroup
	for _, loop := range []func(context.Context){l.keepTime, l.keepWriting, l.keepServing, l.keepSettling, l.keepSweeping, l.keepDropping} {
		loops.Go(func() { loop(l.term) })
	}
	select {
	case <-ctx.Done():
		l.stop()
	case <-l.term.Done():
	}
	l.mu.Lock()
	l.stopping = true
	l.unlock()
	l.endTerm(nil)
	loops.Wait()
	l.workers.Wait()
	if err := context.Cause(l.term); isOver(err) {
		return err
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopPatience/2)
	defer cancel()
	return l.write(last, l.Term.Release)
}

// isOver reports whether the term can store nothing more.
func isOver(err error) bool {
	return errors.Is(err, store.ErrDeposed) || errors.Is(err, store.ErrStranded)
}

// stop aborts the attempts that can be, and lets the others publish. The next
// leader finds the aborted ones under way, and runs them again.
func (l *Leader) stop() {
	ctx, cancel := context.WithTimeout(l.term, stopPatience)
	defer cancel()
	l.mu.Lock()
	defer l.unlock()
	l.stopping = true
	for _, a := range l.attempts {
		if !a.isCommitted() {
			a.abort()
		}
	}
	_ = l.await(ctx, func() bool {
		return !slices.ContainsFunc(slices.Collect(maps.Values(l.attempts)), (*attempt).isCommitted)
	})
}

// Epoch numbers the term.
func (l *Leader) Epoch() uint64 { return l.Term.Epoch() }

func (l *Leader) keepTime(ctx context.Context) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		case <-l.rewake:
		}
		l.mu.Lock()
		if !l.stopping {
			l.apply(l.core.Step(time.Now(), scheduler.Tick{}))
		}
		sleep := longestSleep
		if at, ok := l.core.NextWake(); ok && !l.stopping {
			sleep = min(sleep, time.Until(at))
		}
		l.unlock()
		timer.Reset(sleep)
	}
}

// step hands an event to the core and does what it says. It needs the lock.
func (l *Leader) step(event scheduler.Event) {
	l.apply(l.core.Step(time.Now(), event))
	l.rewake.send()
}

func (l *Leader) apply(actions []scheduler.Action) {
	for _, action := range actions {
		a := l.attempts[action.View]
		switch {
		case action.Kind == scheduler.Save:
			state, _ := l.core.State(action.View)
			l.update(action.View, func(r *view.Record) { r.State = state })
		case action.Kind == scheduler.Log:
			l.log(*action.Entry)
		case l.stopping:
		case action.Kind == scheduler.Start:
			l.start(action.View)
		case action.Kind == scheduler.Publish && a != nil:
			a.permit()
		case action.Kind == scheduler.Abort && a != nil:
			a.abort()
		}
	}
}

// update changes a view's record, if there still is one. It needs the lock.
func (l *Leader) update(id view.ID, change func(*view.Record)) {
	r, ok := l.records[id]
	if !ok {
		return
	}
	change(&r)
	l.records[id], l.touched[id], l.next.Records[id] = r, true, &r
}

// unlock shows in the catalog, in one step, all that was done under the lock.
func (l *Leader) unlock() {
	defer l.mu.Unlock()
	if len(l.touched) == 0 {
		return
	}
	var put []view.Record
	var removed []view.ID
	for id := range l.touched {
		if r, ok := l.records[id]; ok {
			put = append(put, r)
		} else {
			removed = append(removed, id)
		}
	}
	l.touched = map[view.ID]bool{}
	l.Catalog.Update(put, removed)
}

// await gives up the lock until the condition holds, which the end of an
// attempt or of a change may bring about.
func (l *Leader) await(ctx context.Context, condition func() bool) error {
	for !condition() {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		progressed := l.progressed
		l.unlock()
		select {
		case <-progressed:
		case <-ctx.Done():
		}
		l.mu.Lock()
	}
	return nil
}

func (l *Leader) progress() {
	close(l.progressed)
	l.progressed = make(chan struct{})
}
