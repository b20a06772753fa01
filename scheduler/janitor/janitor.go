// Package janitor owns cleaning up, off the refreshes' path: it drops the tables that it
// is given, and sweeps for those that a crash left behind.
package janitor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/store"
)

const (
	sweepEvery = 5 * time.Minute
	// returnPoll is how soon a server that returns is swept, and so fenced.
	returnPoll = 500 * time.Millisecond
	// tombstoneLife is how long other instances have to learn of a deletion.
	tombstoneLife = time.Hour
	// preparation is how long a statement may take from making its hidden
	// objects to beginning its change.
	preparation = time.Hour
	dropsAtOnce = 4
	// dropTimeout is how long a drop waits for a table's readers. The server
	// goes on waiting without us, and the next try finds the table gone.
	dropTimeout = 2 * time.Second
)

// Term is the leader's.
type Term interface {
	Visit(ctx context.Context, servers []string) error
	Sites() []store.Site
	Compact(ctx context.Context, age time.Duration) error
}

// Options configure a Janitor.
type Options struct {
	Term Term
	// Named gives the servers of shards on which tables are kept.
	Named func() []string
	// Suspect gets what a sweep has found, and has Drop called for what nothing needs.
	Suspect func([]chsql.Name)
	// Also is done with each sweep.
	Also func(context.Context) error
}

// Janitor is safe for concurrent use.
type Janitor struct {
	options Options
	wake    loop.Signal

	// Only the sweeper uses these.
	began, due time.Time
	returns    uint64

	asked atomic.Bool // for a sweep before it is due

	mu     sync.Mutex
	queued []chsql.Name
}

// New does no I/O.
func New(o Options) *Janitor {
	return &Janitor{options: o, wake: make(loop.Signal, 1), began: time.Now()}
}

// Services are the dropper and the sweeper.
func (j *Janitor) Services() []loop.Service {
	return []loop.Service{
		{Pass: j.dropQueued, Timeout: time.Minute, Pause: loop.Every(time.Second), Wake: j.wake, Failure: "cannot drop a table that is no longer needed"},
		{Pass: j.sweepIfDue, Timeout: 10 * time.Minute, Pause: loop.Every(returnPoll), Failure: "cannot clean up the store"},
	}
}

// Drop does not wait. A name without a table is a database's.
func (j *Janitor) Drop(names []chsql.Name) {
	if j.queue(names...); len(names) > 0 {
		j.wake.Send()
	}
}

// Sweep has the next one come soon.
func (j *Janitor) Sweep() { j.asked.Store(true) }

func (j *Janitor) queue(names ...chsql.Name) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.queued = append(j.queued, names...)
}

// dropQueued leaves to a sweep what the server refuses, or what is on one that is down.
func (j *Janitor) dropQueued(ctx context.Context) error {
	j.mu.Lock()
	names := slices.Compact(slices.SortedFunc(slices.Values(j.queued), chsql.Name.Compare))
	j.queued = nil
	j.mu.Unlock()
	if len(names) == 0 {
		return nil
	}
	return onEach(j.options.Term.Sites(), func(site store.Site) error {
		var drops errgroup.Group
		limit := dropsAtOnce
		if room := site.Conn().Server().Room(); room > 0 { // users need the server's few places more
			limit = min(limit, (room+3)/4)
		}
		drops.SetLimit(limit)
		dropped := false
		for _, name := range names {
			if there, ok := site.Locate(name); ok {
				dropped = true
				drops.Go(func() error { return j.drop(ctx, site, there) })
			}
		}
		if !dropped {
			return nil
		}
		return errors.Join(drops.Wait(), site.DropPolicies(ctx, false))
	})
}

// onEach leaves out those that are down.
func onEach(sites []store.Site, step func(store.Site) error) error {
	return errors.Join(loop.AtOnce(sites, func(_ int, site store.Site) error {
		if !site.Conn().IsUp() {
			return nil
		}
		return step(site)
	})...)
}

func (j *Janitor) drop(ctx context.Context, site store.Site, name chsql.Name) error {
	ctx, cancel := context.WithTimeout(ctx, dropTimeout)
	defer cancel()
	err := site.Drop(ctx, name)
	if chsql.IsLost(err) && site.Conn().IsUp() && name.Table != "" {
		j.queue(name)
	}
	if err == nil || ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf("%s: %w", name, err)
}

func (j *Janitor) sweepIfDue(ctx context.Context) (err error) {
	isDue := j.asked.Swap(false) || !time.Now().Before(j.due)
	if isDue {
		err = j.options.Term.Visit(ctx, j.options.Named())
	}
	sites, before := j.options.Term.Sites(), j.returns
	j.returns = uint64(len(sites))
	for _, site := range sites {
		j.returns += site.Conn().Returns()
	}
	if !isDue && j.returns == before {
		return err
	}
	err = errors.Join(err, onEach(sites, func(site store.Site) error { return errors.Join(j.sweep(ctx, site), site.DropPolicies(ctx, true)) }))
	err = errors.Join(err, j.options.Also(ctx), j.options.Term.Compact(ctx, tombstoneLife))
	if j.due = time.Now().Add(sweepEvery); err != nil {
		j.due = time.Now().Add(sweepEvery / 30)
	}
	return err
}

func (j *Janitor) sweep(ctx context.Context, site store.Site) error {
	objects, err := site.Objects(ctx)
	var suspects []chsql.Name
	for _, o := range objects {
		// A statement of an earlier term cannot begin its change in this one.
		if o.Stale || o.Age > min(preparation, time.Since(j.began)+2*time.Second) {
			suspects = append(suspects, o.Name)
		}
	}
	j.options.Suspect(suspects)
	return err
}
