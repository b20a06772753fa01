package request

import (
	"context"
	"slices"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/store/message"
)

func (r *Request) audit(ctx context.Context, views []chsql.Name) (*message.Audit, error) {
	err := r.User.Identify(ctx)
	return &message.Audit{At: time.Now(), User: r.User.Name, Action: r.Action, Views: views}, err
}

// changed names the views that a change is about, and not just their TO tables.
func (r *Request) changed(c *message.Change) []chsql.Name {
	if c.Define != nil {
		return []chsql.Name{c.Define.Definition.Name}
	}
	return slices.DeleteFunc(view.Names(r.Catalog.Concerned(c)), func(name chsql.Name) bool { return !c.Covers(name) })
}

// Command has the leader carry out a statement about views, and log it.
func (r *Request) Command(ctx context.Context, command message.Command, views ...view.Record) (err error) {
	if command.Audit, err = r.audit(ctx, view.Names(views)); err != nil {
		return err
	}
	return r.Leader.Do(ctx, command)
}
