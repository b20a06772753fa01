// Package leader owns one instance's term as leader. It drives the scheduler's
// core with the clock, starts the attempts that the core asks for, carries out
// commands, and is the only writer of state.
package leader

import (
	"context"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/janitor"
	"github.com/chrefresh/chrefresh/scheduler/journal"
	"github.com/chrefresh/chrefresh/scheduler/refresh"
	"github.com/chrefresh/chrefresh/scheduler/trust"
	"github.com/chrefresh/chrefresh/store"
	"github.com/chrefresh/chrefresh/store/catalog"
	"github.com/chrefresh/chrefresh/store/message"
)

// stopTimeout is how long a shutdown waits for jobs, and attempts that are publishing.
const stopTimeout = 10 * time.Second

// Term is the store during one term.
type Term interface {
	journal.Store
	janitor.Term
	Epoch() uint64
	Conn() *upstream.Conn
	KeptName(view.Kept) chsql.Name
	Commands(context.Context) ([]store.Received, error)
}

// Runner does the work on rows. See refresh.Runner.
type Runner interface {
	Run(term, abortable context.Context, record view.Record, owner refresh.Owner) refresh.Report
	Recover(term, abortable context.Context, record view.Record, owner refresh.Owner) refresh.Report
	Audit(context.Context, view.Record) (*view.Mend, error)
	Explain(context.Context, view.Record) ([]view.Fact, []chsql.Name, error)
	RollBack(context.Context, view.Record, *message.Change) error
	RolledBack(context.Context, view.Record, *message.Change) (bool, error)
}

// Options are what all terms of an instance have in common.
type Options struct {
	Store          *store.Store
	Catalog        *catalog.Catalog
	Trust          *trust.Policy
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
	log      zerolog.Logger
	state    *state
	changes  *changes
	journal  *journal.Journal
	services []loop.Service
	endTerm  context.CancelCauseFunc
}

// New takes over what was stored, fills the catalog, and begins to refresh. Run must follow.
func New(ctx context.Context, o Options, term Term, runner Runner, stored store.Snapshot) *Leader {
	s := newState(o, term, runner)
	l := &Leader{log: o.Log, state: s, changes: &changes{state: s, tables: tables{o.Store, term}}}
	s.lasting, l.endTerm = context.WithCancelCause(context.WithoutCancel(ctx))
	cleaner := janitor.New(janitor.Options{Term: term, Named: s.shardServers, Suspect: s.discardUnneeded, Also: l.changes.reattach})
	l.journal = journal.New(journal.Options{Store: term, Lease: o.Lease, Drop: cleaner.Drop, Over: l.endTerm})
	s.journal, s.sweep, s.watcher = l.journal, cleaner.Sweep, newWatcher(s)
	l.services = append(cleaner.Services(), l.journal.Service(), s.clock(), l.changes.overdue(), (&inbox{leader: l}).service(), (&audits{state: s}).service(),
		s.watcher.service(), (&strays{state: s}).service(), (&attached{state: s}).service(), (&mirror{state: s, reasons: stored.Reasons}).service())
	s.load(stored)
	return l
}

// Run leads until ctx ends, another instance has taken the lead, or the term's server has failed.
func (l *Leader) Run(ctx context.Context) error {
	s := l.state
	var services sync.WaitGroup
	for _, service := range l.services {
		services.Go(func() { service.Run(s.lasting, l.log) })
	}
	select {
	case <-ctx.Done():
	case <-s.lasting.Done():
	}
	s.stop()
	l.endTerm(nil)
	services.Wait()
	s.workers.Wait()
	if err := context.Cause(s.lasting); store.IsOver(err) {
		return err
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout/2)
	defer cancel()
	return l.journal.Close(last)
}

// Epoch numbers the term.
func (l *Leader) Epoch() uint64 { return l.state.term.Epoch() }

// Trouble is why the last write failed, or nil.
func (l *Leader) Trouble() error { return l.journal.Trouble() }
