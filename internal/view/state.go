package view

import (
	"slices"
	"time"
)

// Status is the status column of system.view_refreshes.
type Status string

// The built-in's statuses, then ours.
const (
	Scheduled              Status = "Scheduled"
	Running                Status = "Running"
	Disabled               Status = "Disabled"
	WaitingForDependencies Status = "WaitingForDependencies"
	MissingDependencies    Status = "MissingDependencies"
	Queued                 Status = "Queued"
	Paused                 Status = "Paused"
)

// State is all that the scheduler knows of a view beside its definition. It is
// stored, and is enough to go on after a restart. What it points to is never
// changed in place, so a plain copy is a snapshot.
//
// After each step of the scheduler, as its tests check:
//
//   - With an Attempt, Status is Running, or Paused or Queued while that waits to publish.
//     Without one it is not Running, and Disabled if the view is Detached.
//   - Attempt.Serial is Serial, which only grows.
//   - A Scheduled view's NextRefresh lies ahead.
//   - Answered is at most Asked, and a view that is Requested has an Attempt, or is Queued or Detached.
//   - Each of Backfills has its Next within its range, and a Number up to LastBackfill.
type State struct {
	Status  Status   `json:"status"`
	Attempt *Attempt `json:"attempt,omitempty"` // the one under way

	NextRefresh         time.Time     `json:"next_refresh,omitzero"`
	LastRefresh         time.Time     `json:"last_refresh,omitzero"` // the start while running, then the end
	LastSuccess         time.Time     `json:"last_success,omitzero"` // the start of the last good attempt
	LastSuccessDuration time.Duration `json:"last_success_duration,omitempty"`

	Exception string    `json:"exception,omitempty"` // of the last attempt
	Retry     int64     `json:"retry,omitempty"`     // failed attempts of the current slot
	Watermark time.Time `json:"watermark,omitzero"`

	Halt     Halt `json:"halt,omitempty"`
	Detached bool `json:"detached,omitempty"`
	// Failing says that no refresh has ended well since one failed.
	Failing bool `json:"failing,omitempty"`
	// Withheld says why the last slot was skipped, if a guard was the cause.
	Withheld string `json:"withheld,omitempty"`
	// Remark says why the last success could not be skipped, if somebody can mend that.
	Remark string `json:"remark,omitempty"`
	// Parks says that PAUSE came during the attempt, which must wait to publish.
	Parks bool `json:"parks,omitempty"`
	// Missed says that a slot was skipped for being late, and no refresh has
	// ended well since.
	Missed bool `json:"missed,omitempty"`
	// Lagging says that complete_until kept the last refresh from most of its range.
	Lagging bool `json:"lagging,omitempty"`
	// Blocked says that a statement which changes the view keeps it from starting or publishing.
	Blocked bool `json:"blocked,omitempty"`

	// Served is the time from which the schedule counts: the last slot that was
	// dealt with for EVERY, otherwise the end of the last refresh.
	Served time.Time `json:"served,omitzero"`
	First  time.Time `json:"first,omitzero"` // the slot of a first refresh that is still owed
	Open   *Run      `json:"open,omitempty"` // the scheduled refresh that has begun
	Salt   uint64    `json:"salt,omitempty"` // fixes the shifts of RANDOMIZE FOR
	Serial uint64    `json:"serial,omitempty"`
	Ended  uint64    `json:"ended,omitempty"` // counts scheduled refreshes

	Requested time.Time `json:"requested,omitzero"` // the slot of a manual refresh yet to start
	Asked     uint64    `json:"asked,omitempty"`    // counts requests
	Answered  uint64    `json:"answered,omitempty"`

	// What dependents go by.
	Covered   time.Time `json:"covered,omitzero"`    // the latest slot for which the rows are current
	Confirmed Stamp     `json:"confirmed,omitempty"` // when a refresh last left the rows current
	Changed   Stamp     `json:"changed,omitempty"`   // when rows were last published
	Done      []Slots   `json:"done,omitempty"`      // for which a job has lately succeeded, oldest first

	// What the view knows of its parents.
	Seen      Stamp     `json:"seen,omitempty"`     // their runs up to here have been followed
	Triggered time.Time `json:"triggered,omitzero"` // when they let the coming refresh go
	// WaitsFor has bit i set if DEPENDS ON name i holds the view back. The last
	// bit stands for all names from there on.
	WaitsFor uint64 `json:"waits_for,omitempty"`

	Backfills    []Backfill    `json:"backfills,omitempty"` // those not finished, oldest first
	LastBackfill uint64        `json:"last_backfill,omitempty"`
	Lost         *LostBackfill `json:"lost_backfill,omitempty"`
	// Refill is a range whose rows the table has lost, until it has them again.
	Refill *Range `json:"refill,omitempty"`
	Stale  *Stale `json:"stale,omitempty"`

	Rebuild *Rebuild `json:"rebuild,omitempty"`
	// Careful says that the rows are from a backup, whose last range the sources may have lost since.
	Careful bool `json:"careful,omitempty"`

	Freshness
}

// Stale is a repair that the rows of a view without range_column do not have.
type Stale struct {
	Range       // that was repaired
	Since Stamp `json:"since"`
	// Tried says that the view has had a refresh for it.
	Tried bool `json:"tried,omitempty"`
}

// LacksRepair reports whether the view holds rows from before a backfill or a rollback further up.
func (s *State) LacksRepair() bool {
	return s.Stale != nil || s.Rebuild != nil && !s.Rebuild.From.IsZero() || slices.ContainsFunc(s.Backfills, func(b Backfill) bool { return b.Repair }) || s.Lost != nil && s.Lost.Repair
}

// Slots are those of a schedule from First to Last.
type Slots struct {
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
}

// Halt is why a view is off its schedule.
type Halt string

// HaltAtStartup lasts only as long as the process that set it.
const (
	HaltStopped   Halt = "stopped"
	HaltPaused    Halt = "paused"
	HaltAtStartup Halt = "start-stopped"
	HaltOnce      Halt = "once"
	HaltOnError   Halt = "suspend_on_error"
	HaltUnknown   Halt = "unknown-outcome"
	HaltAttached  Halt = "attached"
)

// Stamp orders events across views. Unlike the clock, it never goes back.
type Stamp uint64

// Retries is where a refresh or a backfill stands with its failed attempts.
type Retries struct {
	Failures int64     `json:"failures,omitempty"`
	RetryAt  time.Time `json:"retry_at,omitzero"`
	Endless  bool      `json:"endless,omitempty"`
}

// Run is a scheduled refresh between its first attempt and its end.
type Run struct {
	Slot time.Time `json:"slot"`
	Seen Stamp     `json:"seen,omitempty"`
	// Stepping says that max_step has left the watermark short of the slot.
	Stepping bool `json:"stepping,omitempty"`
	// Requested says that the steps go on from a manual refresh.
	Requested bool `json:"requested,omitempty"`
	Retries
}

// Backfill is a range that is being computed again. [From, Next) is done.
type Backfill struct {
	Number uint64 `json:"number"`
	Range
	Next   time.Time `json:"next"`
	Queued time.Time `json:"queued"`
	// Carried is set if a parent, by recomputing the range, asked for it.
	Carried Stamp `json:"carried,omitempty"`
	// Repair says that it was carried from a backfill or a rollback, and not from a refresh.
	Repair bool `json:"repair,omitempty"`
	// Careful says that no DEPENDS ON has asked for it, and the sources may no longer have the range.
	Careful bool `json:"careful,omitempty"`
	// Exempt says that it was asked of a halted view, and so runs anyway.
	Exempt bool `json:"exempt,omitempty"`
	Retries
}

// Progress is the share of the range that is done, from 0 to 1.
func (b Backfill) Progress() float64 {
	return float64(b.Next.Unix()-b.From.Unix()) / float64(max(1, b.To.Unix()-b.From.Unix()))
}

// LostBackfill is the last backfill that failed for good or was cancelled.
type LostBackfill struct {
	Number uint64 `json:"number"`
	Range         // what was left to do
	Cause  string `json:"cause"`
	Repair bool   `json:"repair,omitempty"`
}
