package leader

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/store"
	"github.com/chrefresh/chrefresh/store/message"
)

const (
	// Each write makes a part, so writes are shared and their rate is bounded.
	writesPerSecond = 25
	writeBurst      = 50
	// lazyWrite is the longest that a change waits when nobody waits for it.
	lazyWrite = 250 * time.Millisecond
	// intentPatience is how long a write waits for the intent of an attempt that has
	// just begun, so that SYSTEM REFRESH VIEW and its refresh share one.
	intentPatience = 10 * time.Millisecond
	// heartbeats is how often in a lease an idle leader renews it.
	heartbeats = 5
	// maxPendingLog bounds the log rows that are kept while the store refuses them.
	maxPendingLog = 100_000
)

// write is what goes into the store next.
type write struct {
	store.Batch
	log    []view.LogEntry
	audits []message.Audit
	// litter is what nothing refers to once the batch is stored.
	litter []chsql.Name
	// stored has a channel only if somebody has asked for the write.
	stored []chan struct{}
}

func newWrite() *write { return &write{Batch: store.NewBatch()} }

func (w *write) isEmpty() bool {
	return len(w.stored)+len(w.Records)+len(w.Changes)+len(w.Answers)+len(w.log)+len(w.audits)+len(w.litter) == 0
}

// receipt closes when a write is stored.
type receipt <-chan struct{}

func (r receipt) wait(ctx context.Context) error {
	select {
	case <-r:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// hurry asks for all that was done so far to be stored now. It needs the lock.
func (l *Leader) hurry() receipt {
	l.urgent.send()
	if len(l.next.stored) == 0 {
		l.next.stored = append(l.next.stored, make(chan struct{}))
	}
	return l.next.stored[0]
}

func (l *Leader) log(entry view.LogEntry) {
	l.next.log = appendPending(l.next.log, entry)
	l.Observe(entry)
	if entry.Outcome == view.Failed {
		l.Log.Warn().Stringer("view", entry.Name).Int64("attempt", entry.Attempt).Str("exception", entry.Exception).Msg("refresh failed")
	}
}

// appendPending drops the rows that would pass maxPendingLog.
func appendPending[T any](pending []T, rows ...T) []T {
	return append(pending, rows[:min(len(rows), maxPendingLog-len(pending))]...)
}

// Trouble is why the last write failed, or nil.
func (l *Leader) Trouble() error {
	l.mu.Lock()
	defer l.unlock()
	return l.trouble
}

func (l *Leader) keepWriting(ctx context.Context) {
	limiter := rate.NewLimiter(writesPerSecond, writeBurst)
	ticker := time.NewTicker(lazyWrite)
	defer ticker.Stop()
	var last time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.urgent:
		case <-ticker.C:
		}
		l.mu.Lock()
		idle := l.next.isEmpty() && time.Since(last) < l.Lease/heartbeats
		linger := time.Until(l.intentDue)
		l.unlock()
		if idle || limiter.Wait(ctx) != nil {
			continue
		}
		if linger > 0 {
			select {
			case <-l.urgent:
			case <-time.After(linger):
			}
		}
		switch err := l.write(ctx, l.Term.Write); {
		case isOver(err):
			l.endTerm(err)
		case err != nil:
			_ = upstream.Pause(ctx, lazyWrite)
		default:
			last = time.Now()
		}
	}
}

// write stores all that is pending. What it could not store stays pending.
func (l *Leader) write(ctx context.Context, put func(context.Context, store.Batch) error) error {
	l.mu.Lock()
	w := l.next
	l.next = newWrite()
	l.unlock()

	var auditErr error
	var auditing sync.WaitGroup
	auditing.Go(func() {
		if auditErr = l.Store.AppendAudit(ctx, w.audits); auditErr == nil {
			w.audits = nil
		}
	})
	// The log goes first: recovery writes a row again, but never one that it missed.
	var logErr error
	if len(w.log) > 0 {
		if logErr = l.Store.AppendLog(ctx, w.log); logErr == nil {
			w.log = nil
		}
	}
	err := put(ctx, w.Batch)
	auditing.Wait()

	l.mu.Lock()
	defer l.unlock()
	l.next.log, l.next.audits = appendPending(w.log, l.next.log...), appendPending(w.audits, l.next.audits...)
	if trouble := cmp.Or(err, logErr, auditErr); ctx.Err() == nil {
		if trouble != nil && l.trouble == nil {
			l.Log.Error().Err(trouble).Msg("cannot write to the store")
		}
		l.trouble = trouble
	}
	if err != nil {
		l.next.absorb(w)
		return err
	}
	for _, stored := range w.stored {
		close(stored)
	}
	if l.litter = append(l.litter, w.litter...); len(l.litter) > 0 {
		l.littered.send()
	}
	return nil
}

// absorb takes over an earlier write that failed.
func (w *write) absorb(earlier *write) {
	maps.Copy(earlier.Definitions, w.Definitions)
	maps.Copy(earlier.Records, w.Records)
	maps.Copy(earlier.Changes, w.Changes)
	maps.Copy(earlier.Answers, w.Answers)
	w.Batch, w.litter = earlier.Batch, append(w.litter, earlier.litter...)
	w.stored = append(w.stored, earlier.stored...)
}
