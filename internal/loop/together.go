package loop

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"sync"
)

// Panic is one that AtOnce has brought over from another goroutine.
type Panic struct {
	Cause any
	Stack []byte
}

func (p *Panic) String() string { return fmt.Sprint(p.Cause) }

// AtOnce runs a step for each item, all at the same time, and gives each one's error. A step's panic becomes the caller's.
func AtOnce[T any](items []T, step func(int, T) error) []error {
	errs, panics := make([]error, len(items)), make([]*Panic, len(items))
	var all sync.WaitGroup
	for i, item := range items {
		all.Go(func() {
			defer func() {
				cause := recover()
				if panics[i], _ = cause.(*Panic); cause != nil && panics[i] == nil {
					panics[i] = &Panic{cause, debug.Stack()}
				}
			}()
			errs[i] = step(i, item)
		})
	}
	all.Wait()
	if p := cmp.Or(panics...); p != nil {
		panic(p)
	}
	return errs
}

// Together is AtOnce for different steps, and gives the error of the first in the list that fails. It lets
// each come to its end: a statement that was cut off could still create a table after the cleaning up.
func Together(ctx context.Context, steps ...func(context.Context) error) error {
	return cmp.Or(AtOnce(steps, func(_ int, step func(context.Context) error) error { return step(ctx) })...)
}
