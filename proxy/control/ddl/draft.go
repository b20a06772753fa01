package ddl

import (
	"context"
	"errors"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy/control/request"
	"github.com/chrefresh/chrefresh/scheduler/sharding"
	"github.com/chrefresh/chrefresh/store"
	"github.com/chrefresh/chrefresh/store/message"
)

// draft is a definition in the making, with the hidden objects made for it.
type draft struct {
	r     *request.Request
	def   view.Definition
	epoch uint64
	basis view.Basis
	// columns are the query's. types has those of the target too, with "" for
	// a type that is not known before the table exists.
	columns []chsql.Column
	types   map[string]string
	made    []string
	// assumed are the columns of tables that a plan has yet to make or change.
	assumed map[chsql.Name][]chsql.Column
	// fallback stands for the query's columns if a table that it reads does not exist.
	fallback []chsql.Column
	layout   *sharding.Layout // of a Distributed target
}

// newDraft takes the epoch before anything hidden is made: see message.Change.
func newDraft(ctx context.Context, r *request.Request) (*draft, error) {
	epoch, err := r.Leader.Epoch(ctx)
	if err != nil {
		return nil, err
	}
	return &draft{r: r, epoch: epoch, types: map[string]string{}}, r.User.Identify(ctx)
}

// newBody says how the server can run a query as its definer.
func (d *draft) newBody() *view.Body {
	return &view.Body{Inline: !d.r.Conn.Has(upstream.Definers)}
}

// commit hands the definition, and with it the hidden objects, to the leader.
func (d *draft) commit(ctx context.Context, how message.Redefinition, ddl ...string) error {
	how.Definition, how.Basis = new(d.def), d.basis
	old, _ := d.r.Catalog.Named(d.def.Name)
	d.r.Details = d.def.Since(old.Definition)
	begun, err := d.r.Change(ctx, message.Change{Epoch: d.epoch, Names: []chsql.Name{d.def.Name, d.def.Target()}, Define: &how, Anywhere: d.def.Cluster != "", Logged: logged(&d.def)}, ddl...)
	if begun {
		d.made = nil
	}
	return err
}

// discard drops the hidden objects that were not handed over. The leader sweeps
// up any that this misses.
func (d *draft) discard(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	for _, hidden := range d.made {
		_ = d.drop(ctx, d.r.Store.Name(hidden))
	}
}

func (d *draft) drop(ctx context.Context, hidden chsql.Name) (err error) {
	for _, conn := range d.r.Store.Servers().Up() {
		err = errors.Join(err, conn.Drop(ctx, hidden))
	}
	return err
}

// hide creates an object in the store's database, on every server. Unqualified names in its
// definition are those of the user's session.
func (d *draft) hide(ctx context.Context, kind, role, definition string, settings map[string]string) (upstream.Table, error) {
	name := d.r.Store.Name(store.NewHidden(role))
	d.made = append(d.made, name.Table)
	if err := d.needAllServers(ctx); err != nil {
		return upstream.Table{}, err
	}
	for _, conn := range d.r.Store.Servers() {
		sql := "CREATE " + kind + " IF NOT EXISTS " + name.SQL() + " " + definition
		if err := conn.Do(ctx, upstream.Request{SQL: sql, Database: d.r.User.Database, Settings: settings}); err != nil {
			return upstream.Table{}, err
		}
	}
	return d.r.Conn.Table(ctx, name)
}

// setDefiner applies DEFINER and SQL SECURITY.
func (d *draft) setDefiner(ctx context.Context, s parser.Security) error {
	switch {
	case s.Mode == "INVOKER":
		return chsql.Errorf(chsql.NotSupportedInView, "SQL SECURITY INVOKER can't be specified for MATERIALIZED VIEW")
	case s.Mode == "NONE":
		d.def.Body.Definer = ""
	case s.Definer == "":
		d.def.Body.Definer = d.r.User.Name
	default:
		d.def.Body.Definer = s.Definer
	}
	if d.def.Body.Inline && d.def.Body.Definer != d.r.User.Name && !d.r.Trust.Trusts(d.def.Body.Definer) {
		return chsql.Errorf(chsql.NotImplemented, "This server has no definers, so a view cannot be held to the rights of %s", chsql.ShortIdentifier(d.def.Body.Definer))
	}
	return d.r.User.NeedToActAs(ctx, d.def.Body.Definer, d.def.Name)
}

// checkDefiner has the server say whether there is such a user.
func (d *draft) checkDefiner(ctx context.Context) error {
	if body := d.def.Body; body.Inline || body.Definer == d.r.User.Name {
		return nil
	}
	_, err := d.tryView(ctx, d.def.Body.Security(), "SELECT 1", nil)
	return err
}
