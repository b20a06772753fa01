// Package audit owns the question whether a view's table still has what the view has published.
// It is asked before each result is published, and after the server has restarted.
package audit

import (
	"context"
	"fmt"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
	"github.com/chrefresh/chrefresh/scheduler/refresh/publish"
)

// look is the target and the stage at one moment.
type look struct {
	Boot          string
	Target, Stage view.Tally
	Partitions    int64 // of the stage
	Last          string
}

func read(ctx context.Context, w *attempt.Work) (l look, err error) {
	l, err = attempt.One[look](ctx, w, w.Look("SELECT assumeNotNull(("+w.Store.BootQuery()+")), "+tallies(w)))
	if err == nil && l.Boot == "" {
		l.Boot, err = w.Store.Boot(ctx, w.Conn)
	}
	return l, err
}

// tallies is the query for all of a look but its Boot.
func tallies(w *attempt.Work) string {
	target, stage := w.Plan.Definition.Target(), w.Plan.Stage
	if w.Plan.Definition.Mode() == view.ReplacesAll { // nothing rests on its old rows
		return "0 AS old_rows, 0 AS old_block, sum(rows), max(max_block_number), 0 AS partitions, '' FROM system.parts WHERE " + upstream.HoldsRows + " AND " + upstream.Is("table", stage)
	}
	last := "''"
	if w.Conn.Has(upstream.PartChecksums) {
		last = "maxIf(concat(partition_id, ' ', hash_of_all_files), staged)"
	}
	return fmt.Sprintf("sumIf(rows, NOT (database = %s AS staged)), maxIf(max_block_number, NOT staged), sumIf(rows, staged), maxIf(max_block_number, staged), "+
		"uniqExactIf(partition_id, staged), %s FROM system.parts WHERE %s AND database IN (%[1]s, %[4]s) AND table IN (%s, %s)",
		chsql.Literal(stage.Database), last, upstream.HoldsRows, chsql.Literal(target.Database), chsql.Literal(target.Table), chsql.Literal(stage.Table))
}

// Mark says what the target will have once the staged rows are published; of a range, the publisher
// knows the rest. It fails with attempt.Mend if the target lacks earlier rows. boot is the server's
// when the attempt began, if that is known.
func Mark(ctx context.Context, w *attempt.Work, boot string) (view.Mark, error) {
	p := w.Plan
	if !p.Target.Shape().HasParts() {
		return view.Mark{}, nil
	}
	l, err := read(ctx, w)
	if err != nil {
		return view.Mark{}, err
	}
	if boot != "" && boot != l.Boot { // the stage may have lost parts
		w.Store.NoteBoot(l.Boot)
		return view.Mark{}, attempt.RunAgain("the server has restarted")
	}
	if p.Mode != view.ReplacesAll {
		if err := checkEarlier(ctx, w, l); err != nil {
			return view.Mark{}, err
		}
	}
	m := view.Mark{Boot: l.Boot, At: time.Now(), Slot: p.State.Attempt.Slot, Before: l.Target, After: l.Stage, Range: p.Reach(), Staged: l.Stage.Rows}
	if p.Target.Replicated { // its Keeper knows which parts it must have
		m.Boot = ""
	}
	if p.Mode != view.ReplacesAll {
		m.After, m.Part = view.Tally{Rows: l.Target.Rows + l.Stage.Rows, Block: l.Target.Block + l.Partitions}, l.Last
	}
	return m, nil
}

func checkEarlier(ctx context.Context, w *attempt.Work, l look) error {
	p := w.Plan
	if p.Mode.ReplacesSome() && l.Target.Rows == 0 && hadRows(p) {
		return checkEmptied(ctx, w)
	}
	if marks := p.Storage.Marks; len(marks) > 0 && marks[len(marks)-1].Boot != l.Boot {
		return Restarted(ctx, w)
	}
	return nil
}

// hadRows is false while steps bring rows that a TTL may remove at once, or the view would start over for ever.
func hadRows(p attempt.Plan) bool {
	expiring := p.Target.Shape().Clause("TTL") != "" && p.State.Open != nil && p.State.Open.Stepping
	return p.Storage.Filled && !p.Storage.Empty && !p.State.Watermark.IsZero() && !expiring && p.Rebuild() == nil
}

func checkEmptied(ctx context.Context, w *attempt.Work) error {
	if target := w.Plan.Target; target.Replicated { // it may only be behind
		if err := w.Conn.CatchUp(ctx, target.Name, publish.ReplicaTimeout); err != nil {
			return err
		}
		if now, err := publish.Count(ctx, w); err != nil || now.Rows > 0 {
			return err
		}
	}
	return startOver()
}

func startOver() error {
	return attempt.Mend{Cause: "the view's table was emptied, so the view starts over", Rewind: new(time.Time)}
}
