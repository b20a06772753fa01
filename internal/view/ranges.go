package view

import (
	"cmp"
	"time"
)

// backfillSteps is about how many steps a backfill without max_step takes at most.
const backfillSteps = 100

// Planner chooses the ranges of an incremental view. All its bounds are whole
// seconds, and none is before Unix time 0.
type Planner struct {
	settings *Settings
	zone     *time.Location
	buckets  Buckets
}

// Planner prepares the ranges of an incremental view whose Location is zone.
func (d *Definition) Planner(zone *time.Location) *Planner {
	return &Planner{settings: &d.Refresh.Settings, zone: zone, buckets: d.Buckets(zone)}
}

// Limit cuts an attempt's range down to what complete_until allows. If ok is
// false there is nothing to do.
func (d *Definition) Limit(a Attempt, watermark, completeUntil time.Time) (r Range, ok bool) {
	if !completeUntil.Before(a.Range.To) {
		return a.Range, true
	}
	zone, err := d.Refresh.Location()
	// A backfill's rows are published already: part of them would be a loss.
	if err != nil || a.Backfill {
		return Range{}, false
	}
	p := d.Planner(zone)
	if end := p.end(completeUntil); a.Rebuild != 0 { // whose last step may be empty
		return Range{From: a.Range.From, To: end}, !end.Before(later(watermark, a.Range.From))
	}
	return p.between(a.Range.From, p.end(completeUntil), p.Start(watermark))
}

// Replaces reports whether a range replaces rows, rather than adding them.
func (p *Planner) Replaces() bool {
	return p.settings.RangeColumn != "" || len(p.settings.UniqueKey) > 0
}

// Goal is where the range of a slot ends, if nothing holds it back.
func (p *Planner) Goal(slot time.Time) time.Time { return p.goal(slot, time.Time{}) }

// Reaches is the first slot whose range ends after a time.
func (p *Planner) Reaches(t time.Time) time.Time {
	end := unix(t.Unix() + 1)
	if !p.Replaces() {
		end = p.ceil(end)
	}
	return p.shift(end, p.settings.Delay, 1)
}

// Start is the watermark, or start_from while there is none.
func (p *Planner) Start(watermark time.Time) time.Time {
	if watermark.IsZero() {
		watermark = p.settings.StartFrom
	}
	return unix(max(0, watermark.Unix()))
}

// Next is the range of a refresh for a slot, which must not pass bound unless
// that is zero. partial says that max_step cut it short; !ok, that there is
// nothing to do.
func (p *Planner) Next(watermark, slot, bound time.Time) (r Range, partial, ok bool) {
	start := p.Start(watermark)
	goal := p.goal(slot, bound)
	to := goal
	if step := p.settings.MaxStep; !step.IsZero() {
		reach := p.end(p.shift(start, step, 1))
		if !reach.After(start) { // a step is at least one bucket
			reach = p.ceil(start.Add(time.Second))
		}
		to = earlier(goal, reach)
	}
	r, ok = p.between(p.From(watermark), to, start)
	return r, ok && to.Before(goal), ok
}

func (p *Planner) goal(slot, bound time.Time) time.Time {
	goal := p.shift(slot, p.settings.Delay, -1)
	if !bound.IsZero() && bound.Before(goal) {
		goal = bound
	}
	return p.end(goal)
}

// OfSlot is the range that a slot has if the one before it ran in time.
func (p *Planner) OfSlot(before, slot time.Time) Range {
	return Range{From: p.Goal(before), To: p.Goal(slot)}
}

// From is where the next range begins.
func (p *Planner) From(watermark time.Time) time.Time {
	start := p.Start(watermark)
	if !p.Replaces() {
		return start
	}
	return p.floor(later(earlier(start, p.Start(time.Time{})), p.shift(start, p.settings.Lookback, -1)))
}

// Behind is how far a range may go behind a parent with that watermark. Appended
// rows are never put right, so they leave out a bucket that the parent is still filling.
func (p *Planner) Behind(parent *Planner, watermark time.Time) time.Time {
	if !p.Replaces() && parent.Replaces() {
		return parent.floor(watermark)
	}
	return unix(max(0, watermark.Unix()))
}

// between refuses a range that ends below the watermark: its last bucket would
// lose rows that it has now.
func (p *Planner) between(from, to, watermark time.Time) (Range, bool) {
	if !from.Before(to) || to.Before(watermark) {
		return Range{}, false
	}
	return Range{From: from, To: to}, true
}

// Widen rounds the part of r that lies below the watermark out to whole buckets.
func (p *Planner) Widen(r Range, watermark time.Time) (wide Range, ok bool) {
	to := earlier(r.To, watermark)
	if !r.From.Before(to) || to.Unix() <= 0 {
		return Range{}, false
	}
	return Range{From: p.floor(r.From), To: p.ceil(to)}, true
}

// Step is the next range of a backfill. The last bucket ends at the watermark,
// wherever that is by now. Its ends are rounded anew, since align may have changed.
func (p *Planner) Step(b Backfill, watermark time.Time) Range {
	if len(p.settings.UniqueKey) > 0 { // any earlier end would put old rows over newer ones
		return Range{From: p.floor(b.Next), To: watermark}
	}
	r := Range{From: p.floor(b.Next), To: earlier(p.ceil(b.To), watermark)}
	// The parent has split it already. Splitting again would multiply the steps down a chain.
	if b.Carried != 0 && p.settings.MaxStep.IsZero() {
		return r
	}
	days := (b.To.Unix()-b.From.Unix())/day/backfillSteps + 1
	step := cmp.Or(p.settings.MaxStep, Interval{Seconds: days * day})
	r.To = earlier(r.To, p.stepEnd(b.Next, step))
	return r
}

// stepEnd ends a step of whole buckets, and at least one.
func (p *Planner) stepEnd(from time.Time, length Interval) time.Time {
	return later(p.floor(p.shift(from, length, 1)), p.ceil(from.Add(time.Second)))
}

// end is the latest time up to t at which a range may end.
func (p *Planner) end(t time.Time) time.Time {
	if p.Replaces() {
		return unix(max(0, t.Unix()))
	}
	return p.floor(t)
}

func (p *Planner) floor(t time.Time) time.Time {
	return unix(max(0, p.buckets.Start(max(0, t.Unix()))))
}

func (p *Planner) ceil(t time.Time) time.Time {
	return unix(p.buckets.Next(t.Add(-1).Unix()))
}

// shift moves t forward or back. Months and whole days go by the zone's
// calendar, so that midnight stays midnight over a clock change.
func (p *Planner) shift(t time.Time, by Interval, sign int64) time.Time {
	t = t.In(p.zone)
	if by.Months != 0 {
		moved := t.AddDate(0, int(sign*by.Months), 0)
		if moved.Day() < t.Day() { // spilled over a shorter month's end
			moved = moved.AddDate(0, 0, -moved.Day())
		}
		t = moved
	}
	if by.Seconds != 0 && by.Seconds%day == 0 {
		return unix(t.AddDate(0, 0, int(sign*by.Seconds/day)).Unix())
	}
	return unix(t.Unix() + sign*by.Seconds)
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
