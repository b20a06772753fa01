package leader

import (
	"cmp"
	"context"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler"
	"github.com/chrefresh/chrefresh/store/message"
)

// exchangeBack puts a kept result in the target's place.
func (l *Leader) exchangeBack(ctx context.Context, c *message.Change) error {
	l.mu.Lock()
	record := l.records[c.Rollback.View]
	err := l.admit(c) // a refresh may have published while the change waited
	stored := l.hurry()
	l.unlock()
	if err != nil {
		return err
	}
	target, err := l.Term.Conn().Table(ctx, record.Definition.Target())
	if err != nil {
		return err
	}
	if target.UUID == "" || !record.MayWrite(target.UUID) {
		return chsql.Errorf(chsql.UnknownTable, "The view's table %s is gone, or another table has taken its name", target.Name)
	}
	if err := stored.wait(ctx); err != nil {
		return err
	}
	kept := chsql.Name{Database: l.Term.Staging(), Table: c.Rollback.Version.Table}
	model := kept
	if record.Storage.Template = c.Rollback.Version.Template; record.PendingTemplate() != "" {
		model = l.Store.Name(record.PendingTemplate())
	}
	if err := l.addColumns(ctx, model, target.Name, record.Definition.Body.Columns); err != nil {
		return err
	}
	return l.Term.Conn().Do(ctx, upstream.Request{SQL: "EXCHANGE TABLES " + kept.SQL() + " AND " + target.Name.SQL(), ID: c.ID})
}

// addColumns gives the table that the next result will be like the query's
// columns that the target has gained since.
func (l *Leader) addColumns(ctx context.Context, model, target chsql.Name, needed []string) error {
	old, oldErr := l.Term.Conn().Columns(ctx, model)
	current, err := l.Term.Conn().Columns(ctx, target)
	_, present := upstream.Plain(old)
	missing := slices.DeleteFunc(current, func(c upstream.Column) bool {
		return slices.Contains(present, c.Name) || !slices.Contains(needed, c.Name)
	})
	if err = cmp.Or(oldErr, err); err != nil || len(missing) == 0 {
		return err
	}
	return l.Term.Conn().Do(ctx, upstream.Request{
		SQL:      "ALTER TABLE " + model.SQL() + " " + chsql.List(missing, func(c upstream.Column) string { return "ADD COLUMN " + c.SQL() }),
		Settings: l.Term.Conn().Server().CopySettings(),
	})
}

// rolledBack makes the view's state that of the result which is back.
func (l *Leader) rolledBack(r *message.Rollback) {
	l.update(r.View, func(record *view.Record) {
		versions := slices.DeleteFunc(slices.Clone(record.Storage.Versions), func(v view.Version) bool { return v.UUID == r.Version.UUID })
		record.Storage = view.Storage{Bound: r.Version.UUID, Filled: true, Template: r.Version.Template, Versions: versions}
	})
	l.discardVersions([]view.Version{r.Version})
	l.step(scheduler.Control{Verb: view.Stop, Views: []view.ID{r.View}})
	l.step(scheduler.Rewind{View: r.View, Watermark: r.Version.Watermark})
}
