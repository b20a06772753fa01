package parser

import (
	"strconv"
	"strings"
)

const timeFunctions = "refresh_time refresh_from refresh_to"

// BindTime turns refresh_time(), refresh_from() and refresh_to() into the query
// parameters chrefresh_time, chrefresh_from and chrefresh_to, each a UInt32.
// usesTime is for the first alone, and usesRange for the other two.
func BindTime(query string) (bound string, usesTime, usesRange bool) {
	bound = replaceTime(query, func(function string) string {
		usesTime = usesTime || function == "refresh_time"
		usesRange = usesRange || function != "refresh_time"
		return "{ch" + function + ":UInt32}"
	})
	return bound, usesTime, usesRange
}

// FixTime puts one moment for all three time functions.
func FixTime(query string, t uint32) string {
	return replaceTime(query, func(string) string { return strconv.FormatUint(uint64(t), 10) })
}

func replaceTime(query string, seconds func(function string) string) string {
	s := tokenize(query, nil)
	var edits []edit
	for i, t := range s.tokens {
		if !s.has(i+1, "( )") || !t.isName() || !listed(t.value(), timeFunctions) || s.token(i-1).is(".") {
			continue
		}
		value := seconds(strings.ToLower(t.value()))
		text := "toDateTime(" + value + ")"
		// ClickHouse's indexes take "< t" for "<= t - 1" if t is a DateTime, and so
		// lose the last second's rows of a DateTime64 column.
		if s.token(i-1).among("< >") || s.token(i+3).among("< >") {
			text = "toDateTime64(" + value + ", 0)"
		}
		if t.kind == quoted { // it may touch the word before it
			text = " " + text
		}
		edits = append(edits, edit{i, i + 3, text})
	}
	return s.apply(0, len(query), edits)
}

// UnbindTime undoes BindTime in a query as the server prints it.
func UnbindTime(serverFormatted string) string {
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
