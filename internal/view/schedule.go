package view

import (
	"iter"
	"strings"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"

	_ "time/tzdata" // zones must work on a machine that has none
)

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

// String is the clause as SHOW CREATE prints it.
func (c Clause) String() string {
	words := []string{"REFRESH"}
	s := c.Schedule
	if s.Kind != Unscheduled {
		words = append(words, string(s.Kind), s.Period.String())
	}
	if !s.Offset.IsZero() {
		words = append(words, "OFFSET", s.Offset.String())
	}
	if !s.Spread.IsZero() {
		words = append(words, "RANDOMIZE FOR", s.Spread.String())
	}
	if len(c.DependsOn) > 0 {
		words = append(words, "DEPENDS ON", chsql.List(c.DependsOn, chsql.Name.String))
	}
	if c.Settings.Text != "" {
		words = append(words, "SETTINGS", c.Settings.Text)
	}
	if c.Append {
		words = append(words, "APPEND")
	}
	return strings.Join(words, " ")
}

// Location is the zone of the timezone setting, or UTC.
func (c Clause) Location() (*time.Location, error) {
	name := c.Settings.Timezone
	zone, err := time.LoadLocation(name)
	// The machine's own zone could differ between instances.
	if err != nil || name == "Local" || name == "localtime" {
		return nil, chsql.Errorf(chsql.BadArguments, "Unknown timezone %s: give a name such as 'Europe/Berlin'", chsql.Literal(name))
	}
	return zone, nil
}

// Slots gives the slots that follow a time, in UTC and without RANDOMIZE FOR.
// For AFTER it supposes that a refresh takes no time.
func (c Clause) Slots(after time.Time) (iter.Seq[time.Time], error) {
	if err := c.Validate(); err != nil {
		return nil, err
	}
	next := c.Schedule.Period.AddTo
	switch c.Schedule.Kind {
	case Unscheduled:
		return nil, chsql.Errorf(chsql.BadArguments, "A clause without EVERY or AFTER has no slots: it follows DEPENDS ON alone")
	case After:
	case Every:
		calendar, err := c.Calendar()
		if err != nil {
			return nil, err
		}
		next = calendar.Next
	}
	return func(yield func(time.Time) bool) {
		for t := next(after); !t.IsZero() && t.Unix() < endOfTime && yield(t); {
			t = next(t)
		}
	}, nil
}
