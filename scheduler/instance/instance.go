// Package instance owns this process's place among those that share a store: it
// leads or follows, keeps the catalog current, and gets commands to the leader.
package instance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/leader"
	"github.com/chrefresh/chrefresh/scheduler/refresh"
	"github.com/chrefresh/chrefresh/store"
)

const (
	lookEvery = 250 * time.Millisecond
	// recheckEvery is the pause while the store is too new, or made for other servers.
	// Each look may cost the server's log an error.
	recheckEvery = 5 * time.Second
	// lookTimeout bounds one look at the store.
	lookTimeout = 10 * time.Second
	// rereadAfter is far less than the store keeps word of a deletion.
	rereadAfter = 10 * time.Minute
)

// Options configure an Instance.
type Options struct {
	Leader leader.Options
	// Upgrades lets the instance take over a store of an older format, which ends the
	// work of the older release's instances.
	Upgrades bool
	// RefreshMode is that of views that have none.
	RefreshMode view.RefreshMode
}

// Instance is safe for concurrent use.
type Instance struct {
	options  Options
	store    *store.Store
	log      zerolog.Logger
	leader   atomic.Pointer[leader.Leader]
	trouble  atomic.Pointer[error]
	silent   atomic.Bool   // the last look ran out of time
	refusals atomic.Uint64 // counts the looks that the server has refused

	// turn is held while the store is read into the catalog. It guards the rest.
	turn     chan struct{}
	version  uint64
	lastRead time.Time
	lease    store.Lease

	answers sync.Map // command id to chan *message.Answer

	// Only Run uses these.
	reportedOn *upstream.Server
	reported   map[string]bool
}

// New does no I/O.
func New(o Options) *Instance {
	i := &Instance{options: o, store: o.Leader.Store, log: o.Leader.Log, turn: make(chan struct{}, 1), reported: map[string]bool{}}
	i.trouble.Store(new(errors.New("chrefresh is starting")))
	return i
}

// Name tells the instance from the others.
func (i *Instance) Name() string { return i.options.Leader.Instance }

// Leads reports whether this instance refreshes.
func (i *Instance) Leads() bool { return i.leader.Load() != nil }

// Trouble is why the store cannot be read or written now, or nil.
func (i *Instance) Trouble() error {
	if l := i.leader.Load(); l != nil {
		return l.Trouble()
	}
	return *i.trouble.Load()
}

// Run follows, and leads when nobody else does, until ctx ends.
func (i *Instance) Run(ctx context.Context) {
	e := election{name: i.Name(), life: i.options.Leader.Lease, fresh: true}
	for ctx.Err() == nil {
		err := i.stand(ctx, &e)
		if errors.Is(err, store.ErrDeposed) {
			i.log.Info().Msg("another instance leads")
			err = nil
		} else if err != nil { // the store may have been dropped, or another server may do
			i.store.Failed()
		}
		before := *i.trouble.Swap(&err)
		if chsql.IsException(err) {
			i.refusals.Add(1)
		}
		if err != nil && ctx.Err() == nil && (before == nil || before.Error() != err.Error()) {
			i.log.Error().Err(err).Msg("cannot use the store; queries are still forwarded")
		}
		if chsql.HasCode(err, chsql.NotImplemented) || errors.Is(err, store.ErrRestored) { // more parts may be on their way
			loop.Pause(ctx, recheckEvery)
		} else {
			loop.Pause(ctx, lookEvery)
		}
	}
}

// stand takes the lead if it is vacant, and otherwise follows once.
func (i *Instance) stand(ctx context.Context, e *election) error {
	brief, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	term, err := i.look(brief, e)
	silent := err != nil && errors.Is(brief.Err(), context.DeadlineExceeded)
	switch i.silent.Store(silent); {
	case silent:
		return fmt.Errorf("the store gave no answer in %s", lookTimeout)
	case term == nil:
		return err
	}
	e.won = term.Epoch()
	return i.lead(ctx, term)
}

// look gives a term if it has seized the lead.
func (i *Instance) look(ctx context.Context, e *election) (*store.Term, error) {
	if err := i.inTurn(ctx, i.store.Open); err != nil {
		return nil, err
	}
	i.reportUnmet()
	epoch, lease, err := i.store.Leadership(ctx)
	if err != nil {
		return nil, err
	}
	if lease.IsOutdated() && !i.options.Upgrades {
		return nil, chsql.Errorf(chsql.NotImplemented, "The store has format %d, and is upgraded only by chrefresh serve: start this release of it first", lease.Format)
	}
	var idle bool
	if lease.IsOutdated() {
		if err := i.inTurn(ctx, i.follow); err != nil {
			return nil, err
		}
		idle = !slices.ContainsFunc(i.options.Leader.Catalog.All(), func(r view.Record) bool { return r.Storage.Intent != nil && r.Storage.Intent.NeedsServer })
	}
	if !e.isVacant(epoch, lease, idle, time.Now()) {
		return nil, i.inTurn(ctx, i.follow)
	}
	return i.store.Seize(ctx, epoch, i.Name(), i.options.Leader.Lease)
}

// reportUnmet says once what the account's profile keeps from working.
func (i *Instance) reportUnmet() {
	server := i.store.Conn().Server()
	if server == i.reportedOn {
		return
	}
	i.reportedOn = server
	for _, unmet := range server.Unmet() {
		if !i.reported[unmet.Error()] {
			i.reported[unmet.Error()] = true
			i.log.Warn().Err(unmet).Msg("some refreshes will fail")
		}
	}
}

func (i *Instance) lead(ctx context.Context, term *store.Term) error {
	stored, err := term.Begin(ctx)
	if err != nil {
		return err
	}
	runner := &refresh.Runner{Store: i.store, Term: term, Trust: i.options.Leader.Trust, Mode: i.options.RefreshMode, Log: i.log}
	var l *leader.Leader
	err = i.inTurn(ctx, func(ctx context.Context) error {
		l = leader.New(ctx, i.options.Leader, term, runner, stored)
		i.leader.Store(l)
		// Commands that were left for the last leader learn here what became of them.
		i.version, i.lease = 0, store.Lease{Epoch: term.Epoch()}
		if stored.Lease.Released {
			i.lease = stored.Lease
		}
		i.deliver(stored.Answers)
		return nil
	})
	if err != nil {
		return err
	}
	defer i.leader.Store(nil)
	i.log.Info().Uint64("epoch", term.Epoch()).Msg("leading")
	return l.Run(ctx)
}

func (i *Instance) inTurn(ctx context.Context, do func(context.Context) error) error {
	select {
	case i.turn <- struct{}{}:
		defer func() { <-i.turn }()
		return do(ctx)
	case <-ctx.Done():
		return cmp.Or(i.Trouble(), errors.New("the store gave no answer in time"))
	}
}

// follow reads what the leader has written since the last time.
func (i *Instance) follow(ctx context.Context) error {
	if err := i.store.Open(ctx); err != nil || i.Leads() {
		return err
	}
	if time.Since(i.lastRead) > rereadAfter || !i.store.IsAt(i.lease) {
		i.version = 0
	}
	snapshot, err := i.store.Read(ctx, i.version)
	if err != nil {
		return err
	}
	if i.version > 0 && snapshot.Lease.Epoch > i.lease.Epoch { // a restore, which ends a term, brings rows of old versions
		i.version = 0
		return i.follow(ctx)
	}
	catalog := i.options.Leader.Catalog
	if put, removed := snapshot.Views(catalog.Get); i.version == 0 {
		catalog.Reset(put)
	} else if len(put)+len(removed) > 0 {
		catalog.Update(put, removed)
	}
	if strays, ok := snapshot.Strays[""]; ok {
		catalog.SetStrays(*strays)
	}
	if snapshot.Version > i.version {
		i.lease = snapshot.Lease
	}
	i.version, i.lastRead = snapshot.Version, time.Now()
	i.deliver(snapshot.Answers)
	return nil
}

// Sync returns once the catalog has the effect of every statement that any
// instance has answered.
func (i *Instance) Sync(ctx context.Context) error {
	if i.Leads() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	return unavailable(i.inTurn(ctx, i.follow))
}

// TrySync is Sync for a statement that may not be ours. While the store is down
// the catalog stays as it was known last, so that such statements still pass.
func (i *Instance) TrySync(ctx context.Context) {
	if !i.silent.Load() {
		_ = i.Sync(ctx)
	}
}

func unavailable(err error) error {
	if err == nil || chsql.HasCode(err, chsql.NotImplemented) {
		return err
	}
	return chsql.Errorf(chsql.NetworkError, "chrefresh cannot use its store: %v", err)
}
