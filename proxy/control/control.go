// Package control owns what becomes of an intercepted statement. It checks
// rights on the user's own session, runs the user's DDL there, and hands the
// rest to the leader. Both transports reach it through session.Handler.
package control

import (
	"context"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy/session"
	"github.com/chrefresh/chrefresh/scheduler/instance"
	"github.com/chrefresh/chrefresh/scheduler/trust"
	"github.com/chrefresh/chrefresh/store"
	"github.com/chrefresh/chrefresh/store/catalog"
	"github.com/chrefresh/chrefresh/store/message"
)

// conflictRetries is how often a statement starts over after losing a race.
const conflictRetries = 20

// Handler implements session.Handler.
type Handler struct {
	Store    *store.Store
	Catalog  *catalog.Catalog
	Instance *instance.Instance
	Trust    *trust.Policy

	underway underway
}

// request is one statement on its way.
type request struct {
	*Handler
	conn *upstream.Conn // the service account's, to the server that the user is on
	user *user
	text string
	// action is the statement's name in the control log.
	action string
}

func forward() session.Reply { return session.Reply{Forward: true} }

// Handle implements session.Handler.
func (h *Handler) Handle(ctx context.Context, s session.Session, statement session.Statement) (session.Reply, error) {
	parsed, err := parser.Parse(statement.Text, statement.Params)
	if err != nil {
		return session.Reply{}, err
	}
	conn := h.Store.Servers()[statement.Upstream]
	var unprobed error
	if h.Store.Servers().Several() && conn.Server().Host == "" { // the store may be open on another
		unprobed = conn.Probe(ctx)
	}
	r := h.newRequest(s, conn)
	r.text = statement.Text
	reply, err := r.run(ctx, parsed)
	if err != nil && unprobed != nil { // a statement that is not ours passes all the same
		err = chsql.Errorf(chsql.AsError(err).Code, "%s. Before that: %v", chsql.AsError(err).Message, unprobed)
	}
	return reply, err
}

func (h *Handler) newRequest(s session.Session, conn *upstream.Conn) *request {
	return &request{Handler: h, conn: conn, user: &user{session: s, server: conn, trust: h.Trust}}
}

func (r *request) run(ctx context.Context, statement parser.Statement) (reply session.Reply, err error) {
	r.action = actionOf(statement)
	for range conflictRetries {
		if reply, err = r.dispatch(ctx, statement); !message.IsConflict(err) {
			break
		}
	}
	return reply, err
}

func (r *request) dispatch(ctx context.Context, statement parser.Statement) (session.Reply, error) {
	switch s := statement.(type) {
	case *parser.CreateView:
		return session.Reply{}, r.create(ctx, *s)
	case *parser.Alter:
		return r.alter(ctx, s)
	case *parser.Reshape:
		return forward(), r.checkReshape(ctx, s)
	case *parser.Move:
		return r.move(ctx, s)
	case *parser.ShowCreate:
		return r.showCreate(ctx, s)
	case *parser.ExistsView:
		return r.existsView(ctx, s)
	case *parser.System:
		return r.system(ctx, s)
	case *parser.Call:
		return r.call(ctx, s)
	case *parser.Read:
		return r.read(ctx, s)
	}
	return forward(), nil
}

// find gives the view of ours that has a name, and says whether there is one that
// is not detached.
func (r *request) find(ctx context.Context, name chsql.Name) (record view.Record, ours bool, err error) {
	r.Instance.TrySync(ctx)
	if name, err = r.user.qualify(ctx, name); err != nil {
		return record, false, err
	}
	if record, ours = r.Catalog.Named(name); !ours {
		err = r.underway.awaitName(ctx, name)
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

// Has reports whether the servers have a feature.
func (h *Handler) Has(f upstream.Feature) bool { return h.Store.Conn().Has(f) }
