package ddl

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/scheduler/saved"
)

// findRows finds the rows that the view starts with, and with them its id.
func (c *creation) findRows(ctx context.Context) (err error) {
	s, old := c.statement, c.old
	owned := old != nil && old.ID.Owns(c.existing.UUID)
	renews := s.UUID == "" || old != nil && (s.UUID == string(old.ID) || s.UUID == c.existing.UUID && owned)
	c.def.ID, c.def.Revision = view.ID(cmp.Or(s.UUID, uuid.NewString())), 1
	if c.how.NewUUID = string(c.def.ID); old != nil {
		if c.def.Revision = old.Revision + 1; renews {
			c.def.ID, c.how.NewUUID = old.ID, old.ID.NewTable()
		}
	}
	if c.former = c.options.Restored; c.former == nil && !owned && c.existing.UUID != "" {
		if c.former, err = c.findFormer(ctx); err != nil {
			return err
		}
	}
	own, err := c.ownRows(ctx, owned)
	if err != nil {
		return err
	}
	switch {
	case !c.def.To.IsZero() || !renews:
		if err := c.refuseLoss(ctx, own, owned); err != nil || c.def.To.IsZero() {
			return err
		}
		c.rows, err = c.r.Conn.Table(ctx, c.def.To)
		// Each replica has a uuid of its own.
		c.continues = renews && old != nil && old.To == c.def.To && (c.record.MayWrite(c.rows.UUID) || strings.HasPrefix(c.rows.Engine, "Replicated"))
	case owned:
		c.rows, c.continues, c.how.NewUUID = c.existing, true, ""
	case own.Name == c.def.Name:
		c.rows, err = own, c.adopt(ctx)
	default:
		c.rows = own
	}
	if err == nil {
		c.tally, err = c.r.Conn.Tally(ctx, c.rows)
	}
	if c.keepHistory(); c.options.Restored != nil {
		c.draft.fallback = c.restoredColumns()
	}
	return err
}

func (c *creation) findFormer(ctx context.Context) (*saved.Found, error) {
	found, err := saved.Find(ctx, c.r.Store, c.r.Conn, c.r.Trust, c.existing)
	switch {
	case err != nil:
		return nil, err
	case c.old != nil && (found == nil || found.Card.IsZero()) && saved.Resembles(c.existing, c.old):
		return &saved.Found{Saved: c.record.Saved(), Name: c.def.Name}, nil
	}
	return found, nil
}

// restoredColumns let a view come back before its sources do.
func (c *creation) restoredColumns() (columns []chsql.Column) {
	table, _ := parser.ParseTable(c.rows.Create)
	types := parser.Types(table.Elements)
	for _, name := range c.former.Definition.Body.Columns {
		columns = append(columns, chsql.Column{Name: name, Type: cmp.Or(types[name], "String")})
	}
	return columns
}

// keepHistory gives a view that was dropped its id back, if the very table is back.
func (c *creation) keepHistory() {
	f := c.former
	if f == nil || !f.Card.IsZero() || !f.Definition.ID.Owns(c.existing.UUID) || c.old != nil {
		return
	}
	if _, taken := c.r.Catalog.Get(f.Definition.ID); taken {
		return
	}
	c.def.ID, c.options.IsExact = f.Definition.ID, true
	if c.how.NewUUID != "" {
		c.how.NewUUID = c.def.ID.NewTable()
	}
}

// ownRows gives the table that goes if another takes the name, if it is one that a view can have.
func (c *creation) ownRows(ctx context.Context, owned bool) (table upstream.Table, err error) {
	if table = c.existing; table.Engine == "MaterializedView" && !owned && c.r.Conn.Has(upstream.AtomicDatabases) {
		table, err = c.r.Conn.Table(ctx, upstream.InnerTable(c.def.Name, table.UUID))
	}
	if shape, unreadable := parser.ParseTable(table.Create); unreadable != nil || parser.CheckEngine(shape) != nil {
		return upstream.Table{}, err
	}
	return table, err
}

// refuseLoss is for a definition that cannot keep the table.
func (c *creation) refuseLoss(ctx context.Context, table upstream.Table, owned bool) error {
	builtIn, _ := parser.Parse(c.existing.Create, nil)
	if v, ok := builtIn.(*parser.CreateView); ok && !v.Refresh.Append || owned && !c.hasHistory() {
		return nil
	}
	if tally, err := c.r.Conn.Tally(ctx, table); err != nil || tally.Rows == 0 {
		return err
	}
	return chsql.Errorf(chsql.NotImplemented, "%s has rows that no refresh would bring back, and a view with TO or another UUID cannot keep them: "+
		"copy what you need, and drop it first", c.def.Name)
}

// hasHistory reports whether the old view's rows may be more than its next refresh gives.
func (c *creation) hasHistory() bool {
	r := c.record.State.Rebuild
	return c.old.HoldsHistory() || r != nil && r.Of != "" && !r.Derived
}

// adopt makes a plain table the view's own as it is, by giving the view its uuid.
func (c *creation) adopt(ctx context.Context) error {
	if c.existing.Unmarked {
		c.ddl = c.draft.alterTable([]string{"ADD COLUMN " + c.r.Conn.Dialect().Marker(c.how.NewUUID)[0].SQL()})
		return nil
	}
	c.def.ID, c.how.NewUUID = view.ID(c.existing.UUID), ""
	if c.def.Cluster == "" {
		return nil
	}
	for _, conn := range c.r.Store.Servers().Up() {
		if other, err := conn.Table(ctx, c.def.Name); err != nil || other.UUID != c.existing.UUID {
			return cmp.Or(err, notSafe("%s was not made ON CLUSTER, so it has another uuid on %s: give the view a name of its own, and this table as TO", c.def.Name, conn.Addr()))
		}
	}
	return nil
}

// copiesRows reports whether the rows are in the inner table of a materialized view, which goes with that.
func (c *creation) copiesRows() bool {
	return c.def.To.IsZero() && c.rows.UUID != "" && c.rows.Name != c.def.Name
}

// takePlace swaps a copy of those in. It stops the built-in's view, or a refresh could come between.
func (c *creation) takePlace(ctx context.Context) (err error) {
	name, conn := c.def.Name, c.r.Conn
	stopped, err := c.stopBuiltIn(ctx)
	defer func() {
		if err != nil && stopped {
			_, failure := c.r.User.Session.Run(ctx, uuid.NewString(), "SYSTEM START VIEW "+name.SQL())
			err = errors.Join(err, failure)
		}
	}()
	if err != nil {
		return err
	}
	spare := c.newSpare()
	ddl := []string{"CREATE TABLE " + spare.SQL() + conn.Dialect().UUIDClause(c.how.NewUUID) + " AS " + c.rows.Name.SQL() + " COMMENT " + chsql.Literal(c.def.Body.Comment)}
	if !strings.HasSuffix(c.rows.Engine, "MergeTree") {
		ddl = append(ddl, "INSERT INTO "+spare.SQL()+" SELECT * FROM "+c.rows.Name.SQL())
	}
	partitions, err := conn.Partitions(ctx, c.rows.Name)
	if err != nil {
		return err
	}
	for _, id := range partitions { // as hard links; 24.8 cannot attach them ALL
		ddl = append(ddl, "ALTER TABLE "+spare.SQL()+" ATTACH PARTITION ID "+chsql.Literal(id)+" FROM "+c.rows.Name.SQL())
	}
	return c.draft.commit(ctx, c.how, append(ddl, c.swapIn(spare)...)...)
}

func (c *creation) stopBuiltIn(ctx context.Context) (stopped bool, err error) {
	awaitRest := func() (status view.Status, err error) {
		err = loop.Until(ctx, loop.Pace{First: 20 * time.Millisecond}, func() (done bool, err error) {
			status, err = upstream.One[view.Status](ctx, c.r.Conn, upstream.SQL("SELECT max(status) FROM system.view_refreshes WHERE "+upstream.Is("view", c.def.Name)))
			return status != view.Running, err
		})
		return status, err
	}
	if builtIn, err := c.r.Conn.IsBuiltIn(ctx, c.def.Name); err != nil || !builtIn {
		return false, err
	}
	theirs, err := parser.ParseMaterializedView(c.existing.Create)
	if err != nil {
		return false, err
	}
	if theirs.Appends { // half an append would stay
		if status, err := awaitRest(); err != nil || status == view.Disabled {
			return false, err
		}
	}
	if _, err := c.r.User.Session.Run(ctx, uuid.NewString(), "SYSTEM STOP VIEW "+c.def.Name.SQL()); chsql.HasCode(err, chsql.AccessDenied) && !theirs.Appends {
		return false, nil
	} else if err != nil {
		return false, err
	}
	_, err = awaitRest()
	return true, err
}
