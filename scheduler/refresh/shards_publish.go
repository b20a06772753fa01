package refresh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
	"github.com/chrefresh/chrefresh/scheduler/refresh/publish"
)

// Intent has each shard take its last look.
func (s *spread) Intent(ctx context.Context, w *attempt.Work) (view.Intent, error) {
	if w.Plan.Definition.Target() != w.Plan.Target.Name { // the shards know it by its old name
		return view.Intent{}, attempt.RunAgain("the view was renamed meanwhile")
	}
	errs := loop.AtOnce(s.busy(), func(_ int, p *part) error { return p.guard(func() error { return p.intend(ctx) }) })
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
	if intent.NeedsServer, intent.Routing = !p.Definition.Overwrites(), p.Routing; s.misfit {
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
	if err := cmp.Or(loop.AtOnce(s.busy(), func(_ int, p *part) error { return p.publish(ctx) })...); err != nil {
		return attempt.Unfinished{Cause: errors.New(err.Error())}
	}
	w.Amend(s.joined(w.Trail.Intent))
	return nil
}

func (s *spread) finishDouble(ctx context.Context, err error) error {
	if err == nil {
		loop.AtOnce(s.parts, func(_ int, p *part) error { return p.conclude(ctx, nil) })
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
