package ddl

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy/control/access"
	"github.com/chrefresh/chrefresh/scheduler/saved"
	"github.com/chrefresh/chrefresh/store/message"
)

// inherit says what becomes of the rows that the view starts with, and of the old view's state.
func (c *creation) inherit(ctx context.Context) error {
	resumed, err := c.resume(ctx)
	switch {
	case err != nil || resumed:
		return err
	case !c.continues:
		err = c.inheritStrangers(ctx)
	case c.hasHistory():
		err = c.inheritHistory(ctx)
	default:
		err = c.inheritResult(ctx)
	}
	if c.how.Rebuild == nil && c.isPending() && c.def.HoldsHistory() && (c.how.Reset || c.record.State.Rebuild == nil) {
		c.how.Rebuild = &view.Scope{Keeps: true}
	}
	return err
}

// isPending reports whether the view's table has yet to get the definition's shape.
func (c *creation) isPending() bool {
	return c.def.Body.Template != "" && (!c.continues || c.def.Body.Template != c.record.Storage.Template)
}

// hasRecipeOf reports whether the definition gives the rows that another does. A new password changes none.
func (c *creation) hasRecipeOf(ctx context.Context, other *view.Definition) (bool, error) {
	is, was := c.def.Body, other.Body
	switch {
	case c.def.Mode() != other.Mode() || is.Database != was.Database && parser.HasUnqualifiedTable(c.statement.Query):
		return false, nil
	case is.Inline:
		return parser.SameWords(is.Text, was.Text), nil
	case is.Text != was.Text || !parser.HidesExpression(is.Text) || other != c.old:
		return is.Text == was.Text, nil
	}
	whole, err := c.r.Store.Unseal(ctx, c.r.Conn, was.Query)
	return parser.SameWords(whole, c.statement.Query), err
}

// resume goes on where the view was whose rows have come back.
func (c *creation) resume(ctx context.Context) (resumed bool, err error) {
	f := c.former
	if f == nil {
		return false, nil
	}
	if c.how.Stopped = c.how.Stopped || f.Stopped; f.Owed != nil && !f.Owed.Derived {
		c.how.Rebuild = &view.Scope{Of: view.UnknownRecipe, Column: f.Owed.Column, Whole: !c.def.Mode().ReplacesSome()}
		return true, nil
	}
	if same, err := c.hasRecipeOf(ctx, f.Definition); err != nil || !same && c.options.Restored == nil && c.def.Mode() != view.Appends {
		return false, err
	}
	watermark, err := f.Watermark(ctx, c.r.Store, c.r.Conn, c.rows, c.options.IsExact)
	if err != nil || watermark.IsZero() || c.def.Body.Incremental != f.Definition.Body.Incremental || c.isPending() && !c.def.HoldsHistory() {
		c.how.Empty = c.how.Empty || f.Stopped && c.options.Restored != nil
		c.continues = false
		return false, err
	}
	c.how.Resume = &message.Resume{View: c.def.ID, Watermark: watermark, Empty: c.tally.Rows == 0, Restored: true}
	return true, nil
}

// inheritStrangers is for rows that no view of this name has written.
func (c *creation) inheritStrangers(ctx context.Context) error {
	c.how.AwaitsRows = c.awaitsRows()
	switch unknown := (&view.Scope{Of: view.UnknownRecipe}); {
	case c.tally.Rows <= 0 && !c.how.AwaitsRows || !c.def.Body.Incremental:
	case c.def.Mode() == view.Upserts: // which repeats no row, and keeps those of other keys
	case c.def.Mode() == view.ReplacesRange:
		c.how.Rebuild = unknown
	case c.def.To.IsZero() || c.existing.UUID != "" && c.old == nil || c.former != nil || c.statement.OrReplace && c.statement.Empty || c.statement.Attaches:
		c.how.Rebuild, unknown.Whole = unknown, true
	default: // a table that several views append to
		return c.inheritFill(ctx)
	}
	return nil
}

// inheritFill is for a TO table that the view's own query has filled, as dbt does. Those rows must not come twice.
func (c *creation) inheritFill(ctx context.Context) error {
	fill, err := saved.FindFill(ctx, c.r.Store, c.rows)
	if err != nil || fill == nil || fill.Gist != c.def.Body.Gist {
		return err
	}
	isAlone := !slices.ContainsFunc(c.r.Catalog.Concerned(&message.Change{Names: []chsql.Name{c.def.To}}), func(r view.Record) bool { return r.Definition.ID != c.def.ID })
	mayReplace, err := c.r.User.Has(ctx, access.OnTable(access.ReplaceTable, c.def.To))
	c.how.Rebuild = &view.Scope{Whole: true, Of: view.UnknownRecipe, Derived: fill.IsAllOf(c.tally) && isAlone && mayReplace}
	return err
}

// inheritResult is for the rows of a view that replaces all, which are no loss.
func (c *creation) inheritResult(ctx context.Context) error {
	old, state := c.old, c.record.State
	switch same, err := c.hasRecipeOf(ctx, old); {
	case err != nil:
		return err
	case same && c.def.Body.Template == old.Body.Template:
		isAltered := c.def.Refresh.String() != old.Refresh.String() || c.def.Body.Comment != old.Body.Comment
		c.how.Reset, c.how.Outdate = false, outdates(old, c.def)
		c.how.Refresh = !c.statement.Empty && (!isAltered || state.Failing || state.Confirmed == 0)
	case c.def.HoldsHistory() && (c.def.To.IsZero() || c.def.Body.Incremental):
		c.how.Rebuild = &view.Scope{Whole: c.def.To.IsZero(), Derived: true, Of: old.Recipe()}
	}
	return nil
}

func (c *creation) inheritHistory(ctx context.Context) error {
	old, pending := c.old, c.record.State.Rebuild
	same, err := c.hasRecipeOf(ctx, old)
	c.how.Reset, c.how.Outdate = false, outdates(old, c.def)
	rebuild := &view.Scope{Of: old.Recipe(), Column: old.Refresh.Settings.RangeColumn, Whole: !c.def.Mode().ReplacesSome()}
	switch isOwed := pending != nil && pending.Of != ""; {
	case isOwed && pending.Of == c.def.Recipe() && !c.isPending() && (!same || c.record.PendingTemplate() != ""):
		c.how.Reverts = true
	case same && c.def.Body.Template == old.Body.Template:
		c.how.Refresh = isOwed && !pending.IsAwake() && !c.statement.Empty
	case c.def.Mode() != view.Appends:
		c.how.Rebuild = rebuild
	case c.def.Body.Incremental && !old.Body.Incremental && c.tally.Rows != 0:
		c.how.Rebuild, rebuild.Column = rebuild, ""
	}
	return err
}

// keptTable prepares a view whose table is there already. That stays if it has the shape that the statement
// asks for, or had it when it was defined. Otherwise a template waits for the next result.
func (c *creation) keptTable(ctx context.Context, table parser.Table) (parser.Table, error) {
	// The engine is one of the names that Trust allows.
	if err := c.r.User.Need(ctx, access.OnTable(access.ReplaceTable, c.def.Name), access.OnEngine(table.Engine, c.def.Name)); err != nil {
		return table, err
	}
	present, _ := parser.ParseTable(c.rows.Create) // it may be a view with TO
	wanted, err := c.draft.tryTable(ctx, table)
	if err != nil {
		return table, err
	}
	same := false
	if c.continues {
		if same, err = c.hasRecipeOf(ctx, c.old); err != nil {
			return table, err
		}
	}
	// Where the columns are the query's and the rows stay, so do the columns that those have.
	carries := c.def.Mode() == view.Appends && c.tally.Rows != 0 && present.Engine != "" && (!c.continues || c.hasHistory())
	sameColumns := same && slices.Equal(c.def.Body.Columns, c.old.Body.Columns)
	loose := c.def.Body.Inferred && !c.copiesRows() && (carries || sameColumns || same && c.def.HoldsHistory())
	fits := func(other parser.Table) bool {
		return other.Engine == table.Engine && c.comparable(other, loose) == c.comparable(wanted, loose)
	}
	var defined parser.Table
	if c.continues && c.old.To.IsZero() {
		defined, _ = parser.ParseShape(c.old.Body.Table)
	}
	body, isPending := c.def.Body, c.continues && c.record.PendingTemplate() != ""
	switch {
	case !c.def.HoldsHistory() && c.continues && !same && !c.hasHistory():
	case fits(defined) && (!isPending || sameColumns && !fits(present)):
		if body.Template, body.Table = c.old.Body.Template, c.old.Body.Table; same {
			body.Inferred = body.Inferred || c.old.Body.Inferred
		}
		return c.keepTable(ctx, table, present, loose && !isPending, sameColumns)
	case fits(present):
		if wanted.Storage = present.Storage; c.continues && !isPending {
			body.Template, body.Inferred = c.old.Body.Template, body.Inferred || same && c.old.Body.Inferred
		}
		body.Table = wanted.Shape()
		return c.keepTable(ctx, table, present, loose, sameColumns)
	case carries:
		if table, err = c.carried(ctx, table, present); err != nil {
			return table, err
		}
	}
	if err := c.draft.setTemplate(ctx, table, nil); err != nil {
		return table, err
	}
	return table, c.checkSuccessor(table)
}

// comparable is a table's shape without its replication and its marker, and if loose without its columns.
func (c *creation) comparable(t parser.Table, loose bool) string {
	t = t.Local().Declared()
	t.Elements = slices.DeleteFunc(slices.Clone(t.Elements), func(e parser.Element) bool {
		return e.Column != "" && loose || c.r.Conn.Dialect().IsMarker(e.Column)
	})
	t.Storage = strings.Join(t.EngineArgs, ", ") + " " + t.Clauses()
	return parser.Digest(t.Shape())
}

func (c *creation) keepTable(ctx context.Context, table, present parser.Table, fitsColumns, sameColumns bool) (_ parser.Table, err error) {
	var actions []string
	var earlier *view.Definition
	if c.continues {
		earlier = c.old
	}
	if sameColumns { // its refreshes follow the types
		c.def.Body.Types = c.old.Body.Types
	} else if fitsColumns {
		actions, err = c.draft.fitColumns(ctx, present, earlier)
	}
	if present.Comment != c.def.Body.Comment && !c.def.Body.Inline && !c.copiesRows() {
		actions = append(actions, "MODIFY COMMENT "+chsql.Literal(c.def.Body.Comment))
	}
	c.ddl = slices.Concat(c.ddl, c.draft.dropIndexes(present, actions), c.draft.alterTable(actions))
	return table, err
}

// carried gives the next table of a view that appends the columns that its rows have.
func (c *creation) carried(ctx context.Context, table, present parser.Table) (parser.Table, error) {
	columns := slices.DeleteFunc(slices.Clone(present.Elements), func(e parser.Element) bool { return e.Column == "" })
	if !c.def.Body.Inferred {
		if i := slices.IndexFunc(columns, func(e parser.Element) bool {
			return findColumn(table.Elements, e.Column) < 0 && e.Definition().Alias == ""
		}); i >= 0 {
			return table, chsql.Errorf(chsql.BadArguments, "The rows of %s stay, and the definition lacks their column %s: "+
				"list it, or first drop or rename it by ALTER TABLE", c.def.Name, chsql.ShortIdentifier(columns[i].Column))
		}
		return table, nil
	}
	wider, err := c.draft.widen(ctx, parser.Types(columns), nil)
	table.Elements = append(c.draft.extended(parser.Table{Elements: columns}.Retyped(wider).Elements), c.statement.Table.Elements...)
	return table, cmp.Or(err, c.draft.checkTable(ctx, table))
}
