package loop

import (
	"context"
	"sync"
	"time"
)

// Shared lets those who need the same look at about the same time have one. Its zero value is ready.
type Shared struct {
	mu   sync.Mutex
	last map[any]*look
}

type look struct {
	began time.Time
	ended chan struct{}
	value any // nil if it has failed
}

// keptLooks bounds those that have ended.
const keptLooks = 1000

// Share gives the result of a look that began after since, and must not be changed. While an
// older one runs it waits, so that all who come meanwhile share the next. A failure is shared with nobody.
func Share[T any](ctx context.Context, s *Shared, key any, since time.Time, take func() (T, error)) (value T, err error) {
	for {
		l, isOwn := s.join(key, since)
		if isOwn {
			defer close(l.ended)
			if value, err = take(); err == nil {
				l.value = &value
			}
			return value, err
		}
		select {
		case <-ctx.Done():
			return value, ctx.Err()
		case <-l.ended:
		}
		if l.value == nil { // each finds out for itself, and not one after another
			return take()
		} else if l.began.After(since) {
			return *l.value.(*T), nil
		}
	}
}

func (s *Shared) join(key any, since time.Time) (l *look, isOwn bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l = s.last[key]; l != nil {
		select {
		case <-l.ended:
			if l.value != nil && l.began.After(since) {
				return l, false
			}
		default:
			return l, false
		}
	}
	if len(s.last) == 0 || len(s.last) > keptLooks {
		s.last = map[any]*look{}
	}
	s.last[key] = &look{began: time.Now(), ended: make(chan struct{})}
	return s.last[key], true
}
