// Package transfer owns moving views into and out of chrefresh: adopt and export.
package transfer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy/control/ddl"
	"github.com/chrefresh/chrefresh/proxy/control/request"
	"github.com/chrefresh/chrefresh/store/message"
)

// adoption takes one view over from ClickHouse's own scheduler. What an
// interrupted one leaves has names that the next can find.
type adoption struct {
	r    *request.Request
	name chsql.Name
	// note exists while the built-in's view is stopped by us rather than by its owner.
	// It gives the view's REFRESH clause.
	note chsql.Name
}

// Adopt makes a built-in refreshable view ours, with its rows and no gap for
// readers. It says what it did.
func Adopt(ctx context.Context, r *request.Request, name chsql.Name) (outcome string, err error) {
	if r.Store.Servers().Several() {
		return "", chsql.Errorf(chsql.NotImplemented, "adopt takes one upstream")
	}
	r.Action = "ADOPT"
	if _, err := r.Leader.Epoch(ctx); err != nil {
		return "", err
	}
	if name, err = r.User.Qualify(ctx, name); err != nil {
		return "", err
	}
	tag := fmt.Sprintf("chrefresh_adopt_%.8x", sha256.Sum256([]byte(name.SQL())))
	a := &adoption{r: r, name: name, note: r.Store.Name(tag)}
	// An interrupted adoption may have left a change open, which an empty one waits for.
	err = loop.Until(ctx, loop.Pace{First: time.Millisecond}, func() (bool, error) {
		err := r.Leader.Do(ctx, message.Command{Apply: &message.Change{ID: uuid.NewString(), Names: []chsql.Name{name}}})
		if chsql.HasCode(err, chsql.TimeoutExceeded) {
			return false, nil
		}
		return true, err
	})
	if err != nil {
		return "", err
	}
	outcome = "was chrefresh's already"
	_, ours, err := r.FindStanding(ctx, name)
	if err != nil {
		return "", err
	}
	if !ours {
		if outcome, err = a.takeOver(ctx); err != nil {
			return "", errors.Join(err, a.giveBack(ctx, err))
		}
	}
	return outcome, a.r.Conn.Drop(ctx, a.note)
}

// giveBack starts the built-in's view again, if it is still there.
func (a *adoption) giveBack(ctx context.Context, cause error) error {
	if !chsql.IsException(cause) {
		return nil
	}
	if builtIn, err := a.r.Conn.IsBuiltIn(ctx, a.name); err != nil || !builtIn {
		return err
	}
	stoppedByUs, err := a.r.Conn.Exists(ctx, a.note)
	if stoppedByUs {
		err = a.r.Conn.Exec(ctx, "SYSTEM START VIEW "+a.name.SQL())
	}
	if err != nil {
		return err
	}
	return a.r.Conn.Drop(ctx, a.note)
}

func (a *adoption) takeOver(ctx context.Context) (outcome string, err error) {
	statement, err := a.definition(ctx)
	if err != nil {
		return "", err
	}
	wasStopped, err := a.stop(ctx, &statement.Refresh)
	if err != nil {
		return "", err
	}
	statement.OrReplace, statement.Empty = true, true
	if outcome = "is adopted"; wasStopped {
		outcome += ", and stays stopped"
	}
	return outcome, ddl.Create(ctx, a.r, *statement, ddl.Options{Stopped: wasStopped})
}

// definition gives the built-in view's statement, passwords included.
func (a *adoption) definition(ctx context.Context) (*parser.CreateView, error) {
	rows, err := upstream.Rows[string](ctx, a.r.Conn, upstream.Request{
		SQL:      "SELECT create_table_query FROM system.tables WHERE " + upstream.Is("name", a.name),
		Settings: map[string]string{"format_display_secrets_in_show_and_select": "1"},
	})
	if err != nil || len(rows) == 0 {
		return nil, cmp.Or(err, chsql.Errorf(chsql.UnknownTable, "Table %s does not exist", a.name))
	}
	parsed, err := parser.Parse(rows[0], nil)
	statement, ok := parsed.(*parser.CreateView)
	switch theirs, isTheirs := parsed.(*parser.ServersView); {
	case isTheirs:
		err = chsql.Errorf(chsql.NotImplemented, "%s has %s, which only the server can run", a.name, theirs.Form)
	case err != nil || !ok:
		err = cmp.Or(err, chsql.Errorf(chsql.BadArguments, "%s is not a refreshable view", a.name))
	case statement.Table.IsReplicated():
		err = chsql.Errorf(chsql.NotImplemented, "The table of %s is Replicated, and cannot be swapped for a copy: drop the view, and create it through chrefresh", a.name)
	case strings.Contains(statement.Query, chsql.Masked):
		err = chsql.Errorf(chsql.AccessDenied, "The server hides a password in the query of %s. Let this account see it "+
			"(display_secrets_in_show_and_select), or use a named collection", a.name)
	}
	return statement, err
}

// stop returns once the built-in writes no more. A refresh that is under way ends
// first: half an append must not be kept.
func (a *adoption) stop(ctx context.Context, clause *view.Clause) (wasStopped bool, err error) {
	status, err := a.status(ctx)
	if err == nil && status != view.Disabled {
		err = a.r.Conn.Exec(ctx, "CREATE VIEW IF NOT EXISTS "+a.note.SQL()+" AS SELECT "+chsql.Literal(clause.String())+" AS clause")
	}
	if err != nil {
		return false, err
	}
	if stoppedByUs, err := a.r.Conn.Exists(ctx, a.note); !stoppedByUs {
		return true, err
	}
	if a.r.Conn.Has(upstream.PauseView) {
		err = a.r.Conn.Exec(ctx, "SYSTEM PAUSE VIEW "+a.name.SQL())
	} else {
		err = a.stopBetweenRefreshes(ctx, clause)
	}
	if err != nil {
		return false, err
	}
	return false, a.awaitStatus(ctx, func(s view.Status) bool { return s == view.Disabled })
}

// stopBetweenRefreshes stands for PAUSE. STOP would cancel a refresh, so the schedule is
// put off until then. An adoption that was interrupted may have left it so.
func (a *adoption) stopBetweenRefreshes(ctx context.Context, clause *view.Clause) error {
	own, err := upstream.One[string](ctx, a.r.Conn, upstream.SQL("SELECT clause FROM "+a.note.SQL()))
	if err != nil {
		return err
	}
	if *clause, err = parser.ParseClause(own); err != nil {
		return err
	}
	modify := func(c view.Clause) error {
		return a.r.Conn.Exec(ctx, "ALTER TABLE "+a.name.SQL()+" MODIFY "+c.String())
	}
	if err := modify(view.Clause{Schedule: view.Schedule{Kind: view.Every, Period: view.Interval{Months: 1200}}, Append: clause.Append}); err != nil {
		return err
	}
	if err = a.awaitStatus(ctx, func(s view.Status) bool { return s != view.Running }); err == nil {
		err = a.r.Conn.Exec(ctx, "SYSTEM STOP VIEW "+a.name.SQL())
	}
	return errors.Join(err, modify(*clause))
}

func (a *adoption) status(ctx context.Context) (view.Status, error) {
	return upstream.One[view.Status](ctx, a.r.Conn, upstream.SQL("SELECT status FROM system.view_refreshes WHERE "+upstream.Is("view", a.name)))
}

func (a *adoption) awaitStatus(ctx context.Context, reached func(view.Status) bool) error {
	return loop.Until(ctx, loop.Pace{First: 20 * time.Millisecond}, func() (bool, error) {
		status, err := a.status(ctx)
		return reached(status), err
	})
}
