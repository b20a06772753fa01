package scheduler

import (
	"fmt"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
)

// These explain what follows from the tables that a view reads. No definition names
// the views that write those, so one that the user may not see is never named.

// OutrunReason ends the reason of a view that keeps its schedule, and has fallen behind a parent.
const OutrunReason = "has published since the view last read it."

func isShown(v Visibility) bool { return v == Visible || v == Listed }

func explainAwait(s *view.State, lookup func(chsql.Name) (Stored, Visibility), now time.Time) string {
	other, visibility := lookup(s.Awaits)
	switch {
	case !isShown(visibility):
		return "waits for a view that you may not see"
	case s.Yields:
		return "waits for " + s.Awaits.String() + ", which needs the views above it to be of one age"
	}
	return "waits for " + s.Awaits.String() + ", which " + condition(&other, now)
}

func condition(v *Stored, now time.Time) string {
	text, _ := describe(v, now)
	switch {
	case text != "":
		return text
	case waitsForParents(&v.State):
		return "waits for its dependencies"
	}
	text, _ = describeHealthy(&v.State)
	return text
}

func explainOutrun(v *Stored, lookup func(chsql.Name) (Stored, Visibility)) string {
	s := &v.State
	if s.Dirty.IsZero() || s.Attempt != nil || v.Definition.Refresh.Settings.HasLag() {
		return ""
	}
	for _, name := range s.ReadsViews[:min(len(s.ReadsViews), maxLookups)] {
		if parent, visibility := lookup(name); isShown(visibility) && parent.State.Changed > s.Read {
			return "The view is behind " + name.String() + ", which " + OutrunReason
		}
	}
	return ""
}

// explainLag names the view that keeps a change from coming at all, or else the slowest.
func explainLag(v *Stored, lookup func(chsql.Name) (Stored, Visibility), now time.Time) string {
	if !v.State.MissesLag(v.Definition, now) {
		return ""
	}
	head := fmt.Sprintf("It does not keep its target_lag of %g s: ", v.Definition.Refresh.Settings.TargetLag.Seconds())
	chain, seen := []Stored{*v}, map[chsql.Name]bool{v.Definition.Name: true}
	for i := 0; i < len(chain); i++ {
		for _, name := range chain[i].State.ReadsViews {
			if seen[name] || len(seen) > maxLookups {
				continue
			}
			seen[name] = true
			if parent, visibility := lookup(name); isShown(visibility) {
				chain = append(chain, parent)
			}
		}
	}
	slowest := v
	for i := range chain {
		link := &chain[i]
		name, s := link.Definition.Name.String(), &link.State
		switch {
		case i == 0 || s.Dirty.IsZero() && s.Taken.IsZero():
		case s.Halt != "" || s.Failing:
			return sentence(head + name + " " + condition(link, now))
		case !link.Definition.Refresh.Settings.HasLag() && !s.Reads.Blind:
			return head + name + " has no target_lag, and waits for its schedule."
		}
		if duration(s, now) > duration(&slowest.State, now) {
			slowest = link
		}
	}
	took := "whose last refresh took " + slowest.State.LastSuccessDuration.Round(time.Millisecond).String()
	if s := &slowest.State; duration(s, now) > s.LastSuccessDuration {
		took = "which has been refreshing since " + clock(s.Attempt.Started)
	} else if s.LastSuccess.IsZero() {
		took = "which has yet to refresh"
	}
	return head + "the slowest view of its chain is " + slowest.Definition.Name.String() + ", " + took + "."
}

// duration is that of the last success, or of the running attempt if that is longer.
func duration(s *view.State, now time.Time) time.Duration {
	if s.Attempt == nil {
		return s.LastSuccessDuration
	}
	return max(s.LastSuccessDuration, now.Sub(s.Attempt.Started))
}
