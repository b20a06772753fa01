package view

import "time"

// Tally sums up the active parts of a table.
type Tally struct {
	Rows  int64 `json:"rows,omitempty"`
	Block int64 `json:"block,omitempty"` // the highest number
}

// Mark is what an attempt left in its table. The server does not sync new parts to disk, so
// after a restart the table is compared with it.
type Mark struct {
	// Boot names the server's run.
	Boot string    `json:"boot"`
	At   time.Time `json:"at"`
	Slot time.Time `json:"slot,omitzero"`
	// After has exactly the rows, and at least the block number, that the table had then.
	Before Tally `json:"before,omitzero"`
	After  Tally `json:"after,omitzero"`
	Range  Range `json:"range,omitzero"`
	Staged int64 `json:"staged,omitempty"` // the rows of the result
	// Part is the partition and the hash of one part that was moved in.
	Part string `json:"part,omitempty"`
}

// Mend is what a view must do because its table lacks rows that it has published.
type Mend struct {
	Cause string
	// Redo is a range to compute again. A view that replaces all rows computes all.
	Redo *Range
	// Rewind is the watermark to go back to. With a zero one the view starts over.
	Rewind *time.Time
	// Slot is one to append again.
	Slot time.Time
	// Sound counts the marks that still hold.
	Sound int
	// Rebuild is one to begin, or to begin again.
	Rebuild *Scope
	// Stop says that only a person can put the rest right, and Cause says how.
	Stop bool
}
