// Package loop owns the ways in which we repeat work: asking until something holds, services
// that run a pass again and again, and looks that many would take at once.
package loop

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/sethvargo/go-retry"
)

// ErrGaveUp says that a Pace's limit has passed.
var ErrGaveUp = errors.New("gave up waiting")

// Pace is how Until pauses. Each pause doubles, from First to Longest.
type Pace struct {
	First, Longest time.Duration // without Longest, all are First
	Limit          time.Duration // on the whole wait; 0 for none
}

// Until calls look until it is done or fails, or ctx ends.
func Until(ctx context.Context, p Pace, look func() (done bool, err error)) error {
	pauses := retry.WithCappedDuration(cmp.Or(p.Longest, p.First), retry.NewExponential(p.First))
	if p.Limit > 0 {
		pauses = retry.WithMaxDuration(p.Limit, pauses)
	}
	err := retry.Do(ctx, pauses, func(context.Context) error {
		if done, err := look(); done || err != nil {
			return err
		}
		return retry.RetryableError(ErrGaveUp)
	})
	if err != nil && errors.Is(err, context.Cause(ctx)) { // whose type would say what it does not mean here
		return ctx.Err()
	}
	return err
}

// Steps runs them in order, up to the first that fails.
func Steps(ctx context.Context, steps ...func(context.Context) error) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}
