package scheduler

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/chrefresh/chrefresh/internal/view"
)

// A view with a lag that reaches one table by several ways is the foot of a diamond. Before it
// refreshes, a round brings the views on those ways to one age: each that lacks what another has
// is urged, parents first, and each that has it is held until the foot has read them.

// maxReviews bounds how often rounds answer each other at one instant. The next step goes on from there.
const maxReviews = 32

// turn is what the rounds ask of a view.
type turn struct {
	urged  bool
	heldBy *entry
	// follows says that it is held only until its parents are done.
	follows bool
}

type round struct {
	foot    *entry
	diamond diamond
	opened  time.Time
	// awaits is nil once the foot may start. moves says that time alone will bring that.
	awaits *entry
	moves  bool
}

func (r *round) isReady() bool { return r.awaits == nil }

// rounds are those that are open, oldest first.
type rounds struct {
	open    []*round
	members map[*entry]bool // of any, as of the last review
	// stale asks for a review, and rewired for new diamonds in it.
	stale, rewired bool
}

func (all *rounds) involve(e *entry) bool { return e.round != nil || all.members[e] }

// Partners are the views that must hear at once of a change that this one is about to read.
func (c *Core) Partners(id view.ID) (ids []view.ID) {
	e := c.find(id)
	for _, r := range c.rounds.open {
		if slices.Contains(r.diamond.members, e) {
			for _, member := range r.diamond.members {
				ids = append(ids, member.def.ID)
			}
		}
	}
	return ids
}

func (c *Core) openRound(e *entry) {
	if e.round != nil || e.pace.lag == 0 {
		return
	}
	if d := c.diamondOf(e); len(d.members) > 0 {
		e.round = &round{foot: e, diamond: d, opened: c.now, awaits: d.members[0], moves: true}
		c.rounds.open, c.rounds.stale = append(c.rounds.open, e.round), true
	}
}

// gather has a due refresh wait for its round, if it needs one.
func (c *Core) gather(e *entry, w *work) {
	c.openRound(e)
	if r := e.round; r == nil || e.pace.lag == 0 {
		c.closeRound(e)
	} else if !r.isReady() {
		w.kind, w.awaits, w.patient = noWork, r.awaits, r.moves
	}
}

func (c *Core) closeRound(e *entry) {
	if set(c, e, &e.Round, 0); e.round != nil {
		c.rounds.open = slices.DeleteFunc(c.rounds.open, func(r *round) bool { return r == e.round })
		e.round, c.rounds.stale = nil, true
	}
}

func (r *round) isRead() bool { return r.isReady() && r.foot.Attempt != nil }

// review gives each member its turn. Of rounds that share a view, one goes at a time, unless one's foot is in the other.
func (c *Core) review() {
	all := &c.rounds
	turns, claims, before := map[*entry]turn{}, map[*entry][]*round{}, all.members
	all.members = map[*entry]bool{}
	for _, r := range all.open {
		if all.rewired {
			r.diamond = c.diamondOf(r.foot)
		}
		for _, member := range r.diamond.members {
			all.members[member] = true
		}
	}
	for _, r := range all.inOrder() {
		for member, t := range c.conduct(r, turns[r.foot].heldBy, claims) {
			claims[member] = append(claims[member], r)
			if !turns[member].urged && (t.urged || turns[member].heldBy == nil) {
				turns[member] = t
			}
		}
	}
	all.stale, all.rewired = false, false
	var changed []*entry
	for _, members := range []map[*entry]bool{before, all.members} {
		for member := range members {
			if member.turn != turns[member] {
				member.turn, changed = turns[member], append(changed, member)
			}
		}
	}
	slices.SortFunc(changed, byNumber)
	c.touch(changed...)
}

// inOrder has first those whose foot has begun, and then the oldest. Each comes after those that its foot is in.
func (all *rounds) inOrder() (ordered []*round) {
	seen := map[*round]bool{}
	var visit func(*round)
	visit = func(r *round) {
		if seen[r] {
			return
		}
		if seen[r] = true; all.members[r.foot] && !r.isRead() {
			for _, outer := range all.open {
				if slices.Contains(outer.diamond.members, r.foot) {
					visit(outer)
				}
			}
		}
		ordered = append(ordered, r)
	}
	for _, r := range all.open {
		if r.isRead() {
			visit(r)
		}
	}
	for _, r := range all.open {
		visit(r)
	}
	return ordered
}

// conduct gives the turns that one round asks for. One that cannot go on holds nobody.
func (c *Core) conduct(r *round, heldBy *entry, claims map[*entry][]*round) map[*entry]turn {
	e := r.foot
	if r.isRead() {
		turns := map[*entry]turn{}
		for _, parent := range c.upstream(e) {
			if slices.Contains(r.diamond.members, parent) && parent.heeds(e) {
				turns[parent] = turn{heldBy: e}
			}
		}
		return turns
	}
	if heldBy != nil {
		r.awaits = heldBy
		return nil
	}
	since := e.Round
	if since == 0 {
		since = math.MaxUint64
	}
	turns, awaits, stuck := c.survey(r, since)
	rival := r.rival(claims)
	switch {
	case stuck != nil:
		turns, awaits = nil, stuck
	case rival != nil:
		turns, awaits = nil, rival
	}
	if turns == nil {
		r.opened = c.now
		set(c, e, &e.Round, 0)
	} else if e.Round == 0 {
		set(c, e, &e.Round, c.nextStamp())
	}
	if moves := stuck == nil; awaits != r.awaits || moves != r.moves {
		r.awaits, r.moves = awaits, moves
		c.touch(e)
	}
	return turns
}

func (r *round) rival(claims map[*entry][]*round) *entry {
	for _, member := range r.diamond.members {
		for _, other := range claims[member] {
			if !slices.Contains(other.diamond.members, r.foot) && !slices.Contains(r.diamond.members, other.foot) {
				return other.foot
			}
		}
	}
	return nil
}

// survey finds the first member that has yet to come to the round's age, and the first that cannot.
func (c *Core) survey(r *round, since view.Stamp) (turns map[*entry]turn, awaits, stuck *entry) {
	turns = map[*entry]turn{}
	unsettled := map[*entry]bool{}
	for _, e := range r.diamond.members {
		heeds, hadTurn := e.heeds(r.foot), e.Read >= since
		follows, outrun := false, false
		for _, parent := range c.upstream(e) {
			if _, isMember := turns[parent]; isMember {
				follows = follows || unsettled[parent]
				// A parent that cannot be held could outrun it for ever.
				outrun = outrun || parent.Changed > e.Read && (!hadTurn || parent.heeds(r.foot))
			}
		}
		lacks := !e.Dirty.IsZero() && (outrun || !hadTurn && r.diamond.readsShared(e))
		canBeUrged, comes := heeds && e.settings().HasLag(), e.due || e.Busy
		var t turn
		switch {
		case e.Attempt != nil && (e.Parks || e.Attempt.Rebuild != 0), (follows || lacks) && e.Attempt == nil && (e.Failing || canBeUrged && !c.canRun(e)):
			unsettled[e], stuck = true, cmp.Or(stuck, e)
		case follows:
			unsettled[e] = true
		case e.Attempt != nil:
			unsettled[e] = heeds || !hadTurn
		case lacks && (comes || canBeUrged && e.pace.lag > 0), comes && !e.First.IsZero():
			unsettled[e], t.urged = true, true
		}
		if heeds && !t.urged {
			t.heldBy, t.follows = r.foot, follows
		}
		if turns[e] = t; unsettled[e] {
			awaits = cmp.Or(awaits, e)
		}
	}
	return turns, awaits, stuck
}

func (c *Core) canRun(e *entry) bool {
	unusable, _ := c.unusableParents(e)
	return unusable == 0 && e.Halt == "" && !e.broken && e.Rebuild == nil && !e.Rest.RetryAt.After(c.now)
}
