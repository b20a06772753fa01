package view

import (
	"crypto/sha256"
	"fmt"
	"time"
)

// Scope says which rows a rebuild replaces, and what it may lose.
type Scope struct {
	// From is where a parent's rebuild began. The rows before it stay, as do those before start_from.
	From time.Time `json:"from,omitzero"`
	// Edge says that the parent has no rows before From, and so perhaps only a part of that bucket.
	Edge bool `json:"edge,omitempty"`
	// Expires says that the parent has a TTL, which may be why.
	Expires bool `json:"expires,omitempty"`
	// Whole replaces all rows, since no range_column tells them apart.
	Whole bool `json:"whole,omitempty"`
	// Keeps replaces none: the rows only move to a table of the new shape.
	Keeps bool `json:"keeps,omitempty"`
	// Discard is a user's leave to lose history. Derived says that the old rows have none.
	Discard bool `json:"discard,omitempty"`
	Derived bool `json:"derived,omitempty"`
	// Column is the range_column under which the old rows were written.
	Column string `json:"column,omitempty"`
	// Of is the Recipe of the old rows, unless the view still has that.
	Of string `json:"of,omitempty"`
}

// UnknownRecipe is that of rows which were there before their view.
const UnknownRecipe = "unknown"

// Recipe tells apart the definitions that give other rows.
func (d *Definition) Recipe() string {
	return fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendf(nil, "%d %q %q", d.Mode(), d.Body.Database, d.Body.Text)))
}

// Join is the scope of one rebuild that does the work of two. It may lose only what one of them may,
// and a leave to discard does not pass to a new definition.
func (s Scope) Join(later Scope) Scope {
	joined := s
	switch {
	case later.Keeps:
	case s.Keeps || later.From.Before(s.From):
		joined = later
	case later.From.Equal(s.From):
		joined.Whole, joined.Discard = later.Whole, later.Discard || s.Discard && later.Of == ""
	}
	if joined.Of, joined.Column, joined.Derived = s.Of, s.Column, s.Derived; s.Of == "" {
		joined.Of, joined.Column, joined.Derived = later.Of, later.Column, later.Derived
	}
	return joined
}

// MayLose reports whether the result needs no comparison with the old rows.
func (s Scope) MayLose() bool { return s.Discard || s.Derived }

// Rebuild is a result that is computed aside, step by step, and published once. Until then
// the view does nothing else.
type Rebuild struct {
	Scope
	// Number changes whenever it starts over.
	Number Stamp     `json:"number"`
	Done   Range     `json:"done,omitzero"`
	Slot   time.Time `json:"slot,omitzero"` // zero while it rests after a failure
	// Exempt says that it was asked of a halted view, and so runs anyway.
	Exempt bool `json:"exempt,omitempty"`
	// Restarts counts how often it has lost its steps since it woke.
	Restarts int `json:"restarts,omitempty"`
	Retries
}

// IsAwake reports whether there is a rebuild that does not wait for a slot or a request.
func (r *Rebuild) IsAwake() bool { return r != nil && !r.Slot.IsZero() }

// Progress is the share of its time that is done, from 0 to 1.
func (r *Rebuild) Progress() float64 {
	if r.Done.To.IsZero() {
		return 0
	}
	return float64(r.Done.To.Unix()-r.Done.From.Unix()) / float64(max(1, r.Slot.Unix()-r.Done.From.Unix(), r.Done.To.Unix()-r.Done.From.Unix()))
}

// Aside is the table in the staging database that has a rebuild's steps so far.
type Aside struct {
	Table   string `json:"table"`
	Rebuild Stamp  `json:"rebuild"`
	Rows    int64  `json:"rows,omitempty"`
	Boot    string `json:"boot,omitempty"`    // the server's, at the last step
	Routing string `json:"routing,omitempty"` // by which a shard got its rows
	// Begins is the time of its first row.
	Begins time.Time `json:"begins,omitzero"`
}

// Rebuilt is what an attempt of a rebuild has done.
type Rebuilt struct {
	// Aside is set for a step that readers do not see.
	Aside *Aside `json:"aside,omitempty"`
	Keeps bool   `json:"keeps,omitempty"`
	// From is the time of the first row that was replaced or added, if there is one.
	From    time.Time `json:"from,omitzero"`
	Edge    bool      `json:"edge,omitempty"` // the table has no row before it
	Expires bool      `json:"expires,omitempty"`
}

// Join is what two shards have done together. Its Aside has no table, since each has its own.
func (r Rebuilt) Join(other Rebuilt) Rebuilt {
	if r.Keeps = other.Keeps; other.Aside != nil {
		r.Aside = &Aside{Rebuild: other.Aside.Rebuild}
	}
	if !other.From.IsZero() && (r.From.IsZero() || other.From.Before(r.From)) {
		r.From, r.Edge, r.Expires = other.From, other.Edge, other.Expires
	} else if other.From.Equal(r.From) {
		r.Edge = r.Edge && other.Edge
	}
	return r
}

// RebuildStep is the next range of a rebuild, which is the last unless it is partial. The last ends no earlier
// than the watermark, or old rows would stay among the new. !ok says that a parent is not as far.
func (p *Planner) RebuildStep(r *Rebuild, watermark, slot, bound time.Time) (step Range, partial, ok bool) {
	from := later(p.From(time.Time{}), r.Done.To)
	if !r.From.IsZero() {
		from = later(from, p.floor(r.From))
	}
	goal := later(p.Goal(slot), watermark)
	if !from.Before(goal) {
		return Range{From: from, To: from}, false, true
	}
	if !bound.IsZero() && bound.Before(goal) {
		if goal = p.end(bound); goal.Before(later(watermark, from)) {
			return Range{}, false, false
		}
	}
	step = Range{From: from, To: goal}
	if length := p.settings.MaxStep; !length.IsZero() {
		step.To = earlier(goal, p.stepEnd(from, length))
	}
	return step, step.To.Before(goal), true
}

// AfterEdge is where a rebuild begins that must leave the bucket of its From alone.
func (p *Planner) AfterEdge(r *Rebuild) time.Time { return p.ceil(r.From) }
