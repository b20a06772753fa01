package request

import (
	"context"
	"slices"
	"time"

	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/store/message"
)

func (r *Request) audit(ctx context.Context, views []view.Record) (*message.Audit, error) {
	err := r.User.Identify(ctx)
	a := &message.Audit{At: time.Now(), User: r.User.Name, Action: r.Action, Details: r.Details}
	for _, v := range views {
		a.Views = append(a.Views, message.Subject{ID: v.Definition.ID, Name: v.Definition.Name})
	}
	return a, err
}

// changed gives the views that a change is about, and not those of which it has just the TO table.
func (r *Request) changed(c *message.Change) []view.Record {
	if c.Define != nil {
		return []view.Record{{Definition: c.Define.Definition}}
	}
	return slices.DeleteFunc(r.Catalog.Concerned(c), func(v view.Record) bool { return !c.Covers(v.Definition.Name) })
}

// Command has the leader carry out a statement about views, and log it.
func (r *Request) Command(ctx context.Context, command message.Command, views ...view.Record) (err error) {
	if command.Audit, err = r.audit(ctx, views); err != nil {
		return err
	}
	return r.Leader.Do(ctx, command)
}
