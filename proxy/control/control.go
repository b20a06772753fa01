// Package control owns what becomes of an intercepted statement. It parses the
// statement and hands it to the package for its kind; the commands that need no DDL
// are its own. Both transports reach it through session.Handler.
package control

import (
	"context"
	"errors"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy/session"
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
	Instance leader
	Trust    *trust.Policy

	underway underway
}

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
	return &request{Store: h.Store, Catalog: h.Catalog, Instance: h.Instance, Trust: h.Trust, underway: &h.underway, conn: conn, user: newUser(s, conn, h.Trust)}
}

// Own is a request of the service account itself.
func (h *Handler) Own() *request {
	return h.newRequest(ownSession{Conn: h.Store.Conn()}, h.Store.Conn())
}

// Clauses gives the REFRESH clauses that the session's user may see.
func (h *Handler) Clauses(ctx context.Context, s session.Session) (map[chsql.Name]view.Clause, error) {
	return h.newRequest(s, h.Store.Conn()).clauses(ctx)
}

func (r *request) run(ctx context.Context, statement parser.Statement) (reply session.Reply, err error) {
	r.action = actionOf(statement)
	for range conflictRetries {
		if reply, err = r.dispatch(ctx, statement); !errors.Is(err, message.Conflict{}) {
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
		return session.Reply{Forward: true}, r.checkReshape(ctx, s)
	case *parser.Move:
		reply, err := r.move(ctx, s)
		if err == nil && reply.Forward && s.Read != nil {
			return r.read(ctx, s.Read)
		}
		return reply, err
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
	return session.Reply{Forward: true}, nil
}

// Has reports whether the servers have a feature.
func (h *Handler) Has(f upstream.Feature) bool { return h.Store.Conn().Has(f) }

func actionOf(statement parser.Statement) string {
	switch s := statement.(type) {
	case *parser.CreateView:
		if s.OrReplace {
			return "CREATE OR REPLACE"
		}
		return "CREATE"
	case *parser.Alter:
		return "ALTER"
	case *parser.Move:
		return s.Verb
	case *parser.System:
		return string(s.Verb)
	case *parser.Call:
		return strings.ToUpper(strings.TrimPrefix(s.Function, "chrefresh_"))
	}
	return ""
}
