package view

// Interval is a length of time in which months count on the calendar.
type Interval struct {
	Months  int64 `json:"months,omitempty"`
	Seconds int64 `json:"seconds,omitempty"`
}

// ScheduleKind says what starts a refresh.
type ScheduleKind string

// A view without a schedule follows its DEPENDS ON alone.
const (
	Unscheduled ScheduleKind = ""
	Every       ScheduleKind = "EVERY"
	After       ScheduleKind = "AFTER"
)

// Schedule is EVERY or AFTER, with OFFSET and RANDOMIZE FOR.
type Schedule struct {
	Kind   ScheduleKind `json:"kind,omitempty"`
	Period Interval     `json:"period,omitzero"`
	Offset Interval     `json:"offset,omitzero"`
	Spread Interval     `json:"spread,omitzero"`
}
