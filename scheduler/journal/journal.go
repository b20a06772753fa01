// Package journal owns a leader's writes to the store. It gathers entries into few
// writes, repeats what fails, and renews the lease.
package journal

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/store"
	"github.com/chrefresh/chrefresh/store/message"
)

const (
	// Each write makes a part, so writes are shared and their rate is bounded.
	writesPerSecond = 25
	writeBurst      = 50
	// lazyWrite is the longest that an entry waits when nobody waits for it.
	lazyWrite = 250 * time.Millisecond
	// heartbeats is how often in a lease an idle leader renews it.
	heartbeats = 5
	// longestWrite is as far as a write's timeout grows.
	longestWrite = time.Minute
	// rowsAtOnce keeps a log's backlog from being too large for its time.
	rowsAtOnce = 5000
	// maxUnlogged is how many rows that the log refuses are stored with the state.
	maxUnlogged = 100
)

// Store is one term's.
type Store interface {
	Write(context.Context, store.Batch) error
	Release(context.Context, store.Batch) error
	AppendLog(context.Context, []view.LogEntry) error
	AppendAudit(context.Context, []message.Audit) error
	AppendNotes(context.Context, []store.Note) error
}

// Options configure a Journal.
type Options struct {
	Store Store
	Lease time.Duration
	// Drop gets the unneeded tables of each entry that is stored.
	Drop func([]chsql.Name)
	// Over is told when the term can store nothing more.
	Over func(error)
}

// Journal is safe for concurrent use.
type Journal struct {
	options Options
	wake    loop.Signal
	limiter *rate.Limiter

	// Only the writer uses these.
	lastWrite time.Time
	timeout   time.Duration
	unlogged  int // rows that the state has

	mu       sync.Mutex
	pending  *Entry
	tried    chan struct{} // closes after the next write, if Flush waits for that
	holdBack time.Time
	trouble  error
}

// New does no I/O. The first pass renews the lease.
func New(o Options) *Journal {
	return &Journal{options: o, wake: make(loop.Signal, 1), limiter: rate.NewLimiter(writesPerSecond, writeBurst), timeout: o.Lease / 2, pending: NewEntry()}
}

// Add takes an entry over. Until holdBack, a write waits for one more entry that is in a hurry.
func (j *Journal) Add(e *Entry, holdBack time.Time) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.pending.add(e)
	if j.holdBack = holdBack; len(e.receipts) > 0 {
		j.wake.Send()
	}
}

// Flush waits for one try to write what is pending. Trouble says how that went.
func (j *Journal) Flush(ctx context.Context) error {
	j.mu.Lock()
	if j.tried == nil {
		j.tried = make(chan struct{})
	}
	tried := j.tried
	j.mu.Unlock()
	j.wake.Send()
	return await(ctx, tried)
}

// Trouble is why the last write failed, or nil.
func (j *Journal) Trouble() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.trouble
}

// Service is the writer.
func (j *Journal) Service() loop.Service {
	return loop.Service{Pass: j.pass, Timeout: j.options.Lease + longestWrite, Pause: loop.Every(lazyWrite), Wake: j.wake, Failure: "cannot write to the store", Severe: true}
}

// Close is the term's last write. The service must have ended.
func (j *Journal) Close(ctx context.Context) error { return j.write(ctx, j.options.Store.Release) }

func (j *Journal) pass(ctx context.Context) error {
	j.mu.Lock()
	idle := j.pending.IsEmpty() && j.tried == nil && time.Since(j.lastWrite) < j.options.Lease/heartbeats
	holdBack := time.Until(j.holdBack)
	j.mu.Unlock()
	if idle {
		return nil
	}
	if err := j.limiter.Wait(ctx); err != nil {
		return err
	}
	if holdBack > 0 {
		select {
		case <-j.wake:
		case <-time.After(holdBack):
		}
	}
	if err := j.write(ctx, j.options.Store.Write); store.IsOver(err) {
		j.options.Over(err)
	}
	return j.Trouble()
}

// write stores all that is pending. What it could not store stays pending.
func (j *Journal) write(ctx context.Context, put func(context.Context, store.Batch) error) error {
	j.mu.Lock()
	e, tried := j.pending, j.tried
	j.pending, j.tried = NewEntry(), nil
	j.mu.Unlock()

	// The log goes first: recovery writes a row again, but never one that it missed. Its
	// time does not grow, so that it cannot keep the lease from being renewed.
	left := NewEntry()
	var logErr, auditErr, noteErr error
	var auditing sync.WaitGroup
	auditing.Go(func() {
		left.Audits, auditErr = appendSome(ctx, j.options.Lease/4, j.options.Store.AppendAudit, e.Audits)
	})
	auditing.Go(func() {
		left.Notes, noteErr = appendSome(ctx, j.options.Lease/4, j.options.Store.AppendNotes, e.Notes)
	})
	left.Log, logErr = appendSome(ctx, j.options.Lease/4, j.options.Store.AppendLog, e.Log)
	j.keepUnlogged(e, left.Log)
	brief, cancel := context.WithTimeout(ctx, j.timeout)
	defer cancel()
	err := put(brief, e.Batch)
	timedOut := brief.Err() != nil
	auditing.Wait()

	if err == nil {
		j.lastWrite, j.timeout = time.Now(), j.options.Lease/2
		j.options.Drop(e.Unneeded)
	} else {
		left.Batch, left.Unneeded, left.receipts, e.receipts = e.Batch, e.Unneeded, e.receipts, nil
	}
	if err != nil && timedOut { // a write that is too large for its time must get through in the end
		j.timeout = max(j.timeout, min(2*j.timeout, longestWrite))
	}

	j.mu.Lock()
	defer j.mu.Unlock()
	left.add(j.pending)
	if j.pending = left; !errors.Is(ctx.Err(), context.Canceled) {
		j.trouble = cmp.Or(err, logErr, auditErr, noteErr)
	}
	for _, waiting := range append(e.receipts, tried) {
		if waiting != nil {
			close(waiting)
		}
	}
	return err
}

// keepUnlogged stores the rows with the state that they are about, so that a crash does not lose them.
func (j *Journal) keepUnlogged(e *Entry, rows []view.LogEntry) {
	rows = rows[:min(len(rows), maxUnlogged)]
	if _, rewrites := e.Unlogged[""]; rewrites || len(rows) != j.unlogged {
		e.Unlogged[""], j.unlogged = new(slices.Clone(rows)), len(rows)
	}
}

// appendSome gives back the rows that it has not written.
func appendSome[T any](ctx context.Context, timeout time.Duration, write func(context.Context, []T) error, rows []T) (left []T, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	n := min(len(rows), rowsAtOnce)
	if err := write(ctx, rows[:n]); err != nil {
		return rows, err
	}
	return slices.Clone(rows[n:]), nil
}
