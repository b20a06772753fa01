package refresh

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
	"github.com/chrefresh/chrefresh/scheduler/refresh/definer"
)

const withheld = skipped("run_if gave 0")

// prepareCheck is for the SQL of a setting.
func (a *run) prepareCheck(ctx context.Context, shown, holder string) (*definer.Query, error) {
	if err := a.logIn(ctx); err != nil {
		return nil, err
	}
	return a.login.Prepare(ctx, definer.Text{Shown: strings.TrimRight(shown, "; \t\r\n"), Holder: holder, Database: a.work.Plan.Definition.Body.Checks.Database})
}

// number has the definer make a number of a setting's value.
func (a *run) number(ctx context.Context, shown, holder string, of func(value string) string) (int64, error) {
	q, err := a.prepareCheck(ctx, shown, holder)
	if err != nil {
		return 0, err
	}
	r := a.work.Request("", nil)
	source, err := q.Number(ctx, r.ID, of("("+parser.AsQuery(q.SQL)+"\n)"))
	if err != nil {
		return 0, err
	}
	r.SQL = "SELECT n FROM " + source
	return attempt.One[int64](ctx, a.work, q.Request(r))
}

// checkTrust keeps SQL from running as the service account for a user who has lost that right.
func (a *run) checkTrust(context.Context) error {
	if d := a.work.Plan.Definition; (d.Body.Inline || d.IsJob()) && !a.work.Trusted() {
		return chsql.Errorf(chsql.AccessDenied, "%s, who defined %s, is no longer a trusted user", chsql.ShortIdentifier(d.Body.Definer), d.Name)
	}
	return nil
}

// checkRunIf skips a slot while run_if says so. What a user asks for runs anyway.
func (a *run) checkRunIf(ctx context.Context) error {
	p := a.work.Plan
	check := p.Definition.Refresh.Settings.RunIf
	if check == "" || p.State.Attempt.Request != 0 && !p.State.Attempt.Unasked || p.State.Attempt.Backfill || p.Rebuild() != nil {
		return nil
	}
	holds, err := a.number(ctx, check, p.Definition.Body.Checks.RunIf, func(value string) string { return "ifNull(" + value + " != 0, 0)" })
	if err == nil && holds == 0 {
		return withheld
	}
	return chsql.Within("run_if", err)
}

// limitRange cuts the range down to what complete_until allows.
func (a *run) limitRange(ctx context.Context) error {
	p := &a.work.Plan
	check := p.Definition.Refresh.Settings.CompleteUntil
	if check == "" || !p.Range.From.Before(p.Range.To) {
		return nil
	}
	milliseconds, err := a.number(ctx, check, p.Definition.Body.Checks.CompleteUntil, func(value string) string {
		return a.work.Conn.Dialect().Milliseconds(value, p.Zone().String())
	})
	if err != nil {
		return chsql.Within("complete_until", err)
	}
	until := time.Unix(max(0, milliseconds/1000), 0).UTC()
	var ok bool
	if p.Range, ok = p.Definition.Limit(*p.State.Attempt, p.State.Watermark, until); !ok {
		return skipped("complete_until says that the sources are complete only up to " + until.Format(time.DateTime) + " UTC")
	}
	return nil
}

// checkRange refuses result rows that a later range would not replace, and gives the stage's partitions.
func (a *run) checkRange(ctx context.Context) (partitions []string, err error) {
	w, p := a.work, a.work.Plan
	column := p.Definition.Refresh.Settings.RangeColumn
	if column == "" {
		return nil, nil
	}
	type row struct {
		Partition string
		Outside   uint64
	}
	rows, err := attempt.Rows[row](ctx, w, w.Look("SELECT toString(_partition_id), countIf("+p.Staying(w.Conn.Dialect())+") FROM "+p.Stage.SQL()+" GROUP BY _partition_id"))
	var outside uint64
	for _, r := range rows {
		partitions, outside = append(partitions, r.Partition), outside+r.Outside
	}
	if outside == 0 {
		return partitions, err
	}
	return nil, chsql.Errorf(chsql.BadArguments, "%d result rows have %s outside the range from %s to %s UTC. "+
		"Filter the query by refresh_from() and refresh_to(), and set align and timezone to match its buckets",
		outside, chsql.ShortIdentifier(column), p.Range.From.Format(time.DateTime), p.Range.To.Format(time.DateTime))
}

// checkRows applies publish_if.
func (a *run) checkRows(ctx context.Context) error {
	return a.checkRowsOf(ctx, a.work.Plan.Stage.SQL())
}

// checkRowsOf takes what follows FROM.
func (a *run) checkRowsOf(ctx context.Context, rows string) error {
	typed := a.work.Plan.Definition.Refresh.Settings.PublishIf
	if typed == "" {
		return nil
	}
	refused, err := a.countRefused(ctx, typed, rows)
	if refused == 0 {
		return chsql.Within("publish_if", err)
	}
	return chsql.Errorf(chsql.RefreshFailed, "publish_if is false, so the old rows stay: %s", typed)
}

// countRefused reads the stage with our rights, and the condition's subqueries with the definer's.
func (a *run) countRefused(ctx context.Context, shown, rows string) (int64, error) {
	w, p, body := a.work, a.work.Plan, a.work.Plan.Definition.Body
	q, err := a.prepareCheck(ctx, shown, body.Checks.PublishIf)
	if err != nil {
		return 0, err
	}
	// The definer, the trusted users and the functions may all have changed since CREATE.
	if err := w.Trust.Condition(ctx, w.Conn, body.Definer, q.SQL); err != nil {
		return 0, err
	}
	r := w.Request("", nil)
	var failure error
	condition, err := parser.SplitSubqueries(q.SQL, func(subquery string) (read string) {
		if body.Inline || failure != nil {
			return subquery
		}
		read, failure = q.Subquery(ctx, r.ID, subquery)
		return read
	})
	if err = cmp.Or(err, failure); err != nil {
		return 0, err
	}
	// An aggregate gives one row. A condition that is none must hold for every row.
	r.SQL = fmt.Sprintf("SELECT countIf(NOT ifNull(`.holds`, 0)) FROM (SELECT (%s\n) AS `.holds` FROM %s)", p.Timed(condition), rows)
	return attempt.One[int64](ctx, w, q.Request(r))
}
