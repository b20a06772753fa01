package scheduler

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
)

// Visibility is what a lookup by name found, for the user who asks.
type Visibility int

// A Hidden name may be a view's or not. Explain tells it only where it stands in the
// definition of a Visible view. Of a Listed one the user sees all but the definition.
const (
	Missing Visibility = iota
	Visible
	Listed
	Hidden
)

const (
	// maxLookups bounds the search for a root cause, and so the cost of a row.
	maxLookups = 64
	// maxNamed is how many links of a chain a sentence spells out.
	maxNamed = 4
)

// Explain says why a view is not running, is behind or has stale rows, or gives "" if all is well.
func Explain(v Stored, lookup func(chsql.Name) (Stored, Visibility), now time.Time) string {
	delay := explainDelay(v, lookup, now)
	if delay == "" {
		delay = explainOutrun(&v, lookup)
	}
	return strings.Join(slices.DeleteFunc([]string{delay, explainLag(&v, lookup, now), describeStale(&v)}, func(text string) bool { return text == "" }), " ")
}

// explainDelay is one sentence. It follows DEPENDS ON to the root cause.
func explainDelay(v Stored, lookup func(chsql.Name) (Stored, Visibility), now time.Time) string {
	s := &v.State
	search := causeSearch{lookup: lookup, now: now, path: []chsql.Name{v.Definition.Name}}
	if !s.Awaits.IsZero() && s.Status == view.WaitingForDependencies {
		return sentence(subject(&v) + explainAwait(s, lookup, now))
	}
	if !waitsForParents(s) {
		if condition, _ := describe(&v, now); condition != "" {
			return sentence(subject(&v) + condition)
		}
		return search.lag(&v)
	}
	search.above(&v)
	if search.weight < grave && s.Exception != "" {
		return sentence(subject(&v) + lastFailure(s))
	}
	// Between its parents' runs, a view that follows them is as it should be.
	if search.weight == idle && v.Definition.Refresh.Schedule.Kind != view.Every && s.First.IsZero() {
		if s.Missed || s.Lagging {
			return sentence(subject(&v) + describeDelay(s))
		}
		if s.Remark != "" {
			return sentence(subject(&v) + describeRemark(s))
		}
		return search.lag(&v)
	}
	if search.cause == "" {
		return subject(&v) + "waits for its dependencies."
	}
	return sentence(subject(&v) + "waits for " + search.cause)
}

func subject(v *Stored) string {
	if v.Definition.IsJob() {
		return "The job "
	}
	return "The view "
}

func waitsForParents(s *view.State) bool {
	return s.Status == view.WaitingForDependencies && s.Awaits.IsZero() || s.Status == view.MissingDependencies
}

// weight says which of several causes is the one to name.
type weight int

const (
	idle    weight = iota // a parent waits for its time
	passing               // it will be over by itself
	grave                 // someone has to act
)

type causeSearch struct {
	lookup  func(chsql.Name) (Stored, Visibility)
	now     time.Time
	path    []chsql.Name
	lookups int

	cause  string
	weight weight
}

// above searches the parents that hold v back, depth first, until a cause is grave.
func (c *causeSearch) above(v *Stored) {
	for i, name := range v.Definition.Refresh.DependsOn {
		if v.State.WaitsFor&parentBit(i) == 0 {
			continue
		}
		if c.weight == grave || c.lookups > maxLookups {
			return
		}
		start := slices.Index(c.path, name)
		c.path = append(c.path, name)
		if start >= 0 {
			c.foundCycle(start)
		} else {
			c.visit(name, v)
		}
		c.path = c.path[:len(c.path)-1]
	}
}

func (c *causeSearch) visit(name chsql.Name, child *Stored) {
	c.lookups++
	parent, visibility := c.lookup(name)
	switch {
	case visibility == Hidden:
		if _, ofChild := c.lookup(child.Definition.Name); ofChild != Visible {
			c.path[len(c.path)-1] = chsql.Name{}
		}
		c.found("", passing)
	case visibility == Missing || parent.State.Detached:
		c.found("does not exist or is not a refreshable view", grave)
	case parent.State.Failing && waitsForParents(&parent.State):
		// Its own parents must move before it can try again.
		c.above(&parent)
		c.found(lastFailure(&parent.State), grave)
	case !waitsForParents(&parent.State):
		condition, w := describe(&parent, c.now)
		if condition == "" {
			condition, w = describeHealthy(&parent.State)
		}
		c.found(condition, w)
	case c.lookups > maxLookups:
		c.found("waits for views further up", passing)
	default:
		c.above(&parent)
	}
}

// lag is the sentence for a view that runs as it should, if complete_until holds
// back a view further up.
func (c *causeSearch) lag(v *Stored) string {
	for _, name := range v.Definition.Refresh.DependsOn {
		if c.lookups++; c.lookups > maxLookups {
			break
		}
		parent, visibility := c.lookup(name)
		if !isShown(visibility) {
			continue
		}
		c.path = append(c.path, name)
		if parent.State.Lagging {
			return sentence(subject(v) + "waits for " + chain(c.path[1:]) + ", which " + describeDelay(&parent.State))
		}
		if text := c.lag(&parent); text != "" {
			return text
		}
		c.path = c.path[:len(c.path)-1]
	}
	return ""
}

func (c *causeSearch) found(condition string, w weight) {
	if c.cause != "" && w <= c.weight {
		return
	}
	c.cause, c.weight = chain(c.path[1:]), w
	if condition != "" {
		c.cause += ", which " + condition
	}
}

func (c *causeSearch) foundCycle(start int) {
	names := make([]string, 0, len(c.path))
	for _, name := range c.path[start:] {
		names = append(names, name.String())
	}
	c.weight = grave
	c.cause = chain(c.path[1:max(2, start+1)]) + ", which is in a cycle that rests until SYSTEM REFRESH VIEW on one of its views: " + strings.Join(names, " -> ")
}

func chain(names []chsql.Name) string {
	if len(names) > maxNamed {
		return fmt.Sprintf("%s, which through %d more views waits for %s", names[0], len(names)-2, link(names[len(names)-1]))
	}
	text := link(names[0])
	for _, name := range names[1:] {
		text += ", which waits for " + link(name)
	}
	return text
}

func link(name chsql.Name) string {
	if name.IsZero() {
		return "a dependency that you may not see"
	}
	return name.String()
}

// ShownStatus is a view's status for the user who asks, who must not learn whether a Hidden name is a view's.
func ShownStatus(v Stored, lookup func(chsql.Name) (Stored, Visibility)) view.Status {
	if v.State.Status != view.MissingDependencies {
		return v.State.Status
	}
	for _, name := range v.Definition.Refresh.DependsOn {
		if parent, visibility := lookup(name); visibility == Missing || parent.State.Detached {
			return view.MissingDependencies
		}
	}
	return view.WaitingForDependencies
}
