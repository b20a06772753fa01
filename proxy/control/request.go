package control

import (
	"context"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/trust"
	"github.com/chrefresh/chrefresh/store"
	"github.com/chrefresh/chrefresh/store/catalog"
	"github.com/chrefresh/chrefresh/store/message"
)

// leader is the instance that leads, be it this one or another.
type leader interface {
	// Name is that of this instance.
	Name() string
	// Epoch waits for a leader, and numbers its term.
	Epoch(context.Context) (uint64, error)
	// Do returns once the command's effect is stored, and in the catalog.
	Do(context.Context, message.Command) error
	// Sync makes the catalog current. TrySync leaves it as it is if the store is down.
	Sync(context.Context) error
	TrySync(context.Context)
	// Flush makes the logs current.
	Flush(context.Context) error
	// Trouble is why the store cannot be used now, or nil.
	Trouble() error
}

// request is one statement on its way.
type request struct {
	Store    *store.Store
	Catalog  *catalog.Catalog
	Instance leader
	Trust    *trust.Policy
	underway *underway

	conn *upstream.Conn // the service account's, to the server that the user is on
	user *user
	text string
	// action is the statement's name in the control log.
	action string
}

// find gives the view of ours that has a name, and says whether there is one that
// is not detached.
func (r *request) find(ctx context.Context, name chsql.Name) (record view.Record, ours bool, err error) {
	r.Instance.TrySync(ctx)
	if name, err = r.user.qualify(ctx, name); err != nil {
		return record, false, err
	}
	if record, ours = r.Catalog.Named(name); !ours {
		err = r.awaitChanges(ctx, &message.Change{Names: []chsql.Name{name}})
		record, ours = r.Catalog.Named(name)
	}
	return record, ours && !record.State.Detached, err
}

// findStanding is find, but not for a view whose name another table has taken:
// a statement about that name is about that table.
func (r *request) findStanding(ctx context.Context, name chsql.Name) (record view.Record, ours bool, err error) {
	if record, ours, err = r.find(ctx, name); err != nil || !ours {
		return record, false, err
	}
	own, err := r.conn.Table(ctx, record.Definition.Name)
	return record, own.UUID == "" || record.Definition.ID.Owns(own.UUID), err
}

// model gives the table that a view's next result will be like, or nothing if
// the view has lost its table.
func (r *request) model(ctx context.Context, record view.Record) (upstream.Table, error) {
	if template := record.PendingTemplate(); template != "" {
		return r.conn.Table(ctx, r.Store.Name(template))
	}
	table, err := r.conn.Table(ctx, record.Definition.Target())
	if table.UUID != "" && !record.MayWrite(table.UUID) {
		table = upstream.Table{}
	}
	return table, err
}
