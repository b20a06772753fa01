package parser

import (
	_ "embed" // for the list
	"slices"
	"strings"
	"sync"
)

// harmlessText lists the functions that read only their arguments, or what every user may know, and
// the other words that look like a call. It lists what is allowed, so a newer server's functions are not.
//
//go:embed harmless.txt
var harmlessText string

// spelling is a name on the list. One whose letter case does not matter is in lower case.
type spelling struct {
	name               string
	anyCase, aggregate bool
}

var harmless = sync.OnceValue(func() map[spelling]bool { //nolint:gochecknoglobals // read once, and never changed
	all := map[spelling]bool{}
	for line := range strings.Lines(harmlessText) {
		words := strings.Fields(line)
		if len(words) == 0 || words[0] == "#" {
			continue
		}
		s := spelling{name: words[0], anyCase: slices.Contains(words[1:], "any-case")}
		if s.anyCase {
			s.name = strings.ToLower(s.name)
		}
		all[s] = true
		s.aggregate = slices.Contains(words[1:], "aggregate")
		all[s] = true
	}
	return all
})

// isPrivileged reports whether a function may read other objects, tell of the server or
// the session, call out, or have an effect.
func isPrivileged(function string) bool {
	const longest = 200 // of any name with its combinators
	for aggregate := false; len(function) <= longest; aggregate = true {
		if harmless()[spelling{function, false, aggregate}] || harmless()[spelling{strings.ToLower(function), true, aggregate}] {
			return false
		}
		inner, ok := cutCombinator(function)
		if !ok {
			break
		}
		function = inner
	}
	return true
}

// cutCombinator takes the last suffix off an aggregate function's name, as the server does.
func cutCombinator(function string) (inner string, ok bool) {
	const combinators = "SimpleState State Merge If Array Map ForEach Distinct OrDefault OrNull Resample ArgMin ArgMax Tuple"
	for suffix := range strings.SplitSeq(combinators, " ") {
		if inner, ok = strings.CutSuffix(function, suffix); ok {
			break
		}
	}
	return inner, ok
}
