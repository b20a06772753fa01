package refresh

import (
	"context"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
)

// findTarget looks the target up, and refuses another table that took its name.
func (a *attempt) findTarget(ctx context.Context) (upstream.Table, error) {
	name, lookUp := a.Definition.Target(), a.conn.ShowCreate
	if a.Definition.Refresh.Append { // it matters whether the table feeds others
		lookUp = a.conn.Table
	}
	target, err := lookUp(ctx, name)
	if strings.Contains(target.Create, "ENGINE = Replicated") {
		table, _ := parser.ParseTable(target.Create)
		a.replica = table.IsReplicated()
	}
	switch {
	case err != nil:
	case target.UUID == "":
		err = chsql.Errorf(chsql.UnknownTable, "The view's table %s does not exist: it was dropped, renamed or detached. "+
			"Bring it back, or drop the view", name)
	case a.replica && !a.Definition.To.IsZero(): // each replica may have another uuid
	case !a.MayWrite(target.UUID):
		err = chsql.Errorf(chsql.TableAlreadyExists, "Another table has taken the name %s, and is left alone. "+
			"Bring the view's table back, or create the view again", name)
	}
	return target, err
}

// checkName stops a view with TO whose own name was dropped on the server.
func (a *attempt) checkName(ctx context.Context) error {
	d := a.Definition
	// Without ON CLUSTER, only one of several servers has the name.
	if d.To.IsZero() || d.Cluster == "" && a.Store.Servers().Several() {
		return nil
	}
	uuids, err := a.conn.UUIDs(ctx, []chsql.Name{d.Name}, nil)
	if err == nil && !d.ID.Owns(uuids[d.Name]) {
		err = chsql.Errorf(chsql.UnknownTable, "%s was dropped, renamed or detached directly on the server. "+
			"Bring it back, or drop the view", d.Name)
	}
	return err
}

// chooseMethod says how the rows will reach a table that is like model.
func (a *attempt) chooseMethod(model upstream.Table) (view.Method, error) {
	d := a.Definition
	var err error
	a.shape, err = a.vet(model)
	movable := err == nil && !model.Feeds && hasParts(a.shape.Engine) && !a.replica && a.conn.Has(upstream.PartChecksums)
	whole := view.Exchange
	if a.replica {
		whole = view.Partitions
	} else if !a.conn.Has(upstream.AtomicDatabases) {
		whole = view.Rename
	}
	switch {
	case !a.replica && (d.Cluster != "" || a.Store.Servers().Several()):
		return "", chsql.Errorf(chsql.NotImplemented, "%s is no longer a Replicated table, so a refresh would reach only one server", d.Target())
	case a.PendingTemplate() != "":
		return whole, err
	case d.Refresh.Append && movable:
		return view.Move, nil
	case d.Refresh.Append:
		return view.Insert, nil
	case d.Refresh.Settings.RangeColumn != "":
		return view.Splice, err
	}
	return whole, err
}

// vet refuses a table that is unsafe to copy and fill. Its owner can alter it
// at any time, so what was checked at CREATE proves nothing.
func (a *attempt) vet(t upstream.Table) (parser.Table, error) {
	table, err := parser.ParseTable(t.Create)
	if err != nil {
		return table, err
	}
	return table, a.Trust.Table(a.Definition.Body.Definer, table)
}

func hasParts(engine string) bool { return strings.HasSuffix(engine, "MergeTree") }

// targetColumns gives the query's columns with the target's types.
func (a *attempt) targetColumns(ctx context.Context) ([]chsql.Column, error) {
	all, err := a.conn.Columns(ctx, a.Definition.Target())
	if err != nil {
		return nil, err
	}
	var columns []chsql.Column
	for _, name := range a.Definition.Body.Columns {
		i := slices.IndexFunc(all, func(c upstream.Column) bool { return c.Name == name })
		if i < 0 {
			return nil, chsql.Errorf(chsql.NoSuchColumnInTable, "No such column %s in table %s", chsql.ShortIdentifier(name), a.Definition.Target())
		}
		columns = append(columns, all[i].Column)
	}
	return columns, nil
}

// recheckTarget makes sure that publishing undoes nothing that was done to the
// target while the rows were staged.
func (a *attempt) recheckTarget(ctx context.Context) error {
	now, err := a.findTarget(ctx)
	if err != nil {
		return err
	}
	before := a.target
	a.target = now
	if a.intent.Method == view.Insert {
		return nil
	}
	if a.Definition.Overwrites() && now.UUID != before.UUID {
		return again("the view's table was replaced meanwhile")
	}
	if a.PendingTemplate() != "" {
		return a.comment(ctx, a.Definition.Body.Comment)
	}
	if now.Create == before.Create && (now.Feeds == before.Feeds || a.intent.Method != view.Move) {
		return nil
	}
	was, _ := parser.ParseTable(before.Create)
	is, _ := parser.ParseTable(now.Create)
	if is.Storage != was.Storage || !slices.Equal(is.Elements, was.Elements) || now.Feeds != before.Feeds {
		return again("the view's table was altered meanwhile")
	}
	return a.comment(ctx, is.Comment)
}

func (a *attempt) comment(ctx context.Context, text string) error {
	if !a.conn.Has(upstream.TableComments) {
		return nil
	}
	return a.conn.Exec(ctx, "ALTER TABLE "+a.stage.SQL()+" MODIFY COMMENT "+chsql.Literal(text))
}
