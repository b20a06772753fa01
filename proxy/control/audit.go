package control

import (
	"context"
	"slices"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/store/message"
)

func (r *request) audit(ctx context.Context, views []chsql.Name) (*message.Audit, error) {
	err := r.user.identify(ctx)
	return &message.Audit{At: time.Now(), User: r.user.name, Action: r.action, Views: views}, err
}

// changed names the views that a change is about, and not just their TO tables.
func (r *request) changed(c *message.Change) []chsql.Name {
	if c.Define != nil {
		return []chsql.Name{c.Define.Definition.Name}
	}
	return slices.DeleteFunc(view.Names(r.Catalog.Concerned(c)), func(name chsql.Name) bool { return !c.Covers(name) })
}

// command has the leader carry out a statement about views, and log it.
func (r *request) command(ctx context.Context, command message.Command, views ...view.Record) (err error) {
	if command.Audit, err = r.audit(ctx, view.Names(views)); err != nil {
		return err
	}
	return r.Instance.Do(ctx, command)
}
