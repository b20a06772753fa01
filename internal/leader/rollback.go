package leader

import (
	"context"
	"slices"

	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler"
)

// exchangeBack puts a kept result in the target's place.
func (l *Leader) exchangeBack(ctx context.Context, c *view.Change) error {
	l.mu.Lock()
	record := l.records[c.Rollback.View]
	err := l.admit(c) // a refresh may have published while the change waited
	stored := l.hurry()
	l.unlock()
	if err != nil {
		return err
	}
	target, err := l.Conn.Table(ctx, record.Definition.Target())
	if err != nil {
		return err
	}
	if target.UUID == "" || !record.MayWrite(target.UUID) {
		return view.Errorf(view.UnknownTable, "The view's table %s is gone, or another table has taken its name", target.Name)
	}
	if err := stored.wait(ctx); err != nil {
		return err
	}
	kept := view.Name{Database: l.Term.Staging(), Table: c.Rollback.Version.Table}
	return l.Conn.Do(ctx, upstream.Request{SQL: "EXCHANGE TABLES " + kept.SQL() + " AND " + target.Name.SQL(), ID: c.ID})
}

// rolledBack makes the view's state that of the result which is back.
func (l *Leader) rolledBack(r *view.Rollback) {
	l.update(r.View, func(record *view.Record) {
		versions := slices.DeleteFunc(slices.Clone(record.Storage.Versions), func(v view.Version) bool { return v.UUID == r.Version.UUID })
		record.Storage = view.Storage{Bound: r.Version.UUID, Filled: true, Template: r.Version.Template, Versions: versions}
	})
	l.discardVersions([]view.Version{r.Version})
	l.step(scheduler.Control{Verb: view.Stop, Views: []view.ID{r.View}})
	l.step(scheduler.Rewind{View: r.View, Watermark: r.Version.Watermark})
}
