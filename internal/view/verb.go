package view

// Verb is the second word of SYSTEM … VIEW.
type Verb string

// The verbs, as users type them.
const (
	Refresh Verb = "REFRESH"
	Wait    Verb = "WAIT"
	Stop    Verb = "STOP"
	Start   Verb = "START"
	Cancel  Verb = "CANCEL"
	Pause   Verb = "PAUSE"
)
