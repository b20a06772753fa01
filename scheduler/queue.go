package scheduler

import (
	"maps"
	"math"
	"slices"
)

// The classes of the queue, which go before any priority.
const (
	classResume int32 = iota // a paused attempt that only has to publish
	classRefresh
	classBackfill
)

// group is a concurrency group. Views without one share a group without a limit.
type group struct {
	key     groupKey
	number  int32
	waiting heap
	limits  map[int]int // how many members give each limit; 0 is none given
	limit   int
	running int
}

// queue decides whose turn it is. Each group has a heap of its waiting views,
// and the groups that have room form a heap by their best view, so a full group
// costs nothing however many wait in it.
type queue struct {
	limit, running int
	byKey          map[groupKey]*group
	groups         roster[group]
	open           heap
	places         *places // of views, each in its group's heap
}

func newQueue(limit int) queue {
	if limit <= 0 {
		limit = math.MaxInt
	}
	return queue{limit: limit, byKey: map[groupKey]*group{}, open: heap{places: new(places)}, places: new(places)}
}

func (q *queue) join(key groupKey, limit int) *group {
	g := q.byKey[key]
	if g == nil {
		g = &group{key: key, waiting: heap{places: q.places}, limits: map[int]int{}}
		g.number = q.groups.add(g)
		q.byKey[key] = g
	}
	if g.limits[limit]++; g.limits[limit] == 1 {
		q.relimit(g)
	}
	return g
}

// leave is for a member that neither waits nor holds a place.
func (q *queue) leave(g *group, limit int) {
	if g.limits[limit]--; g.limits[limit] > 0 {
		return
	}
	delete(g.limits, limit)
	q.relimit(g)
	if len(g.limits) == 0 {
		delete(q.byKey, g.key)
		q.groups.remove(g.number)
	}
}

func (q *queue) relimit(g *group) {
	given := slices.DeleteFunc(slices.Collect(maps.Keys(g.limits)), func(limit int) bool { return limit <= 0 })
	switch {
	case g.key.name == "":
		g.limit = math.MaxInt
	case len(given) == 0:
		g.limit = 1
	default:
		g.limit = slices.Min(given)
	}
	q.update(g)
}

// wait queues a view. One that is queued already keeps the time it has waited.
func (q *queue) wait(g *group, r rank) {
	if old, ok := g.waiting.find(r.member); ok && old.class == r.class {
		r.second = min(r.second, old.second)
		if r == old {
			return
		}
	}
	g.waiting.set(r)
	q.update(g)
}

func (q *queue) withdraw(g *group, member int32) {
	if _, ok := g.waiting.find(member); ok {
		g.waiting.remove(member)
		q.update(g)
	}
}

// occupy takes n places, or gives them back if n is negative.
func (q *queue) occupy(g *group, n int) {
	g.running += n
	q.running += n
	q.update(g)
}

// next is the view whose turn it is, if there is room for any.
func (q *queue) next() (member int32, ok bool) {
	best, ok := q.open.top()
	if !ok || q.running >= q.limit {
		return 0, false
	}
	return q.groups.items[best.member].waiting.ranks[0].member, true
}

func (q *queue) update(g *group) {
	best, ok := g.waiting.top()
	if !ok || g.running >= g.limit {
		q.open.remove(g.number)
		return
	}
	best.member = g.number
	q.open.set(best)
}
