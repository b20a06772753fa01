package leader

import (
	"context"
	"slices"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler"
	"github.com/chrefresh/chrefresh/scheduler/refresh"
)

// attempt is the leader's side of a running attempt. The leader's lock guards it.
type attempt struct {
	leader     *Leader
	definition *view.Definition
	serial     uint64
	cancel     context.CancelFunc
	permitted  chan struct{}
	publishing bool
	// disturbed says that a change had the view meanwhile, so a failure may be
	// no more than a table that was between two names.
	disturbed bool
	counters  view.Progress
}

func (l *Leader) start(id view.ID) {
	l.update(id, func(r *view.Record) { r.Progress = view.Progress{} })
	record := l.records[id]
	l.intentDue = time.Now().Add(intentPatience)
	l.launch(record, func(ctx context.Context, a *attempt) refresh.Report { return l.Runner.Run(l.term, ctx, record, a) })
}

func (l *Leader) recover(record view.Record) {
	a := l.launch(record, func(ctx context.Context, a *attempt) refresh.Report { return l.Recover(l.term, ctx, record, a) })
	a.publishing, a.counters = !record.Definition.IsJob(), record.Progress
}

func (l *Leader) launch(record view.Record, run func(context.Context, *attempt) refresh.Report) *attempt {
	ctx, cancel := context.WithCancel(l.term)
	a := &attempt{leader: l, definition: record.Definition, serial: record.State.Attempt.Serial, cancel: cancel, permitted: make(chan struct{})}
	l.attempts[record.Definition.ID] = a
	l.workers.Go(func() {
		defer cancel()
		l.finish(a, run(ctx, a))
	})
	return a
}

func (l *Leader) finish(a *attempt, report refresh.Report) {
	l.mu.Lock()
	defer l.unlock()
	id := a.definition.ID
	delete(l.attempts, id)
	l.progress()
	// What is stored still has the attempt and its intent, for the next leader.
	if report.Outcome != view.Success && (l.stopping || l.term.Err() != nil) {
		return
	}
	if report.Outcome == view.Failed && a.disturbed && !a.publishing {
		report.Outcome, report.Exception = view.Interrupted, ""
		report.Reason = "a statement changed the view meanwhile, so the refresh runs again"
	}
	l.update(id, func(r *view.Record) {
		if report.Outcome != view.Success || r.Storage.Intent == nil {
			r.Storage.Intent = nil
			return
		}
		if r.Storage.Intent.NeedsServer() { // after a crash, the tables would not show that it is done
			l.urgent.send()
		}
		var expired []view.Version
		if r.Storage, expired = r.Storage.Published(r.Definition.Refresh.Settings.KeepVersions); len(expired) > 0 {
			l.discardVersions(expired)
		}
		report.Leftovers = slices.DeleteFunc(report.Leftovers, func(n chsql.Name) bool {
			return slices.ContainsFunc(r.Storage.Versions, func(v view.Version) bool { return v.Table == n.Table })
		})
	})
	l.next.litter = append(l.next.litter, report.Leftovers...)
	l.discardHidden(a.definition)
	report.Progress = a.counters
	l.step(scheduler.Finished{View: id, Serial: a.serial, Result: report.Result})
}

func (a *attempt) abort() { a.cancel() }

// isCommitted reports whether an attempt could not simply run again.
func (a *attempt) isCommitted() bool { return a.publishing || a.definition.IsJob() }

func (a *attempt) permit() {
	a.publishing = true
	close(a.permitted)
}

// Progress implements refresh.Owner.
func (a *attempt) Progress(p view.Progress) {
	a.leader.mu.Lock()
	defer a.leader.unlock()
	c := &a.counters
	c.ReadRows, c.ReadBytes, c.TotalRows = c.ReadRows+p.ReadRows, c.ReadBytes+p.ReadBytes, c.TotalRows+p.TotalRows
	c.WrittenRows, c.WrittenBytes = c.WrittenRows+p.WrittenRows, c.WrittenBytes+p.WrittenBytes
	a.leader.update(a.definition.ID, func(r *view.Record) { r.Progress = *c })
}

// Permit implements refresh.Owner.
func (a *attempt) Permit(ctx context.Context) (view.Record, error) {
	l := a.leader
	l.mu.Lock()
	l.step(scheduler.Staged{View: a.definition.ID, Serial: a.serial})
	l.unlock()
	select {
	case <-a.permitted:
	case <-ctx.Done():
	}
	l.mu.Lock()
	defer l.unlock()
	if !a.publishing {
		return view.Record{}, ctx.Err()
	}
	return l.records[a.definition.ID], nil
}

// Intend implements refresh.Owner.
func (a *attempt) Intend(intent *view.Intent) func(context.Context) error {
	l := a.leader
	l.mu.Lock()
	defer l.unlock()
	l.update(a.definition.ID, func(r *view.Record) { r.Storage.Intent = intent })
	l.intentDue = time.Time{}
	return l.hurry().wait
}
