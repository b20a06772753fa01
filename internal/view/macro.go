package view

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

var macro = regexp.MustCompile(`'?@@\w+@@'?`)

// Expand replaces the macros in a job's statement by their values for a slot, in
// the slot's own zone.
func Expand(statement string, slot time.Time) (expanded string, err error) {
	values := macros(slot)
	expanded = macro.ReplaceAllStringFunc(statement, func(match string) string {
		typed := strings.Trim(match, "'")
		value, ok := values[strings.ToUpper(strings.Trim(typed, "@"))]
		switch {
		case !ok:
			err = chsql.Errorf(chsql.BadArguments, "Unknown macro %s. There are RUNTIME, DATE, TODAY, TIME, YEAR, YEARMONTH, YEARWEEK, MONTH, HOUR, MINUTE, "+
				"YESTERDAY, TOMORROW, and LAST, THIS or NEXT followed by WEEK, MONTH or YEAR", typed)
		case value[0] == '\'' && len(match) == len(typed)+2: // people put quotes around it too
			return value
		}
		return strings.Replace(match, typed, value, 1)
	})
	return expanded, err
}

func macros(slot time.Time) map[string]string {
	year, month, day := slot.Date()
	date := func(year int, month time.Month, day int) string {
		return chsql.Literal(time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Format(time.DateOnly))
	}
	weekYear, week := slot.ISOWeek()
	values := map[string]string{
		"RUNTIME": chsql.Literal(slot.Format(time.DateTime)), "TIME": chsql.Literal(slot.Format(time.TimeOnly)),
		"DATE": date(year, month, day), "TODAY": date(year, month, day),
		"YESTERDAY": date(year, month, day-1), "TOMORROW": date(year, month, day+1),
		"YEAR": slot.Format("2006"), "YEARMONTH": slot.Format("200601"), "YEARWEEK": fmt.Sprintf("%d%02d", weekYear, week),
		"MONTH": slot.Format("01"), "HOUR": slot.Format("15"), "MINUTE": slot.Format("04"),
	}
	monday := day - (int(slot.Weekday())+6)%7
	for which, n := range map[string]int{"LAST": -1, "THIS": 0, "NEXT": 1} {
		values[which+"WEEK"] = date(year, month, monday+7*n)
		values[which+"MONTH"] = date(year, month+time.Month(n), 1)
		values[which+"YEAR"] = date(year+n, time.January, 1)
	}
	return values
}
