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
	"github.com/chrefresh/chrefresh/store"
)

// Recover finds out what each shard has done. Once any has published, the others must too.
func (s *spread) Recover(ctx context.Context, w *attempt.Work, intent view.Intent) error {
	if !s.isStored {
		if err := s.resume(ctx, intent); chsql.IsException(err) {
			return attempt.Unfinished{Cause: err, Remedy: "See that each shard has its rows, and then run SYSTEM START VIEW"}
		} else if err != nil {
			return err
		}
	}
	if intent.Double != nil {
		loop.AtOnce(s.parts, func(_ int, p *part) error { return p.rejoin(ctx) }) // only to keep its tables
		return s.finishDouble(ctx, publish.SettleDouble(ctx, w, intent.Double))
	}
	busy := s.busy()
	errs := loop.AtOnce(busy, func(_ int, p *part) error { return p.recover(ctx) })
	if !slices.ContainsFunc(busy, func(p *part) bool { return !p.isUnpublished() || p.mayBeDone }) {
		return worst(errs, refused, again)
	}
	loop.AtOnce(busy, func(i int, p *part) error {
		if p.isUnpublished() {
			errs[i] = p.redo(ctx)
		}
		return nil
	})
	err := worst(errs, unfinished, cutOff, defect, unknown, lacking, again)
	if slices.ContainsFunc(errs, func(err error) bool { return chsql.HasCode(err, chsql.NetworkError) }) {
		return cmp.Or(s.followCluster(ctx), err)
	}
	for _, p := range busy {
		switch {
		case kindOf(err) != lacking || p.mend == nil:
		case !w.Plan.Definition.Overwrites(): // the next attempt would give the others their rows twice
			return publish.InDoubt(w.Plan, fmt.Sprintf("shard %d has lost earlier rows, and other shards may have the new ones", p.shard.Number))
		case p.goesBack():
			return p.gap()
		}
	}
	return err
}

// followCluster is for a recovery that waits for a server, which may have been taken out of the cluster since.
func (s *spread) followCluster(ctx context.Context) error {
	shards, err := s.home.work.Conn.Shards(ctx, s.layout.Cluster)
	if err != nil {
		return attempt.Unfinished{Cause: chsql.Within("chrefresh's look at the cluster", err)}
	}
	s.isOutdated = s.isOutdated || s.hasMoved(shards)
	for i, p := range s.parts {
		if s.isOutdated {
			p.shard.Replicas = slices.DeleteFunc(slices.Clone(p.shard.Replicas), func(m upstream.Member) bool { return !lists(shards, m.Addr) })
		} else {
			p.shard.Replicas = shards[i].Replicas
		}
	}
	return nil
}

// hasMoved reports whether the parts no longer match a cluster's shards by their places.
func (s *spread) hasMoved(shards []upstream.Shard) bool {
	return len(shards) != len(s.parts) || slices.ContainsFunc(s.parts, func(p *part) bool {
		_, inPlace := shards[p.index].Member(p.intent.Server)
		return !inPlace && lists(shards, p.intent.Server)
	})
}

func lists(shards []upstream.Shard, addr string) bool {
	return slices.ContainsFunc(shards, func(s upstream.Shard) bool {
		_, listed := s.Member(addr)
		return listed
	})
}

func otherShards(p attempt.Plan) error {
	if p.Definition.Overwrites() {
		return attempt.RunAgain("its table has other shards by now")
	}
	return publish.InDoubt(p, "the view's table has other shards by now")
}

// worst gives an error of the first of the kinds that there is one of.
func worst(errs []error, kinds ...kind) error {
	for _, k := range kinds {
		if i := slices.IndexFunc(errs, func(err error) bool { return kindOf(err) == k }); i >= 0 {
			return errs[i]
		}
	}
	return nil
}

// resume makes the spread of an earlier leader's intent.
func (s *spread) resume(ctx context.Context, intent view.Intent) (err error) {
	a := s.home
	if err := loop.Steps(ctx, a.syncName, a.findShards); err != nil {
		return err
	}
	if s.layout == nil || len(s.layout.Shards) != len(intent.Shards) {
		if intent.Double == nil {
			return otherShards(a.work.Plan)
		}
		s.isStored = true
		return nil
	}
	if intent.Gathered {
		s.result, err = s.newResult(ctx)
	} else if s.layout.Through != nil {
		s.apart, err = s.layout.Apart(ctx, a.work.Conn, a.work.Plan.Definition)
	}
	if err != nil && (chsql.IsLost(err) || intent.Gathered) { // without its query a shard can still be recovered
		return err
	}
	s.makeParts()
	for i, p := range s.parts {
		if p.intent = intent.Shards[i]; p.intent.Intent == nil {
			p.skip = unchanged
		}
	}
	s.isOutdated = intent.Routing != a.work.Plan.Routing || s.hasMoved(s.layout.Shards)
	loop.AtOnce(s.parts, func(_ int, p *part) error { return p.rejoin(ctx) }) // whoever needs one tries again
	s.isStored = true
	return nil
}

// rejoin fences the replica that has the shard's stage, also if it has been away.
func (p *part) rejoin(ctx context.Context) (err error) {
	if p.run != nil && p.run.work.Plan.Server == p.intent.Server {
		return p.guest.Enter(ctx, p.guest.Conn())
	}
	if err = p.enter(ctx, p.member(p.intent.Server)); err == nil && p.intent.Intent != nil {
		p.publisher, err = p.run.inherit(*p.intent.Intent)
	}
	return err
}

func (p *part) isUnpublished() bool { k := kindOf(p.outcome); return k == refused || k == again }

func (p *part) recover(ctx context.Context) error {
	if p.intent.Done || p.outcome != nil {
		return p.outcome
	}
	err := p.rejoin(ctx)
	if err == nil {
		err = p.conclude(ctx, p.guard(func() error { return p.publisher.Recover(ctx, p.run.work, *p.intent.Intent) }))
		if !chsql.IsLost(err) {
			return err
		}
	}
	_, isListed := p.shard.Member(p.intent.Server)
	switch needed := p.intent.Intent.NeedsServer; {
	case ctx.Err() != nil || errors.Is(err, store.ErrDeposed):
		return err
	case needed && !isListed:
		return p.conclude(ctx, publish.InDoubt(p.spread.home.work.Plan, "the server "+p.intent.Server+", to which they were sent, has left the cluster"))
	case needed || isListed && len(p.shard.Replicas) == 1:
		return attempt.Unfinished{Cause: chsql.Errorf(chsql.NetworkError, "Shard %d waits for %s, which has its rows: %v", p.shard.Number, p.intent.Server, err)}
	}
	p.mayBeDone = true
	return p.conclude(ctx, attempt.RunAgain("the server on which it was publishing is down"))
}

// redo stages and publishes a shard's rows anew, on any of its replicas.
func (p *part) redo(ctx context.Context) error {
	s, home := p.spread, p.spread.home.work.Plan
	var err error
	switch {
	case s.isOutdated:
		return otherShards(home)
	case s.result != nil:
		err = s.findResult(ctx)
	case s.layout.Through != nil && s.apart.Query == "":
		err = chsql.Errorf(chsql.RefreshFailed, "The shards can no longer run the query on their own")
	}
	if k := kindOf(err); k == again || k == unknown {
		return err
	}
	if err == nil {
		if err = p.choose(ctx); chsql.HasCode(err, chsql.NetworkError) {
			return attempt.Unfinished{Cause: err}
		}
	}
	if err == nil {
		err = p.guard(func() error { return p.stageAgain(ctx) })
		p.dropUnneeded(ctx)
	}
	if err == nil {
		p.outcome = nil
		err = p.publish(ctx)
	}
	switch k := kindOf(err); {
	case isMisfit(err) && s.apart.Query != "" && home.Definition.Overwrites():
		return attempt.RunAgain("a shard could not be finished on its own")
	case k == refused || k == again:
		return publish.Halfway(home, chsql.AsError(err))
	}
	return err
}

// dropUnneeded keeps a shard that refuses its rows again and again from filling its disk with stages.
func (p *part) dropUnneeded(ctx context.Context) {
	prefixes, names := p.intent.Intent.Needs()
	for _, k := range p.before().Kept() {
		names = append(names, k.Table)
	}
	for _, a := range p.runs {
		if a == p.run && p.intent.Intent.Stage == a.work.Plan.Stage.Table { // it is about to publish
			continue
		}
		a.work.Trail.Tables = slices.DeleteFunc(a.work.Trail.Tables, func(table chsql.Name) bool {
			needed := slices.Contains(names, table.Table) || slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(table.Table, prefix) })
			return !needed && a.work.Conn.Drop(ctx, table) == nil // or it goes with the attempt
		})
	}
}

func (p *part) stageAgain(ctx context.Context) error {
	home := p.spread.home.work.Plan
	if step := home.State.Attempt.Range; home.Rebuild() != nil && step.From.After(home.Range.From) { // the home's is by now that of all its steps
		p.run.work.Plan.Range.From = step.From
	}
	if err := p.plan(ctx); err != nil {
		return err
	}
	p.insist()
	return loop.Steps(ctx, p.prepare, p.intend)
}
