// Package attempt owns what the steps of one attempt share: its plan, its way to the
// server, and the errors that say how it ends.
package attempt

import (
	"fmt"
	"slices"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
)

// Plan says what one attempt computes, and how that is published. It is complete before
// a publisher sees it, and from then on only the fill of a rebuild or of an automatic view changes it: what follows a rename is a copy.
type Plan struct {
	view.Record // as the attempt found it
	// Mode is the definition's, but for a rebuild.
	Mode view.Mode
	// Range is the one to compute. Once the last step of a rebuild is filled, it is that of all its steps.
	Range  view.Range
	Method view.Method
	Server string // that does the work, where there are several
	// Routing is "" unless the target is on shards. It changes whenever a row would go to another.
	Routing string

	Target   Target
	Policies []upstream.RowPolicy // on the target
	// Log has the shards of the target's database, if that is Replicated. Double is set if the target can be exchanged there.
	Log    []upstream.Shard
	Double *view.Double
	// Model is the table that the stage is like: the target, or a template. Shape is its
	// definition, or zero if it must not be copied.
	Model chsql.Name
	Shape parser.Table
	Stage chsql.Name

	Types  []string          // of the query's columns
	Limits map[string]string // see Limits

	QueryID     string // of the statement that computes the rows
	Fingerprint string // of the sources, for skip_if_unchanged
	// Ledger is that of an automatic view, and is complete once the rows are staged. Partial says that only some keys are computed.
	Ledger  *view.Ledger
	Partial bool
	Note    string // for the log
	// Mark is known once the rows are staged.
	Mark view.Mark
	// Reshapes says that the stage is not like the target, some of whose rows stay.
	Reshapes bool
	// RangeType is that of range_column in the stage, if it has another in the target.
	RangeType string
	Rebuilt   view.Rebuilt
	// Restores is set for a rollback, whose Stage is that version's table.
	Restores *view.Version
}

// Intent has what every way to publish stores.
func (p Plan) Intent() view.Intent {
	var types []string
	if !slices.Equal(p.Types, p.Definition.Body.Types) {
		types = p.Types
	}
	return view.Intent{
		Types: types, Limits: p.Limits,
		Serial: p.State.Attempt.Serial, Method: p.Method, Stage: p.Stage.Table, QueryID: p.QueryID, Server: p.Server,
		Target: p.Target.UUID, Range: p.Range, Template: p.Definition.Body.Template, Fingerprint: p.Fingerprint, Mark: p.Mark, Rebuilt: p.Rebuilt,
		Ledger: p.Ledger, Partial: p.Partial, Note: p.Note,
	}
}

// Rebuild is the one of which the attempt is a step, or nil.
func (p Plan) Rebuild() *view.Rebuild {
	if p.State.Attempt.Rebuild == 0 {
		return nil
	}
	return p.State.Rebuild
}

// GoesAside reports whether the attempt is a step of a rebuild, and not its last.
func (p Plan) GoesAside() bool {
	a := p.State.Attempt
	return a.Rebuild != 0 && a.Partial && !p.Range.To.Before(a.Range.To)
}

// Reach is the part of the range in which rows change.
func (p Plan) Reach() view.Range {
	if from := p.Rebuilt.From; from.After(p.Range.From) {
		return view.Range{From: from, To: p.Range.To}
	}
	return p.Range
}

// Renamed follows what may have happened to the view while its rows were computed. A
// new query would have aborted the attempt.
func (p Plan) Renamed(latest view.Record) Plan {
	d := *p.Definition
	d.Name, d.Body = latest.Definition.Name, new(*d.Body)
	d.Body.Comment = latest.Definition.Body.Comment
	p.Definition, p.Storage = &d, latest.Storage
	return p
}

// KeepsVersion reports whether the result that the attempt replaces is to be kept.
func (p Plan) KeepsVersion() bool {
	return p.Definition.Refresh.Settings.KeepVersions > 0 && p.Storage.Filled
}

// Version describes that result, once it is in the table.
func (p Plan) Version(table chsql.Name, uuid string) *view.Version {
	if p.Target.Replicated { // which gets the parts back, and not the table
		uuid = ""
	}
	return &view.Version{Table: table.Table, UUID: uuid, Server: p.Server, Template: p.Storage.Template, Watermark: p.State.Watermark, Range: p.Reach()}
}

// Zone is the view's time zone, which was checked when the view was defined.
func (p Plan) Zone() *time.Location {
	zone, _ := p.Definition.Refresh.Location()
	return zone
}

// Day is the Date that t has in the view's zone, as a midnight in UTC.
func (p Plan) Day(t time.Time) time.Time {
	year, month, day := t.In(p.Zone()).Date()
	return time.Unix(max(0, time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix()), 0).UTC()
}

// OwnsPartitions reports whether each partition is one day of range_column, so that a range replaces it whole.
func (p Plan) OwnsPartitions() bool {
	return p.Definition.Body.RangeOfDays && p.Target.Shape().IsPartitionedByDay(p.Definition.Refresh.Settings.RangeColumn)
}

// Keys is the table with those that an upsert replaces or removes.
func (p Plan) Keys() chsql.Name {
	return chsql.Name{Database: p.Stage.Database, Table: p.Stage.Table + "_keys"}
}

// ByKeys reports whether the rows that the attempt replaces are those of Keys, and not those of its range.
func (p Plan) ByKeys() bool { return p.Definition.Mode() == view.Upserts && !p.Rebuilt.Keeps }

// Replaced is the condition for the rows that the attempt replaces.
func (p Plan) Replaced(dialect upstream.Dialect) string {
	if key := chsql.List(p.Definition.Refresh.Settings.UniqueKey, chsql.Identifier); p.ByKeys() {
		return fmt.Sprintf("(%s) IN (SELECT %[1]s FROM %s)", key, p.Keys().SQL())
	}
	column, r := chsql.Identifier(p.Definition.Refresh.Settings.RangeColumn), p.Range
	if p.RangeType != "" {
		column = "CAST(" + column + " AS " + p.RangeType + ")"
	}
	if !r.From.Before(r.To) {
		return "0"
	} else if !p.Definition.Body.RangeOfDays {
		return fmt.Sprintf("%s >= %s AND %[1]s < %[3]s", column, dialect.Bound(r.From), dialect.Bound(r.To))
	}
	return fmt.Sprintf("%s >= '%s' AND %[1]s <= '%[3]s'", column,
		p.Day(r.From).Format(time.DateOnly), p.Day(r.To.Add(-time.Second)).Format(time.DateOnly))
}

// Staying is the condition for all other rows.
func (p Plan) Staying(dialect upstream.Dialect) string {
	if p.ByKeys() {
		return "NOT ifNull(" + p.Replaced(dialect) + ", 0)"
	} else if !p.Range.From.Before(p.Range.To) {
		return "1"
	}
	return fmt.Sprintf("(NOT (%s) OR %s IS NULL)", p.Replaced(dialect), chsql.Identifier(p.Definition.Refresh.Settings.RangeColumn))
}

// Timed fills in the values of the time functions.
func (p Plan) Timed(sql string) string {
	return parser.Times{Slot: p.State.Attempt.Slot.Unix(), From: p.Range.From.Unix(), To: p.Range.To.Unix(), HasFractions: !p.Definition.Body.Inline}.Fix(sql)
}
