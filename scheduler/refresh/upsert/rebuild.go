package upsert

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
	"github.com/chrefresh/chrefresh/scheduler/refresh/publish"
)

// The steps of a rebuild are kept as the query gave them, with the rows that remove a key, since
// an old row may have it. The last step picks the latest row of each key.

// stepColumn has the start of each row's range.
const stepColumn = "chrefresh_step"

// Shape gives the stage of a step that goes aside the shape of a result.
func (u Upsert) Shape(ctx context.Context) (err error) {
	if u.Plan.GoesAside() {
		u.Plan.Model, err = u.newResult(ctx)
	}
	return err
}

func (u Upsert) fillRebuild(ctx context.Context) error {
	p, r := &u.Plan, u.Plan.Rebuild()
	step, err := u.newResult(ctx)
	if err != nil {
		return err
	}
	beside := *p
	beside.Stage = step
	aside, err := publish.FindAside(ctx, u.With(beside))
	if err == nil && p.Range.From.Before(p.Range.To) {
		err = u.compute(ctx, step)
	}
	if err != nil {
		return err
	}
	columns := u.columns()
	rows := fmt.Sprintf("SELECT %s, toUInt32(%d) AS %s FROM %s", chsql.List(columns, chsql.Identifier), p.Range.From.Unix(), stepColumn, step.SQL())
	if p.GoesAside() {
		p.Rebuilt.Aside = &aside
		return u.Do(ctx, u.Insert(p.Stage, append([]string{stepColumn}, columns...), "("+rows+")", nil))
	}
	result := step
	if !r.Done.To.IsZero() {
		p.Range.From = r.Done.From
		if result, err = u.latest(ctx, rows+" UNION ALL SELECT * FROM "+u.Own(aside.Table).SQL()); err != nil {
			return err
		}
	}
	if err := u.split(ctx, result.SQL()); err != nil {
		return err
	}
	p.Rebuilt.From = cmp.Or(p.Range.From, time.Unix(0, 0).UTC())
	if err := u.checkOthers(ctx); err != nil || !p.Reshapes || p.Mode != view.ReplacesAll {
		return err
	}
	return publish.CopyKept(ctx, u.Work)
}

func (u Upsert) latest(ctx context.Context, steps string) (chsql.Name, error) {
	result, err := u.newResult(ctx)
	if err != nil {
		return result, err
	}
	from := fmt.Sprintf("(SELECT * FROM (%s) ORDER BY %s DESC LIMIT 1 BY %s)", steps, stepColumn, strings.Join(u.storedKey(), ", "))
	return result, u.Do(ctx, u.Query.Request(u.Insert(result, u.columns(), from, nil)))
}

// checkOthers is for old rows whose keys the result lacks. They may be history, a user's own, or left out on purpose.
func (u Upsert) checkOthers(ctx context.Context) error {
	p := u.Plan
	d, keeps := p.Definition, p.Mode == view.Upserts || p.Reshapes
	if p.Rebuild().MayLose() || keeps && !d.Refresh.Settings.StartFrom.IsZero() {
		return nil
	}
	old, err := publish.Readable(ctx, u.Work)
	if err != nil {
		return err
	}
	condition, remedy := "1", "To keep them, define the view as it was"
	if keeps {
		condition, remedy = p.Staying(u.Conn.Dialect()), "To keep them, give the view a start_from: they then count as older than that"
	}
	others, err := attempt.One[uint64](ctx, u.Work, u.Request("SELECT count() FROM "+old.SQL()+" WHERE "+condition, nil))
	if others == 0 {
		return err
	}
	return chsql.Errorf(chsql.RefreshFailed, "The rebuild is not published, since %d rows of %s have no key that its result has. %s. To lose them, run SELECT chrefresh_rebuild(%s, 'discard')",
		others, d.Target(), remedy, chsql.Literal(d.Name.String()))
}
