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
	Rebuild  *Rebuild  `json:"rebuild,omitempty"`
	Cascade  *Cascade  `json:"cascade,omitempty"`
	Explain  view.ID   `json:"explain,omitempty"`
	Begin    *Change   `json:"begin,omitempty"`
	End      *End      `json:"end,omitempty"`
	// Apply is Begin and End at once, for a change that needs no DDL.
	Apply *Change `json:"apply,omitempty"`

	// Audit is logged if the command succeeds.
	Audit *Audit `json:"audit,omitempty"`
}

// Answer is the leader's reply to a command.
type Answer struct {
	Failure  *chsql.Error `json:"error,omitempty"`
	Conflict bool         `json:"conflict,omitempty"`
	Facts    []view.Fact  `json:"facts,omitempty"`
}

// NewAnswer keeps an error's type for Err.
func NewAnswer(facts []view.Fact, err error) *Answer {
	return &Answer{Failure: chsql.AsError(err), Conflict: errors.Is(err, Conflict{}), Facts: facts}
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
	At      time.Time `json:"at"`
	User    string    `json:"user"`
	Action  string    `json:"action"`
	Details string    `json:"details,omitempty"`
	Views   []Subject `json:"views"`
}

// Subject is a view under the name that it had.
type Subject struct {
	ID   view.ID    `json:"id"`
	Name chsql.Name `json:"name"`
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

// Rebuild is chrefresh_rebuild.
type Rebuild struct {
	View    view.ID `json:"view"`
	Discard bool    `json:"discard,omitempty"`
}

// Cascade is chrefresh_refresh. Each view comes after those that it must follow.
type Cascade struct {
	Views []view.ID `json:"views"`
}
