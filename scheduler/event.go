package scheduler

import (
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
)

// Event is something that happened. One about an unknown view, or about an
// attempt that is no longer under way, is ignored.
type Event interface{ event() }

type (
	// Tick says only that time has passed.
	Tick struct{}

	// Load is the first event: the views that were stored. An attempt that was
	// under way keeps its place until Finished says what became of it.
	Load struct {
		Views []Stored
		// Stopped keeps these views off their schedules until each is started, and
		// new ones too until a START leaves none waiting. It is not stored: a later
		// Load without it runs them again.
		Stopped bool
		// Held views begin as after Hold.
		Held []view.ID
	}

	// Define adds a view, or gives one a new definition or name.
	Define struct {
		Definition *view.Definition
		// Empty leaves out the first refresh of a new or reset view.
		Empty bool
		// Reset forgets the view's state, as CREATE OR REPLACE does.
		Reset bool
		// Outdate says that an attempt under way computes the wrong thing: it
		// is aborted, and its refresh runs again without counting as a failure.
		Outdate bool
		// Rebuild begins one, with Empty at the next slot. Reverts ends one, since the
		// definition is again that of the rows.
		Rebuild *view.Scope
		Reverts bool
		// AwaitsRows halts a new view whose table a backup tool is about to fill.
		AwaitsRows bool
		// Reads is nil if they stay as they are.
		Reads *view.Reads
	}

	// Resolve says what a view's query reads by now.
	Resolve struct {
		View  view.ID
		Reads view.Reads
	}

	// Changed says that a table which a view reads was seen to have changed.
	Changed struct {
		View  view.ID
		Table chsql.Name
	}

	// Cascade is chrefresh_refresh. Each view comes after those that it must follow.
	Cascade struct{ Views []view.ID }

	// Remove forgets a view, and aborts its attempt.
	Remove struct{ View view.ID }

	// Detach takes a view out of sight: it does not run, its attempt is
	// aborted, and dependents find it missing. Its state stays for Attach.
	Detach struct{ View view.ID }
	// Attach undoes Detach.
	Attach struct{ View view.ID }

	// Hold keeps a view from starting and from publishing while a statement
	// changes it. It is not stored.
	Hold struct{ View view.ID }
	// Release undoes Hold.
	Release struct{ View view.ID }

	// Control is a SYSTEM statement other than WAIT, for one or many views.
	Control struct {
		Verb  view.Verb
		Views []view.ID
	}

	// Backfill queues a range of a range_column view, or the past slots of a job, again.
	Backfill struct {
		View  view.ID
		Range view.Range
	}

	// Rebuild is chrefresh_rebuild.
	Rebuild struct {
		View    view.ID
		Discard bool
	}

	// Resume says that a view is complete up to a time. Without one, it undoes EMPTY.
	Resume struct {
		View      view.ID
		Watermark time.Time
		Careful   bool // see view.State
		Reshapes  bool // its rows have yet to move to a table of another shape
	}

	// Rewind says that a rollback has put back the result that had this watermark.
	Rewind struct {
		View      view.ID
		Watermark time.Time
		Range     view.Range // see view.Version
	}

	// Mend says that a view's table lacks rows that it has published.
	Mend struct {
		View view.ID
		view.Mend
	}

	// Reading says that an attempt has yet to read its sources, and so gets all changes that are known.
	Reading struct {
		View   view.ID
		Serial uint64
	}

	// Staged says that an attempt has its rows and waits for Publish.
	Staged struct {
		View   view.ID
		Serial uint64
	}

	// Finished ends an attempt. Each Start is answered by exactly one, also
	// after Abort and Remove; until then the attempt keeps its place.
	Finished struct {
		View   view.ID
		Serial uint64
		Result view.Result
	}
)

// Stored is a view as it comes from the store.
type Stored struct {
	Definition *view.Definition
	State      view.State
}

func (Tick) event()     {}
func (Load) event()     {}
func (Define) event()   {}
func (Remove) event()   {}
func (Resolve) event()  {}
func (Changed) event()  {}
func (Cascade) event()  {}
func (Reading) event()  {}
func (Detach) event()   {}
func (Attach) event()   {}
func (Hold) event()     {}
func (Release) event()  {}
func (Control) event()  {}
func (Backfill) event() {}
func (Rebuild) event()  {}
func (Resume) event()   {}
func (Rewind) event()   {}
func (Mend) event()     {}
func (Staged) event()   {}
func (Finished) event() {}
