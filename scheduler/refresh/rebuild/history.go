package rebuild

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
	"github.com/chrefresh/chrefresh/scheduler/refresh/publish"
)

// beginning is that of some rows.
type beginning struct {
	has   bool
	first time.Time // zero without a column to tell by
}

func read(ctx context.Context, w *attempt.Work, table chsql.Name, column, condition string) (beginning, error) {
	first := "0"
	if column != "" {
		first = w.Conn.Dialect().Milliseconds("min("+chsql.Identifier(column)+")", w.Plan.Zone().String())
	}
	row, err := attempt.One[struct{ Rows, First int64 }](ctx, w, w.Request("SELECT count(), "+first+" FROM "+table.SQL()+" WHERE "+condition, nil))
	if row.Rows == 0 || column == "" {
		return beginning{has: row.Rows > 0}, err
	}
	return beginning{true, time.Unix(max(0, row.First/1000), 0).UTC()}, err
}

func readOld(ctx context.Context, w *attempt.Work, column, condition string) (beginning, error) {
	table, err := publish.Readable(ctx, w)
	if err != nil {
		return beginning{}, err
	}
	return read(ctx, w, table, column, condition)
}

// keepsRows is false if the result takes the place of all.
func keepsRows(p attempt.Plan) bool { return p.Mode == view.ReplacesRange || p.Reshapes }

// timeColumns are those by which the old rows and the new can be compared, or "".
func timeColumns(ctx context.Context, w *attempt.Work) (old, fresh string, err error) {
	p := w.Plan
	if fresh = p.Definition.Refresh.Settings.RangeColumn; keepsRows(p) {
		return fresh, fresh, nil
	}
	old = p.Rebuild().Column
	fresh = cmp.Or(fresh, old)
	oldType, err := columnType(ctx, w, p.Target.Name, old)
	if err != nil {
		return "", "", err
	}
	freshType, err := columnType(ctx, w, p.Stage, fresh)
	if !parser.IsTimeType(freshType) {
		return "", "", err
	} else if !parser.IsTimeType(oldType) {
		old = ""
	}
	return old, fresh, err
}

// compare gives the beginnings of the stage and of the rows that it replaces within a range.
func compare(ctx context.Context, w *attempt.Work, within view.Range) (old, fresh beginning, err error) {
	p, condition := w.Plan, "1"
	oldColumn, freshColumn, err := timeColumns(ctx, w)
	if err == nil && p.Shape.Engine != "Set" {
		whole := cmp.Or(w.Whole, w) // the first rows may have gone to another shard
		fresh, err = read(ctx, whole, whole.Plan.Stage, freshColumn, "1")
	}
	if p.Range = within; keepsRows(p) {
		condition = p.Replaced(w.Conn.Dialect())
	} else if p.Rebuild().MayLose() {
		return old, fresh, err
	}
	if err == nil {
		old, err = readOld(ctx, w, oldColumn, condition)
	}
	return old, fresh, err
}

func loses(old, fresh beginning) bool {
	return old.has && (old.first.IsZero() || fresh.first.IsZero() || old.first.Before(fresh.first))
}

// checkStep gives the time of the step's first row, if it has one.
func checkStep(ctx context.Context, w *attempt.Work, done view.Range) (time.Time, error) {
	old, fresh, err := compare(ctx, w, done)
	if err == nil && (fresh.has || old.first.IsZero()) && loses(old, fresh) && !w.Plan.Rebuild().MayLose() {
		err = refusal(w.Plan, old, fresh)
	}
	return fresh.first, err
}

// checkResult notes in the plan from where the descendants must follow. begins is where earlier steps found
// the first row, which a TTL may have removed since.
func checkResult(ctx context.Context, w *attempt.Work, begins time.Time) error {
	p := &w.Plan
	old, fresh, err := compare(ctx, w, p.Range)
	if !begins.IsZero() {
		fresh = beginning{true, begins}
	}
	switch {
	case err != nil:
		return err
	case loses(old, fresh) && !p.Rebuild().MayLose():
		return refusal(*p, old, fresh)
	case !old.first.IsZero() && (fresh.first.IsZero() || old.first.Before(fresh.first)):
		p.Rebuilt.From = old.first
	case fresh.has && fresh.first.IsZero():
		p.Rebuilt.From = cmp.Or(p.Range.From, time.Unix(0, 0).UTC())
		return nil
	default:
		p.Rebuilt.From = fresh.first
	}
	var all beginning
	if keepsRows(*p) {
		all, err = readOld(ctx, w, p.Definition.Refresh.Settings.RangeColumn, "1")
	}
	p.Rebuilt.Edge, p.Rebuilt.Expires = !all.has || !all.first.Before(p.Rebuilt.From), p.Target.Shape().Clause("TTL") != ""
	return err
}

// checkRestored is for the first range of a view whose rows are from a backup, and for a backfill that no DEPENDS ON has asked for.
func checkRestored(ctx context.Context, w *attempt.Work) error {
	p := w.Plan
	old, fresh, err := compare(ctx, w, p.Range)
	if err != nil || !loses(old, fresh) {
		return err
	}
	if p.State.Attempt.Backfill {
		return chsql.Errorf(chsql.RefreshFailed, "A view that it reads has changed this range, but %s, and the rows that it would replace begin at %s. "+
			"Its sources may have lost them. To replace them anyway, run chrefresh_backfill", result(p, fresh), shown(p, old.first))
	}
	return chsql.Errorf(chsql.RefreshFailed, "The range is not published, since %s, and the restored rows that it would replace begin at %s. "+
		"To keep those, give the view a start_from and a watermark after them. To lose them, run SELECT chrefresh_set_watermark(%s, %s)",
		result(p, fresh), shown(p, old.first), chsql.Literal(p.Definition.Name.String()), chsql.Literal(shown(p, p.State.Watermark)))
}

func refusal(p attempt.Plan, old, fresh beginning) error {
	d := p.Definition
	name := chsql.Literal(d.Name.String())
	discard := "To lose them, run SELECT chrefresh_rebuild(" + name + ", 'discard')"
	switch {
	case !old.first.IsZero() && keepsRows(p):
		from := cmp.Or(fresh.first, p.Range.To)
		return chsql.Errorf(chsql.RefreshFailed, "The rebuild is not published, since %s, and the rows that it would replace begin at %s. "+
			"To keep the earlier rows, run ALTER TABLE %s MODIFY SETTING start_from = %s. %s", result(p, fresh), shown(p, old.first), d.Name, chsql.Literal(shown(p, from)), discard)
	case !old.first.IsZero():
		return chsql.Errorf(chsql.RefreshFailed, "The rebuild is not published, since %s, and the rows that it would replace begin at %s. "+
			"To keep them, define the view with its old range_column, and a start_from. %s", result(p, fresh), shown(p, old.first), discard)
	case d.Mode() == view.Appends && d.Body.Incremental:
		return chsql.Errorf(chsql.RefreshFailed, "%s has rows, and the view would append them again. To keep them, say up to when they are complete: "+
			"SELECT chrefresh_set_watermark(%s, 'time'). %s", d.Target(), name, discard)
	}
	return chsql.Errorf(chsql.RefreshFailed, "The result is not published, since it would replace all rows of %s, and nothing shows that it has their history. "+
		"To keep them, define the view as it was, or with APPEND. %s", d.Target(), discard)
}

func result(p attempt.Plan, fresh beginning) string {
	if !fresh.has {
		return "its result has no rows"
	}
	return "its result begins at " + shown(p, fresh.first)
}

// shown is a time as the view's settings take it.
func shown(p attempt.Plan, t time.Time) string {
	return strings.TrimSuffix(t.In(p.Zone()).Format(time.DateTime), " 00:00:00")
}
