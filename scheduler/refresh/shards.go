package refresh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
	"github.com/chrefresh/chrefresh/scheduler/refresh/publish"
	"github.com/chrefresh/chrefresh/scheduler/sharding"
)

// onShards is the method of a spread.
const onShards view.Method = "shards"

// spread is the publisher for a target on shards. Each shard has a run of its own, as for a view whose
// table is that shard's, and all go at once. No statement commits on several, so one intent has them all.
type spread struct {
	home   *run
	layout *sharding.Layout
	parts  []*part
	made   []*part // also those of a way that did not fit
	// apart is the query that each shard runs. With a Distributed target and none, result has the rows.
	apart  sharding.Apart
	result *result
	// misfit says that the query was tried apart, and did not fit.
	misfit bool
	// isOutdated says that the cluster is no longer the one among whose shards the rows were split.
	isOutdated bool

	mu       sync.Mutex // guards the rest, each part's intent, and the home's
	isStored bool
}

// findShards looks at the target, and gives the run a spread if that is on shards.
func (a *run) findShards(ctx context.Context) error {
	if err := a.work.Locate(ctx); err != nil {
		return err
	}
	p := a.work.Plan
	layout, err := sharding.Of(ctx, a.work.Conn, p.Target.Name, p.Target.Shape(), p.Log)
	if layout != nil && layout.Through != nil && layout.Local != p.Definition.Behind {
		return chsql.Errorf(chsql.TableAlreadyExists, "%s now leads to %s, which is left alone: define the view again, with OR REPLACE", p.Target.Name, layout.Local)
	} else if layout != nil {
		a.spread = cmp.Or(a.spread, &spread{home: a})
		a.spread.layout, a.work.Plan.Routing = layout, layout.Digest()
	}
	return err
}

// chooseWay gives why the shards cannot each run the query, or "".
func (s *spread) chooseWay(ctx context.Context) (_ sharding.Together, err error) {
	w, p := s.home.work, s.home.work.Plan
	if s.layout.Through == nil {
		return "", nil
	}
	if err := w.Trust.Expressions(ctx, w.Conn, p.Definition, *s.layout.Through); err != nil {
		return "", err
	}
	if s.misfit = p.Storage.Gathers == p.Definition.Revision; s.misfit {
		return errMisfit, nil
	}
	s.apart, err = s.layout.Apart(ctx, w.Conn, p.Definition)
	if cause, ok := errors.AsType[sharding.Together](err); ok {
		return cause, nil
	}
	return "", err
}

const errMisfit = sharding.Together("a shard has source rows that belong to another, or cannot run the query as its definer would")

func (s *spread) explain(ctx context.Context) ([]view.Fact, error) {
	cause, err := s.chooseWay(ctx)
	text := fmt.Sprintf("Each of the %d runs the query on its own rows", len(s.layout.Shards))
	if cause != "" {
		text = fmt.Sprintf("One server runs the query, and each of the %d fetches its rows, since %s", len(s.layout.Shards), cause)
	}
	return []view.Fact{{Name: "shards", Value: text}}, err
}

// Prepare stages every shard's rows. It fails if a shard has no replica to use.
func (s *spread) Prepare(ctx context.Context, w *attempt.Work, _ publish.Fill) error {
	p := &w.Plan
	p.Method, p.QueryID, p.Stage = onShards, w.NewQueryID(), w.NewName("result")
	cause, err := s.chooseWay(ctx)
	if err == nil && s.layout.Through != nil {
		err = publish.CheckDefiner(ctx, w)
	}
	if err != nil {
		return err
	}
	if cause == "" {
		if err := s.stage(ctx); s.layout.Through == nil || !isMisfit(err) {
			return err
		}
		cause, s.misfit, s.apart = errMisfit, true, sharding.Apart{}
	}
	if err := s.planResult(ctx, cause); err != nil {
		return err
	}
	return s.stage(ctx)
}

func (s *spread) makeParts() {
	s.parts = make([]*part, len(s.layout.Shards))
	for i, shard := range s.layout.Shards {
		s.parts[i] = &part{spread: s, index: i, shard: shard}
	}
	s.made = append(s.made, s.parts...)
}

// onEach ends the others' steps at the first failure, and gives that.
func onEach(ctx context.Context, parts []*part, step func(*part, context.Context) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	errs := loop.AtOnce(parts, func(_ int, p *part) error {
		err := p.guard(func() error { return step(p, ctx) })
		if err != nil {
			fail(err)
		}
		return err
	})
	if first := context.Cause(ctx); first != nil && slices.ContainsFunc(errs, func(err error) bool { return errors.Is(err, first) }) {
		return first
	}
	return cmp.Or(errs...)
}

func (s *spread) stage(ctx context.Context) error {
	s.makeParts()
	if err := onEach(ctx, s.parts, (*part).choose); err != nil {
		return err
	}
	if err := s.checkTables(); err != nil {
		return err
	}
	if err := s.planParts(ctx); err != nil {
		return err
	}
	if err := s.agree(ctx); err != nil {
		return err
	}
	if s.result != nil {
		if err := s.computeResult(ctx); err != nil {
			return err
		}
	}
	if first := s.parts[0].run.work; first.Plan.Double != nil {
		if err := publish.CreateDouble(ctx, first); err != nil {
			return err
		}
	}
	return onEach(ctx, s.busy(), (*part).prepare)
}

// checkTables refuses shards that would undo each other's work.
func (s *spread) checkTables() error {
	for i, p := range s.parts {
		if j := slices.IndexFunc(s.parts[:i], func(other *part) bool { return other.table == p.table }); j >= 0 {
			return chsql.Errorf(chsql.NotImplemented, "The shards %d and %d have one and the same table %s: they are one server, or its path in the Keeper lacks {shard}",
				s.parts[j].shard.Number, p.shard.Number, s.layout.Local)
		}
	}
	return nil
}

// planParts lets the first go ahead if it may alter the table for all.
func (s *spread) planParts(ctx context.Context) error {
	d, rest := s.home.work.Plan.Definition, s.parts
	if first := s.parts[0]; first.run.work.Plan.Log != nil && (d.Body.Inferred || len(d.Refresh.Settings.IndexTemplates) > 0) {
		if err := onEach(ctx, rest[:1], (*part).plan); err != nil {
			return err
		}
		rest = rest[1:]
		if err := onEach(ctx, rest, (*part).locate); err != nil {
			return err
		}
	}
	return onEach(ctx, rest, (*part).plan)
}

// agree settles what the shards must have in common. It skips the attempt if each would be skipped.
func (s *spread) agree(ctx context.Context) (err error) {
	first, home := s.parts[0].run.work, &s.home.work.Plan
	if len(s.busy()) == 0 {
		home.Ledger = first.Plan.Ledger.ProofAlone()
		return s.parts[0].skip
	}
	if len(first.Plan.Log) == len(s.parts) {
		if home.Double, err = publish.PlanDouble(ctx, first); err != nil {
			return err
		}
	}
	for _, p := range s.parts { // a rebuild may have spared a bucket on some
		if r := p.run.work.Plan.Range; r.From.After(home.Range.From) {
			home.Range = r
		}
	}
	needsAll := home.Double != nil || home.KeepsVersion() || !home.Definition.Overwrites()
	for _, p := range s.parts {
		if p.run.work.Plan.Range, p.run.work.Plan.Double = home.Range, home.Double; needsAll {
			p.insist()
		}
	}
	return nil
}

// busy are those that have something to publish.
func (s *spread) busy() []*part {
	return slices.DeleteFunc(slices.Clone(s.parts), func(p *part) bool { return p.skip != "" })
}

func (s *spread) leftovers() (tables []chsql.Name) {
	for _, p := range s.made {
		for _, a := range p.runs {
			tables = append(tables, a.work.Trail.Tables...)
		}
	}
	return tables
}

// storage is nil unless the attempt has come as far as to choose its servers.
func (s *spread) storage() (shards []view.ShardStorage) {
	someDone := slices.ContainsFunc(s.parts, func(p *part) bool { return p.intent.Done })
	for _, p := range s.parts {
		if p.run == nil {
			return nil
		}
		shards = append(shards, p.storage(someDone))
	}
	return shards
}
