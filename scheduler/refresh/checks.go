package refresh

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

const withheld = skipped("run_if gave 0")

// check is value for a query that holds a setting's SQL.
func (a *attempt) check(ctx context.Context, sql string) (string, error) {
	r := a.request(sql, nil)
	r.Database, r.Needs = a.Definition.Body.Checks.Database, append(r.Needs, a.parameterNeeds()...)
	defer a.killIfEnded(ctx, r.ID)
	return a.conn.Value(ctx, r)
}

// scalar is the subquery that gives a check's value.
func (a *attempt) scalar(check string) string {
	if a.Definition.Body.Inline {
		return "(" + a.timed(check) + "\n)"
	}
	return "(" + a.timed(a.Definition.Body.ReadCheck(a.Store.Name(check))) + ")"
}

// checkTrust keeps SQL from running as the service account for a user who has lost that right.
func (a *attempt) checkTrust(context.Context) error {
	if body := a.Definition.Body; (body.Inline || a.Definition.IsJob()) && !a.Trust.Trusts(body.Definer) {
		return chsql.Errorf(chsql.AccessDenied, "%s, who defined %s, is no longer a trusted user", chsql.ShortIdentifier(body.Definer), a.Definition.Name)
	}
	return nil
}

// checkRunIf skips a slot while run_if says so. What a user asks for runs anyway.
func (a *attempt) checkRunIf(ctx context.Context) error {
	check, attempt := a.Definition.Body.Checks.RunIf, a.State.Attempt
	if check == "" || attempt.Request != 0 || attempt.Backfill {
		return nil
	}
	holds, err := a.check(ctx, "SELECT toUInt8(ifNull("+a.scalar(check)+" != 0, 0))")
	if holds == "0" {
		return withheld
	}
	return chsql.Within("run_if", err)
}

// limitRange cuts the range down to what complete_until allows.
func (a *attempt) limitRange(ctx context.Context) error {
	check := a.Definition.Body.Checks.CompleteUntil
	if check == "" {
		return nil
	}
	zone, _ := a.Definition.Refresh.Location() // in which a date begins; checked at CREATE
	text, err := a.check(ctx, "SELECT "+a.conn.Dialect().Milliseconds(a.scalar(check), zone.String()))
	if err != nil {
		return chsql.Within("complete_until", err)
	}
	milliseconds, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return err
	}
	until := time.Unix(max(0, milliseconds/1000), 0).UTC()
	var ok bool
	if a.intent.Range, ok = a.Definition.Limit(*a.State.Attempt, a.State.Watermark, until); !ok {
		return skipped("complete_until says that the sources are complete only up to " + until.Format(time.DateTime) + " UTC")
	}
	return nil
}

// checkRange refuses result rows that a later range would not replace.
func (a *attempt) checkRange(ctx context.Context) error {
	column := a.Definition.Refresh.Settings.RangeColumn
	if column == "" {
		return nil
	}
	rows, err := a.rows(ctx, "SELECT toString(_partition_id), countIf("+a.outsideRange()+") FROM "+a.stage.SQL()+" GROUP BY _partition_id", nil)
	var outside uint64
	for _, row := range rows {
		n, _ := strconv.ParseUint(row[1], 10, 64)
		outside += n
	}
	if a.staged = firstColumn(rows); err != nil || outside == 0 {
		return err
	}
	r := a.intent.Range
	return chsql.Errorf(chsql.BadArguments, "%d result rows have %s outside the range from %s to %s UTC. "+
		"Filter the query by refresh_from() and refresh_to(), and set align and timezone to match its buckets",
		outside, chsql.ShortIdentifier(column), r.From.Format(time.DateTime), r.To.Format(time.DateTime))
}

// checkRows applies publish_if.
func (a *attempt) checkRows(ctx context.Context) error {
	body := a.Definition.Body
	if body.Checks.PublishIf == "" {
		return nil
	}
	// The definer, the trusted users and the functions may all have changed since CREATE.
	if err := a.Trust.Condition(ctx, a.conn, body.Definer, a.Definition.Refresh.Settings.PublishIf); err != nil {
		return chsql.Within("publish_if", err)
	}
	// An aggregate gives one row. A condition that is none must hold for every row.
	refused, err := a.check(ctx, fmt.Sprintf("SELECT countIf(NOT ifNull(`.holds`, 0)) FROM (SELECT (%s\n) AS `.holds` FROM %s)",
		a.timed(body.Checks.PublishIf), a.stage.SQL()))
	if err != nil || refused == "0" {
		return chsql.Within("publish_if", err)
	}
	return chsql.Errorf(chsql.RefreshFailed, "publish_if is false, so the old rows stay: %s", a.Definition.Refresh.Settings.PublishIf)
}

// rows is do for a query that reads little, and so is quickest on one thread.
func (a *attempt) rows(ctx context.Context, sql string, settings map[string]string) ([][]string, error) {
	all := map[string]string{"max_threads": "1"}
	maps.Copy(all, settings)
	r := a.request(sql, all)
	defer a.killIfEnded(ctx, r.ID)
	return a.conn.Query(ctx, r)
}
