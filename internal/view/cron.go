package view

import (
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// A search for a slot that cron matches gives up at either bound.
const (
	cronLeaps   = 20_000
	cronHorizon = 400 * 366 * day
)

// parseCron reads five fields, or six with the seconds first. Five say nothing
// about seconds, so they keep every slot of a matching minute.
func parseCron(text string) (*cron.SpecSchedule, error) {
	bad := func(cause any) error {
		return chsql.Errorf(chsql.BadArguments, "Bad cron %s: %v", chsql.Literal(text), cause)
	}
	fields := strings.Fields(text)
	spec := strings.Join(fields, " ")
	switch {
	case strings.Contains(spec, "TZ="):
		return nil, bad("give the zone in the timezone setting")
	case len(fields) == 5:
		spec = "* " + spec
	case len(fields) != 6 && !strings.HasPrefix(spec, "@"):
		return nil, bad("it needs five fields: minute, hour, day of month, month and day of week")
	}
	parser := cron.NewParser(cron.Second | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)
	parsed, err := parser.Parse(spec)
	if err != nil {
		return nil, bad(err)
	}
	s, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return nil, bad("give the period in EVERY")
	}
	if min(s.Second, s.Minute, s.Hour, s.Dom, s.Month, s.Dow) == 0 {
		return nil, bad("a field is empty")
	}
	s.Location = time.UTC // it only ever sees wall time
	return s, nil
}

func namesHours(s *cron.SpecSchedule) bool {
	const all = 1<<24 - 1
	return s.Hour&all != all
}

// wallFrom is the first slot at or after wall. The period and cron take turns
// to leap to their next time, so the sparser of the two sets the cost.
func (c *Calendar) wallFrom(wall int64) int64 {
	slot := c.gridFrom(wall)
	if c.cron == nil {
		return slot
	}
	for range cronLeaps {
		match := slot + 4*365*day // the library looks five years ahead
		if next := c.cron.Next(unix(slot - 1)); !next.IsZero() {
			match = next.Unix()
		}
		if match == slot {
			return slot
		}
		if match-wall > cronHorizon {
			break
		}
		slot = c.gridFrom(match)
	}
	return never
}
