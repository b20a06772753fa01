package folding

import (
	"fmt"
	"math"
	"time"

	"github.com/chrefresh/chrefresh/internal/view"
)

const (
	hour = 3600
	day  = 24 * hour
	// firstSample is 2024-01-01. It is fixed, so that a table which has passed keeps passing.
	firstSample = 1704067200
	// calendarCycle is 28 years, after which every date has its weekday again.
	calendarCycle = 10227 * day
)

// sample is a value of range_column, and the start of its bucket. A date is its midnight in UTC.
type sample struct{ value, bucket int64 }

func (s sample) SQL() string { return fmt.Sprintf("(%d, %d)", s.value, s.bucket) }

// samples lie on both sides of some bounds: in a row, through a year, and around its
// clock changes. Each comes again a cycle later, to show keys that repeat.
func samples(d *view.Definition, zone *time.Location) (all []sample) {
	buckets := d.Buckets(zone)
	add := func(t int64) {
		value := t
		if d.Body.RangeOfDays {
			_, offset := time.Unix(t, 0).In(zone).Zone()
			value += int64(offset)
		}
		if t > 0 && value < math.MaxUint32 {
			all = append(all, sample{value, max(0, buckets.Start(t))})
		}
	}
	around := func(t int64) {
		for _, at := range []int64{t, buckets.Start(t), buckets.Start(t) - 1} {
			add(at)
			add(at + calendarCycle)
		}
	}
	for i, bound := int64(0), int64(firstSample); i < 13; i, bound = i+1, buckets.Next(bound) {
		around(bound)
		around(firstSample + i*(29*day+hour+61))
	}
	for change := time.Unix(firstSample, 0).In(zone); ; {
		if _, change = change.ZoneBounds(); change.IsZero() || change.Unix() > firstSample+365*day {
			return all
		}
		around(change.Unix())
		around(change.Unix() - hour)
	}
}
