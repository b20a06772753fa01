package view

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// Saved is what brings a view back once its table is: from a backup, or by UNDROP.
type Saved struct {
	Definition *Definition `json:"definition"`
	// Watermark is the time up to which it was complete, or zero. A view that is not incremental has its last slot here.
	Watermark time.Time `json:"watermark,omitzero"`
	Stopped   bool      `json:"stopped,omitempty"`
	// Reshapes says that its table did not have the definition's shape yet.
	Reshapes bool `json:"reshapes,omitempty"`
	// Owed is the rebuild that it had yet to publish.
	Owed *Scope `json:"owed,omitempty"`
	// Rows are those of its target, if a backup has that too.
	Rows *int64 `json:"rows,omitempty"`
}

// Saved leaves the watermark out while the rows are those of an earlier definition.
func (r Record) Saved() Saved {
	d, s := r.Definition, r.State
	saved := Saved{Definition: d, Stopped: s.Detached || s.Halt != "" && s.Halt != HaltAtStartup, Reshapes: r.PendingTemplate() != ""}
	switch {
	case s.Rebuild != nil && !s.Rebuild.Keeps && s.Rebuild.Of != "":
		saved.Owed = &s.Rebuild.Scope
	case d.Body.Incremental:
		saved.Watermark = s.Watermark
	case !d.IsJob() && s.Confirmed != 0 && !saved.Reshapes:
		saved.Watermark = later(s.Served, s.Covered).Truncate(time.Second)
	}
	return saved
}

// CardPrefix begins the name of each card.
const CardPrefix = "chrefresh_restore_"

// Card names the plain view in which a backup holds a view's Saved, beside its table.
func Card(name chsql.Name) chsql.Name {
	return chsql.Name{Database: name.Database, Table: fmt.Sprintf("%s%.8x", CardPrefix, sha256.Sum256([]byte(name.Table)))}
}

// Stray is a table that was a view's, and has come back without chrefresh; or a job whose card has.
type Stray struct {
	Name chsql.Name `json:"name"`
}

// Advice tells the operator what to do.
func (s Stray) Advice() string {
	name := chsql.Literal(s.Name.String())
	return fmt.Sprintf("%s was restored without chrefresh, and is not refreshed. Run SELECT chrefresh_restore(%s) to bring it back, or SELECT chrefresh_forget(%[2]s) to keep the table as it is.", s.Name, name)
}
