package attempt

import (
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
)

// Target is the table that holds a view's rows, at one moment.
type Target struct {
	upstream.Table
	Replicated bool
	// HasDetached is for parts that a user has set aside, which only this very table can attach.
	HasDetached bool
}

// Shape is its definition, or zero if it is no table with an engine.
func (t Target) Shape() parser.Table {
	parsed, _ := parser.ParseTable(t.Create)
	return parsed
}

// FindTarget looks the target up, and refuses another table that took its name.
func (w *Work) FindTarget(ctx context.Context) (Target, error) {
	d := w.Plan.Definition
	name, lookUp := d.Target(), w.Conn.ShowCreate
	if d.Mode() == view.Appends { // it matters whether the table feeds others
		lookUp = w.Conn.Table
	}
	table, err := lookUp(ctx, name)
	target := Target{Table: table}
	target.Replicated = target.Shape().IsReplicated()
	switch {
	case err != nil:
	case target.UUID == "":
		err = chsql.Errorf(chsql.UnknownTable, "The view's table %s does not exist: it was dropped, renamed or detached. "+
			"Bring it back, or drop the view", name)
	case target.Replicated && !d.To.IsZero(): // each replica may have another uuid
	case !w.Plan.MayWrite(target.UUID):
		if empty, err := w.isEmptySuccessor(ctx, target); empty || err != nil {
			return target, err
		}
		err = chsql.Errorf(chsql.TableAlreadyExists, "Another table has taken the name %s, and is left alone. "+
			"Bring the view's table back, or create the view again", name)
	}
	return target, err
}

// Locate gives the plan its Target and its Log.
func (w *Work) Locate(ctx context.Context) (err error) {
	p := &w.Plan
	if p.Target, err = w.FindTarget(ctx); err == nil && p.Target.Replicated {
		p.Log, err = w.Conn.LogShards(ctx, p.Target.Name.Database)
	}
	return err
}

// isEmptySuccessor is for the TO table of a range or upsert view that was swapped, which is one way to empty it.
func (w *Work) isEmptySuccessor(ctx context.Context, target Target) (bool, error) {
	d := w.Plan.Definition
	if d.To.IsZero() || !d.Mode().ReplacesSome() || !target.Shape().HasParts() || w.Plan.Storage.Bound == uuid.Nil.String() {
		return false, nil
	}
	partitions, err := w.Conn.Partitions(ctx, target.Name)
	return err == nil && len(partitions) == 0, err
}

// Vet refuses a table that is unsafe to copy and fill. Its owner can alter it
// at any time, so what was checked at CREATE proves nothing.
func (w *Work) Vet(ctx context.Context, t upstream.Table) (parser.Table, error) {
	table, err := parser.ParseTable(t.Create)
	if err == nil {
		err = w.Trust.Standing(ctx, w.Conn, w.Plan.Definition, table)
	}
	if err != nil {
		return parser.Table{}, err
	}
	return table, nil
}

// VetInsert is Vet for a table that only gets an INSERT. That has the definer's rights, which a
// trusted one must not lend to whoever can alter the table.
func (w *Work) VetInsert(ctx context.Context, t upstream.Table) error {
	table, unreadable := parser.ParseTable(t.Create)
	if unreadable != nil || !w.Trusted() {
		return nil //nolint:nilerr // a view has no expressions that an INSERT evaluates
	}
	return w.Trust.Expressions(ctx, w.Conn, w.Plan.Definition, table)
}

// TargetColumns gives the query's columns with the target's types.
func (w *Work) TargetColumns(ctx context.Context) ([]chsql.Column, error) {
	d := w.Plan.Definition
	all, err := w.Conn.Columns(ctx, d.Target())
	if err != nil {
		return nil, err
	}
	var columns []chsql.Column
	for _, name := range d.Body.Columns {
		i := slices.IndexFunc(all, func(c upstream.Column) bool { return c.Name == name })
		if i < 0 {
			return nil, chsql.Errorf(chsql.NoSuchColumnInTable, "No such column %s in table %s", chsql.ShortIdentifier(name), d.Target())
		}
		columns = append(columns, all[i].Column)
	}
	return columns, nil
}
