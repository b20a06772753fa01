// Package ddl owns the statements that define, alter, move or remove views and jobs. It checks
// them with the user's rights, and runs their DDL on the user's session.
package ddl

import (
	"context"
	"slices"
	"unicode/utf8"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy/control/access"
	"github.com/chrefresh/chrefresh/proxy/control/request"
	"github.com/chrefresh/chrefresh/scheduler/saved"
	"github.com/chrefresh/chrefresh/store/message"
)

// Options are what a definition takes beside its statement.
type Options struct {
	// Assumed are the columns of tables that a plan has yet to make or change.
	Assumed map[chsql.Name][]chsql.Column
	// Restored is the view that the table was made for. The table stays as it is.
	Restored *saved.Found
	// IsExact says that the target has come back together with Restored.
	IsExact bool
	Stopped bool
}

// creation is a CREATE MATERIALIZED VIEW … REFRESH on its way.
type creation struct {
	draft     *draft
	r         *request.Request // the draft's
	def       *view.Definition // likewise
	statement parser.CreateView
	options   Options
	record    view.Record      // of the view that has the name, if any
	old       *view.Definition // likewise
	existing  upstream.Table   // the table that has the name
	// rows is the table whose rows the view starts with: that at its name, a built-in view's, or its TO table.
	rows  upstream.Table
	tally view.Tally
	// continues says that those are the old view's.
	continues bool
	former    *saved.Found // the view that a stranger at the name was made for
	how       message.Redefinition
	ddl       []string
}

// Create makes or replaces a view.
func Create(ctx context.Context, r *request.Request, s parser.CreateView, o Options) error {
	c, err := newCreation(ctx, r, s, o)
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
	if err = c.prepare(ctx); err == nil {
		err = c.commit(ctx)
	}
	if s.IfNotExists && chsql.HasCode(err, chsql.TableAlreadyExists) && s.UUID == "" {
		return nil
	}
	return err
}

func newCreation(ctx context.Context, r *request.Request, s parser.CreateView, o Options) (*creation, error) {
	d, err := newDraft(ctx, r)
	if err != nil {
		return nil, err
	}
	d.assumed = o.Assumed
	c := &creation{draft: d, r: r, def: &d.def, statement: s, options: o, how: message.Redefinition{Empty: s.Empty, Reset: true, Stopped: o.Stopped}}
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
	if c.def.Logged {
		if err := c.fitDatabase(ctx); err != nil {
			return err
		}
	}
	if record, ok := c.r.Catalog.Named(c.def.Name); ok {
		c.record, c.old, c.draft.basis = record, record.Definition, record.Definition.Basis()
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
		case engine == upstream.ReplicatedDatabase && !c.def.Body.Inline:
			c.def.Logged = c.def.Logged || name == c.def.Name
		case engine == "Shared":
			return chsql.NoCloud()
		case swaps || name == c.def.Name && engine != "Overlay":
			return chsql.Errorf(chsql.IncorrectQuery, "chrefresh's views need a database with the Atomic or the Replicated engine, and %s has %s: "+
				"use one made by a plain CREATE DATABASE", chsql.ShortIdentifier(name.Database), engine)
		}
	}
	return nil
}

// prepare does all but change anything that users see.
func (c *creation) prepare(ctx context.Context) error {
	if err := loop.Steps(ctx, c.findRows, c.checkPlace, c.setQuery); err != nil {
		return err
	}
	if c.def.Body.Query == "" {
		c.def.Body.Typed = typed(c.statement, c.r.User.Database)
	}
	shape := c.ownTable
	if !c.def.To.IsZero() {
		shape = c.toTable
	}
	table, err := shape(ctx)
	if err != nil {
		return err
	}
	if err := c.draft.checkSettings(ctx, table); err != nil {
		return err
	}
	setChecks := func(ctx context.Context) error { return c.draft.setChecks(ctx, nil) }
	return loop.Steps(ctx, c.draft.checkDefiner, c.draft.checkConstraints, setChecks, c.inherit)
}

// typed is a digest of the parts of a statement that only the server could compare with a view's.
func typed(s parser.CreateView, database string) string {
	return parser.Digest(s.Query, s.Table.Shape(), chsql.Literal(database))
}

func (c *creation) commit(ctx context.Context) error {
	if c.copiesRows() {
		return c.takePlace(ctx)
	}
	if err := c.draft.commit(ctx, c.how, c.ddl...); err != nil || c.former == nil || c.former.Card.IsZero() {
		return err
	}
	return c.r.Conn.Drop(ctx, c.former.Card)
}
