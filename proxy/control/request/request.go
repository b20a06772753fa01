// Package request owns what all kinds of statement have in common: finding the views
// that a statement names, and having the leader hold or change them.
package request

import (
	"context"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/proxy/control/access"
	"github.com/chrefresh/chrefresh/scheduler/trust"
	"github.com/chrefresh/chrefresh/store"
	"github.com/chrefresh/chrefresh/store/catalog"
	"github.com/chrefresh/chrefresh/store/message"
)

// Leader is the instance that leads, be it this one or another.
type Leader interface {
	// Name is that of this instance.
	Name() string
	// Epoch waits for a leader, and numbers its term.
	Epoch(context.Context) (uint64, error)
	// Do returns once the command's effect is stored, and in the catalog.
	Do(context.Context, message.Command) error
	// Ask is Do for a command that has a result.
	Ask(context.Context, message.Command) ([]view.Fact, error)
	// Sync makes the catalog current. TrySync leaves it as it is if the store is down.
	Sync(context.Context) error
	TrySync(context.Context)
	// Flush makes the logs current.
	Flush(context.Context) error
	// Trouble is why the store cannot be used now, or nil.
	Trouble() error
}

// Request is one statement on its way.
type Request struct {
	Store    *store.Store
	Catalog  *catalog.Catalog
	Leader   Leader
	Trust    *trust.Policy
	Underway *Underway

	Conn   *upstream.Conn // the service account's, to the server that the user is on
	User   *access.User
	Text   string
	Params map[string]string
	// Action is the statement's name in the control log, and Details what it changes, without passwords.
	Action, Details string
}

// Find gives the view of ours that has a name, and says whether there is one that
// is not detached.
func (r *Request) Find(ctx context.Context, name chsql.Name) (record view.Record, ours bool, err error) {
	r.Leader.TrySync(ctx)
	if name, err = r.User.Qualify(ctx, name); err != nil {
		return record, false, err
	}
	if record, ours = r.Catalog.Named(name); !ours {
		err = r.AwaitChanges(ctx, &message.Change{Names: []chsql.Name{name}})
		record, ours = r.Catalog.Named(name)
	}
	return record, ours && !record.State.Detached, err
}

// FindStanding is Find, but not for a view whose name another table has taken:
// a statement about that name is about that table.
func (r *Request) FindStanding(ctx context.Context, name chsql.Name) (record view.Record, ours bool, err error) {
	if record, ours, err = r.Find(ctx, name); err != nil || !ours {
		return record, false, err
	}
	own, err := r.Conn.Table(ctx, record.Definition.Name)
	return record, own.UUID == "" || record.Definition.ID.Owns(own.UUID), err
}

// Model gives the table that a view's next result will be like, or nothing if
// the view has lost its table.
func (r *Request) Model(ctx context.Context, record view.Record) (upstream.Table, error) {
	if template := record.PendingTemplate(); template != "" {
		return r.Conn.Table(ctx, r.Store.Name(template))
	}
	table, err := r.Conn.Table(ctx, record.Definition.Target())
	if table.UUID != "" && !record.MayWrite(table.UUID) {
		table = upstream.Table{}
	}
	return table, err
}
