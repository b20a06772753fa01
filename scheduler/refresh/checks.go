package refresh

import (
	"context"
	"fmt"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
)

const withheld = skipped("run_if gave 0")

// check runs a query that holds a setting's SQL, and gives one number.
func (a *run) check(ctx context.Context, setting, sql string) (int64, error) {
	r := a.work.Request(sql, nil)
	r.Database, r.Needs, r.Deadline = a.work.Plan.Definition.Body.Checks.Database, append(r.Needs, a.parameterNeeds()...), upstream.Endless
	n, err := attempt.One[int64](ctx, a.work, r)
	return n, chsql.Within(setting, err)
}

// scalar is the subquery that gives a check's value.
func (a *run) scalar(check string) string {
	p := a.work.Plan
	if p.Definition.Body.Inline {
		return "(" + p.Timed(check) + "\n)"
	}
	return "(" + p.Timed(p.Definition.Body.ReadCheck(a.work.Store.Name(check))) + ")"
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
	check := p.Definition.Body.Checks.RunIf
	if check == "" || p.State.Attempt.Request != 0 || p.State.Attempt.Backfill {
		return nil
	}
	holds, err := a.check(ctx, "run_if", "SELECT toUInt8(ifNull("+a.scalar(check)+" != 0, 0))")
	if err == nil && holds == 0 {
		return withheld
	}
	return err
}

// limitRange cuts the range down to what complete_until allows.
func (a *run) limitRange(ctx context.Context) error {
	p := &a.work.Plan
	check := p.Definition.Body.Checks.CompleteUntil
	if check == "" {
		return nil
	}
	milliseconds, err := a.check(ctx, "complete_until", "SELECT "+a.work.Conn.Dialect().Milliseconds(a.scalar(check), p.Zone().String()))
	if err != nil {
		return err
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
	rows, err := attempt.Rows[row](ctx, w, w.Look("SELECT toString(_partition_id), countIf("+p.OutsideRange(w.Conn.Dialect())+") FROM "+p.Stage.SQL()+" GROUP BY _partition_id"))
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
	w, p := a.work, a.work.Plan
	body, typed := p.Definition.Body, p.Definition.Refresh.Settings.PublishIf
	if body.Checks.PublishIf == "" {
		return nil
	}
	// The definer, the trusted users and the functions may all have changed since CREATE.
	if err := w.Trust.Condition(ctx, w.Conn, body.Definer, typed); err != nil {
		return chsql.Within("publish_if", err)
	}
	// An aggregate gives one row. A condition that is none must hold for every row.
	refused, err := a.check(ctx, "publish_if", fmt.Sprintf("SELECT countIf(NOT ifNull(`.holds`, 0)) FROM (SELECT (%s\n) AS `.holds` FROM %s)",
		p.Timed(body.Checks.PublishIf), p.Stage.SQL()))
	if refused == 0 {
		return err
	}
	return chsql.Errorf(chsql.RefreshFailed, "publish_if is false, so the old rows stay: %s", typed)
}
