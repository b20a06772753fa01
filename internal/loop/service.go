package loop

import (
	"context"
	"time"

	"github.com/rs/zerolog"
)

// Signal wakes one goroutine, however often it is sent. It needs a buffer of one.
type Signal chan struct{}

// Send does not block.
func (s Signal) Send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Service is work that is done in passes.
type Service struct {
	Pass    func(context.Context) error
	Timeout time.Duration // of each pass
	// Pause gives the time until the next pass. Wake, if there is one, cuts it short.
	Pause func() time.Duration
	Wake  Signal
	// Failure is what the log says of a failed pass, unless the one before failed alike.
	Failure string
	Severe  bool // an error rather than a warning
}

// Every is the Pause of a service that keeps one rhythm.
func Every(pause time.Duration) func() time.Duration {
	return func() time.Duration { return pause }
}

// Run begins with a pass, and ends with ctx.
func (s Service) Run(ctx context.Context, log zerolog.Logger) {
	level := zerolog.WarnLevel
	if s.Severe {
		level = zerolog.ErrorLevel
	}
	var before error
	for ctx.Err() == nil {
		pass, cancel := context.WithTimeout(ctx, s.Timeout)
		err := s.Pass(pass)
		cancel()
		if err != nil && ctx.Err() == nil && (before == nil || before.Error() != err.Error()) {
			log.WithLevel(level).Err(err).Msg(s.Failure)
		}
		before = err
		select {
		case <-ctx.Done():
		case <-s.Wake:
		case <-time.After(s.Pause()):
		}
	}
}

// Pause waits, unless ctx ends first.
func Pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
