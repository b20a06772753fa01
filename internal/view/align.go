package view

// Unit is a unit of time, spelled as in INTERVAL.
type Unit string

// The units of align.
const (
	Second  Unit = "SECOND"
	Minute  Unit = "MINUTE"
	Hour    Unit = "HOUR"
	Day     Unit = "DAY"
	Week    Unit = "WEEK"
	Month   Unit = "MONTH"
	Quarter Unit = "QUARTER"
	Year    Unit = "YEAR"
)

// Align is the interval of a view's buckets. Its unit matters: those of 14 DAY
// begin on a Thursday, and those of 2 WEEK on a Monday.
type Align struct {
	Interval
	// Unit is "" for a plain number of seconds, and for a sum of several units.
	Unit Unit `json:"unit,omitempty"`
}

// UnitOf is the unit of which there are count in the interval, or "".
func UnitOf(i Interval, count int64) Unit {
	if count <= 0 || i.Months%count != 0 || i.Seconds%count != 0 {
		return ""
	}
	return map[Interval]Unit{
		{Seconds: 1}: Second, {Seconds: minute}: Minute, {Seconds: hour}: Hour, {Seconds: day}: Day, {Seconds: week}: Week,
		{Months: 1}: Month, {Months: 3}: Quarter, {Months: 12}: Year,
	}[Interval{Months: i.Months / count, Seconds: i.Seconds / count}]
}

// unit is the one that was typed, or else the largest in which buckets have the interval's length.
func (a Align) unit() Unit {
	switch {
	case a.Unit != "":
		return a.Unit
	case a.Months%12 != 0:
		return Month
	case a.Months != 0:
		return Year
	case a.Seconds%week == 0:
		return Week
	case a.Seconds%day == 0:
		return Day
	case a.Seconds%hour == 0 && day%a.Seconds == 0:
		return Hour
	}
	return Second
}

// ofDays is the align of a date column, whose days no bucket may split.
func (a Align) ofDays() Align {
	switch {
	case a.IsZero():
		return Align{Interval{Seconds: day}, Day}
	case a.Unit == Second || a.Unit == Minute || a.Unit == Hour:
		a.Unit = Day
	}
	return a
}
