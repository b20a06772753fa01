package view

import (
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// Reads is what a view's query reads, as the server has it now.
type Reads struct {
	// Tables are all that it names, and all behind those that are views.
	Tables []chsql.Name `json:"tables,omitempty"`
	// Blind says that it also reads something whose changes cannot be seen.
	Blind bool `json:"blind,omitempty"`
	// Single says that all its rows come from one table.
	Single bool `json:"single,omitempty"`
}

// Sum stands for a table at one time. Kind changes with what the name means, and Rows with what it holds.
type Sum struct {
	Kind uint32 `json:"kind"`
	Rows uint64 `json:"rows"`
}

// Freshness is the part of a State that follows from what the view reads.
type Freshness struct {
	Reads      Reads        `json:"reads,omitzero"`
	ReadsViews []chsql.Name `json:"reads_views,omitempty"` // those that write Reads.Tables
	// Read is the latest stamp at the start of the last refresh that ended well.
	Read Stamp `json:"read,omitempty"`

	// Dirty is when the oldest change of a source was seen that no attempt has read, and Taken the same of
	// those that the running one reads. A change that came through a parent has the time at which the parent saw it.
	Dirty time.Time `json:"dirty,omitzero"`
	Taken time.Time `json:"taken,omitzero"`
	// Behind is the earliest of those, and of the parents' Behind.
	Behind time.Time `json:"behind,omitzero"`
	// Takes is how long a refresh is expected to. Late says that the last change missed target_lag.
	Takes time.Duration `json:"takes,omitempty"`
	Late  bool          `json:"late,omitempty"`
	// Rest holds the next refresh for a change back, after one that did not end well.
	Rest Retries `json:"rest,omitzero"`

	// Busy says that a refresh is running or due, and needs nothing but time. Runs counts those that have ended.
	Busy bool   `json:"busy,omitempty"`
	Runs uint64 `json:"runs,omitempty"`
	// Awaits is the view for which a due refresh waits without DEPENDS ON. Yields says that it is one further down.
	Awaits chsql.Name `json:"awaits,omitzero"`
	Yields bool       `json:"yields,omitempty"`
	Wait   *ReadWait  `json:"wait,omitempty"`
	// Passed are the refreshes for which the last wait was too short.
	Passed []Turn `json:"passed,omitempty"`
	// Round is when the view began to bring its parents to one age.
	Round Stamp `json:"round,omitempty"`

	// Cascade is a chrefresh_refresh that has yet to reach the view, and Cascaded the request that the last one became.
	Cascade  *Cascade `json:"cascade,omitempty"`
	Cascaded uint64   `json:"cascaded,omitempty"`
}

// ReadWait is the wait of one refresh for the views that it reads.
type ReadWait struct {
	For   []Turn    `json:"for"`
	Since time.Time `json:"since"`
	Over  time.Time `json:"over,omitzero"`
}

// Turn is the refresh with which a view's Runs passes a number.
type Turn struct {
	View ID     `json:"view"`
	Runs uint64 `json:"runs"`
}

// Cascade has the views that must refresh first.
type Cascade struct {
	After []ID `json:"after,omitempty"`
}

// BehindSince is the column behind_since.
func (s *State) BehindSince() time.Time {
	if s.Reads.Blind {
		return time.Time{}
	}
	return s.Behind
}

// MissesLag reports whether a change is overdue, or on its way after the last one was.
func (s *State) MissesLag(d *Definition, now time.Time) bool {
	lag := d.Refresh.Settings.TargetLag
	return lag > 0 && !s.Behind.IsZero() && (s.Late || now.Sub(s.Behind) > lag)
}

// IsCascading reports whether a chrefresh_refresh has work left in the view.
func (s *State) IsCascading() bool {
	if s.Cascade != nil || s.Answered < s.Cascaded {
		return true
	}
	goesOn := s.Open != nil && s.Open.Requested || s.Rebuild.IsAwake() || len(s.Backfills) > 0 && s.Backfills[0].Carried != 0
	return s.Cascaded != 0 && goesOn && (s.Attempt != nil || s.Status == Queued)
}
