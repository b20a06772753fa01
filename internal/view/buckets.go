package view

import (
	"math"
	"sort"
	"time"
)

// Buckets cuts time as ClickHouse's toStartOfInterval does. Times are Unix seconds.
type Buckets struct {
	length Interval
	unit   Unit
	zone   *time.Location
	// daily says that buckets of seconds or minutes start anew at each midnight.
	daily bool
}

// Buckets are those of a view whose Location is zone.
func (d *Definition) Buckets(zone *time.Location) Buckets {
	align := d.Refresh.Settings.Align
	if d.Body != nil && d.Body.RangeOfDays {
		align = align.ofDays()
	}
	if align.Shortest() <= 1 {
		return Buckets{length: Interval{Seconds: 1}, unit: Second}
	}
	b := Buckets{length: align.Interval, unit: align.unit(), zone: zone}
	switch {
	case b.unit != Second && b.unit != Minute:
	case b.length.Seconds%minute == 0:
		b.daily = !keepsWhole(zone, minute)
	default:
		b.daily = !keepsWhole(zone, hour)
	}
	return b
}

// Start is the latest time up to t that parts no bucket.
func (b Buckets) Start(t int64) int64 {
	switch b.unit {
	case Second, Minute:
		if b.daily {
			return b.sinceMidnight(t)
		}
		return roundDown(t, b.length.Seconds)
	case Hour:
		if b.length.Seconds == hour {
			return b.sinceMidnight(t)
		}
		// A clock that is set back may return to the bucket before. The two are one then.
		start := b.byClock(t)
		if _, change, _ := stretch(b.zone, start); change < start+day {
			return min(start, b.byClock(change))
		}
		return start
	default:
		return midnight(b.zone, b.firstDay(dayOf(b.zone, t)))
	}
}

// Next is the first time after t that parts no bucket.
func (b Buckets) Next(t int64) int64 {
	return t + int64(sort.Search(int(b.length.longest()+2*day), func(n int) bool { return b.Start(t+int64(n)) > t }))
}

// Same reports whether the buckets agree throughout the year that follows t.
func (b Buckets) Same(other Buckets, t int64) bool {
	for end := t + 366*day; t < end; t += day + hour + minute + 1 {
		if b.Start(t) != other.Start(t) {
			return false
		}
	}
	return true
}

// firstDay rounds a day down. Days count from 1970, weeks from its first Monday,
// months from 1900 and years from 0.
func (b Buckets) firstDay(n int64) int64 {
	const monday = 4
	year, month, _ := unix(n * day).Date()
	months := int64(year)*12 + int64(month-1)
	switch b.unit {
	case Day:
		return roundDown(n, max(1, b.length.Seconds/day))
	case Week:
		return monday + roundDown(n-monday, b.length.Seconds/day)
	case Year:
		months = roundDown(months, b.length.Months)
	default:
		months = 1900*12 + roundDown(months-1900*12, b.length.Months)
	}
	return time.Date(0, time.Month(months+1), 1, 0, 0, 0, 0, time.UTC).Unix() / day
}

// sinceMidnight rounds the time that has passed since the day began.
func (b Buckets) sinceMidnight(t int64) int64 {
	start := midnight(b.zone, dayOf(b.zone, t))
	return start + roundDown(t-start, b.length.Seconds)
}

// byClock rounds the time that the clock shows, so the last bucket of a day may be short.
func (b Buckets) byClock(t int64) int64 {
	today := dayOf(b.zone, t)
	start := midnight(b.zone, today)
	change, _, offset := stretch(b.zone, t)
	clock := roundDown(t+offset-today*day, b.length.Seconds)
	if change > start && clock < change-start {
		return start + clock
	}
	return max(today*day+clock-offset, change, start)
}

func roundDown(n, step int64) int64 { return floorDiv(n, step) * step }

// dayOf counts the zone's days from 1970.
func dayOf(zone *time.Location, t int64) int64 {
	_, _, offset := stretch(zone, t)
	n := floorDiv(t+offset, day)
	if t < midnight(zone, n) {
		return n - 1
	}
	return n
}

// midnight is when the day before has ended for good, however the clock changes around it.
func midnight(zone *time.Location, n int64) int64 {
	wall := n * day
	_, change, before := stretch(zone, wall-day)
	if change > wall+day {
		return wall - before
	}
	_, _, after := stretch(zone, change)
	if wall-before < change && change+after >= wall {
		return wall - before
	}
	return max(wall-after, change)
}

// keepsWhole reports whether every offset of the zone since 1970 is a multiple of step.
func keepsWhole(zone *time.Location, step int64) bool {
	for t := int64(0); t < math.MaxInt32; {
		_, end, offset := stretch(zone, t)
		if offset%step != 0 {
			return false
		}
		t = end
	}
	return true
}

// AlignsAsUTC reports whether the view's buckets are the same in a zone as in UTC.
func (d *Definition) AlignsAsUTC(name string, now time.Time) bool {
	zone, err := time.LoadLocation(name)
	if err != nil {
		return !d.Body.RangeOfDays && d.Refresh.Settings.Align.Shortest() <= 1
	}
	return d.Buckets(zone).Same(d.Buckets(time.UTC), now.Unix())
}
