package scheduler

import (
	"cmp"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
)

// Ticket is the work that a SYSTEM WAIT VIEW waits for: what was running, queued
// or asked for when it came. Later work does not prolong the wait.
type Ticket struct {
	serial          uint64 // of the attempt that was under way, or 0
	request         uint64 // the last one not answered, or 0
	scheduled       bool
	ended           uint64
	failures        int64
	rebuilds        bool
	rebuildFailures int64
	backfills       map[uint64]int64 // the failures of each
}

// Awaited is the ticket for a wait that begins in state s.
func Awaited(s view.State) Ticket {
	t := Ticket{ended: s.Ended}
	t.scheduled = busy(&s) && (s.Open != nil || !s.First.IsZero() || s.Attempt == nil)
	if t.rebuilds = s.Rebuild.IsAwake() && (s.Halt == "" || s.Rebuild.Exempt || t.scheduled || s.Attempt != nil); t.rebuilds {
		t.rebuildFailures = s.Rebuild.Failures
	}
	if s.Attempt != nil {
		t.serial = s.Attempt.Serial
	}
	if s.Asked > s.Answered {
		t.request = s.Asked
	}
	if s.Open != nil {
		t.failures = s.Open.Failures
	}
	for _, b := range s.Backfills {
		if !suspended(&s, b) {
			if t.backfills == nil {
				t.backfills = map[uint64]int64{}
			}
			t.backfills[b.Number] = b.Failures
		}
	}
	return t
}

// Done reports whether the wait is over in state s, and with what error. It goes
// by counters, so states may be missed in between.
//
// Retries are waited for, except endless ones: there the first attempt that
// fails ends the wait.
func (t Ticket) Done(v Stored, lookup func(chsql.Name) (Stored, bool)) (done bool, err error) {
	s := v.State
	failed := func(cause string) (bool, error) {
		return true, chsql.Errorf(chsql.RefreshFailed, "Refresh failed: %s", cause)
	}
	if s.Detached {
		return failed("the view was detached")
	}
	if s.Attempt != nil && s.Attempt.Serial == t.serial || s.Answered < t.request {
		return false, nil
	}
	if r := s.Rebuild; r != nil && (t.rebuilds || t.request != 0 || t.scheduled) {
		if r.IsAwake() && moves(v, lookup, map[chsql.Name]bool{}) && !hopeless(r.Retries, t.rebuildFailures) {
			return false, nil
		}
		return failed(cmp.Or(s.Exception, "the rebuild is not published, since "+cmp.Or(s.Withheld, "the view is stopped or paused, or waits for a parent")))
	}
	steps := t.request != 0 && s.Open != nil && s.Open.Requested
	if (steps || t.scheduled && s.Ended == t.ended) && busy(&s) && (s.Open == nil || !hopeless(s.Open.Retries, t.failures)) {
		return false, nil
	}
	cause := s.Exception
	for _, b := range s.Backfills {
		failures, awaited := t.backfills[b.Number]
		switch {
		case !awaited:
		case suspended(&s, b):
			cause = "the backfill is suspended: the view is stopped or paused, or waits for a parent"
		case !hopeless(b.Retries, failures):
			return false, nil
		case cause == "":
			cause = "the backfill keeps failing"
		}
	}
	if s.Lost != nil {
		if _, awaited := t.backfills[s.Lost.Number]; awaited {
			cause = s.Lost.Cause
		}
	}
	if cause != "" {
		return failed(cause)
	}
	return true, nil
}

// busy reports whether a view has work that needs nothing but time and a place.
func busy(s *view.State) bool {
	return s.Attempt != nil || s.Status == view.Queued || s.Status == view.Scheduled && s.Open != nil || s.Busy && !s.Awaits.IsZero()
}

// moves is busy for a view with a rebuild or a first refresh, which may wait for parents that move.
func moves(v Stored, lookup func(chsql.Name) (Stored, bool), known map[chsql.Name]bool) bool {
	s := &v.State
	switch awake := s.Rebuild.IsAwake(); {
	case busy(s):
		return true
	case s.Halt != "" && (!awake || !s.Rebuild.Exempt) || !awake && s.First.IsZero():
		return false
	}
	for i, name := range v.Definition.Refresh.DependsOn {
		if s.WaitsFor&parentBit(i) == 0 {
			continue
		}
		if _, seen := known[name]; !seen {
			known[name] = false // on a cycle
			parent, ok := lookup(name)
			known[name] = ok && moves(parent, lookup, known)
		}
		if !known[name] {
			return false
		}
	}
	return true
}

func suspended(s *view.State, b view.Backfill) bool {
	return s.Halt != "" && !b.Exempt || s.Rebuild != nil || !repairs(b) && waitsForParents(s)
}

// hopeless reports whether an endless retry has failed since the wait began.
func hopeless(r view.Retries, before int64) bool { return r.Endless && r.Failures != before }
