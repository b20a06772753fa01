package refresh

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
)

// prepare does all that readers cannot see.
func (a *attempt) prepare(ctx context.Context) error {
	for _, step := range []func(context.Context) error{
		a.checkTrust, a.checkName, a.awaitSources, a.checkRunIf, a.limitRange, a.plan, a.skipUnchanged, a.createStage, a.fill, a.checkRange, a.checkRows, a.prepareSplice,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// model is the table whose shape the stage gets.
func (a *attempt) model() chsql.Name {
	if template := a.PendingTemplate(); template != "" {
		return a.Store.Name(template)
	}
	return a.Definition.Target()
}

func (a *attempt) plan(ctx context.Context) (err error) {
	if a.target, err = a.findTarget(ctx); err != nil {
		return err
	}
	model := a.target
	if a.PendingTemplate() != "" {
		if model, err = a.conn.Table(ctx, a.model()); err != nil {
			return err
		}
		if model.UUID == "" {
			return chsql.Errorf(chsql.UnknownTable, "The shape of the view's next table is missing. %s", lacksHidden)
		}
		a.coverAll()
	}
	a.intent.Target = a.target.UUID
	a.intent.Method, err = a.chooseMethod(model)
	return err
}

// coverAll widens a range whose result becomes the whole table, as after a
// rollback to an earlier shape.
func (a *attempt) coverAll() {
	if watermark := a.State.Watermark; a.Definition.Body.Incremental && !watermark.IsZero() {
		zone, _ := a.Definition.Refresh.Location() // checked at CREATE
		a.intent.Range = a.Definition.Planner(zone).Whole(a.intent.Range, watermark)
	}
}

func (a *attempt) createStage(ctx context.Context) (err error) {
	if a.intent.Method == view.Insert {
		return a.createPlainStage(ctx)
	}
	if err := a.checkDefiner(ctx); err != nil {
		return err
	}
	var storage string
	if a.shape.IsReplicated() {
		storage = a.shape.Local().Storage
	}
	a.stage = a.scratch("stage")
	if a.intent.UUID, err = a.createCopy(ctx, a.stage, a.model(), storage); err != nil {
		return err
	}
	if a.Trust.Trusts(a.Definition.Body.Definer) {
		return nil
	}
	// The target may have been altered between our look at it and the copy.
	stage, err := a.conn.ShowCreate(ctx, a.stage)
	if err == nil {
		_, err = a.vet(stage)
	}
	return err
}

// createPlainStage takes nothing from the target but the types of its columns.
func (a *attempt) createPlainStage(ctx context.Context) error {
	columns, err := a.targetColumns(ctx)
	if err != nil {
		return err
	}
	engine := "Log"
	if !fitsLog(columns) {
		engine = "MergeTree ORDER BY tuple()"
	}
	a.stage = a.scratch("stage")
	return a.conn.Do(ctx, upstream.Request{
		SQL:      fmt.Sprintf("CREATE TABLE %s (%s) ENGINE = %s", a.stage.SQL(), chsql.List(columns, chsql.Column.SQL), engine),
		Settings: a.conn.Server().CopySettings(),
	})
}

// fitsLog reports whether the Log engine has the columns' types. It gives the
// same blocks on every read, which deduplication needs.
func fitsLog(columns []chsql.Column) bool {
	return !slices.ContainsFunc(columns, func(c chsql.Column) bool {
		return strings.Contains(c.Type, "JSON") || strings.Contains(c.Type, "Dynamic") || strings.Contains(c.Type, "Variant")
	})
}

func (a *attempt) fill(ctx context.Context) error {
	body := a.Definition.Body
	source := a.Store.Name(body.Query).SQL()
	var needs []upstream.Need
	if body.Inline {
		source = "(" + a.timed(body.Text) + "\n)"
	} else if body.Timed || body.Incremental {
		source, needs = source+a.timed(body.TimeArguments()), a.parameterNeeds()
	}
	insert := a.insertRequest(insertSelect(a.stage, body.Columns, source), nil)
	insert.Database, insert.Progress, insert.Needs = body.Database, a.owner.Progress, append(insert.Needs, needs...)
	a.intent.Stage, a.intent.QueryID = a.stage.Table, insert.ID

	// An exchange is never rolled forward, so its intent can be stored early,
	// while the rows are computed.
	if a.intent.Method == view.Exchange {
		a.intent.Version = a.version(a.stage, a.target.UUID)
		a.stored = a.owner.Intend(new(a.intent))
	}
	if err := a.do(ctx, insert); err != nil || a.conn.Dialect().HasInsertProgress() {
		return err
	}
	rows, err := a.countStage(ctx)
	a.owner.Progress(view.Progress{WrittenRows: rows})
	return err
}

// countStage gives 0 for an engine that cannot be read, such as Set.
func (a *attempt) countStage(ctx context.Context) (uint64, error) {
	if a.intent.Method != view.Insert && (a.shape.Engine == "Set" || a.shape.Engine == "Join") {
		return 0, nil
	}
	count, err := a.value(ctx, "SELECT count() FROM "+a.stage.SQL())
	rows, _ := strconv.ParseUint(count, 10, 64)
	return rows, err
}

// version describes the result that the attempt replaces, if that is to be kept.
func (a *attempt) version(table chsql.Name, uuid string) *view.Version {
	if a.Definition.Refresh.Settings.KeepVersions == 0 || !a.Storage.Filled {
		return nil
	}
	return &view.Version{Table: table.Table, UUID: uuid, Template: a.Storage.Template, Watermark: a.State.Watermark}
}
