package scheduler

import "github.com/chrefresh/chrefresh/internal/view"

// ActionKind says what the core wants done.
type ActionKind int

const (
	// Start begins the attempt in the view's State.Attempt.
	Start ActionKind = iota + 1
	// Publish lets a staged attempt make its rows visible. From then on the
	// attempt cannot be aborted.
	Publish
	// Abort ends the attempt without publishing.
	Abort
	// Save says that the view's state has changed.
	Save
	// Log adds Entry to the refresh log.
	Log
)

// Action is one thing to do about one view.
type Action struct {
	Kind  ActionKind
	View  view.ID
	Entry *view.LogEntry
}
