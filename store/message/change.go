package message

import (
	"slices"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
)

// Change is a statement that changes views. It is stored before its DDL runs,
// and until it has ended no other change touches its names and none of its
// views publishes. To end it, the leader looks at the server's tables to see what
// the DDL did, which works the same after a crash.
type Change struct {
	ID       string `json:"id"` // also starts the query ids of its DDL
	Instance string `json:"instance"`
	// Epoch is the leader's term in which the change was prepared. The next
	// leader may have swept away the hidden objects made for it.
	Epoch uint64 `json:"epoch"`
	// Server runs the DDL, where there are several.
	Server string `json:"server,omitempty"`
	// Anywhere says that the others show its effect too, should that one go down.
	Anywhere bool `json:"anywhere,omitempty"`
	// Logged are the Replicated databases through whose logs they do.
	Logged []string `json:"logged,omitempty"`

	Names     []chsql.Name `json:"names,omitempty"`
	Databases []string     `json:"databases,omitempty"`
	// Interrupt aborts the attempts of its views at once, since the DDL may
	// wait for them.
	Interrupt bool `json:"interrupt,omitempty"`

	// Seen, if the DDL was worded for the views that had the Names, holds the
	// one that had each.
	Seen []view.Basis `json:"seen,omitempty"`

	// What the statement does; one is set.
	Define   *Redefinition `json:"define,omitempty"`
	Verb     string        `json:"verb,omitempty"`   // DROP, RENAME, EXCHANGE, DETACH, ATTACH, REPLACE, or BACKUP, which only holds the views
	Forget   []view.ID     `json:"forget,omitempty"` // views that have lost their tables
	Rollback *Rollback     `json:"rollback,omitempty"`
	Resume   *Resume       `json:"resume,omitempty"`

	// Held is filled by the leader: the views concerned, as it found them.
	Held []Held `json:"held,omitempty"`
}

// Redefinition is a new view, or the next revision of one.
type Redefinition struct {
	Definition *view.Definition `json:"definition"`
	Basis      view.Basis       `json:"basis,omitzero"` // the view that had the name, if any
	// NewUUID is the uuid that the DDL gives to the table at the view's name.
	NewUUID string `json:"new_uuid,omitempty"`
	Bound   string `json:"bound,omitempty"` // Storage.Bound, for a new or reset view
	// Spare is where the DDL makes that table, and then leaves the old one, until it drops it.
	Spare chsql.Name `json:"spare,omitzero"`
	// Pending is a template that must not have been published meanwhile.
	Pending string `json:"pending,omitempty"`
	Empty   bool   `json:"empty,omitempty"`
	Reset   bool   `json:"reset,omitempty"`
	Stopped bool   `json:"stopped,omitempty"`
	Outdate bool   `json:"outdate,omitempty"`
	// Refresh asks for one, unless the view is halted.
	Refresh bool `json:"refresh,omitempty"`
	// Rebuild, Reverts and AwaitsRows are those of scheduler.Define.
	Rebuild    *view.Scope `json:"rebuild,omitempty"`
	Reverts    bool        `json:"reverts,omitempty"`
	AwaitsRows bool        `json:"awaits_rows,omitempty"`
	Resume     *Resume     `json:"resume,omitempty"`
}

// Resume says that a view is complete up to a time.
type Resume struct {
	View      view.ID   `json:"view"`
	Watermark time.Time `json:"watermark"`
	// Empty says that its table has no rows, which is then no reason to start over.
	Empty bool `json:"empty,omitempty"`
	// Restored says that its rows are from a backup.
	Restored bool `json:"restored,omitempty"`
}

// Rollback is chrefresh_rollback.
type Rollback struct {
	View    view.ID      `json:"view"`
	Version view.Version `json:"version"`
}

// Held is a view that a change concerns.
type Held struct {
	View view.ID `json:"view"`
	// Own and To are the uuids of the view's own table and of the table with
	// its TO name, or "" where there is none.
	Own string `json:"own,omitempty"`
	To  string `json:"to,omitempty"`
}

// End says that a change's DDL is over.
type End struct {
	Change    string `json:"change"`
	Succeeded bool   `json:"succeeded"`
}

// Covers reports whether the change has the name, or its whole database.
func (c *Change) Covers(n chsql.Name) bool {
	return !n.IsZero() && (slices.Contains(c.Names, n) || slices.Contains(c.Databases, n.Database))
}

// Overlaps reports whether two changes have a name in common.
func (c *Change) Overlaps(other *Change) bool {
	return slices.ContainsFunc(c.Names, other.Covers) || slices.ContainsFunc(other.Names, c.Covers) ||
		slices.ContainsFunc(c.Databases, func(d string) bool { return slices.Contains(other.Databases, d) })
}

// Conflict is the refusal of a change that was prepared from views that have
// changed since. Preparing it again is safe.
type Conflict struct{}

func (c Conflict) Error() string { return c.Unwrap().Error() }

// Unwrap is what a client gets.
func (Conflict) Unwrap() error {
	return chsql.Errorf(chsql.CannotAssignAlter, "The view was changed by another statement meanwhile. Try again")
}

// SharedTarget is the refusal of a second view that would replace a table's rows.
func SharedTarget(table chsql.Name) error {
	return chsql.Errorf(chsql.BadArguments, "Table %s is already the target of another refreshable view. Only views with APPEND can share a table", table)
}
