package leader

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler"
	"github.com/chrefresh/chrefresh/scheduler/refresh"
)

// running is the leader's side of an attempt. The state's lock guards it.
type running struct {
	state      *state
	definition *view.Definition
	serial     uint64
	sources    []chsql.Name // whose changes it takes care of
	abort      context.CancelFunc
	permitted  chan struct{}
	publishing bool
	// disturbed says that a change had the view meanwhile, so a failure may be
	// no more than a table that was between two names.
	disturbed bool
	// frees says that it takes the place of an intent in doubt, whose tables were kept.
	frees    bool
	counters view.Progress
}

func (s *state) launch(record view.Record, run func(term, abortable context.Context, r view.Record, owner refresh.Owner) refresh.Report) *running {
	ctx, abort := context.WithCancel(s.lasting)
	a := &running{state: s, definition: record.Definition, serial: record.State.Attempt.Serial, abort: abort, permitted: make(chan struct{})}
	a.frees = record.Storage.Intent != nil && record.Storage.Intent.Serial != a.serial
	if len(record.Sums) > 0 && !record.State.Reads.Blind && !record.State.Attempt.Backfill {
		a.sources = slices.Clone(record.State.Reads.Tables)
	}
	s.attempts[record.Definition.ID] = a
	s.workers.Go(func() {
		defer abort()
		a.finish(run(s.lasting, ctx, record, a))
	})
	return a
}

func (a *running) finish(report refresh.Report) {
	s, id := a.state, a.definition.ID
	defer s.lock()()
	delete(s.attempts, id)
	s.progress()
	// What is stored still has the attempt and its intent, for the next leader.
	if report.Outcome != view.Success && (s.stopping || s.lasting.Err() != nil) {
		return
	}
	if report.Outcome == view.Failed && a.disturbed && !a.publishing && !report.Unknown {
		report.Outcome, report.Exception = view.Interrupted, ""
		report.Reason = "a statement changed the view meanwhile, so the refresh runs again"
	}
	s.update(id, func(r *view.Record) {
		if intent := r.Storage.Intent; report.Unknown && report.Mend == nil && intent != nil && intent.Stage != "" { // its tables may have the only copy of some rows
			report.Leftovers = nil
			return
		}
		if report.Fingerprint != "" && r.Storage.Fingerprint != "" {
			r.Storage.Fingerprint = report.Fingerprint
		}
		if report.Ledger != nil && r.Storage.Ledger != nil {
			r.Storage.Ledger = report.Ledger
		}
		defer func() {
			if report.Shards != nil {
				r.Storage.Shards = report.Shards
			}
		}()
		if report.Outcome != view.Success || r.Storage.Intent == nil {
			r.Storage.Intent = nil
			return
		}
		if r.Storage.Intent.NeedsServer { // after a crash, the tables would not show that it is done
			s.entry.Hurry()
		}
		if r.Definition.Mode() == view.ReplacesAll {
			r.Storage.Intent = r.Storage.Intent.Reaching(s.core.Unbuilt(id))
		}
		r.Storage = r.Published()
	})
	kept := s.records[id].Storage.Kept()
	s.entry.Unneeded = append(s.entry.Unneeded, slices.DeleteFunc(report.Leftovers, func(n chsql.Name) bool {
		return slices.ContainsFunc(kept, func(k view.Kept) bool { return k.Table == n.Table })
	})...)
	if s.discardHidden(a.definition); a.frees {
		s.sweep()
	}
	if a := s.records[id].State.Attempt; a != nil && a.Ending != view.Disowned {
		s.mend(id, report.Mend)
	}
	report.Progress = a.counters
	s.step(scheduler.Finished{View: id, Serial: a.serial, Result: report.Result})
}

// isCommitted reports whether an attempt could not simply run again.
func (a *running) isCommitted() bool { return a.publishing || a.definition.IsJob() }

// Progress implements refresh.Owner.
func (a *running) Progress(p view.Progress) {
	defer a.state.lock()()
	c := &a.counters
	c.ReadRows, c.ReadBytes, c.TotalRows = c.ReadRows+p.ReadRows, c.ReadBytes+p.ReadBytes, c.TotalRows+p.TotalRows
	c.WrittenRows, c.WrittenBytes = c.WrittenRows+p.WrittenRows, c.WrittenBytes+p.WrittenBytes
	a.state.update(a.definition.ID, func(r *view.Record) { r.Progress = *c })
}

// apart works under the lock for an attempt. A panic of the core must not pass for one of the attempt: the state may be half changed.
func (s *state) apart(work func()) {
	var other sync.WaitGroup
	other.Go(func() {
		defer s.lock()()
		work()
	})
	other.Wait()
}

// Permit implements refresh.Owner.
func (a *running) Permit(ctx context.Context) (view.Record, error) {
	s := a.state
	s.apart(func() { s.step(scheduler.Staged{View: a.definition.ID, Serial: a.serial}) })
	select {
	case <-a.permitted:
	case <-ctx.Done():
	}
	defer s.lock()()
	if !a.publishing {
		return view.Record{}, ctx.Err()
	}
	return s.records[a.definition.ID], nil
}

// Intend implements refresh.Owner.
func (a *running) Intend(intent *view.Intent) func(context.Context) error {
	s := a.state
	defer s.lock()()
	s.update(a.definition.ID, func(r *view.Record) { r.Storage.Intent = intent })
	s.intentDue = time.Time{}
	return s.entry.Hurry()
}

// Amend implements refresh.Owner.
func (a *running) Amend(intent *view.Intent) {
	defer a.state.lock()()
	a.state.update(a.definition.ID, func(r *view.Record) { r.Storage.Intent = intent })
}
