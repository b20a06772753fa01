package instance

import (
	"time"

	"github.com/chrefresh/chrefresh/store"
)

// election is what an instance remembers between looks at the lease.
type election struct {
	name string
	life time.Duration // of a lease that has not been written yet
	// fresh lasts until the first look. Later, a lease under our name is that
	// of a second process with the same name, which must not be fought.
	fresh bool
	won   uint64 // the last epoch that this process seized

	epoch uint64 // as last seen
	since time.Time
}

// isVacant reports whether to seize the lead. The lead of an older release counts as
// vacant while it is idle: with no job or INSERT under way, which a takeover would cut short.
func (e *election) isVacant(epoch uint64, lease store.Lease, idle bool, now time.Time) bool {
	if e.since.IsZero() || epoch != e.epoch {
		e.fresh = e.fresh && e.since.IsZero()
		e.epoch, e.since = epoch, now
	}
	switch {
	case epoch == 0: // nobody has led yet
		return true
	// We could not begin our term, or go on with it. But on a server that has lost
	// its data, epochs begin again, and this one may be another's.
	case epoch == e.won && (lease.Epoch < epoch || lease.Instance == e.name):
		return true
	case lease.Epoch < epoch: // its winner has not written yet
		return e.fresh && lease.Instance == e.name && !lease.Released || now.Sub(e.since) > e.life
	}
	return lease.Released || lease.IsOutdated() && idle || lease.Age > lease.Life || e.fresh && lease.Instance == e.name
}
