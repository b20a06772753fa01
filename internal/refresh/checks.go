package refresh

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/chrefresh/chrefresh/internal/view"
)

// limitRange cuts the range down to what complete_until allows.
func (a *attempt) limitRange(ctx context.Context) error {
	hidden := a.Definition.Body.Checks.CompleteUntil
	if hidden == "" {
		return nil
	}
	text, err := a.value(ctx, fmt.Sprintf(
		"SELECT ifNull(toUnixTimestamp64Milli(CAST((SELECT * FROM %s%s) AS Nullable(DateTime64(3)))), 0)",
		a.Store.Name(hidden).SQL(), a.timed(view.TimeArguments)))
	if err != nil {
		return view.Within("complete_until", err)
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
	outside, err := a.value(ctx, "SELECT count() FROM "+a.stage.SQL()+" WHERE "+a.outsideRange())
	if err != nil || outside == "0" {
		return err
	}
	r := a.intent.Range
	return view.Errorf(view.BadArguments, "%s result rows have %s outside the range from %s to %s UTC. "+
		"Filter the query by refresh_from() and refresh_to(), and set align and timezone to match its buckets",
		outside, view.ShortIdentifier(column), r.From.Format(time.DateTime), r.To.Format(time.DateTime))
}

// checkRows applies publish_if.
func (a *attempt) checkRows(ctx context.Context) error {
	body := a.Definition.Body
	if body.Checks.PublishIf == "" {
		return nil
	}
	if err := a.Trust.Functions(ctx, body.Definer, body.Checks.PublishIf); err != nil {
		return err
	}
	// An aggregate gives one row. A condition that is none must hold for every row.
	refused, err := a.value(ctx, fmt.Sprintf("SELECT countIf(NOT ifNull(`.holds`, 0)) FROM (SELECT (%s\n) AS `.holds` FROM %s)",
		a.timed(body.Checks.PublishIf), a.stage.SQL()))
	if err != nil || refused == "0" {
		return view.Within("publish_if", err)
	}
	return view.Errorf(view.RefreshFailed, "publish_if is false, so the old rows stay: %s", a.Definition.Refresh.Settings.PublishIf)
}
