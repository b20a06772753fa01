package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
	"github.com/chrefresh/chrefresh/store"
)

// These are the steps that several ways share.

const (
	// partitionsAtOnce bounds the length of one ALTER.
	partitionsAtOnce = 500
	// ReplicaTimeout is how long an attempt waits for what other replicas have written.
	ReplicaTimeout = 10 * time.Second
)

var errStageGone = attempt.RunAgain("its staged rows are gone")

// anyParts lifts a table's limits on its parts for one statement.
func anyParts() map[string]string {
	return map[string]string{"parts_to_delay_insert": "1000000000", "parts_to_throw_insert": "1000000000"}
}

// isTargetGone knows the refusals of FindTarget, after which nothing is left to finish.
func isTargetGone(err error) bool {
	return chsql.HasCode(err, chsql.UnknownTable, chsql.TableAlreadyExists)
}

// copyStage makes the stage an empty copy of the model, and gives its uuid.
func copyStage(ctx context.Context, w *attempt.Work) (uuid string, err error) {
	p := w.Plan
	if err := CheckDefiner(ctx, w); err != nil {
		return "", err
	}
	var storage string
	if p.Shape.IsReplicated() && (!p.ByKeys() || !p.GoesAside()) { // whose model is not like the target
		storage = p.Shape.Local().Storage
	}
	if uuid, err = w.Copy(ctx, w.Own(p.Stage.Table), p.Model, storage); err != nil || !w.Conn.Has(upstream.Definers) {
		return uuid, err
	}
	return uuid, vetCopy(ctx, w, p.Stage)
}

// vetCopy is for a copy of the target, which may have been altered between our look at it and the copy.
func vetCopy(ctx context.Context, w *attempt.Work, name chsql.Name) error {
	table, err := w.Conn.ShowCreate(ctx, name)
	if err == nil {
		_, err = w.Vet(ctx, table)
	}
	return err
}

// copied is the Prepare and the Intent of a way whose stage is a copy, and which needs no more.
type copied struct{}

func (copied) Prepare(ctx context.Context, w *attempt.Work, fill Fill) error {
	_, err := copyStage(ctx, w)
	if err == nil {
		_, err = fill(ctx)
	}
	return err
}

func (copied) Intent(ctx context.Context, w *attempt.Work) (view.Intent, error) {
	return w.Plan.Intent(), checkUnaltered(ctx, w)
}

// versioned is the same for one that keeps versions as links.
type versioned struct{ version *view.Version }

func (v *versioned) Prepare(ctx context.Context, w *attempt.Work, fill Fill) (err error) {
	if err = (copied{}).Prepare(ctx, w, fill); err == nil {
		v.version, err = keepVersion(ctx, w)
	}
	return unlessAltered(ctx, w, err)
}

func (v *versioned) Intent(ctx context.Context, w *attempt.Work) (view.Intent, error) {
	intent, err := copied{}.Intent(ctx, w)
	intent.Version = v.version
	return intent, err
}

// ranged is what the ways to replace a range have in common.
type ranged struct {
	staged  []string // the stage's partitions
	version *view.Version
}

// prepare ends with build, which joins the result with the target's other rows.
func (r *ranged) prepare(ctx context.Context, w *attempt.Work, fill Fill, build func(context.Context, *attempt.Work) error) (err error) {
	if _, err = copyStage(ctx, w); err != nil {
		return err
	}
	if r.staged, err = fill(ctx); err != nil {
		return err
	}
	if r.version, err = keepVersion(ctx, w); err == nil {
		err = patched(ctx, w, build)
	}
	return unlessAltered(ctx, w, err)
}

// checkUnaltered makes sure that publishing a copy undoes nothing that was done to the
// target while the rows were staged.
func checkUnaltered(ctx context.Context, w *attempt.Work) error {
	p, before := w.Plan, w.Plan.Target
	now, err := w.FindTarget(ctx)
	switch {
	case err != nil:
		return err
	case p.Definition.Overwrites() && now.UUID != before.UUID:
		return attempt.RunAgain("the view's table was replaced meanwhile")
	case p.Reshapes && !createSame(now.Create, before.Create) && now.Create != before.Create:
		return attempt.RunAgain("the view's table was altered meanwhile")
	case p.PendingTemplate() != "" || p.Reshapes:
		return cmp.Or(checkCopied(ctx, w), setComment(ctx, w, p.Definition.Body.Comment))
	case now.Create == before.Create && now.Feeds == before.Feeds:
		return nil
	}
	is, unreadable := parser.ParseTable(now.Create)
	if unreadable != nil || !sameShape(is, p.Shape) || now.Feeds != before.Feeds {
		return attempt.RunAgain("the view's table was altered meanwhile")
	}
	return setComment(ctx, w, is.Comment)
}

func sameShape(a, b parser.Table) bool {
	return a.Storage == b.Storage && slices.Equal(a.Elements, b.Elements)
}

// unlessAltered is for a step that links the target's parts, which fit no copy once it was altered.
func unlessAltered(ctx context.Context, w *attempt.Work, err error) error {
	if chsql.IsException(err) {
		if changed := checkUnaltered(ctx, w); errors.As(changed, new(attempt.Again)) {
			return changed
		}
	}
	return err
}

func setComment(ctx context.Context, w *attempt.Work, text string) error {
	if !w.Conn.Has(upstream.TableComments) {
		return nil
	}
	return w.Conn.Exec(ctx, "ALTER TABLE "+w.Plan.Stage.SQL()+" MODIFY COMMENT "+chsql.Literal(text))
}

// resume is for a recovery that goes on from the stage. Its plan has the target as it is now.
func resume(ctx context.Context, w *attempt.Work) (*attempt.Work, error) {
	stage, err := w.Conn.Table(ctx, w.Plan.Stage)
	if err != nil {
		return nil, err
	}
	if stage.UUID == "" {
		return nil, whyGone(ctx, w)
	}
	if w, err = relocate(ctx, w); err == nil && len(w.Plan.Log) > 1 {
		err = ownHandles(ctx, w)
	}
	return w, err
}

// relocate gives a copy of the work whose plan has the target and its policies as they are now.
func relocate(ctx context.Context, w *attempt.Work) (_ *attempt.Work, err error) {
	w = w.With(w.Plan)
	if err = w.Locate(ctx); err == nil {
		w.Plan.Policies, err = w.TargetPolicies(ctx)
	}
	return w, err
}

// ownTables finds those whose names begin with the stage's and an infix, and has them go with the attempt.
func ownTables(ctx context.Context, w *attempt.Work, infix string) (tables []chsql.Name, err error) {
	stage := w.Plan.Stage
	names, err := attempt.Rows[string](ctx, w, w.Look(fmt.Sprintf("SELECT name FROM system.tables WHERE database = %s AND startsWith(name, %s) ORDER BY name",
		chsql.Literal(stage.Database), chsql.Literal(stage.Table+infix))))
	for _, name := range names {
		tables = append(tables, w.Own(name))
	}
	return tables, err
}

// whyGone keeps a deposed leader from judging, and logging, an attempt that its successor has taken over.
func whyGone(ctx context.Context, w *attempt.Work) error {
	engine, err := w.Conn.DatabaseEngine(ctx, w.Plan.Stage.Database)
	if err == nil && engine == "" {
		return store.ErrDeposed
	}
	return cmp.Or(err, errStageGone)
}

// catchUp lets the server's replica of the target stand for all of them.
func catchUp(ctx context.Context, w *attempt.Work) error {
	if !w.Plan.Target.Replicated {
		return nil
	}
	return w.Conn.CatchUp(ctx, w.Plan.Definition.Target(), ReplicaTimeout)
}

// alter publishes by an action for each partition or part.
func alter(ctx context.Context, w *attempt.Work, table chsql.Name, ids []string, settings map[string]string, action func(id string) string) error {
	for chunk := range slices.Chunk(ids, partitionsAtOnce) {
		r := w.Request("ALTER TABLE "+table.SQL()+" "+chsql.List(chunk, action), settings)
		r.Settings["allow_replace_partition_from_empty_source"], r.Settings["max_partition_size_to_drop"] = "1", "0"
		if w.Plan.Target.Replicated { // a profile may have it wait for a replica that is down
			r.Settings["alter_sync"] = cmp.Or(settings["alter_sync"], "1")
		}
		if w.Plan.Log != nil { // the other shards could never run it
			r.Needs = append(r.Needs, upstream.NeedNoLog)
		}
		if err := w.Decide(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
