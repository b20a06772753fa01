package dashboard

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/proxy/control/board"
	"github.com/chrefresh/chrefresh/scheduler"
)

// overdueAfter is how long past its time a view may stand before it is late
// without a reason of its own, as when no instance leads.
const overdueAfter = time.Minute

// asAsked ends a reason that is no cause for concern.
const asAsked = "skipped its last slot because run_if gave 0."

// state sums a row up. It is also its CSS class, and its name in an address.
type state string

const (
	failing  state = "failing"
	late     state = "late"
	stopped  state = "stopped"
	neverRun state = "never-run"
	running  state = "running"
	fresh    state = "fresh"
	unknown  state = "unknown" // a parent that is missing, or hidden from the user
)

// states lists those of rows, the most urgent first.
func states() []state { return []state{failing, late, stopped, neverRun, running, fresh} }

// Words is the state in a sentence.
func (s state) Words() string { return strings.ReplaceAll(string(s), "-", " ") }

// row is a view as the pages show it.
type row struct {
	*board.View // nil for an unknown one
	Name        chsql.Name
	State       state
	Reason      string
	Group, Mode string
	// Behind is the age of the oldest change that it lacks, and Target its target_lag.
	Behind, Target time.Duration
}

// newRows gives the most urgent first.
func newRows(views []board.View, now time.Time) []row {
	rows := make([]row, len(views))
	for i := range views {
		v := &views[i]
		settings := &v.Definition.Refresh.Settings
		rows[i] = row{View: v, Name: v.Definition.Name, Group: settings.GroupName(), Mode: modeOf(v), Target: settings.TargetLag}
		if since := v.State.BehindSince(); !since.IsZero() {
			rows[i].Behind = max(0, now.Sub(since))
		}
		rows[i].State, rows[i].Reason = judge(v, now)
	}
	order := states()
	slices.SortFunc(rows, func(a, b row) int {
		return cmp.Or(slices.Index(order, a.State)-slices.Index(order, b.State), a.Name.Compare(b.Name))
	})
	return rows
}

const automatic = "automatic"

func modeOf(v *board.View) string {
	switch {
	case v.BuiltIn:
		return "built-in"
	case v.Definition.IsAutomatic(view.Full) || v.Storage.Ledger != nil: // as by --refresh-mode
		return automatic
	}
	return strings.ToLower(v.Definition.Mode().String())
}

// judge also gives a reason where the view has none, as the built-in's never do.
func judge(v *board.View, now time.Time) (state, string) {
	s := &v.State
	cancelled, unfilled := s.Exception == "cancelled", s.LastSuccess.IsZero()
	switch {
	case s.Failing || s.Exception != "" && !cancelled:
		return failing, cmp.Or(v.Reason, s.Exception)
	case isHalted(s):
		return stopped, v.Reason
	case v.BuiltIn && cancelled && unfilled: // whose cancel hides the failures before it
		return failing, "The view has never succeeded, and its last attempt was cancelled."
	case v.BuiltIn && cancelled:
		return late, "The view's last attempt was cancelled."
	case v.Reason != "" && !strings.HasSuffix(v.Reason, asAsked) && !strings.HasSuffix(v.Reason, scheduler.OutrunReason) || s.Status == view.MissingDependencies:
		return late, v.Reason
	case isRunning(s):
		return running, v.Reason
	case !s.NextRefresh.IsZero() && now.Sub(s.NextRefresh) > overdueAfter:
		return late, "The view was due at " + clock(s.NextRefresh) + ", and has not started."
	case unfilled:
		return neverRun, v.Reason
	}
	return fresh, v.Reason
}

func isHalted(s *view.State) bool { return s.Status == view.Disabled || s.Status == view.Paused }

// isRunning includes the built-in's RunningOnAnotherReplica.
func isRunning(s *view.State) bool { return strings.HasPrefix(string(s.Status), string(view.Running)) }

// Facts is the view's state, whose field the row's own hides.
func (r row) Facts() *view.State { return &r.View.State }

// Running reports whether an attempt is under way.
func (r row) Running() bool { return isRunning(r.Facts()) }

// Next is when the view runs next, if it is to.
func (r row) Next() time.Time {
	if isHalted(r.Facts()) {
		return time.Time{}
	}
	return r.Facts().NextRefresh
}
