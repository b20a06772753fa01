package refresh

import (
	"context"
	"errors"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/store"
)

// chooseServer applies the setting host. Without it, the term's server does the work.
func (a *attempt) chooseServer(ctx context.Context) (err error) {
	if host := a.Definition.Refresh.Settings.Host; host != "" {
		conn, err := a.Store.Servers().Host(host)
		if err != nil {
			return err
		}
		if a.conn = conn; !conn.IsUp() {
			return chsql.Errorf(chsql.NetworkError, "The upstream %s, which the setting host names, is down", conn.Addr())
		}
	}
	if err := a.Term.Enter(ctx, a.conn); err != nil {
		return err
	}
	a.intent.Server, err = a.Store.ServerName(ctx, a.conn)
	return err
}

// returnToServer finds the server of a stored intent. Only that server can tell
// whether an append or a job took effect, so those wait for it. All else can be
// done again on another replica.
func (a *attempt) returnToServer(ctx context.Context) error {
	for {
		conn, err := a.Store.Server(ctx, a.intent.Server)
		if err == nil {
			a.conn, err = conn, a.Term.Enter(ctx, conn)
		}
		switch gone := errors.Is(err, store.ErrGone); {
		case err == nil:
			return nil
		case gone && a.intent.Method == view.Statement:
			return errUnknown
		case gone || !a.intent.NeedsServer():
			return again("the server on which it was publishing is down")
		}
		if err := upstream.Pause(ctx, 250*time.Millisecond); err != nil {
			return err
		}
	}
}

// hostOf names a server in the refresh log, in a form that the setting host takes.
func (r *Runner) hostOf(conn *upstream.Conn) string {
	if r.Store.Servers().Several() {
		return conn.Addr()
	}
	return conn.Server().Host
}

// rest keeps an attempt that lost its connection from running again and again at once.
func (a *attempt) rest(ctx context.Context) {
	if a.Store.Servers().Several() { // by then the health check knows
		_ = upstream.Pause(ctx, time.Second)
		return
	}
	_ = a.awaitServer(ctx)
}

func (a *attempt) awaitServer(ctx context.Context) error {
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		if err := upstream.Pause(ctx, pause); err != nil {
			return err
		}
		if err := a.conn.Exec(ctx, "SELECT 1"); err == nil || chsql.IsException(err) {
			return nil
		}
	}
}
