package attempt

import (
	"errors"

	"github.com/chrefresh/chrefresh/internal/view"
)

// Again ends an attempt that has certainly published nothing, and may simply run again.
type Again struct{ Cause error }

func (e Again) Error() string { return e.Cause.Error() }
func (e Again) Unwrap() error { return e.Cause }

// RunAgain makes an Again.
func RunAgain(why string) error { return Again{errors.New(why)} }

// Unfinished is a refusal after which a part may be published, and must not stay so.
// Recovery goes on until it is not.
type Unfinished struct {
	Cause error
	// Remedy, if there is one, lets recovery give up in the end. It says how the rest gets published.
	Remedy string
	// Harmless says that the next attempt does that, so the view need not stop.
	Harmless bool
}

func (e Unfinished) Error() string { return e.Cause.Error() }
func (e Unfinished) Unwrap() error { return e.Cause }

// Unknown says that nothing tells what was published, and what a user can do. It stops the view.
type Unknown string

func (e Unknown) Error() string { return string(e) }

// Mend ends an attempt that has published nothing, since its table lacks earlier rows.
type Mend view.Mend

func (e Mend) Error() string { return e.Cause }
