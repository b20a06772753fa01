package view

import (
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// Range is the half-open stretch of time that an incremental refresh covers.
type Range struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// Attempt is one try of a refresh.
type Attempt struct {
	Serial  uint64    `json:"serial"` // grows with every attempt of the view
	Number  int64     `json:"number"` // 1, or more on a retry
	Slot    time.Time `json:"slot"`   // what refresh_time() gives
	Started time.Time `json:"started"`
	Range   Range     `json:"range,omitzero"`
	// Forced marks work that skip_if_unchanged must not skip: a first or manual
	// refresh, a backfill, or a range that passes the watermark.
	Forced   bool `json:"forced,omitempty"`
	Backfill bool `json:"backfill,omitempty"`
	// Rebuild is the number of the one of which this is a step.
	Rebuild Stamp `json:"rebuild,omitempty"`
	// Careful is that of the State, or of the Backfill.
	Careful bool    `json:"careful,omitempty"`
	Trigger Trigger `json:"trigger,omitempty"`

	// The rest is the scheduler's own.

	// Partial says that max_step cut the range short, so another step follows.
	Partial bool `json:"partial,omitempty"`
	// Request numbers the SYSTEM REFRESH, and Part the Backfill, that is served.
	Request uint64 `json:"request,omitempty"`
	Part    uint64 `json:"part,omitempty"`
	// Unasked says that no user has made the request, which is for State.Stale or for a source's change.
	Unasked bool   `json:"unasked,omitempty"`
	Seen    Stamp  `json:"seen,omitempty"` // the latest stamp at the start
	Ending  Ending `json:"ending,omitempty"`
}

// Trigger is what has started an attempt.
type Trigger string

// The triggers, as the log shows them.
const (
	BySchedule Trigger = "Schedule"
	ByRequest  Trigger = "Request"
	ByParent   Trigger = "Parent"
	BySource   Trigger = "Source"
	ByBackfill Trigger = "Backfill"
	ByRebuild  Trigger = "Rebuild"
)

// Ending is why an attempt was told to end.
type Ending string

// The reasons to end an attempt.
const (
	TimedOut   Ending = "timeout"
	Outdated   Ending = "outdated" // its refresh runs again
	Superseded Ending = "superseded"
	ByStop     Ending = "stop"
	ByCancel   Ending = "cancel"
	Disowned   Ending = "disowned" // the view was replaced or dropped
)

// Outcome is how an attempt or a slot ended.
type Outcome string

// Interrupted means that the scheduler's own process ended or lost the lead
// before anything was published. The log shows it as Cancelled.
const (
	Success     Outcome = "Success"
	Failed      Outcome = "Failed"
	Cancelled   Outcome = "Cancelled"
	Skipped     Outcome = "Skipped"
	Interrupted Outcome = "Interrupted"
)

// Progress counts an attempt's work so far.
type Progress struct {
	ReadRows     uint64 `json:"read_rows,omitempty"`
	ReadBytes    uint64 `json:"read_bytes,omitempty"`
	TotalRows    uint64 `json:"total_rows,omitempty"`
	WrittenRows  uint64 `json:"written_rows,omitempty"`
	WrittenBytes uint64 `json:"written_bytes,omitempty"`
}

// Result is what became of an attempt.
type Result struct {
	Outcome   Outcome
	Reason    string // why it was skipped or cancelled
	Exception string
	Range     Range // what was covered: complete_until can make it less than planned
	Progress  Progress
	QueryID   string
	Host      string
	// Withheld marks a skip by run_if, which proves nothing about the rows.
	Withheld bool
	// Unknown is for a failure after which rows may have been published, or a job's statement run.
	Unknown bool
	Rebuilt Rebuilt
	// Partial says that only some keys were computed. Note is a reason that is for the log alone.
	Partial bool
	Note    string
	// TableRows are those that the view's table has after a success, where it keeps rows as they are.
	TableRows int64
}

// LogEntry is a row of system.view_refresh_log.
type LogEntry struct {
	View                    ID
	Name                    chsql.Name
	Slot, Started, Finished time.Time
	Attempt                 int64 // 0 for a slot that was skipped without one
	Trigger                 Trigger
	Mode                    string
	// Lag is how long the oldest change that a success has published had been known by then.
	Lag time.Duration
	Result
}

// Fact is a row of chrefresh_explain.
type Fact struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}
