package publish

import (
	"context"
	"fmt"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
)

// rename replaces all rows on a server without EXCHANGE, by one RENAME of three steps.
// The steps before a failure stay done.
type rename struct{ copied }

func suitsRename(_ attempt.Plan, s *upstream.Server) bool { return !s.Has(upstream.AtomicDatabases) }

// OldSuffix follows the stage's name in that of the old table, while it is set aside.
const OldSuffix = "_old"

func renamed(w *attempt.Work) (fresh, old chsql.Name) {
	return w.Own(w.Plan.Stage.Table + "_new"), w.Own(w.Plan.Stage.Table + OldSuffix)
}

// Publish begins with a step that does nothing but fail once the stage has been taken away.
func (rename) Publish(ctx context.Context, w *attempt.Work) error {
	fresh, old := renamed(w)
	err := w.Decide(ctx, w.Request(fmt.Sprintf("RENAME TABLE %s TO %s, %s TO %s, %[2]s TO %[3]s",
		w.Plan.Stage.SQL(), fresh.SQL(), w.Plan.Definition.Target().SQL(), old.SQL()), nil))
	if !chsql.IsException(err) {
		return err
	}
	if aside, failure := w.Conn.Table(ctx, old); failure != nil || aside.UUID != "" { // giving up would drop it
		return attempt.Unfinished{Cause: err}
	}
	return err
}

// Recover tells by the names how far the statement came.
func (rename) Recover(ctx context.Context, w *attempt.Work, _ view.Intent) error {
	fresh, old := renamed(w)
	name := w.Plan.Definition.Target()
	found, err := w.Conn.UUIDs(ctx, []chsql.Name{fresh, old}, nil)
	switch {
	case err != nil:
		return attempt.Unfinished{Cause: err}
	case found[old] == "":
		return attempt.RunAgain(notPublished)
	case found[fresh] == "":
		return nil
	}
	target, err := w.Conn.Table(ctx, name)
	if target.UUID != "" {
		return attempt.RunAgain("a table was put at its name by hand")
	}
	if err == nil {
		err = w.Decide(ctx, w.Request("RENAME TABLE "+fresh.SQL()+" TO "+name.SQL(), nil))
	}
	if err != nil {
		return attempt.Unfinished{Cause: chsql.Within("the last step of RENAME, with the old table at "+old.String(), err)}
	}
	return nil
}
