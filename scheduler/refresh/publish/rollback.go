package publish

import (
	"context"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
)

// rollback puts a kept result in the target's place. Its intent is the change that asks
// for it, which the leader has stored.
type rollback struct{}

func suitsRollback(p attempt.Plan, _ *upstream.Server) bool { return p.Restores != nil }

func (rollback) Prepare(ctx context.Context, w *attempt.Work, _ Fill) error {
	if err := addColumns(ctx, w); err != nil || !undoesRange(w.Plan) {
		return err
	}
	w, err := locateVersion(ctx, w)
	if err != nil {
		return err
	}
	return keepOthersRows(ctx, w)
}

// addColumns gives the table that the next result will be like those of the query's columns
// that the target has gained since. Rows outside a range keep all of theirs.
func addColumns(ctx context.Context, w *attempt.Work) error {
	p := w.Plan
	target, err := w.Conn.Table(ctx, p.Definition.Target())
	if err != nil {
		return err
	}
	if target.UUID == "" || !p.MayWrite(target.UUID) {
		return chsql.Errorf(chsql.UnknownTable, "The view's table %s is gone, or another table has taken its name", target.Name)
	}
	old, err := w.Conn.Columns(ctx, p.Model)
	if err != nil {
		return err
	}
	current, err := w.Conn.Columns(ctx, target.Name)
	_, present := upstream.Plain(old)
	missing := slices.DeleteFunc(current, func(c upstream.Column) bool {
		return slices.Contains(present, c.Name) || !undoesRange(p) && !slices.Contains(p.Definition.Body.Columns, c.Name)
	})
	if err == nil && len(missing) > 0 {
		_, err = w.Vet(ctx, target)
	}
	if err != nil || len(missing) == 0 {
		return err
	}
	return w.Create(ctx, "ALTER TABLE "+p.Model.SQL()+" "+chsql.List(missing, func(c upstream.Column) string {
		return strings.TrimSpace("ADD COLUMN " + c.SQL() + " " + c.Default + " " + c.Expression)
	}))
}

func (rollback) Intent(context.Context, *attempt.Work) (view.Intent, error) {
	return view.Intent{}, nil
}

func (rollback) Publish(ctx context.Context, w *attempt.Work) error {
	return w.Conn.Do(ctx, upstream.Request{SQL: exchangeSQL(w.Plan, w.Plan.Stage), ID: w.Plan.QueryID, Deadline: upstream.WhileRunning})
}

// Recover sees whether the kept table has the target's name.
func (rollback) Recover(ctx context.Context, w *attempt.Work, _ view.Intent) error {
	target, err := w.Conn.Table(ctx, w.Plan.Definition.Target())
	if err != nil || target.UUID == w.Plan.Restores.UUID {
		return err
	}
	return attempt.RunAgain(notPublished)
}
