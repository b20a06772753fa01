package parser

import (
	"fmt"
	"strconv"
	"strings"
)

const timeFunctions = "refresh_time refresh_from refresh_to"

// BindTime turns refresh_time(), refresh_from() and refresh_to() into the query
// parameters chrefresh_time, chrefresh_from and chrefresh_to, each a UInt32.
// usesTime is for the first alone, and usesRange for the other two.
func BindTime(query string) (bound string, usesTime, usesRange bool) {
	bound = replaceTime(query, func(function string, compared bool) string {
		usesTime = usesTime || function == "refresh_time"
		usesRange = usesRange || function != "refresh_time"
		return asTime(timeParameter(function), compared)
	})
	return bound, usesTime, usesRange
}

// BindTimeToID is BindTime for a view that must have no parameters. It takes the
// times from the id of the query that reads it, which must end in TimesID.
func BindTimeToID(query string) string {
	return replaceTime(query, func(function string, compared bool) string { return asTime(timeInID(function), compared) })
}

// TimesID is the end of a query id with seconds since 1970 for the three time functions.
func TimesID(slot, from, to int64) string {
	return fmt.Sprintf(":refresh_time=%d,refresh_from=%d,refresh_to=%d", max(0, slot), max(0, from), max(0, to))
}

func timeParameter(function string) string { return "{ch" + function + ":UInt32}" }

// timeInID is spelled as the server prints it. The subquery makes it a constant for
// indexes. Unlike a setting, neither the definer's profile nor the query can change it.
func timeInID(function string) string {
	return "assumeNotNull((SELECT toUInt32(extract(initialQueryID(), '" + function + "=([0-9]+)[^:]*$'))))"
}

func asTime(seconds string, compared bool) string {
	// ClickHouse's indexes take "< t" for "<= t - 1" if t is a DateTime, and so
	// lose the last second's rows of a DateTime64 column.
	if compared {
		return "toDateTime64(" + seconds + ", 0)"
	}
	return "toDateTime(" + seconds + ")"
}

// FixTime puts seconds since 1970 for the three time functions, in a form that every server has.
func FixTime(query string, slot, from, to int64) string {
	seconds := map[string]int64{"refresh_time": slot, "refresh_from": from, "refresh_to": to}
	return replaceTime(query, func(function string, _ bool) string {
		return "toDateTime(toUInt32(" + strconv.FormatInt(max(0, seconds[function]), 10) + "))"
	})
}

func replaceTime(query string, value func(function string, compared bool) string) string {
	s := tokenize(query, nil)
	var edits []edit
	for i, t := range s.tokens {
		if !s.has(i+1, "( )") || !t.isName() || !listed(t.value(), timeFunctions) || s.token(i-1).is(".") {
			continue
		}
		text := value(strings.ToLower(t.value()), s.token(i-1).among("< >") || s.token(i+3).among("< >"))
		if t.kind == quoted { // it may touch the word before it
			text = " " + text
		}
		edits = append(edits, edit{i, i + 3, text})
	}
	return s.apply(0, len(query), edits)
}

// UnbindTime undoes BindTime and BindTimeToID in a query as the server prints it.
func UnbindTime(serverFormatted string) string {
	for function := range strings.FieldsSeq(timeFunctions) {
		serverFormatted = strings.ReplaceAll(serverFormatted, timeInID(function), timeParameter(function))
	}
	s := tokenize(serverFormatted, nil)
	var edits []edit
	for i, t := range s.tokens {
		stop := i + 2
		switch {
		case t.kind != parameter:
			continue
		case s.has(i-2, "toDateTime64 (") && s.has(i+1, ",") && s.token(i+2).text == "0" && s.has(i+3, ")"):
			stop = i + 4
		case !s.has(i-2, "toDateTime (") || !s.has(i+1, ")"):
			continue
		}
		name, _ := t.declaration()
		if function, ok := strings.CutPrefix(name, "ch"); ok && listed(function, timeFunctions) {
			edits = append(edits, edit{i - 2, stop, function + "()"})
		}
	}
	return s.apply(0, len(serverFormatted), edits)
}
