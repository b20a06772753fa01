package parser

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
)

// setting is one name = value of the REFRESH clause. Its methods read the value
// as one type each, and leave what is wrong with it in the cursor.
type setting struct {
	c           *cursor
	at          int
	name, value string
	isString    bool
}

func (c *cursor) setting(a assignment) setting {
	v := setting{c: c, at: a.name}
	var err error
	v.name, err = c.value(a.name)
	c.fail(err)
	switch last := c.token(a.to - 1); {
	case c.token(a.name + 1).is("."):
		v.name += ".…"
	case a.from == a.to:
		v.value = "true"
	case last.isString():
		v.value, err = c.value(a.from)
		v.isString = true
		c.fail(err)
	case last.kind == number || last.kind == word:
		v.value = strings.ToLower(strings.ReplaceAll(last.text, "_", ""))
		if n, ok := parseWhole(v.value); ok {
			v.value = strconv.FormatUint(n, 10)
		}
		if c.token(a.from).among("- −") {
			v.value = "-" + v.value
		}
	}
	return v
}

func (v setting) String() string {
	if v.isString {
		return v.name + " = " + chsql.Literal(v.value)
	}
	return v.name + " = " + v.value
}

// reject never shows the value, since a query in it may hold a password.
func (v setting) reject(code chsql.Code, format string, args ...any) {
	v.c.refuse(v.at, code, "the setting "+v.name+" "+format, args...)
}

func (v setting) text() string {
	if !v.isString || v.value == "" {
		v.reject(chsql.BadArguments, "takes a string that is not empty")
	}
	return v.value
}

func (v setting) flag() bool {
	switch strings.ToLower(v.value) {
	case "1", "true":
		return true
	case "0", "false":
	default:
		v.reject(chsql.BadArguments, "takes 0 or 1")
	}
	return false
}

func (v setting) whole(least, most int64) int64 {
	n, err := strconv.ParseInt(v.value, 10, 64)
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		v.reject(v.malformed(), "takes a whole number")
	case err != nil || n < least || n > most:
		v.reject(chsql.BadArguments, "must be between %d and %d", least, most)
	}
	return n
}

// malformed is the built-in's code for a value that is not of the setting's type.
func (v setting) malformed() chsql.Code {
	if v.isString {
		return chsql.CannotParseInput
	}
	return chsql.BadArguments
}

func (v setting) real(least float64) float64 {
	x, err := strconv.ParseFloat(v.value, 64)
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		v.reject(v.malformed(), "takes a number")
	case math.IsNaN(x) || math.IsInf(x, 0) || x < least:
		v.reject(chsql.BadArguments, "must be a finite number, %v or more", least)
	default:
		return x
	}
	return least
}

func (v setting) milliseconds() time.Duration {
	return time.Duration(v.whole(0, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
}

// length reads a number of seconds, or a string such as '3 DAY'.
func (v setting) length() (months int64, seconds float64) {
	if _, err := strconv.ParseFloat(v.value, 64); !v.isString || !errors.Is(err, strconv.ErrSyntax) {
		return 0, v.real(0)
	}
	c := tokenize(v.value, nil).statement()
	i := c.interval()
	if c.expectEnd(""); c.err != nil {
		code := chsql.AsError(c.err).Code
		if code != chsql.BadArguments {
			code = chsql.CannotParseInput
		}
		v.reject(code, "takes a number of seconds, or whole units from SECOND up, as in '3 DAY' or '1 HOUR 30 MINUTE'")
	}
	return i.Months, float64(i.Seconds)
}

func (v setting) duration() time.Duration {
	const maxYears = 290 // time.Duration holds little more
	months, seconds := v.length()
	switch {
	case months > 0:
		v.reject(chsql.BadArguments, "needs a fixed length, and months have none: use days")
	case seconds > maxYears*365*86400:
		v.reject(chsql.BadArguments, "must be under %d years", maxYears)
	}
	return time.Duration(math.Round(seconds * float64(time.Second)))
}

func (v setting) interval() view.Interval {
	months, seconds := v.length()
	switch {
	case seconds != math.Trunc(seconds):
		v.reject(chsql.BadArguments, "takes whole seconds")
	case seconds > 1<<53:
		v.reject(chsql.BadArguments, "is too long")
	}
	return view.Interval{Months: months, Seconds: int64(seconds)}
}

func (v setting) step() view.Interval {
	i := v.interval()
	if i.IsZero() {
		v.reject(chsql.BadArguments, "must be more than zero")
	}
	return i
}

// align keeps the unit, if there is just one.
func (v setting) align() view.Align {
	align := view.Align{Interval: v.step()}
	for _, t := range tokenize(v.value, nil).tokens {
		if u, ok := unitOf(t); ok && align.Unit != "" {
			return view.Align{Interval: align.Interval}
		} else if ok {
			align.Unit = view.Unit(u.name)
		}
	}
	return align
}

func (v setting) time(clause view.Clause) time.Time {
	zone, err := clause.Location()
	if err != nil {
		v.c.fail(err)
		return time.Time{}
	}
	t, err := ParseTime(v.value, zone)
	v.wrap(err)
	return t
}

// sql returns a query or an expression without the comments and semicolons around it.
func (v setting) sql(check func(string) error) string {
	c := tokenize(v.text(), nil).statement()
	v.wrap(check(c.sql[:c.token(c.stop).pos]))
	return c.span(0, c.stop)
}

func (v setting) wrap(err error) {
	if e := chsql.AsError(err); e != nil {
		v.reject(e.Code, "has a bad value. %s", e.Message)
	}
}

func (v setting) mode() view.RefreshMode {
	mode := view.RefreshMode(strings.ToLower(v.text()))
	if mode != view.Full && mode != view.Auto && mode != view.Strict {
		v.reject(chsql.BadArguments, "must be 'full', 'auto' or 'incremental'")
	}
	return mode
}

func (v setting) lag() (lag time.Duration, downstream bool) {
	if strings.EqualFold(strings.TrimSpace(v.value), "downstream") {
		return 0, true
	}
	if lag = v.duration(); lag <= 0 {
		v.reject(chsql.BadArguments, "must be more than zero, or 'downstream'")
	}
	return lag, false
}

// columns reads names with commas between them, and perhaps brackets around.
func (v setting) columns() (names []string) {
	c := tokenize(v.text(), nil).statement()
	if c.sees("(") && c.over(c.at) == c.stop {
		c = c.within(c.at+1, c.stop-1)
	}
	for more := true; more && c.err == nil; more = c.accept(",") {
		if name := c.identifier(); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if c.expectEnd(""); c.err != nil {
		v.reject(chsql.BadArguments, "takes names of columns, as in 'tenant, id'")
	}
	return names
}
