package refresh

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
)

// prepare does all that readers cannot see.
func (a *attempt) prepare(ctx context.Context) error {
	for _, step := range []func(context.Context) error{
		a.checkName, a.checkRunIf, a.limitRange, a.plan, a.skipUnchanged, a.createStage, a.fill, a.checkRange, a.checkRows, a.prepareSplice,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// model is the table whose shape the stage gets.
func (a *attempt) model() view.Name {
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
		if model, err = a.Conn.Table(ctx, a.model()); err != nil {
			return err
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
	if a.stage, a.intent.UUID, err = a.copyTable(ctx, "stage", a.model()); err != nil {
		return err
	}
	if a.Trust.Trusts(a.Definition.Body.Definer) {
		return nil
	}
	// The target may have been altered between our look at it and the copy.
	stage, err := a.Conn.Glance(ctx, a.stage)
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
	return a.Conn.Do(ctx, upstream.Request{
		SQL:      fmt.Sprintf("CREATE TABLE %s (%s) ENGINE = %s", a.stage.SQL(), view.List(columns, view.Column.SQL), engine),
		Settings: a.Conn.Server().CopySettings(),
	})
}

// fitsLog reports whether the Log engine has the columns' types. It gives the
// same blocks on every read, which deduplication needs.
func fitsLog(columns []view.Column) bool {
	return !slices.ContainsFunc(columns, func(c view.Column) bool {
		return strings.Contains(c.Type, "JSON") || strings.Contains(c.Type, "Dynamic") || strings.Contains(c.Type, "Variant")
	})
}

func (a *attempt) fill(ctx context.Context) error {
	body := a.Definition.Body
	source := a.Store.Name(body.Query).SQL()
	if body.Timed || body.Incremental {
		source += a.timed(view.TimeArguments)
	}
	settings := map[string]string{"insert_deduplicate": "0", "deduplicate_insert": "disable", "deduplicate_insert_select": "disable"}
	if body.Incremental && body.Limits["max_partitions_per_insert_block"] == "" {
		settings["max_partitions_per_insert_block"] = "0" // a first range may cover years
	}
	insert := a.request(insertSelect(a.stage, body.Columns, source), settings)
	insert.Progress = a.owner.Progress
	a.intent.Stage, a.intent.QueryID = a.stage.Table, insert.ID

	// An exchange is never rolled forward, so its intent can be stored early,
	// while the rows are computed.
	if a.intent.Method == view.Exchange {
		a.intent.Version = a.version(a.stage, a.target.UUID)
		a.stored = a.owner.Intend(new(a.intent))
	}
	return a.do(ctx, insert)
}

// version describes the result that the attempt replaces, if that is to be kept.
func (a *attempt) version(table view.Name, uuid string) *view.Version {
	if a.Definition.Refresh.Settings.KeepVersions == 0 || !a.Storage.Filled {
		return nil
	}
	return &view.Version{Table: table.Table, UUID: uuid, Template: a.Storage.Template, Watermark: a.State.Watermark}
}
