package refresh

import (
	"context"
	"errors"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
	"github.com/chrefresh/chrefresh/scheduler/refresh/publish"
	"github.com/chrefresh/chrefresh/store"
)

// chooseServer applies the setting host. Without it, the term's server does the work.
func (a *run) chooseServer(ctx context.Context) (err error) {
	w := a.work
	if host := w.Plan.Definition.Refresh.Settings.Host; host != "" {
		conn, err := w.Store.Servers().Host(host)
		if err != nil {
			return err
		}
		if w.Conn = conn; !conn.IsUp() {
			return chsql.Errorf(chsql.NetworkError, "The upstream %s, which the setting host names, is down", conn.Addr())
		}
	}
	if err := a.runner.Term.Enter(ctx, w.Conn); err != nil {
		return err
	}
	w.Plan.Server, err = w.Store.ServerName(ctx, w.Conn)
	return err
}

// returnToServer finds the server of a stored intent. If only that server can tell what
// became of the intent, it is waited for. All else can be done again on another replica.
func (a *run) returnToServer(ctx context.Context, intent view.Intent) error {
	w := a.work
	return loop.Until(ctx, loop.Pace{First: 250 * time.Millisecond}, func() (bool, error) {
		conn, err := w.Store.Server(ctx, intent.Server)
		if err == nil {
			w.Conn, err = conn, a.runner.Term.Enter(ctx, conn)
		}
		switch gone := errors.Is(err, store.ErrGone); {
		case gone && w.Plan.Definition.IsJob():
			return false, publish.ErrNotLogged
		case gone && intent.NeedsServer:
			return false, publish.InDoubt(w.Plan, "the server to which they were sent is gone")
		case gone || err != nil && !intent.NeedsServer:
			return false, attempt.RunAgain("the server on which it was publishing is down")
		}
		return err == nil, nil
	})
}

// host names the server in the refresh log, in a form that the setting host takes.
func (a *run) host() string {
	if a.work.Store.Servers().Several() {
		return a.work.Conn.Addr()
	}
	return a.work.Conn.Server().Host
}

// rest keeps an attempt that lost its connection from running again and again at once.
func (a *run) rest(ctx context.Context) {
	if a.work.Store.Servers().Several() { // by then the health check knows
		loop.Pause(ctx, time.Second)
		return
	}
	a.work.Conn.AwaitAnswer(ctx)
}
