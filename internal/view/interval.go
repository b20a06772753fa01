package view

import (
	"strconv"
	"strings"
	"time"
)

const (
	minute = 60
	hour   = 60 * minute
	day    = 24 * hour
	week   = 7 * day

	// maxYears keeps every sum of intervals within the years that JSON can hold.
	maxYears = 1000
)

// Interval is a length of time in which months count on the calendar.
type Interval struct {
	Months  int64 `json:"months,omitempty"`
	Seconds int64 `json:"seconds,omitempty"`
}

// IsZero reports whether the interval has no length.
func (i Interval) IsZero() bool { return i == Interval{} }

// String spells the interval in its largest units, as ClickHouse does.
func (i Interval) String() string {
	var parts []string
	take := func(rest *int64, size int64, unit string) {
		if n := *rest / size; n != 0 {
			parts = append(parts, strconv.FormatInt(n, 10)+" "+unit)
			*rest %= size
		}
	}
	take(&i.Months, 12, "YEAR")
	take(&i.Months, 1, "MONTH")
	take(&i.Seconds, week, "WEEK")
	take(&i.Seconds, day, "DAY")
	take(&i.Seconds, hour, "HOUR")
	take(&i.Seconds, minute, "MINUTE")
	take(&i.Seconds, 1, "SECOND")
	if parts == nil {
		return "0 SECOND"
	}
	return strings.Join(parts, " ")
}

// AddTo adds months, then seconds, in UTC. A day past a month's end spills over.
func (i Interval) AddTo(t time.Time) time.Time {
	t = t.UTC()
	if i.Months != 0 {
		t = t.AddDate(0, int(i.Months), 0)
	}
	// A Duration would overflow at 292 years.
	return time.Unix(t.Unix()+i.Seconds, int64(t.Nanosecond())).UTC()
}

// Shortest is the least number of seconds that the interval can span.
func (i Interval) Shortest() int64 { return (i.Months/12*365+i.Months%12*28)*day + i.Seconds }

func (i Interval) longest() int64 { return (i.Months/12*366+i.Months%12*31)*day + i.Seconds }

func (i Interval) mixed() bool { return i.Months != 0 && i.Seconds != 0 }

func (i Interval) inBounds() bool {
	return 0 <= i.Months && i.Months <= maxYears*12 && 0 <= i.Seconds && i.Seconds <= maxYears*366*day
}
