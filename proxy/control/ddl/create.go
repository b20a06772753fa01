// Package ddl owns the statements that define, alter, move or remove views and jobs. It checks
// them with the user's rights, and runs their DDL on the user's session.
package ddl

import (
	"cmp"
	"context"
	"slices"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy/control/access"
	"github.com/chrefresh/chrefresh/proxy/control/request"
	"github.com/chrefresh/chrefresh/store/message"
)

// creation is a CREATE MATERIALIZED VIEW … REFRESH on its way.
type creation struct {
	draft     *draft
	r         *request.Request // the draft's
	def       *view.Definition // likewise
	statement parser.CreateView
	old       *view.Definition // the view that has the name, if any
	existing  upstream.Table   // the table that has it
	how       message.Redefinition
	prepared  chsql.Name // a table to put at the name, in place of a new one
}

// Create makes or replaces a view.
func Create(ctx context.Context, r *request.Request, s parser.CreateView) error {
	c, err := newCreation(ctx, r, s, message.Redefinition{Empty: s.Empty, Reset: true})
	if err != nil {
		return err
	}
	defer c.draft.discard(ctx)
	// Of several servers, another may be the one that has the name.
	if (c.existing.UUID != "" || c.old != nil && c.r.Store.Servers().Several()) && !s.OrReplace {
		// Whoever has just lost a race may count on the winner's view being there.
		if err := r.AwaitChanges(ctx, &message.Change{Names: []chsql.Name{c.def.Name}}); err != nil || s.IfNotExists {
			return err
		}
		return chsql.Errorf(chsql.TableAlreadyExists, "Table %s already exists", c.def.Name)
	}
	err = c.define(ctx)
	if s.IfNotExists && chsql.HasCode(err, chsql.TableAlreadyExists) && s.UUID == "" {
		return nil
	}
	return err
}

// TakePlace puts a view of ours at the name of one of the built-in's. If it has a table
// of its own, copyRows makes that, under the statement's UUID and another name.
func TakePlace(ctx context.Context, r *request.Request, s parser.CreateView, stopped bool, copyRows func() (chsql.Name, error)) error {
	c, err := newCreation(ctx, r, s, message.Redefinition{Empty: true, Reset: true, Stopped: stopped})
	if err != nil {
		return err
	}
	defer c.draft.discard(ctx)
	if s.To.IsZero() {
		// The copy evaluates the table's expressions with our rights.
		if err := r.Trust.Table(c.def.Body.Definer, s.Table); err != nil {
			return err
		}
		if c.prepared, err = copyRows(); err != nil {
			return err
		}
	}
	return c.define(ctx)
}

func newCreation(ctx context.Context, r *request.Request, s parser.CreateView, how message.Redefinition) (*creation, error) {
	d, err := newDraft(ctx, r)
	if err != nil {
		return nil, err
	}
	c := &creation{draft: d, r: r, def: &d.def, statement: s, how: how}
	return c, c.admit(ctx)
}

// admit resolves the names, and checks the rights that need no look at the query.
func (c *creation) admit(ctx context.Context) (err error) {
	s, database := c.statement, c.r.User.Database
	c.def.Name, c.def.To, c.def.Cluster, c.def.Refresh = s.Name.In(database), s.To.In(database), s.Cluster, s.Refresh
	c.def.Body = c.draft.newBody()
	c.def.Body.Comment = s.Table.Comment
	if c.def.Refresh.DependsOn, err = c.r.User.QualifyAll(ctx, s.Refresh.DependsOn); err != nil {
		return err
	}
	wanted := access.CreateView
	if s.OrReplace {
		wanted = access.ReplaceView
	}
	if err := c.r.User.Need(ctx, access.OnTable(wanted, c.def.Name)); err != nil {
		return err
	}
	if err := c.draft.setDefiner(ctx, s.Security); err != nil {
		return err
	}
	if err := c.r.User.NeedToWrite(ctx, c.def); err != nil {
		return err
	}
	if err := c.checkNames(ctx); err != nil {
		return err
	}
	if record, ok := c.r.Catalog.Named(c.def.Name); ok {
		c.old, c.draft.basis = record.Definition, record.Definition.Basis()
	}
	if c.old.IsJob() {
		return nameOfJob(c.def.Name)
	}
	c.existing, err = c.r.Conn.Table(ctx, c.def.Name)
	return err
}

func (c *creation) checkNames(ctx context.Context) error {
	for _, name := range append([]chsql.Name{c.def.Name, c.def.To}, c.def.Refresh.DependsOn...) {
		if !utf8.ValidString(name.Database) || !utf8.ValidString(name.Table) {
			return chsql.Errorf(chsql.BadArguments, "chrefresh needs names in valid UTF-8")
		}
	}
	for _, name := range slices.Compact([]chsql.Name{c.def.Name, c.def.Target()}) {
		engine, err := c.r.Conn.DatabaseEngine(ctx, name.Database)
		// The view's name is followed by its table's uuid, and a result is swapped in.
		swaps := name == c.def.Target() && (c.def.Overwrites() || c.def.To.IsZero())
		switch {
		case err != nil:
			return err
		case engine == "":
			return chsql.NoDatabase(name.Database)
		case c.r.Store.Owns(name.Database):
			return chsql.Errorf(chsql.BadArguments, "Database %s holds chrefresh's own state: put the view in another", chsql.ShortIdentifier(name.Database))
		case engine == c.r.Conn.Dialect().DatabaseEngine():
		case swaps || name == c.def.Name && engine != "Overlay":
			return chsql.Errorf(chsql.IncorrectQuery, "chrefresh's views need a database with the Atomic engine, and %s has %s: "+
				"use one made by a plain CREATE DATABASE", chsql.ShortIdentifier(name.Database), engine)
		}
	}
	return nil
}

func (c *creation) define(ctx context.Context) error {
	s := c.statement
	c.def.ID, c.def.Revision = view.ID(cmp.Or(s.UUID, uuid.NewString())), 1
	c.how.NewUUID = string(c.def.ID)
	if c.old != nil && s.UUID == "" {
		c.def.ID, c.how.NewUUID = c.old.ID, c.old.ID.NewTable()
	}
	if c.old != nil {
		c.def.Revision = c.old.Revision + 1
	}
	if err := c.checkPlace(ctx); err != nil {
		return err
	}
	if err := c.draft.setQuery(ctx, s.Query); err != nil {
		return err
	}
	shape := c.ownTable
	if !c.def.To.IsZero() {
		shape = c.toTable
	}
	table, ddl, err := shape(ctx)
	if err != nil {
		return err
	}
	if err := c.draft.checkSettings(ctx, table); err != nil {
		return err
	}
	if err := loop.Steps(ctx, c.draft.checkDefiner, c.draft.checkConstraints, c.draft.setChecks); err != nil {
		return err
	}
	return c.draft.commit(ctx, c.how, ddl...)
}
