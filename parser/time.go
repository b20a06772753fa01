package parser

import (
	"fmt"
	"strings"
)

const timeFunctions = "refresh_time refresh_from refresh_to"

// UsesTime reports whether a query calls refresh_time(), and whether refresh_from() or refresh_to().
func UsesTime(query string) (usesTime, usesRange bool) {
	replaceTime(query, func(function string, _ bool) string {
		usesTime, usesRange = usesTime || function == "refresh_time", usesRange || function != "refresh_time"
		return ""
	})
	return usesTime, usesRange
}

// Times are the values of the three time functions, in seconds since 1970.
type Times struct {
	Slot, From, To int64
	// HasFractions says that the server has DateTime64.
	HasFractions bool
}

// Fix puts them into a query.
func (t Times) Fix(query string) string {
	return replaceTime(query, func(function string, compared bool) string {
		seconds := fmt.Sprintf("toUInt32(%d)", max(0, map[string]int64{"refresh_time": t.Slot, "refresh_from": t.From, "refresh_to": t.To}[function]))
		// ClickHouse's indexes take "< t" for "<= t - 1" if t is a DateTime, and so
		// lose the last second's rows of a DateTime64 column.
		if compared && t.HasFractions {
			return "toDateTime64(" + seconds + ", 0)"
		}
		return "toDateTime(" + seconds + ")"
	})
}

func replaceTime(query string, value func(function string, compared bool) string) string {
	s := tokenize(query, nil)
	var edits []edit
	for i, t := range s.tokens {
		if !s.callsTime(i) {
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

func (s *source) callsTime(i int) bool {
	t := s.token(i)
	return s.has(i+1, "( )") && t.isName() && listed(t.value(), timeFunctions) && !s.token(i-1).is(".")
}
