package view

import (
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// Validate refuses a clause that cannot be scheduled.
func (c Clause) Validate() error {
	if err := c.validateIntervals(); err != nil {
		return err
	}
	if err := c.validateRangeSettings(); err != nil {
		return err
	}
	if _, err := c.Location(); err != nil {
		return err
	}
	s := c.Schedule
	switch {
	case s.Kind == Unscheduled && len(c.DependsOn) == 0:
		return chsql.Errorf(chsql.SyntaxError, "REFRESH needs EVERY, AFTER or DEPENDS ON")
	case c.Settings.DependsOnAny && len(c.DependsOn) == 0:
		return chsql.Errorf(chsql.BadArguments, "depends_on_any needs DEPENDS ON")
	case s.Kind != Every && !s.Offset.IsZero():
		return chsql.Errorf(chsql.SyntaxError, "OFFSET needs EVERY")
	case s.Kind != Every && c.Settings.Cron != "":
		return chsql.Errorf(chsql.BadArguments, "cron needs EVERY, whose slots it picks from, as in EVERY 1 MINUTE SETTINGS cron = %s",
			chsql.Literal(c.Settings.Cron))
	case s.Kind != Every:
		return nil
	}
	calendar, err := c.Calendar()
	if err != nil {
		return err
	}
	// Slots and cron both repeat, so any starting point gives the same answer.
	if calendar.Next(time.Unix(0, 0)).IsZero() {
		return chsql.Errorf(chsql.BadArguments, "cron %s never matches a slot of EVERY %s: it only picks from those slots",
			chsql.Literal(c.Settings.Cron), s.Period)
	}
	return nil
}

func (c Clause) validateIntervals() error {
	s := c.Schedule
	for _, i := range []struct {
		name string
		Interval
		mayMix bool
	}{
		{string(s.Kind), s.Period, s.Kind == After},
		{"OFFSET", s.Offset, true},
		{"RANDOMIZE FOR", s.Spread, true},
		{"align", c.Settings.Align.Interval, false},
		{"lookback", c.Settings.Lookback, true},
		{"delay", c.Settings.Delay, true},
		{"max_step", c.Settings.MaxStep, true},
	} {
		if !i.inBounds() {
			return chsql.Errorf(chsql.BadArguments, "The interval of %s must be between 0 and %d years", i.name, maxYears)
		}
		if i.mixed() && !i.mayMix {
			return chsql.Errorf(chsql.BadArguments, "%s %s mixes calendar units (months, years) with clock units (seconds to weeks)",
				i.name, i.Interval)
		}
	}
	return nil
}
