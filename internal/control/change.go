package control

import (
	"cmp"
	"context"

	"github.com/google/uuid"

	"github.com/chrefresh/chrefresh/internal/view"
)

// change runs DDL on the user's session while the leader holds the views that it
// concerns. The leader then looks at what it did. Without DDL it is one command.
// begun is false if the leader has certainly not taken the change on.
func (r *request) change(ctx context.Context, c view.Change, ddl string) (begun bool, err error) {
	c.ID, c.Instance = uuid.NewString(), r.Instance.Name()
	audit, err := r.audit(ctx, r.changed(&c))
	if err != nil {
		return false, err
	}
	if c.Server, err = r.Store.ServerName(ctx, r.conn); err != nil {
		return false, err
	}
	if c.Anywhere && ddl != "" {
		if err := r.user.needToAwaitCluster(ctx); err != nil {
			return false, err
		}
	}
	c.Anywhere = c.Anywhere || ddl == ""
	defer r.underway.add(c)()
	// A client that leaves must not leave the names locked.
	steady := context.WithoutCancel(ctx)
	if ddl == "" {
		err = r.Instance.Do(steady, view.Command{Apply: &c, Audit: audit})
		return !isRefusal(err), err
	}
	if err := r.Instance.Do(steady, view.Command{Begin: &c}); err != nil {
		return false, err
	}
	if _, err = r.user.session.Run(ctx, c.ID, ddl); err != nil {
		audit = nil
	}
	return true, cmp.Or(err, r.Instance.Do(steady, view.Command{Settle: &view.Settlement{Change: c.ID, Succeeded: err == nil}, Audit: audit}))
}

func isRefusal(err error) bool {
	return view.HasCode(err, view.CannotAssignAlter, view.BadArguments, view.TableAlreadyExists)
}
