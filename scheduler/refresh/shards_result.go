package refresh

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
	"github.com/chrefresh/chrefresh/scheduler/refresh/publish"
	"github.com/chrefresh/chrefresh/scheduler/refresh/upsert"
	"github.com/chrefresh/chrefresh/scheduler/sharding"
	"github.com/chrefresh/chrefresh/store"
)

// routeColumn has the Route of each row, which is so computed once, even if it is random.
const routeColumn = "chrefresh_route"

// result is the rows of all shards, in the home's stage. Each shard fetches its own, and can do so again until the attempt ends.
type result struct {
	columns, types []string
	rows           int64

	finding sync.Mutex
	conn    *upstream.Conn // the server that has it, once that is found
	addr    string         // by which the shards know it
}

// isSent reports whether the shard's rows come from a result. p may be nil.
func (p *part) isSent() bool { return p != nil && p.spread.result != nil }

func (s *spread) newResult(ctx context.Context) (r *result, err error) {
	r = &result{}
	r.columns, r.types, err = s.layout.Sent(ctx, s.home.work.Conn, s.home.work.Plan.Target.Name)
	return r, err
}

// planResult may skip the attempt.
func (s *spread) planResult(ctx context.Context, cause sharding.Together) (err error) {
	a, p, d := s.home, &s.home.work.Plan, s.home.work.Plan.Definition
	if d.IsAutomatic(a.runner.Mode) {
		proof := cause.Proof()
		if p.Note = proof.Obstacle; d.Refresh.Settings.RefreshMode == view.Strict {
			return proof.Refusal()
		}
	}
	if p.ByKeys() && p.GoesAside() && !s.keepsKeys() {
		return chsql.Errorf(chsql.NotImplemented, "A rebuild in steps needs a sharding key that is made of unique_key: remove max_step until it is done")
	}
	p.Shape = *s.layout.Through
	if err := a.prepareQuery(ctx); err != nil {
		return err
	}
	if err := a.skipUnchanged(ctx); err != nil {
		return err
	}
	if s.result, err = s.newResult(ctx); err == nil {
		s.result.conn, s.result.addr = a.work.Conn, localAddr(s.layout.Shards)
	}
	return err
}

// keepsKeys reports whether the rows of one key always go to one shard.
func (s *spread) keepsKeys() bool {
	columns, key := parser.Mentions(s.layout.Key), s.home.work.Plan.Definition.Refresh.Settings.UniqueKey
	return len(s.parts) == 1 || len(columns) > 0 && !slices.ContainsFunc(columns, func(name string) bool { return !slices.Contains(key, name) })
}

func localAddr(shards []upstream.Shard) string {
	for _, shard := range shards {
		if i := slices.IndexFunc(shard.Replicas, func(m upstream.Member) bool { return m.IsLocal }); i >= 0 {
			return shard.Replicas[i].Addr
		}
	}
	return ""
}

// computeResult also makes the checks that are about all rows.
func (s *spread) computeResult(ctx context.Context) (err error) {
	a, w, p := s.home, s.home.work, &s.home.work.Plan
	if err := s.createResult(ctx); err != nil {
		return err
	}
	if r := p.Rebuild(); r != nil && (r.Keeps || p.Definition.Body.Incremental && !p.Range.From.Before(p.Range.To)) {
		return nil
	}
	rows, fill := p.Stage.SQL(), func(ctx context.Context) error { return a.compute(ctx, a.query.SQL, "") }
	if p.ByKeys() {
		rows, fill = rows+" WHERE NOT "+upsert.Deleted, a.upsert().Gather
	}
	if p.Types = lastTypes(p.Record); p.Types != nil {
		err = fill(ctx)
	}
	if p.Types == nil || chsql.HasCode(err, chsql.CannotParseText) { // it has failed before its first row, if the types are new
		if changed, failure := a.describe(ctx); !changed {
			return cmp.Or(failure, err)
		}
		err = fill(ctx)
	}
	if err == nil {
		err = a.checkRowsOf(ctx, rows)
	}
	if err == nil {
		s.result.rows, err = attempt.One[int64](ctx, w, w.Look("SELECT count() FROM "+p.Stage.SQL()))
	}
	return err
}

func (s *spread) createResult(ctx context.Context) error {
	w, p := s.home.work, &s.home.work.Plan
	table := parser.Table{Elements: slices.Clone(s.layout.Through.Elements), Storage: "ENGINE = MergeTree ORDER BY " + routeColumn}
	table.Elements = append(table.Elements, parser.Element{Text: routeColumn + " UInt64 MATERIALIZED " + s.layout.Route()})
	if p.ByKeys() {
		table.Elements = append(table.Elements, parser.Element{Text: upsert.Deleted + " UInt8"})
	}
	if err := w.Create(ctx, "CREATE TABLE "+w.Own(p.Stage.Table).SQL()+" "+table.Shape()); err != nil {
		return err
	}
	policies, err := w.TargetPolicies(ctx)
	for _, part := range s.parts {
		policies = append(policies, part.run.work.Plan.Policies...)
	}
	if p.Policies = policies; err != nil || len(policies) == 0 {
		return err
	}
	return w.Close(ctx, p.Stage)
}

// findResult is for a recovery. It fails with attempt.Again or attempt.Unknown if the result is lost.
func (s *spread) findResult(ctx context.Context) error {
	a, r, intent := s.home, s.result, s.stored()
	r.finding.Lock()
	defer r.finding.Unlock()
	lost := func(cause string) error {
		if a.work.Plan.Definition.Overwrites() {
			return attempt.RunAgain(cause)
		}
		return publish.InDoubt(a.work.Plan, "only some shards have them, and "+cause)
	}
	conn, err := a.work.Store.Server(ctx, intent.Server)
	if err == nil {
		err = a.runner.Term.Enter(ctx, conn)
	}
	switch {
	case errors.Is(err, store.ErrDeposed):
		return err
	case errors.Is(err, store.ErrGone) || err != nil && a.work.Plan.Definition.Overwrites() && a.work.Store.Servers().Several():
		return lost("the server that has computed the rows is gone")
	case err != nil:
		return attempt.Unfinished{Cause: chsql.AsError(err)}
	}
	rows, err := upstream.One[int64](ctx, conn, upstream.Quiet("SELECT count() FROM "+a.work.Plan.Stage.SQL()))
	if chsql.HasCode(err, chsql.UnknownTable) || err == nil && rows != intent.Mark.Staged {
		return lost("the server has lost the rows that it had computed")
	}
	if err == nil && r.conn == nil {
		var shards []upstream.Shard
		if shards, err = conn.Shards(ctx, s.layout.Cluster); err == nil {
			r.conn, r.addr = conn, localAddr(shards)
		}
	}
	if err == nil && a.query == nil {
		err = a.prepareQuery(ctx)
	}
	return err
}

// pull is the shard's query.
func (p *part) pull(ctx context.Context, into chsql.Name) error {
	columns := slices.Clone(p.spread.result.columns)
	if p.run.work.Plan.ByKeys() {
		columns = append(columns, upsert.Deleted)
	}
	return p.fetch(ctx, into, columns, p.spread.layout.Holds(p.index, routeColumn))
}

func (p *part) pullKeys(ctx context.Context, into chsql.Name) error {
	return p.fetch(ctx, into, p.run.work.Plan.Definition.Refresh.Settings.UniqueKey, "NOT ("+p.spread.layout.Holds(p.index, routeColumn)+")")
}

func (p *part) fetch(ctx context.Context, into chsql.Name, columns []string, condition string) error {
	w, result, stage := p.run.work, p.spread.result, p.spread.home.work.Plan.Stage
	from := stage.SQL()
	if w.Conn != result.conn {
		from = w.Conn.Remote(result.addr, stage)
	}
	r := w.Insert(into, columns, from+" WHERE "+condition, map[string]string{"use_hedged_requests": "0", "parallel_distributed_insert_select": "0"})
	if r.Needs = append(r.Needs, upstream.NeedAllShards); w.Plan.Target.Shape().Local().Engine != "MergeTree" { // the order of rows decides between equal keys
		r.Settings["max_threads"], r.Settings["max_insert_threads"] = "1", "1"
	}
	return w.Conn.WithoutPassword(w.Do(ctx, r))
}
