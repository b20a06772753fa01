package leader

import (
	"context"
	"errors"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/store"
	"github.com/chrefresh/chrefresh/store/message"
)

// tables looks at the servers on behalf of a change. It needs no lock.
type tables struct {
	store *store.Store
	term  Term
}

// server is the one whose tables show what a change did.
func (t tables) server(ctx context.Context, c *message.Change) (*upstream.Conn, error) {
	if c.Server == "" {
		return t.term.Conn(), nil
	}
	conn, err := t.store.Server(ctx, c.Server)
	if errors.Is(err, store.ErrGone) || err != nil && (c.Anywhere || len(c.Logged) > 0) {
		return t.term.Conn(), nil
	}
	return conn, err
}

// before gives the uuids of the views' tables, as far as the change covers them.
func (t tables) before(ctx context.Context, c *message.Change, views []*view.Definition) (map[chsql.Name]string, error) {
	conn, err := t.server(ctx, c)
	if err != nil {
		return nil, err
	}
	var names []chsql.Name
	for _, d := range views {
		names = append(names, d.Name, d.Target())
	}
	return conn.UUIDs(ctx, slices.DeleteFunc(names, func(n chsql.Name) bool { return !c.Covers(n) }), c.Databases)
}

// running reports whether the server still runs a statement of the change.
func (t tables) running(ctx context.Context, c *message.Change) (bool, error) {
	conn, err := t.server(ctx, c)
	if err != nil {
		return false, err
	}
	return conn.Running(ctx, upstream.QueryIDs(c.ID))
}

// findings are the tables that a change covers, after its statement.
type findings struct {
	uuids      map[chsql.Name]string
	names      map[string]chsql.Name
	defined    *view.Definition // nil unless a definition takes effect
	reads      *view.Reads      // its own, if they could be found
	seen       sight
	rolledBack bool
}

func (t tables) after(ctx context.Context, c *message.Change, succeeded bool) (f findings, err error) {
	conn, err := t.server(ctx, c)
	if err != nil {
		return f, err
	}
	if !succeeded { // a statement whose connection broke may still run
		if err := conn.AwaitEnd(ctx, upstream.QueryIDs(c.ID)); err != nil {
			return f, err
		}
		for _, database := range c.Logged {
			if err := conn.SyncDatabase(ctx, database); err != nil && !chsql.HasCode(err, chsql.UnknownDatabase, chsql.AccessDenied) {
				return f, err
			}
		}
	}
	if f.uuids, err = conn.UUIDs(ctx, c.Names, c.Databases); err != nil {
		return f, err
	}
	f.names = map[string]chsql.Name{}
	for name, table := range f.uuids {
		f.names[table] = name
	}
	if c.Define == nil {
		return f, nil
	}
	d := c.Define.Definition
	if spare := c.Define.Spare; !spare.IsZero() && !succeeded {
		if err := t.dropSpare(ctx, spare); err != nil {
			return f, err
		}
	}
	if created := c.Define.NewUUID; created == "" && succeeded || created != "" && f.uuids[d.Name] == created {
		f.defined, err = asCreated(ctx, conn, d)
	}
	if f.defined != nil {
		if reads, seen, failure := track(ctx, t.term.Conn(), d); failure == nil { // or the watcher tries again, and reports it
			f.reads, f.seen = &reads[0], seen
		}
	}
	return f, err
}

// dropSpare removes the new table or the old, whichever DDL that was cut off has left there.
func (t tables) dropSpare(ctx context.Context, spare chsql.Name) error {
	for _, conn := range t.store.Servers().Up() {
		if err := conn.Do(ctx, upstream.Request{SQL: "DROP TABLE IF EXISTS " + spare.SQL(), Settings: conn.Server().CopySettings()}); err != nil {
			return err
		}
	}
	return nil
}

// asCreated fills in the table's definition, where only the server could complete it.
func asCreated(ctx context.Context, conn *upstream.Conn, d *view.Definition) (*view.Definition, error) {
	if d.Body.Table != "" || d.IsJob() {
		return d, nil
	}
	table, err := conn.Table(ctx, d.Name)
	if err != nil {
		return nil, err
	}
	parsed, _ := parser.ParseTable(table.Create) // if it was dropped this instant, the first refresh says so
	complete := *d
	complete.Body = new(*d.Body)
	complete.Body.Table = parsed.Declared().Shape()
	return &complete, nil
}
