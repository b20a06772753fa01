package leader

import (
	"context"
	"slices"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/store/message"
)

// settle ends a change by what the server's tables show.
func (l *Leader) settle(ctx context.Context, s message.End) (err error) {
	l.mu.Lock()
	c := l.changes[s.Change]
	switch {
	case l.stopping:
		err = ErrStopping
	case c == nil || c.settling:
		err = chsql.Errorf(chsql.TimeoutExceeded, "chrefresh stopped waiting for the statement: look at system.view_refreshes for what it did")
	default:
		c.settling, c.succeeded = true, c.succeeded || s.Succeeded
	}
	l.unlock()
	if err != nil {
		return err
	}
	found, err := l.inspect(ctx, c)

	l.mu.Lock()
	defer l.unlock()
	if err != nil {
		c.settling, c.deadline = false, time.Time{}
		return err
	}
	for _, held := range c.Held {
		l.follow(c, held, found)
	}
	switch {
	case found.defined != nil:
		l.define(c.Define, found.defined)
	case c.Define != nil:
		l.discardHidden(c.Define.Definition)
	case c.Rollback != nil && found.names[c.Rollback.Version.UUID] != (chsql.Name{}):
		l.rolledBack(c.Rollback)
	}
	l.release(c)
	return nil
}

// findings are the tables that a change covers, after its statement.
type findings struct {
	uuids   map[chsql.Name]string
	names   map[string]chsql.Name
	defined *view.Definition // nil unless a definition takes effect
}

func (l *Leader) inspect(ctx context.Context, c *change) (f findings, err error) {
	conn, err := l.serverOf(ctx, c)
	if err != nil {
		return f, err
	}
	if !c.succeeded { // a statement whose connection broke may still run
		if err := conn.AwaitEnd(ctx, upstream.QueryIDs(c.ID)); err != nil {
			return f, err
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
	if spare := c.Define.Spare; !spare.IsZero() && !c.succeeded {
		if err := l.dropSpare(ctx, spare); err != nil {
			return f, err
		}
	}
	if witness := c.Define.NewUUID; witness == "" && c.succeeded || witness != "" && f.uuids[d.Name] == witness {
		if f.defined, err = asCreated(ctx, conn, d); err != nil {
			return f, err
		}
	}
	return f, l.alignDefiner(ctx, d, f.defined != nil)
}

// dropSpare removes the new table or the old, whichever DDL that was cut off has left there.
func (l *Leader) dropSpare(ctx context.Context, spare chsql.Name) error {
	for _, conn := range l.Store.Servers().Up() {
		if err := conn.Exec(ctx, "DROP TABLE IF EXISTS "+spare.SQL()); err != nil {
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
	complete.Body.Table = parsed.Shape()
	return &complete, nil
}

// alignDefiner gives the hidden views that two revisions share the definer of
// the one that stands. They are altered, since only the server has their text whole.
func (l *Leader) alignDefiner(ctx context.Context, d *view.Definition, defined bool) error {
	old, ok := l.Catalog.Get(d.ID)
	if !ok || old.Definition.Body.Definer == d.Body.Definer {
		return nil
	}
	stands := old.Definition.Body
	if defined {
		stands = d.Body
	}
	for _, hidden := range d.Body.HiddenViews() {
		if !slices.Contains(old.Definition.Body.HiddenViews(), hidden) {
			continue
		}
		for _, conn := range l.Store.Servers() {
			err := conn.Exec(ctx, "ALTER TABLE "+l.Store.Name(hidden).SQL()+" MODIFY "+stands.Security())
			if err != nil && !chsql.HasCode(err, chsql.UnknownTable, chsql.UnknownUser) {
				return err
			}
		}
	}
	return nil
}

// keepSettling settles the changes whose instances have fallen silent.
func (l *Leader) keepSettling(ctx context.Context) {
	for ; ctx.Err() == nil; _ = upstream.Pause(ctx, time.Second) {
		l.mu.Lock()
		var overdue []*change
		for _, c := range l.changes {
			if !c.settling && time.Now().After(c.deadline) {
				overdue = append(overdue, c)
			}
		}
		l.unlock()
		for _, c := range overdue {
			conn, err := l.serverOf(ctx, c)
			if err != nil {
				continue
			}
			running, err := conn.Running(ctx, upstream.QueryIDs(c.ID))
			if err == nil && !running {
				_ = l.settle(ctx, message.End{Change: c.ID}) // it stays overdue if this fails
			} else if running {
				l.mu.Lock()
				c.deadline = time.Now().Add(l.changePatience() / 10)
				l.unlock()
			}
		}
	}
}
