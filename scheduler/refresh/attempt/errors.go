package attempt

import "errors"

// Again ends an attempt that has certainly published nothing, and may simply run again.
type Again struct{ Cause error }

func (e Again) Error() string { return e.Cause.Error() }
func (e Again) Unwrap() error { return e.Cause }

// RunAgain makes an Again.
func RunAgain(why string) error { return Again{errors.New(why)} }

// Unfinished is a refusal after which a part may be published, and must not stay so.
// Recovery goes on until it is not.
type Unfinished struct{ Cause error }

func (e Unfinished) Error() string { return e.Cause.Error() }
func (e Unfinished) Unwrap() error { return e.Cause }

// Unknown says that nothing tells what was published. It stops the view.
type Unknown string

func (e Unknown) Error() string { return string(e) }
