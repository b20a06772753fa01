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
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy/control/access"
	"github.com/chrefresh/chrefresh/proxy/control/backup"
	"github.com/chrefresh/chrefresh/proxy/control/ddl"
	"github.com/chrefresh/chrefresh/proxy/control/request"
	"github.com/chrefresh/chrefresh/proxy/control/systables"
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
	Store   *store.Store
	Catalog *catalog.Catalog
	Leader  request.Leader
	Trust   *trust.Policy

	underway request.Underway
}

// Handle implements session.Handler.
func (h *Handler) Handle(ctx context.Context, s session.Session, statement session.Statement) (session.Reply, error) {
	parsed, err := parse(statement)
	if err != nil {
		return session.Reply{}, err
	}
	conn := h.Store.Servers()[statement.Upstream]
	var unprobed error
	if h.Store.Servers().Several() && conn.Server().Host == "" { // the store may be open on another
		unprobed = conn.Probe(ctx)
	}
	r := h.newRequest(s, conn)
	r.Text, r.Params = statement.Text, statement.Params
	reply, err := handle(ctx, r, parsed)
	if err != nil && unprobed != nil { // a statement that is not ours passes all the same
		err = chsql.Errorf(chsql.AsError(err).Code, "%s. Before that: %v", chsql.AsError(err).Message, unprobed)
	}
	return reply, err
}

func parse(statement session.Statement) (parser.Statement, error) {
	if statement.Rest != nil {
		return parser.ParseLong(statement.Text, statement.Rest, statement.Params)
	}
	return parser.Parse(statement.Text, statement.Params)
}

func (h *Handler) newRequest(s session.Session, conn *upstream.Conn) *request.Request {
	return &request.Request{Store: h.Store, Catalog: h.Catalog, Leader: h.Leader, Trust: h.Trust, Underway: &h.underway, Conn: conn, User: access.NewUser(s, conn, h.Trust)}
}

// Own is a request of the service account itself.
func (h *Handler) Own() *request.Request {
	return h.newRequest(request.OwnSession{Conn: h.Store.Conn()}, h.Store.Conn())
}

// Request is one of a user whose session is on the upstream with that number.
func (h *Handler) Request(s session.Session, server int) *request.Request {
	return h.newRequest(s, h.Store.Servers()[server])
}

func handle(ctx context.Context, r *request.Request, statement parser.Statement) (reply session.Reply, err error) {
	r.Action = actionOf(statement)
	for range conflictRetries {
		if reply, err = dispatch(ctx, r, statement); !errors.Is(err, message.Conflict{}) {
			break
		}
	}
	return reply, err
}

func dispatch(ctx context.Context, r *request.Request, statement parser.Statement) (session.Reply, error) {
	switch s := statement.(type) {
	case *parser.CreateView:
		if theirs, err := ddl.IsServers(ctx, r, s); err != nil || theirs {
			return session.Reply{Forward: true}, err
		}
		return session.Reply{}, ddl.Create(ctx, r, *s, ddl.Options{})
	case *parser.ServersView:
		if err := ddl.CheckServersView(ctx, r, s); err != nil {
			return session.Reply{}, err
		}
		return handle(ctx, r, s.Then)
	case *parser.Alter:
		reply, err := ddl.Alter(ctx, r, s)
		return thenRead(ctx, r, s.Read, reply, err)
	case *parser.Reshape:
		return session.Reply{Forward: true}, ddl.Reshape(ctx, r, s)
	case *parser.Move:
		reply, err := ddl.Move(ctx, r, s)
		return thenRead(ctx, r, s.Read, reply, err)
	case *parser.ShowCreate:
		return systables.ShowCreate(ctx, r, s)
	case *parser.ExistsView:
		return systables.ExistsView(ctx, r, s)
	case *parser.ExistsTable:
		return systables.ExistsTable(ctx, r, s)
	case *parser.System:
		return runSystem(ctx, r, s)
	case *parser.Call:
		return runCall(ctx, r, s)
	case *parser.Outside:
		return runOutside(ctx, r, s)
	case *parser.Backup:
		if s.Restores {
			return backup.Restore(ctx, r, s)
		}
		return backup.Backup(ctx, r, s)
	case *parser.Undrop:
		return backup.Undrop(ctx, r, s)
	case *parser.Read:
		return systables.Read(ctx, r, s)
	}
	return session.Reply{Forward: true}, nil
}

// thenRead is for a statement that has turned out to be the server's, and may have a query.
func thenRead(ctx context.Context, r *request.Request, read *parser.Read, reply session.Reply, err error) (session.Reply, error) {
	if err == nil && reply.Forward && read != nil {
		return systables.Read(ctx, r, read)
	}
	return reply, err
}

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
