package view

import (
	"math"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

const (
	// firstMonday is 1969-12-29, from which periods of seconds to weeks count.
	firstMonday = -3 * day
	// endOfTime is the start of the year 9000. There are no slots from then on.
	endOfTime = 221845392000
	never     = math.MaxInt64
)

// Calendar holds the slots of an EVERY clause.
//
// Slots are found in wall time, which is local time counted as if it were UTC,
// and then placed among the zone's clock changes.
type Calendar struct {
	period, offset Interval
	zone           *time.Location
	cron           *cron.SpecSchedule
	// fixed says that slots are times of day, which run once however the clock
	// changes. Otherwise they fill every hour, a repeated one too.
	fixed bool
}

// Calendar prepares the slots of an EVERY clause.
func (c Clause) Calendar() (*Calendar, error) {
	zone, err := c.Location()
	if err != nil {
		return nil, err
	}
	return c.CalendarIn(zone)
}

// CalendarIn is Calendar for a caller that already has the clause's Location.
func (c Clause) CalendarIn(zone *time.Location) (*Calendar, error) {
	s := c.Schedule
	if s.Period.Shortest() <= 0 {
		return nil, chsql.Errorf(chsql.BadArguments, "The period of EVERY must be positive")
	}
	if s.Offset.longest() >= s.Period.Shortest() {
		return nil, chsql.Errorf(chsql.BadArguments, "OFFSET %s must be less than the period, %s, whatever the length of the month",
			s.Offset, s.Period)
	}
	calendar := &Calendar{period: s.Period, offset: s.Offset, zone: zone, fixed: s.Period.Shortest() > hour}
	if c.Settings.Cron != "" {
		var err error
		if calendar.cron, err = parseCron(c.Settings.Cron); err != nil {
			return nil, err
		}
		calendar.fixed = calendar.fixed || namesHours(calendar.cron)
	}
	return calendar, nil
}

// Next is the first slot after t, or the zero time if there is none.
func (c *Calendar) Next(t time.Time) time.Time {
	slot := c.from(t.Unix() + 1)
	if slot >= endOfTime {
		return time.Time{}
	}
	return unix(slot)
}

// Last is the latest slot that is not after t, or the zero time if there is none.
func (c *Calendar) Last(t time.Time) time.Time {
	high := t.Unix()
	back := c.period.longest()
	low := c.from(high - back)
	for ; low > high; low = c.from(high - back) {
		if back *= 4; back > 8*maxYears*366*day {
			return time.Time{}
		}
	}
	// low is a slot, and none lies between high and t.
	for c.from(low+1) <= high {
		middle := low + (high-low+1)/2
		if slot := c.from(middle); slot <= high {
			low = slot
		} else {
			high = middle - 1
		}
	}
	return unix(low)
}

// from is the first slot at or after t. It walks the stretches of time in which
// the zone keeps one offset.
func (c *Calendar) from(t int64) int64 {
	if c.zone == time.UTC {
		return c.wallFrom(t)
	}
	for {
		start, end, offset := stretch(c.zone, t)
		earliest := t + offset
		if c.fixed && t-start < 2*day {
			_, before := time.Unix(start-1, 0).In(c.zone).Zone()
			// Wall time had got this far when the clock changed. Going on from
			// there leaves out repeated times and takes in skipped ones.
			if reached := start + int64(before); t == start || reached > earliest {
				earliest = reached
			}
		}
		wall := c.wallFrom(earliest)
		if wall == never {
			return never
		}
		slot := max(wall-offset, t)
		switch {
		case slot < end:
			return slot
		case end-t > 2*day:
			t = max(end, slot-2*day)
		default:
			t = end
		}
	}
}

// stretch gives the bounds within which the zone keeps the offset that it has at t.
func stretch(zone *time.Location, t int64) (start, end, offset int64) {
	local := time.Unix(t, 0).In(zone)
	_, seconds := local.Zone()
	since, until := local.ZoneBounds()
	end = never
	if !until.IsZero() {
		end = until.Unix()
	}
	// Where a zone goes on by rule, Go ends a leap year's last stretch a day early.
	if end <= t {
		end += day
	}
	return since.Unix(), end, int64(seconds)
}

// gridFrom is the first multiple of the period, plus the offset, at or after wall.
func (c *Calendar) gridFrom(wall int64) int64 {
	var n int64
	if c.period.Months != 0 {
		year, month, _ := unix(wall).Date()
		n = floorDiv(int64(year-1970)*12+int64(month-1), c.period.Months)
	} else {
		n = floorDiv(wall-firstMonday, c.period.Seconds)
	}
	if slot := c.grid(n); slot >= wall {
		return slot
	}
	return c.grid(n + 1)
}

func (c *Calendar) grid(n int64) int64 {
	start := firstMonday + n*c.period.Seconds
	if c.period.Months != 0 {
		start = Interval{Months: n * c.period.Months}.AddTo(unix(0)).Unix()
	}
	return c.offset.AddTo(unix(start)).Unix()
}

func floorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}

func unix(seconds int64) time.Time { return time.Unix(seconds, 0).UTC() }
