package ddl

import (
	"cmp"
	"context"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy/control/access"
	"github.com/chrefresh/chrefresh/proxy/control/request"
)

// Outcome is what a definition would do.
type Outcome struct {
	Definition *view.Definition
	// Old is that of the view which it continues, or nil.
	Old *view.Definition
	// Shape is its column list and storage clause, and Columns are those that its name would show.
	Shape   string
	Columns []chsql.Column
	// Changes is false if it would leave the view as it is. Rebuilds says that it computes all rows again.
	Changes, Rebuilds bool
	// Adopts says that it takes a table with rows over.
	Adopts bool
}

// IsAsDefined reports, without a look at the server, whether a statement is sure to leave a view as it is.
// user is who sends it, and database their current one.
func IsAsDefined(s parser.CreateView, record view.Record, user, database string) bool {
	d, definer := record.Definition, cmp.Or(s.Security.Definer, user)
	if s.Security.Mode == "NONE" {
		definer = ""
	}
	s.Refresh.DependsOn = slices.Clone(s.Refresh.DependsOn)
	for i, parent := range s.Refresh.DependsOn {
		s.Refresh.DependsOn[i] = parent.In(database)
	}
	if r := record.State.Rebuild; d.IsJob() || r != nil && r.Of != "" || s.To.In(database) != d.To || s.Cluster != d.Cluster || s.Table.Comment != d.Body.Comment ||
		definer != d.Body.Definer || s.Security.Mode == "INVOKER" || s.Refresh.String() != d.Refresh.String() {
		return false
	}
	if d.Body.Typed == typed(s, database) {
		return true
	}
	// It may be spelled as export does.
	defined, _ := parser.ParseShape(d.Body.Table)
	if !slices.ContainsFunc(s.Table.Elements, func(e parser.Element) bool { return e.Column != "" }) && (d.Body.Inferred || !d.To.IsZero()) {
		defined.Elements = slices.DeleteFunc(defined.Elements, func(e parser.Element) bool { return e.Column != "" })
	}
	return !d.Body.Inline && d.Body.Query == "" && parser.Same(s.Query, d.Body.Text) && parser.Same(s.Table.Shape(), defined.Shape())
}

// Foresee checks a definition as Create does, and changes nothing.
func Foresee(ctx context.Context, r *request.Request, s parser.CreateView, o Options) (Outcome, error) {
	c, err := newCreation(ctx, r, s, o)
	if err != nil {
		return Outcome{}, err
	}
	defer c.draft.discard(ctx)
	if err := c.prepare(ctx); err != nil {
		return Outcome{}, err
	}
	out := Outcome{Definition: c.def, Shape: c.def.Body.Table, Adopts: !c.continues && c.tally.Rows > 0}
	if out.Shape == "" { // the server has yet to see it
		table := s.Table.WithDefaults()
		if c.def.Body.Inferred {
			table.Elements = append(elementsOf(c.draft.columns), table.Elements...)
		}
		if table, err = c.draft.tryTable(ctx, table); err == nil && c.rows.UUID == "" {
			err = r.User.Need(ctx, access.OnEngine(table.Engine, c.def.Name))
		}
		out.Shape = table.Shape()
	}
	shown, _ := parser.ParseShape(out.Shape)
	for _, e := range shown.Elements {
		if e.Column != "" && !r.Conn.Dialect().IsMarker(e.Column) {
			out.Columns = append(out.Columns, chsql.Column{Name: e.Column, Type: e.Definition().Type})
		}
	}
	if c.old != nil && c.existing.UUID != "" && c.old.ID == c.def.ID {
		out.Old = c.old
	}
	isOwed := c.record.State.Rebuild != nil && c.record.State.Rebuild.Of != "" && !c.how.Reverts
	out.Rebuilds = c.how.Reset || isOwed || c.how.Rebuild != nil && !c.how.Rebuild.Keeps
	out.Changes = out.Old == nil || out.Rebuilds || len(c.ddl) > 0 || c.def.Body.Template != c.old.Body.Template || c.differs()
	if err == nil && !out.Changes {
		out.Changes, err = c.draft.hasOtherPasswords(ctx, c.old)
	}
	return out, err
}

// differs leaves out a text that was only spelled otherwise.
func (c *creation) differs() bool {
	is, was := c.def.Body, c.old.Body
	return !parser.SameWords(is.Text, was.Text) || is.Definer != was.Definer || is.Comment != was.Comment || c.def.Refresh.String() != c.old.Refresh.String()
}

// ForeseeJob is Foresee for Schedule.
func ForeseeJob(ctx context.Context, r *request.Request, job Job, o Options) (Outcome, error) {
	d, _, err := draftJob(ctx, r, job, o)
	if d != nil {
		defer d.discard(ctx)
	}
	if err != nil {
		return Outcome{}, err
	}
	record, _ := r.Catalog.Named(d.def.Name)
	out := Outcome{Definition: &d.def, Old: record.Definition, Changes: true}
	if old := out.Old; old != nil && old.ScheduleStatement() == d.def.ScheduleStatement() && *old.Body.Job == *d.def.Body.Job {
		out.Changes, err = d.hasOtherPasswords(ctx, old)
	}
	return out, err
}

// hasOtherPasswords compares what two definitions that look the same keep hidden.
func (d *draft) hasOtherPasswords(ctx context.Context, old *view.Definition) (bool, error) {
	holders := func(b *view.Body) [4]string {
		return [4]string{b.Query, b.Checks.PublishIf, b.Checks.CompleteUntil, b.Checks.RunIf}
	}
	for i, holder := range holders(d.def.Body) {
		before := holders(old.Body)[i]
		if holder == "" || before == "" {
			if holder != before {
				return true, nil
			}
			continue
		}
		is, err := d.r.Store.Unseal(ctx, d.r.Conn, holder)
		if err != nil {
			return false, err
		}
		if was, err := d.r.Store.Unseal(ctx, d.r.Conn, before); err != nil || !slices.Equal(parser.Strings(is), parser.Strings(was)) {
			return true, err
		}
	}
	return false, nil
}
