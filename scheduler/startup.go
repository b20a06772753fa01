package scheduler

import "github.com/chrefresh/chrefresh/internal/view"

// startup is the time during which Load.Stopped also stops new views.
type startup struct {
	stopped bool
	waiting []*entry // with some that no longer do
}

// admit gives the halt with which a view begins.
func (s *startup) admit(e *entry) view.Halt {
	if !s.stopped {
		return ""
	}
	s.waiting = append(s.waiting, e)
	return view.HaltAtStartup
}

// review ends the time if no view waits for its START any more.
func (s *startup) review() {
	for n := len(s.waiting); n > 0; n-- {
		if e := s.waiting[n-1]; e.Halt == view.HaltAtStartup && !e.removed && !e.Detached {
			s.waiting = s.waiting[:n]
			return
		}
	}
	*s = startup{}
}
