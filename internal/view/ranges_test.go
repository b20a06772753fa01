package view_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/internal/view"
)

func rangeText(r view.Range, ok bool) string {
	if !ok {
		return "nothing"
	}
	return r.From.Format(time.DateTime) + " to " + r.To.Format(time.DateTime)
}

func plannerOf(t *testing.T, settings string) (*view.Definition, *view.Planner) {
	t.Helper()
	d := &view.Definition{Refresh: mustClause(t, "EVERY 1 HOUR SETTINGS "+settings), Body: &view.Body{Incremental: true}}
	zone, err := d.Refresh.Location()
	require.NoError(t, err)
	return d, d.Planner(zone)
}

func TestNextRange(t *testing.T) {
	const berlin = "timezone = 'Europe/Berlin', "
	for _, c := range []struct{ name, settings, watermark, slot, want string }{
		{"a local day", berlin + "range_column = 't', align = '1 DAY'", "2026-07-01 23:00:00", "2026-07-02 00:00:00",
			"2026-07-01 22:00:00 to 2026-07-02 00:00:00"},
		{"looking back over a short day", berlin + "range_column = 't', align = '1 DAY', lookback = '1 DAY'",
			"2026-03-29 22:00:00", "2026-03-29 23:00:00", "2026-03-28 23:00:00 to 2026-03-29 23:00:00"},
		{"a step over a long day", berlin + "align = '1 DAY', max_step = '1 DAY', start_from = '2026-01-01' APPEND",
			"2026-10-24 22:00:00", "2026-12-01 00:00:00", "2026-10-24 22:00:00 to 2026-10-25 23:00:00"},
		{"a step is at least a bucket", "align = '1 MONTH', max_step = '30 DAY', start_from = '2026-01-01' APPEND",
			"2026-01-01 00:00:00", "2026-12-01 00:00:00", "2026-01-01 00:00:00 to 2026-02-01 00:00:00"},
		{"a month before the 31st", "range_column = 't', lookback = '1 MONTH'", "2026-03-31 05:00:00", "2026-03-31 06:00:00",
			"2026-02-28 05:00:00 to 2026-03-31 06:00:00"},
		{"nothing before 1970", berlin + "range_column = 't', align = '1 WEEK'", "1970-01-01 05:00:00", "2026-01-01 00:00:00",
			"1970-01-01 00:00:00 to 2026-01-01 00:00:00"},
		{"half a bucket", "align = '1 DAY' APPEND", "2026-01-01 00:00:00", "2026-01-01 23:00:00", "nothing"},
		{"below the watermark", "range_column = 't', align = '1 DAY'", "2026-01-01 12:00:00", "2026-01-01 11:00:00", "nothing"},
	} {
		_, p := plannerOf(t, c.settings)
		r, _, ok := p.Next(mustTime(t, c.watermark), mustTime(t, c.slot), time.Time{})
		assert.Equal(t, c.want, rangeText(r, ok), c.name)
	}
}

func TestLimit(t *testing.T) {
	at := func(clock string) time.Time { return mustTime(t, "2026-01-01 "+clock+":00") }
	a := view.Attempt{Range: view.Range{From: at("02:00"), To: at("06:00")}}
	appends, _ := plannerOf(t, "align = '1 HOUR' APPEND")
	assert.Equal(t, rangeText(a.Range, true), rangeText(appends.Limit(a, at("02:00"), at("09:00"))))
	assert.Equal(t, "2026-01-01 02:00:00 to 2026-01-01 04:00:00", rangeText(appends.Limit(a, at("02:00"), at("04:30"))))
	assert.Equal(t, "nothing", rangeText(appends.Limit(a, at("02:00"), at("02:59"))))

	replaces, _ := plannerOf(t, "range_column = 't', align = '1 HOUR'")
	assert.Equal(t, "2026-01-01 02:00:00 to 2026-01-01 04:30:00", rangeText(replaces.Limit(a, at("03:00"), at("04:30").Add(time.Millisecond))))
	assert.Equal(t, "nothing", rangeText(replaces.Limit(a, at("03:30"), at("03:10"))))
	a.Backfill = true
	assert.Equal(t, "nothing", rangeText(replaces.Limit(a, at("08:00"), at("04:30"))))
}

func TestABackfillOfAllTimeTakesABoundedNumberOfSteps(t *testing.T) {
	_, p := plannerOf(t, "range_column = 't', align = '1 DAY'")
	watermark := mustTime(t, "2026-05-05 05:00:00")
	r, ok := p.Widen(view.Range{To: watermark.AddDate(1, 0, 0)}, watermark)
	require.True(t, ok)
	b, steps := view.Backfill{Range: r, Next: r.From}, 0
	for ; b.Next.Before(watermark); steps++ {
		require.Zero(t, b.Next.Unix()%86400)
		b.Next = p.Step(b, watermark).To
	}
	assert.Equal(t, watermark, b.Next)
	assert.Equal(t, 100, steps)
}
