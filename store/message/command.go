// Package message owns what instances ask of the leader. Commands travel through the
// store, and a change is kept there until it has ended.
package message

import (
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
)

// Command is what an instance asks of the leader, once rights are checked. At
// most one field is set beside Audit; with none, it asks only that all be stored.
type Command struct {
	Control  *Control  `json:"control,omitempty"`
	Backfill *Backfill `json:"backfill,omitempty"`
	Begin    *Change   `json:"begin,omitempty"`
	End      *End      `json:"settle,omitempty"`
	// Apply is Begin and Settle at once, for a change that needs no DDL.
	Apply *Change `json:"apply,omitempty"`

	// Audit is logged if the command succeeds. A command that has nothing else is
	// not waited for.
	Audit *Audit `json:"audit,omitempty"`
}

// Audit is a statement as system.view_control_log shows it.
type Audit struct {
	At     time.Time    `json:"at"`
	User   string       `json:"user"`
	Action string       `json:"action"`
	Views  []chsql.Name `json:"views"`
}

// Control is a SYSTEM statement.
type Control struct {
	Verb  view.Verb `json:"verb"`
	Views []view.ID `json:"views"`
}

// Backfill is chrefresh_backfill.
type Backfill struct {
	View  view.ID    `json:"view"`
	Range view.Range `json:"range"`
}
