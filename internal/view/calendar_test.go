package view_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
)

func TestSlots(t *testing.T) {
	// Berlin skips 02:00 to 03:00 on 2026-03-29 (01:00 UTC), and repeats it on 2026-10-25.
	const berlin = "timezone = 'Europe/Berlin'"
	for _, c := range []struct {
		name, clause, after string
		want                []string
	}{
		{"weekdays", "EVERY 1 MINUTE SETTINGS cron = '25 3 * * 1-5'", "2026-03-05 12:00:00",
			[]string{"2026-03-06 03:25:00", "2026-03-09 03:25:00"}},
		{"five fields keep a minute's slots", "EVERY 30 SECOND SETTINGS cron = '0 9 * * *'", "2026-03-05 12:00:00",
			[]string{"2026-03-06 09:00:00", "2026-03-06 09:00:30", "2026-03-07 09:00:00"}},
		{"eight years without a leap day", "EVERY 1 SECOND SETTINGS cron = '7 0 0 29 2 *'", "2096-03-01 00:00:00",
			[]string{"2104-02-29 00:00:07"}},
		{"the 31st", "EVERY 1 DAY SETTINGS cron = '0 0 31 * *'", "2026-01-31 00:00:00", []string{"2026-03-31 00:00:00"}},
		{"a skipped time", "EVERY 1 DAY OFFSET 150 MINUTE SETTINGS " + berlin, "2026-03-28 00:00:00",
			[]string{"2026-03-28 01:30:00", "2026-03-29 01:00:00", "2026-03-30 00:30:00"}},
		{"a repeated time", "EVERY 1 MINUTE SETTINGS cron = '30 2 * * *', " + berlin, "2026-10-24 12:00:00",
			[]string{"2026-10-25 00:30:00", "2026-10-26 01:30:00"}},
		{"from within the repeat", "EVERY 1 DAY OFFSET 150 MINUTE SETTINGS " + berlin, "2026-10-25 01:10:00",
			[]string{"2026-10-26 01:30:00"}},
		{"through a repeated hour", "EVERY 30 MINUTE SETTINGS " + berlin, "2026-10-25 00:00:00",
			[]string{"2026-10-25 00:30:00", "2026-10-25 01:00:00", "2026-10-25 01:30:00", "2026-10-25 02:00:00"}},
		{"over a skipped hour", "EVERY 1 HOUR OFFSET 30 MINUTE SETTINGS " + berlin, "2026-03-29 00:00:00",
			[]string{"2026-03-29 00:30:00", "2026-03-29 01:30:00"}},
		{"twice a day", "EVERY 12 HOUR OFFSET 2 HOUR SETTINGS " + berlin, "2026-10-24 23:00:00",
			[]string{"2026-10-25 00:00:00", "2026-10-25 13:00:00"}},
		{"a skipped day", "EVERY 1 DAY OFFSET 12 HOUR SETTINGS timezone = 'Pacific/Apia'", "2011-12-29 00:00:00",
			[]string{"2011-12-29 22:00:00", "2011-12-30 10:00:00", "2011-12-30 22:00:00"}},
		{"a zone off the hour", "EVERY 1 MONTH SETTINGS timezone = 'Asia/Kathmandu'", "2026-01-15 00:00:00", []string{"2026-01-31 18:15:00"}},
		{"the end of a leap year", "EVERY 1 DAY SETTINGS " + berlin, "2040-12-30 12:00:00",
			[]string{"2040-12-30 23:00:00", "2040-12-31 23:00:00", "2041-01-01 23:00:00"}},
		{"longer than a Duration", "AFTER 200000 DAY", "2026-01-01 00:00:00", []string{"2573-08-01 00:00:00"}},
		{"a thousand years", "EVERY 1000 YEAR SETTINGS " + berlin, "2026-01-01 00:00:00", []string{"2969-12-31 23:00:00"}},
	} {
		assert.Equal(t, c.want, slots(t, c.clause, c.after, len(c.want)), c.name)
	}
}

// TestSlotsAroundClockChanges compares the calendar with one who watches the
// wall clock, minute by minute, for a day on both sides of each change.
func TestSlotsAroundClockChanges(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	for _, name := range []string{"Europe/Berlin", "America/Havana", "America/Santiago", "Australia/Lord_Howe", "Antarctica/Troll"} {
		for _, period := range []int64{10, 45, 60, 90, 120, 360, 1440} {
			offset := random.Int64N(period)
			clause := view.Clause{
				Schedule: view.Schedule{Kind: view.Every, Period: view.Interval{Seconds: 60 * period}, Offset: view.Interval{Seconds: 60 * offset}},
				Settings: view.Settings{Timezone: name},
			}
			calendar, err := clause.Calendar()
			require.NoError(t, err)
			zone, err := clause.Location()
			require.NoError(t, err)
			wall := func(at time.Time) int64 {
				_, shift := at.In(zone).Zone()
				return (at.Unix() + int64(shift)) / 60
			}
			for _, month := range []time.Month{time.January, time.July} {
				_, change := time.Date(2027, month, 1, 0, 0, 0, 0, zone).ZoneBounds()
				last := calendar.Last(change.Add(-25 * time.Hour))
				reached := wall(last)
				for at := last.Add(time.Minute); at.Before(change.Add(25 * time.Hour)); at = at.Add(time.Minute) {
					due := period <= 60 && wall(at)%period == offset
					for ; reached < wall(at); reached++ {
						due = due || period > 60 && (reached+1)%period == offset
					}
					if due != calendar.Next(at.Add(-time.Second)).Equal(at) {
						t.Fatalf("%s in %s: at %v, due is %v", clause, name, at, due)
					}
					if due {
						require.Equal(t, last, calendar.Last(at.Add(-time.Second)))
						require.Equal(t, at, calendar.Next(last))
						last = at
					}
				}
			}
		}
	}
}

func TestValidateNamesTheCause(t *testing.T) {
	every := func(seconds int64, s view.Settings) view.Clause {
		return view.Clause{Schedule: view.Schedule{Kind: view.Every, Period: view.Interval{Seconds: seconds}}, Settings: s}
	}
	for _, c := range []struct {
		cause  string
		clause view.Clause
	}{
		{"must be positive", every(0, view.Settings{})},
		{"1000 years", every(1<<62, view.Settings{})},
		{"1000 years", every(60, view.Settings{Lookback: view.Interval{Months: -1}})},
		{"mixes", every(60, view.Settings{Align: view.Align{Interval: view.Interval{Months: 1, Seconds: 1}}})},
		{"Unknown timezone 'Europe/Berlim'", every(60, view.Settings{Timezone: "Europe/Berlim"})},
		{"Unknown timezone", every(60, view.Settings{Timezone: "Local"})},
		{"never matches", every(60, view.Settings{Cron: "0 0 30 2 *"})},
		{"never matches", every(3600, view.Settings{Cron: "25 3 * * *", Timezone: "Europe/Berlin"})},
		{"never matches", every(2, view.Settings{Cron: "1-59/2 * * * * *"})},
		{"never matches", every(7*86400, view.Settings{Cron: "* * * * tue"})},
		{"five fields", every(60, view.Settings{Cron: "* *"})},
		{"above maximum", every(60, view.Settings{Cron: "61 * * * *"})},
		{"field is empty", every(60, view.Settings{Cron: ", * * * *"})},
		{"timezone setting", every(60, view.Settings{Cron: "TZ=UTC"})},
		{"period in EVERY", every(60, view.Settings{Cron: "@every 1h"})},
		{"cron needs EVERY", view.Clause{Schedule: view.Schedule{Kind: view.After}, Settings: view.Settings{Cron: "* * * * *"}}},
	} {
		err := c.clause.Validate()
		require.ErrorContains(t, err, c.cause)
		assert.Equal(t, chsql.BadArguments, chsql.AsError(err).Code, c.cause)
	}
}

func TestClauseString(t *testing.T) {
	const text = "REFRESH EVERY 1 DAY OFFSET 1 HOUR 30 MINUTE RANDOMIZE FOR 3 MINUTE DEPENDS ON d.a, d.`b c` SETTINGS priority = 1 APPEND"
	assert.Equal(t, text, mustClause(t, "every 24 hour offset 90 minute randomize for 180 second "+
		`depends on d.a, d."b c" settings priority=1 append`).String())
	assert.Equal(t, "REFRESH DEPENDS ON d.a", mustClause(t, "depends on d.a").String())
}

func BenchmarkSparseCron(b *testing.B) {
	calendar, err := mustClause(b, "EVERY 1 SECOND SETTINGS cron = '25 3 29 2 *', timezone = 'Europe/Berlin'").Calendar()
	require.NoError(b, err)
	after := mustTime(b, "2028-03-01 00:00:00")
	for b.Loop() {
		calendar.Next(after)
	}
}
