package refresh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
	"github.com/chrefresh/chrefresh/scheduler/refresh/publish"
	"github.com/chrefresh/chrefresh/scheduler/refresh/upsert"
	"github.com/chrefresh/chrefresh/scheduler/sharding"
	"github.com/chrefresh/chrefresh/store"
)

// part is one shard's share of an attempt, and the owner of its run.
type part struct {
	spread *spread
	index  int
	shard  upstream.Shard

	run       *run
	runs      []*run // also the earlier ones
	guest     *store.Term
	table     string // tells the shard's table from any other
	publisher publish.Publisher
	skip      skipped
	mend      *view.Mend

	intent view.ShardIntent
	// outcome is why it is known not to have published, or to be in doubt. mayBeDone says that a replica which is down may have.
	outcome   error
	mayBeDone bool
}

// before is what was known of the shard's table. Until it has had a result, it may well be empty.
func (p *part) before() view.ShardStorage {
	if shards := p.spread.home.work.Plan.Storage.Shards; len(shards) == len(p.spread.parts) {
		return shards[p.index]
	}
	return view.ShardStorage{Storage: view.Storage{Empty: true}}
}

// record is the view as if its table were the shard's.
func (p *part) record(server string) view.Record {
	s, r, before := p.spread, p.spread.home.work.Plan.Record, p.before()
	d := new(*r.Definition)
	d.Body, d.Cluster, d.Logged = new(*d.Body), "", false
	d.Body.Template = "" // a Replicated table keeps its shape
	if s.layout.Through != nil {
		d.To = s.layout.Local
	}
	if settings := &d.Refresh.Settings; s.result != nil {
		d.Body.Columns, d.Body.Types, before.Types = s.result.columns, s.result.types, nil
		settings.PublishIf, settings.SkipIfUnchanged, settings.RefreshMode = "", false, view.Full
		if settings.DeleteIf != "" {
			settings.DeleteIf = upsert.Deleted
		}
	} else if s.apart.Query != "" {
		d.Body.Text, d.Body.Sources = s.apart.Query, []chsql.Name{s.apart.Source}
	}
	if before.Server != server { // those were about another replica
		before.Ledger, before.Aside, before.Marks, before.Fingerprint = nil, nil, nil, ""
	}
	if before.Filled = r.Storage.Filled; d.Overwrites() { // an append needs it only to know the table of its marks
		before.Bound = "" // a Distributed table goes by the name
	}
	r.Definition, r.Storage = d, before.Storage
	return r
}

func (p *part) member(addr string) upstream.Member {
	m, _ := p.shard.Member(addr)
	return m
}

// enter fences a replica, and begins a run there.
func (p *part) enter(ctx context.Context, m upstream.Member) error {
	home := p.spread.home
	guest, err := home.runner.Term.Guest(home.work.Conn, m)
	if err != nil {
		return err
	}
	if _, err = home.work.Conn.Reach(ctx, m); err == nil {
		err = guest.Enter(ctx, guest.Conn())
	}
	if err != nil {
		return err
	}
	runner := &Runner{Store: guest.Store(), Term: guest, Trust: home.runner.Trust, Mode: home.runner.Mode, Log: home.runner.Log}
	p.guest, p.run = guest, runner.newRun(p.record(m.Addr), p)
	p.run.part, p.run.work.Plan.Range, p.run.work.Plan.Server = p, home.work.Plan.Range, m.Addr
	p.run.work.Plan.Routing, p.runs = home.work.Plan.Routing, append(p.runs, p.run)
	return nil
}

// choose takes the first replica that can do the work. The last one has the tables that were kept, and this server needs no network.
func (p *part) choose(ctx context.Context) error {
	rank := func(m upstream.Member) int {
		return slices.Index([]bool{m.Addr == p.before().Server, m.IsLocal, true}, true)
	}
	// The janitor visits the term's guests, and an earlier term may have left tables on any replica.
	for _, m := range p.shard.Replicas {
		if _, err := p.spread.home.runner.Term.Guest(p.spread.home.work.Conn, m); err != nil {
			return err
		}
	}
	var errs []error
	for _, m := range slices.SortedStableFunc(slices.Values(p.shard.Replicas), func(a, b upstream.Member) int { return rank(a) - rank(b) }) {
		err := p.enter(ctx, m)
		if err == nil {
			err = p.locate(ctx)
		}
		if err == nil || ctx.Err() != nil || errors.Is(err, store.ErrDeposed) || chsql.HasCode(err, chsql.NotImplemented) {
			return err
		}
		errs = append(errs, err)
	}
	p.run = nil
	return p.shard.Down(errs)
}

func (p *part) locate(ctx context.Context) (err error) {
	w, database := p.run.work, p.spread.layout.Local.Database
	if w.Plan.Log, err = w.Conn.LogShards(ctx, database); w.Plan.Log != nil {
		err = w.Conn.SyncDatabase(ctx, database)
	}
	if err == nil {
		w.Plan.Target, err = w.FindTarget(ctx)
	}
	target := w.Plan.Target
	if err != nil {
		return err
	}
	if !target.Replicated && (len(p.shard.Replicas) > 1 || w.Plan.Log != nil) {
		return chsql.Errorf(chsql.NotImplemented, "%s must be of the ReplicatedMergeTree family, or a refresh would reach only one of the shard's replicas", target.Name)
	}
	if target.Replicated {
		var replica upstream.Replica
		replica, err = w.Conn.StartedReplica(ctx, target.Name)
		p.table = replica.FullPath()
	} else {
		p.table, err = upstream.One[string](ctx, w.Conn, upstream.Quiet("SELECT toString((serverUUID(), hostName(), tcpPort()))"))
	}
	return err
}

func (p *part) plan(ctx context.Context) error {
	a := p.run
	steps := []func(context.Context) error{a.awaitSources, a.prepareQuery, p.checkApart}
	if p.isSent() {
		a.query, a.work.Plan.Limits, steps = p.spread.home.query.Away(), p.spread.home.work.Plan.Limits, nil
		a.work.Whole = p.spread.home.work.With(p.spread.home.work.Plan)
		a.work.Whole.Conn = p.spread.result.conn
	}
	err := loop.Steps(ctx, append(steps, a.planStage, a.followTypes, a.fitIndexes, a.findChanges)...)
	if skip, ok := errors.AsType[skipped](err); ok {
		p.skip, err = skip, nil
	}
	return err
}

// insist has a shard publish whose sources have not changed.
func (p *part) insist() {
	if plan, book := &p.run.work.Plan, p.run.book; p.skip != "" && book != nil && plan.Partial && plan.Ledger.Proof.Key == "" {
		book.Whole, plan.Partial = "another shard has changed", false
	}
	p.skip = ""
}

func (p *part) prepare(ctx context.Context) (err error) {
	p.publisher, err = p.run.prepare(ctx)
	return err
}

func (p *part) checkApart(ctx context.Context) error {
	if p.spread.apart.Query == "" {
		return nil
	}
	if whole, err := p.run.query.IsWhole(ctx); err != nil || whole {
		return err
	}
	return errMisfit
}

const misplaced = "A group belongs to another shard"

// guarded gives what follows FROM the check on which sharding.Apart rests. p may be nil.
func (p *part) guarded(rows string) string {
	if p == nil || p.spread.apart.Query == "" {
		return rows
	}
	l := p.spread.layout
	return fmt.Sprintf("(SELECT * FROM %s) WHERE NOT throwIf(NOT (%s), '%s')", rows, l.Holds(p.index, l.Route()), misplaced)
}

// isMisfit knows the failures of a query that was run apart, and may succeed as it was written.
func isMisfit(err error) bool {
	return errors.As(err, new(sharding.Together)) || chsql.HasCode(err, chsql.AccessDenied, chsql.UnknownUser, chsql.UnknownDatabase) ||
		chsql.HasCode(err, chsql.ThrowIf) && strings.Contains(err.Error(), misplaced)
}

// guard runs a step, and has its error name the shard.
func (p *part) guard(step func() error) error {
	err := p.spread.home.guard(step)
	if p.guest != nil {
		p.guest.LeaveIfGone(err)
	}
	return p.named(err)
}

func (p *part) named(err error) error {
	if p.run == nil || err == nil {
		return err
	}
	place := fmt.Sprintf("On shard %d (%s): ", p.shard.Number, p.run.work.Plan.Server)
	switch kindOf(err) {
	case refused:
		e := p.run.inUsersTerms(chsql.AsError(err))
		return &chsql.Error{Code: e.Code, Message: place + e.Message}
	case unknown:
		return attempt.Unknown(place + err.Error())
	case unfinished:
		u, _ := errors.AsType[attempt.Unfinished](err)
		u.Cause = p.named(chsql.AsError(u.Cause))
		return u
	default:
		return err
	}
}

// Progress implements attempt.Owner. Rows that are fetched were counted when they were computed.
func (p *part) Progress(more view.Progress) {
	if !p.isSent() {
		p.spread.home.work.Owner.Progress(more)
	}
}

// Intend implements attempt.Owner. Nothing is stored until all shards are ready, since recovery would finish them.
func (p *part) Intend(intent *view.Intent) func(context.Context) error {
	return p.update(func() { p.intent = view.ShardIntent{Server: p.run.work.Plan.Server, Intent: intent} })
}

// Amend implements attempt.Owner.
func (p *part) Amend(intent *view.Intent) {
	p.spread.mu.Lock()
	defer p.spread.mu.Unlock()
	p.intent.Intent = intent
}

func (p *part) update(change func()) (stored func(context.Context) error) {
	s := p.spread
	s.mu.Lock()
	defer s.mu.Unlock()
	if change(); !s.isStored {
		return func(context.Context) error { return nil }
	}
	return s.home.work.Intend(s.joined(s.home.work.Trail.Intent))
}

// storage is what is known of the shard's table once the attempt has ended.
func (p *part) storage(someDone bool) view.ShardStorage {
	plan, rows := p.run.work.Plan, p.before().Rows
	r := plan.Record
	switch {
	case p.intent.Done:
		if r.Storage.Intent = p.intent.Intent; !plan.GoesAside() {
			rows = p.intent.Intent.Mark.After.Rows
		}
		r.Storage = r.Published()
		r.Storage.Versions = nil
	case p.mend != nil:
		r.Storage.Marks, r.Storage.Fingerprint, r.Storage.Empty = nil, "", r.Storage.Empty || p.mend.Rewind != nil
	case p.skip != "" && p.publisher == nil:
		r.Storage.Ledger, r.Storage.Fingerprint = cmp.Or(plan.Ledger, r.Storage.Ledger), cmp.Or(plan.Fingerprint, r.Storage.Fingerprint)
	}
	behind := !p.intent.Done && (p.before().Behind || someDone && p.intent.Intent != nil)
	return view.ShardStorage{Server: plan.Server, Rows: rows, Behind: behind, Storage: r.Storage}
}
