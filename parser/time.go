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
		return "toDateTime({ch" + function + ":UInt32})"
	})
	return bound, usesTime, usesRange
}

// FixTime puts one moment for all three time functions.
func FixTime(query string, t uint32) string {
	return replaceTime(query, func(string) string { return "toDateTime(" + strconv.FormatUint(uint64(t), 10) + ")" })
}

func replaceTime(query string, replace func(function string) string) string {
	s := tokenize(query, nil)
	var edits []edit
	for i, t := range s.tokens {
		if !s.has(i+1, "( )") || !t.isName() || !listed(t.value(), timeFunctions) || s.token(i-1).is(".") {
			continue
		}
		text := replace(strings.ToLower(t.value()))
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
		if t.kind != parameter || !s.has(i-2, "toDateTime (") || !s.has(i+1, ")") {
			continue
		}
		name, _ := t.declaration()
		if function, ok := strings.CutPrefix(name, "ch"); ok && listed(function, timeFunctions) {
			edits = append(edits, edit{i - 2, i + 2, function + "()"})
		}
	}
	return s.apply(0, len(serverFormatted), edits)
}
