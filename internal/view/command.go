package view

import "time"

// Command is what an instance asks of the leader, once rights are checked. At
// most one field is set beside Audit; with none, it asks only that all be stored.
type Command struct {
	Control  *ControlCommand  `json:"control,omitempty"`
	Backfill *BackfillCommand `json:"backfill,omitempty"`
	Begin    *Change          `json:"begin,omitempty"`
	Settle   *Settlement      `json:"settle,omitempty"`
	// Apply is Begin and Settle at once, for a change that needs no DDL.
	Apply *Change `json:"apply,omitempty"`

	// Audit is logged if the command succeeds. A command that has nothing else is
	// not waited for.
	Audit *Audit `json:"audit,omitempty"`
}

// Audit is a statement as system.view_control_log shows it.
type Audit struct {
	At     time.Time `json:"at"`
	User   string    `json:"user"`
	Action string    `json:"action"`
	Views  []Name    `json:"views"`
}

// ControlCommand is a SYSTEM statement.
type ControlCommand struct {
	Verb  Verb `json:"verb"`
	Views []ID `json:"views"`
}

// BackfillCommand is chrefresh_backfill.
type BackfillCommand struct {
	View  ID    `json:"view"`
	Range Range `json:"range"`
}
