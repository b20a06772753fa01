// Package message owns what instances ask of the leader. Commands travel through the
// store, and a change is kept there until it has ended.
package message

import (
	"errors"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
)

// Command is what an instance asks of the leader, once rights are checked. At
// most one field is set beside Audit; with none, it asks only that what is pending be written.
type Command struct {
	Control  *Control  `json:"control,omitempty"`
	Backfill *Backfill `json:"backfill,omitempty"`
	Begin    *Change   `json:"begin,omitempty"`
	End      *End      `json:"end,omitempty"`
	// Apply is Begin and End at once, for a change that needs no DDL.
	Apply *Change `json:"apply,omitempty"`

	// Audit is logged if the command succeeds. A command that has nothing else is
	// not waited for.
	Audit *Audit `json:"audit,omitempty"`
}

// Answer is the leader's reply to a command.
type Answer struct {
	Failure  *chsql.Error `json:"error,omitempty"`
	Conflict bool         `json:"conflict,omitempty"`
}

// NewAnswer keeps an error's type for Err.
func NewAnswer(err error) *Answer {
	return &Answer{Failure: chsql.AsError(err), Conflict: errors.Is(err, Conflict{})}
}

// Err is nil if the command was carried out.
func (a *Answer) Err() error {
	if a.Conflict {
		return Conflict{}
	} else if a.Failure != nil {
		return a.Failure
	}
	return nil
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
