package loop

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"sync"
)

// Panic is one that Together has brought over from another goroutine.
type Panic struct {
	Cause any
	Stack []byte
}

func (p *Panic) String() string { return fmt.Sprint(p.Cause) }

// Together runs steps at the same time, and gives the error of the first in the list that fails. It lets
// each come to its end: a statement that was cut off could still create a table after the cleaning up.
func Together(ctx context.Context, steps ...func(context.Context) error) error {
	errs, panics := make([]error, len(steps)), make([]*Panic, len(steps))
	var all sync.WaitGroup
	for i, step := range steps {
		all.Go(func() {
			defer func() {
				if cause := recover(); cause != nil {
					panics[i] = &Panic{cause, debug.Stack()}
				}
			}()
			errs[i] = step(ctx)
		})
	}
	all.Wait()
	if p := cmp.Or(panics...); p != nil {
		panic(p)
	}
	return cmp.Or(errs...)
}
