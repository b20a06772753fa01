package scheduler

import (
	"fmt"
	"strings"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
)

// maxErrorRunes bounds an exception inside a sentence.
const maxErrorRunes = 300

// describe says what is the matter with a view that does not wait for parents,
// in words that follow its name. It gives "" if nothing is.
func describe(v *Stored, now time.Time) (string, weight) {
	s, clause := &v.State, &v.Definition.Refresh
	switch {
	case s.Detached:
		return "is detached", grave
	case s.Status == view.Paused && s.Attempt != nil:
		return "is paused, and publishes its refresh after SYSTEM START VIEW or SYSTEM WAIT VIEW", grave
	case s.Status == view.Paused || s.Status == view.Disabled:
		return describeHalt(v), grave
	case s.Rebuild != nil:
		return describeRebuild(s)
	case s.Failing:
		return describeFailure(s), grave
	case !s.Awaits.IsZero():
		return "waits for another view", passing
	case s.Blocked:
		return "waits for the end of a statement that changes it", passing
	case s.Status == view.Queued:
		return describeQueue(v), passing
	case s.Open != nil && s.Open.Stepping:
		return fmt.Sprintf("is catching up in steps, and has reached %s on its way to %s",
			clock(s.Watermark), clock(s.Open.Slot)), passing
	case len(s.Backfills) > 0:
		return describeBackfill(s), passing
	case s.Status == view.Running && !s.NextRefresh.IsZero() && s.NextRefresh.Before(now):
		return fmt.Sprintf("is behind its schedule: it is refreshing for %s, and was due again at %s",
			clock(s.Attempt.Slot), clock(s.NextRefresh)), passing
	case s.Status == view.Running:
		return "", idle
	case s.Lost != nil && s.Lost.Cause != cancelled:
		return fmt.Sprintf("gave up its backfill from %s to %s: %s",
			clock(s.Lost.From), clock(s.Lost.To), oneLine(s.Lost.Cause)), passing
	case s.Exception != "":
		return lastFailure(s), grave
	case s.Missed || s.Lagging || s.Withheld != "":
		return describeDelay(s), passing
	case s.Remark != "":
		return describeRemark(s), idle
	case clause.Schedule.Kind != view.Every:
	case s.NextRefresh.IsZero():
		return "has no more slots", grave
	case clause.Schedule.Spread.IsZero() && s.Served.After(now.Add(time.Minute)):
		return fmt.Sprintf("has served the slots up to %s already, before the clock was set back", clock(s.Served)), grave
	}
	return "", idle
}

func describeDelay(s *view.State) string {
	switch {
	case s.Missed:
		return "skipped its last slot because " + reasonLate
	case s.Withheld != "":
		return "skipped its last slot because " + s.Withheld
	case s.Watermark.IsZero():
		return "is held back by complete_until, and has no rows yet"
	}
	return "is held at " + clock(s.Watermark) + " by complete_until"
}

func describeRemark(s *view.State) string { return "skips no refresh, because " + oneLine(s.Remark) }

// describeStale is a sentence on the rows that a repair has not reached, or "".
func describeStale(v *Stored) string {
	s := &v.State
	switch {
	case s.Stale != nil && v.Definition.Mode().StaysStale():
		rows := "Rows that it has appended"
		if v.Definition.Mode() == view.Upserts {
			rows = "Rows that it has written"
		}
		if v.Definition.Body.Incremental {
			rows += " for " + clock(s.Stale.From) + " to " + clock(s.Stale.To)
		}
		return rows + " are stale: they came from before a backfill, a rebuild or a rollback further up. Put them right, and then clear this by SYSTEM START VIEW."
	case s.LacksRepair():
		return "Its rows are stale until it has followed a backfill, a rebuild, a rollback or a loss of rows."
	}
	return ""
}

// describeHealthy is for a parent with which nothing is the matter.
func describeHealthy(s *view.State) (string, weight) {
	switch {
	case s.Status == view.Running:
		return "is refreshing", idle
	case s.Confirmed == 0:
		return "has not refreshed yet and is due at " + clock(s.NextRefresh), passing
	}
	return "refreshes next at " + clock(s.NextRefresh), idle
}

func describeHalt(v *Stored) string {
	s := &v.State
	var text string
	switch s.Halt {
	case view.HaltPaused:
		text = "is paused until SYSTEM START VIEW"
	case view.HaltStopped:
		text = "is stopped until SYSTEM START VIEW"
	case view.HaltOnce:
		text = "has succeeded once, as its settings ask, and is stopped until SYSTEM START VIEW"
	case view.HaltOnError:
		text = "is stopped by suspend_on_error until SYSTEM START VIEW"
	case view.HaltUnknown:
		text = "is stopped until SYSTEM START VIEW, so that somebody can check what it did"
	case view.HaltAttached:
		return "was attached, and goes on once its table has rows and no detached parts. If no rows are to come, run SYSTEM START VIEW"
	case view.HaltAtStartup:
		text = "is stopped by --start-stopped until SYSTEM START VIEW"
	default:
		if err := v.Definition.Refresh.Validate(); err != nil {
			return "cannot be scheduled: " + oneLine(err.Error())
		}
		return "cannot be scheduled: the leader does not know its timezone"
	}
	if s.Rebuild != nil {
		text += ", with a rebuild to publish"
	}
	if len(s.Backfills) > 0 {
		text += fmt.Sprintf(", with a backfill %.0f%% done", 100*s.Backfills[0].Progress())
	}
	if s.Halt == view.HaltUnknown && s.Failing { // all of it, since it ends in what to do
		return text + ": " + strings.Join(strings.Fields(s.Exception), " ")
	}
	if s.Failing {
		text += ", and " + lastFailure(s)
	}
	return text
}

func describeFailure(s *view.State) string {
	cause := oneLine(s.Exception)
	switch {
	case s.Attempt != nil && !s.Attempt.Backfill:
		return "is trying again after a failure: " + cause
	case s.Status == view.Queued:
		return "is queued after a failure: " + cause
	case s.NextRefresh.IsZero() || s.Exception == cancelled:
		return lastFailure(s)
	case s.Open != nil:
		return fmt.Sprintf("failed and makes attempt %d at %s: %s", s.Open.Failures+1, clock(s.NextRefresh), cause)
	}
	return fmt.Sprintf("failed and refreshes next at %s: %s", clock(s.NextRefresh), cause)
}

func lastFailure(s *view.State) string {
	if s.Exception == cancelled {
		return "had its last refresh cancelled"
	}
	return "failed in its last refresh: " + oneLine(s.Exception)
}

func describeRebuild(s *view.State) (string, weight) {
	r := s.Rebuild
	text := "is rebuilding"
	switch {
	case r.Keeps:
		text = "is moving its rows to a table of the new shape"
	case !r.Done.To.IsZero():
		text += fmt.Sprintf(", %.0f%% done: it has reached %s", 100*r.Progress(), clock(r.Done.To))
	}
	cause := strings.Join(strings.Fields(s.Exception), " ") // all of it, since it may end in what to do
	switch {
	case r.IsAwake() && s.Failing:
		return text + ", after a failure: " + cause, grave
	case r.IsAwake():
		return text, passing
	case s.Failing:
		return "keeps its old rows, since its rebuild has failed: " + cause, grave
	case s.Withheld != "":
		return "keeps its old rows, since " + s.Withheld, passing
	}
	return "rebuilds at its next slot or request, and keeps its old rows until then", passing
}

func describeQueue(v *Stored) string {
	text := "is queued for a place under --max-concurrency"
	if name := v.Definition.Refresh.Settings.GroupName(); name != "" {
		text = "is queued for a place in concurrency group " + chsql.Literal(name) + " and under --max-concurrency"
	}
	if len(v.State.Backfills) > 0 {
		text += ", and " + describeBackfill(&v.State)
	}
	return text
}

func describeBackfill(s *view.State) string {
	b := s.Backfills[0]
	text := fmt.Sprintf("is backfilling from %s to %s, %.0f%% done", clock(b.From), clock(b.To), 100*b.Progress())
	if more := len(s.Backfills) - 1; more > 0 {
		text += fmt.Sprintf(", with %d more to follow", more)
	}
	if b.Failures > 0 && s.Exception != "" {
		text += ", and retries after a failure: " + oneLine(s.Exception)
	}
	return text
}

func clock(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" }

func oneLine(text string) string {
	// The precision cuts at a whole character.
	short := fmt.Sprintf("%.*s", maxErrorRunes, text)
	if len(short) < len(text) {
		short += "..."
	}
	return strings.Join(strings.Fields(short), " ")
}

func sentence(text string) string {
	if strings.HasSuffix(text, ".") {
		return text
	}
	return text + "."
}
