package view

import "time"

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
// stored, and is enough to go on after a restart.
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
}
