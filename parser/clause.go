package parser

import (
	"slices"
	"strconv"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
)

// ParseClause reads a REFRESH clause, with or without the word REFRESH.
func ParseClause(text string) (view.Clause, error) { return parseClause(text, view.Settings{}) }

// ParseJobClause is ParseClause with the defaults of jobs: every slot runs, once.
func ParseJobClause(text string) (view.Clause, error) {
	return parseClause(text, view.Settings{CatchUp: true, MaxRetries: new(int64)})
}

func parseClause(text string, defaults view.Settings) (view.Clause, error) {
	s, err := tokenizeWithin(text)
	if err != nil {
		return view.Clause{}, err
	}
	c := s.statement()
	c.accept("REFRESH")
	clause := c.clause(defaults)
	c.expectEnd("the end of the clause, whose order is EVERY or AFTER, RANDOMIZE FOR, DEPENDS ON, SETTINGS, APPEND")
	if c.err != nil {
		return view.Clause{}, c.err
	}
	return clause, nil
}

// clause reads what follows the word REFRESH.
func (c *cursor) clause(defaults view.Settings) (clause view.Clause) {
	clause.Settings = defaults
	s := &clause.Schedule
	if s.Kind = view.ScheduleKind(c.acceptAny("EVERY AFTER")); s.Kind != view.Unscheduled {
		s.Period = c.interval()
	}
	if s.Kind == view.Every && c.accept("OFFSET") {
		s.Offset = c.interval()
	}
	// dbt puts the settings that a model's interval has before all that follows.
	hasSettings := false
	settings := func() {
		if !hasSettings && c.accept("SETTINGS") {
			hasSettings = true
			c.settings(&clause)
		}
	}
	if settings(); c.accept("RANDOMIZE FOR") {
		s.Spread = c.interval()
	}
	settings()
	if s.Kind == view.Unscheduled && !c.sees("DEPENDS ON") {
		c.expected("EVERY, AFTER or DEPENDS ON")
	}
	seen := map[chsql.Name]bool{}
	for more := c.accept("DEPENDS ON"); more; more = c.accept(",") {
		if name := c.name(); !seen[name] {
			seen[name] = true
			clause.DependsOn = append(clause.DependsOn, name)
		}
	}
	settings()
	clause.Append = c.accept("APPEND")
	if c.err == nil {
		c.fail(clause.Validate())
	}
	return clause
}

// unit is a unit of time. Those below a second have no length here.
type unit struct {
	name, abbreviations string
	length              view.Interval
}

func units() [11]unit {
	return [...]unit{
		{"NANOSECOND", "NS", view.Interval{}},
		{"MICROSECOND", "MCS", view.Interval{}},
		{"MILLISECOND", "MS", view.Interval{}},
		{"SECOND", "SS S", view.Interval{Seconds: 1}},
		{"MINUTE", "MI N", view.Interval{Seconds: 60}},
		{"HOUR", "HH H", view.Interval{Seconds: 3600}},
		{"DAY", "DD D", view.Interval{Seconds: 86400}},
		{"WEEK", "WK WW", view.Interval{Seconds: 7 * 86400}},
		{"MONTH", "MM M", view.Interval{Months: 1}},
		{"QUARTER", "QQ Q", view.Interval{Months: 3}},
		{"YEAR", "YYYY YY", view.Interval{Months: 12}},
	}
}

func unitOf(t token) (unit, bool) {
	if t.kind == word {
		name := strings.ToUpper(t.text)
		for _, u := range units() {
			if strings.TrimSuffix(name, "S") == u.name || strings.TrimPrefix(name, "SQL_TSI_") == u.name || t.among(u.abbreviations) {
				return u, true
			}
		}
	}
	return unit{}, false
}

func isUnit(t token) bool {
	_, ok := unitOf(t)
	return ok
}

// interval reads one or more of "n UNIT".
func (c *cursor) interval() (sum view.Interval) {
	const maxCount = 1 << 40 // no sum of units overflows
	var seen []string
	for len(seen) == 0 || c.peek().kind == number || c.peek().among("+ - −") || c.peek().isValueParameter() {
		start := c.at
		negative := c.acceptAny("- −") != ""
		if !negative {
			c.accept("+")
		}
		count, ok := parseWhole(c.take(c.peek().kind == number || c.peek().isValueParameter(), "an interval, such as 1 HOUR"))
		u, isUnit := unitOf(c.peek())
		switch {
		case !isUnit:
			c.expected("SECOND, MINUTE, HOUR, DAY, WEEK, MONTH, QUARTER or YEAR")
		case !ok || negative && count > 0:
			c.refuse(start, chsql.SyntaxError, "an interval takes a whole number that is not negative")
		case slices.Contains(seen, u.name):
			c.refuse(start, chsql.SyntaxError, "the interval has %s twice", u.name)
		case u.length.IsZero():
			c.refuse(start, chsql.BadArguments, "an interval has no unit below SECOND")
		case count > maxCount:
			c.refuse(start, chsql.BadArguments, "the interval is too long")
		}
		if c.err != nil {
			return view.Interval{}
		}
		c.at++
		seen = append(seen, u.name)
		sum.Months += int64(count) * u.length.Months
		sum.Seconds += int64(count) * u.length.Seconds
	}
	return sum
}

// parseWhole reads a number as the server does: 0x10 is sixteen, and 010 is ten.
func parseWhole(text string) (uint64, bool) {
	base := 10
	if hasPrefixFold(text, "0x") || hasPrefixFold(text, "0b") {
		base = 0
	}
	n, err := strconv.ParseUint(strings.ReplaceAll(text, "_", ""), base, 64)
	return n, err == nil
}
