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

// Intent has each shard take its last look.
func (s *spread) Intent(ctx context.Context, w *attempt.Work) (view.Intent, error) {
	if w.Plan.Definition.Target() != w.Plan.Target.Name { // the shards know it by its old name
		return view.Intent{}, attempt.RunAgain("the view was renamed meanwhile")
	}
	errs := upstream.AtOnce(s.busy(), func(_ int, p *part) error { return p.guard(func() error { return p.intend(ctx) }) })
	if err := s.joinMends(errs); err != nil {
		return view.Intent{}, err
	}
	p, first := &w.Plan, s.busy()[0].run
	if s.result == nil {
		p.Ledger, p.Note, p.Partial = first.work.Plan.Ledger.ProofAlone(), first.work.Plan.Note, true
		for _, part := range s.busy() {
			p.Partial = p.Partial && part.run.work.Plan.Partial
		}
		if p.Note != "" {
			p.Note = fmt.Sprintf("on shard %d, %s", s.busy()[0].shard.Number, p.Note)
		}
	}
	s.home.remark, s.home.unindexed, p.Range = cmp.Or(s.home.remark, first.remark), first.unindexed, first.work.Plan.Range
	intent := p.Intent()
	if intent.Anywhere, intent.Double, intent.Gathered = true, p.Double, s.result != nil; intent.Gathered {
		intent.Mark.Staged = s.result.rows
	}
	if intent.NeedsServer = !p.Definition.Overwrites(); s.misfit {
		intent.Gathers = p.Definition.Revision
	}
	if now, err := w.FindTarget(ctx); err != nil || s.layout.Through != nil && now.Create != p.Target.Create {
		return intent, cmp.Or(err, attempt.RunAgain("the view's table was altered meanwhile"))
	}
	return s.joined(intent), nil
}

func (p *part) intend(ctx context.Context) error {
	a := p.run
	err := a.mark(ctx)
	if mend, ok := errors.AsType[attempt.Mend](err); ok {
		p.mend = new(view.Mend(mend))
	}
	if err != nil {
		return err
	}
	intent, err := p.publisher.Intent(ctx, a.work)
	if err != nil {
		return err
	}
	return a.work.Intend(intent)(ctx)
}

// joinMends lets the view go back only if no shard has rows that would then come twice, or be lost.
func (s *spread) joinMends(errs []error) error {
	i := slices.IndexFunc(s.parts, (*part).goesBack)
	if i < 0 {
		return cmp.Or(errs...)
	}
	mend := *s.parts[i].mend
	if mend.Rewind != nil && mend.Rewind.IsZero() && !slices.ContainsFunc(s.parts, func(p *part) bool { return !p.goesBack() && p.before().Rows > 0 }) {
		return attempt.Mend(mend)
	}
	return s.parts[i].gap()
}

func (p *part) goesBack() bool {
	return p.mend != nil && (p.mend.Rewind != nil || !p.mend.Slot.IsZero())
}

// gap stops the view, since only this shard lacks rows.
func (p *part) gap() error {
	s := p.spread
	remedy := "Run chrefresh_backfill for the times that lack rows"
	if !s.home.work.Plan.Definition.Overwrites() {
		remedy = "Insert what is missing, or accept the gap"
	}
	return attempt.Mend{Stop: true, Cause: fmt.Sprintf("%s lacks rows on shard %d that the view has published there, and the other shards have theirs. %s, and then run SYSTEM START VIEW",
		s.layout.Local, p.shard.Number, remedy)}
}

// joined gives the home's intent what the shards have in theirs.
func (s *spread) joined(intent view.Intent) view.Intent {
	intent.Shards, intent.Version, intent.Rebuilt, intent.Mark.After = nil, nil, view.Rebuilt{}, view.Tally{}
	for _, p := range s.parts {
		intent.Shards = append(intent.Shards, p.intent)
		own := p.intent.Intent
		if own == nil {
			if p.run != nil {
				intent.Shards[p.index].Server = p.run.work.Plan.Server
			}
			intent.Mark.After.Rows += p.before().Rows
			continue
		}
		intent.Mark.After.Rows += own.Mark.After.Rows
		if intent.Rebuilt = intent.Rebuilt.Join(own.Rebuilt); own.Version != nil {
			home := s.home.work.Plan
			intent.Version = cmp.Or(intent.Version, &view.Version{Table: intent.Stage, Template: home.Storage.Template, Watermark: own.Version.Watermark, Range: own.Version.Range})
			intent.Version.Shards = append(intent.Version.Shards, *own.Version)
		}
	}
	return intent
}

func (s *spread) stored() view.Intent {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.home.work.Trail.Intent
}

// Publish leaves any failure to Recover.
func (s *spread) Publish(ctx context.Context, w *attempt.Work) error {
	if s.isStored = true; w.Plan.Double != nil {
		return s.finishDouble(ctx, publish.ExchangeDouble(ctx, w, w.Plan.Double))
	}
	if err := cmp.Or(upstream.AtOnce(s.busy(), func(_ int, p *part) error { return p.publish(ctx) })...); err != nil {
		return attempt.Unfinished{Cause: errors.New(err.Error())}
	}
	w.Amend(s.joined(w.Trail.Intent))
	return nil
}

func (s *spread) finishDouble(ctx context.Context, err error) error {
	if err == nil {
		upstream.AtOnce(s.parts, func(_ int, p *part) error { return p.conclude(ctx, nil) })
	}
	return err
}

func (p *part) publish(ctx context.Context) error {
	return p.conclude(ctx, p.guard(func() error { return p.publisher.Publish(ctx, p.run.work) }))
}

// conclude notes an outcome that is final.
func (p *part) conclude(ctx context.Context, err error) error {
	switch kindOf(err) {
	case none:
		if p.run != nil {
			p.run.sealReplica(ctx)
		}
		if p.run != nil && !p.run.work.Plan.Definition.Overwrites() { // the tables may not show it after a restart
			p.update(func() { p.intent.Done = true })
		} else {
			p.spread.mu.Lock()
			defer p.spread.mu.Unlock()
			p.intent.Done = true
		}
	case refused, again, unknown, lacking:
		p.outcome = err
	default:
	}
	return err
}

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
		upstream.AtOnce(s.parts, func(_ int, p *part) error { return p.rejoin(ctx) }) // only to keep its tables
		return s.finishDouble(ctx, publish.SettleDouble(ctx, w, intent.Double))
	}
	busy := s.busy()
	errs := upstream.AtOnce(busy, func(_ int, p *part) error { return p.recover(ctx) })
	if !slices.ContainsFunc(busy, func(p *part) bool { return !p.isUnpublished() || p.mayBeDone }) {
		return worst(errs, refused, again)
	}
	upstream.AtOnce(busy, func(i int, p *part) error {
		if p.isUnpublished() {
			errs[i] = p.redo(ctx)
		}
		return nil
	})
	err := worst(errs, unfinished, cutOff, defect, unknown, lacking, again)
	switch i := slices.IndexFunc(busy, (*part).goesBack); {
	case slices.ContainsFunc(errs, func(err error) bool { return chsql.HasCode(err, chsql.NetworkError) }):
		return cmp.Or(s.followCluster(ctx), err)
	case i < 0 || kindOf(err) != lacking:
		return err
	case w.Plan.Definition.Overwrites():
		return busy[i].gap()
	default: // going back would give the others their rows twice
		return publish.InDoubt(w.Plan, fmt.Sprintf("shard %d has lost earlier rows, and other shards may have the new ones", busy[i].shard.Number))
	}
}

// followCluster is for a recovery that waits for a server, which may have been taken out of the cluster since.
func (s *spread) followCluster(ctx context.Context) error {
	shards, err := s.home.work.Conn.Shards(ctx, s.layout.Cluster)
	if err != nil {
		return attempt.Unfinished{Cause: chsql.Within("chrefresh's look at the cluster", err)}
	}
	if len(shards) != len(s.parts) {
		return otherShards(s.home.work.Plan)
	}
	for i, p := range s.parts {
		p.shard.Replicas = shards[i].Replicas
	}
	return nil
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
	upstream.AtOnce(s.parts, func(_ int, p *part) error { return p.rejoin(ctx) }) // whoever needs one tries again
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
	isListed := slices.ContainsFunc(p.shard.Replicas, func(m upstream.Member) bool { return m.Addr == p.intent.Server })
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
