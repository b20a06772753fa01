package ddl

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/scheduler/folding"
)

// checkSettings refuses settings that do not fit each other, the query or the table.
func (d *draft) checkSettings(ctx context.Context, table parser.Table) error {
	s := &d.def.Refresh.Settings
	if err := d.resolveTypes(ctx, table); err != nil {
		return err
	}
	if err := cmp.Or(d.checkRangeColumn(table), d.def.ValidateRanges()); err != nil {
		return err
	}
	if err := loop.Steps(ctx, d.checkHost, d.checkParents); err != nil {
		return err
	}
	if err := d.checkUniqueKey(ctx, table); err != nil {
		return err
	}
	if err := d.checkIndexes(ctx, table); err != nil {
		return chsql.Within("index_templates", err)
	}
	zone := d.r.Conn.Server().Zone
	switch {
	case s.KeepVersions > 0 && d.def.Refresh.Append:
		return chsql.Errorf(chsql.BadArguments, "keep_versions keeps the results that a refresh replaces, and APPEND replaces none: remove one of them")
	case s.SkipIfUnchanged && d.def.Body.Incremental:
		return chsql.Errorf(chsql.BadArguments, "skip_if_unchanged cannot skip a new range, whose rows may have been there all along: remove it")
	case s.Timezone == "" && !d.def.AlignsAsUTC(zone, time.Now()):
		// The first bucket of each range would silently lose a part.
		return chsql.Errorf(chsql.BadArguments, "Ranges follow the buckets of UTC, but this server's are those of %[1]s: "+
			"set timezone = %[2]s, or timezone = 'UTC' if the query's buckets are in UTC", zone, chsql.Literal(zone))
	}
	return cmp.Or(folding.Check(ctx, d.r.Conn, &d.def, table), d.checkMode(ctx, table))
}

// resolveTypes has the server say what a column list means, where a setting
// depends on that. The table has passed Trust.
func (d *draft) resolveTypes(ctx context.Context, table parser.Table) error {
	s := &d.def.Refresh.Settings
	if s.RangeColumn+s.PublishIf+s.CompleteUntil+s.RunIf+s.DeleteIf == "" && len(s.IndexTemplates) == 0 || !slices.Contains(slices.Collect(maps.Values(d.types)), "") {
		return nil
	}
	probe, err := d.hide(ctx, "TABLE", "types", table.Local().Shape(), d.r.Conn.Server().CopySettings())
	if err != nil {
		return err
	}
	clear(d.types)
	_, err = d.learnTypes(ctx, probe.Name)
	return errors.Join(err, d.drop(ctx, probe.Name))
}

func (d *draft) checkRangeColumn(table parser.Table) error {
	column := d.def.Refresh.Settings.RangeColumn
	if d.def.Body.RangeOfDays = false; column == "" {
		return nil
	}
	kind, known := d.types[column]
	switch {
	case !known:
		return chsql.Errorf(chsql.ThereIsNoColumn, "range_column %s is not a column of the view", chsql.ShortIdentifier(column))
	case !parser.IsTimeType(kind):
		return chsql.Errorf(chsql.BadArguments, "range_column %s has the type %s, and must be a date or a time: "+
			"add a column that holds each row's time", chsql.ShortIdentifier(column), kind)
	case table.Engine != "" && !table.HasParts():
		return chsql.Errorf(chsql.BadArguments, "range_column replaces partitions, which the engine %s does not have: use a MergeTree engine", table.Engine)
	}
	d.def.Body.RangeOfDays = parser.IsDateType(kind)
	return nil
}

func (d *draft) checkUniqueKey(ctx context.Context, table parser.Table) error {
	s, body := &d.def.Refresh.Settings, d.def.Body
	for _, column := range s.UniqueKey {
		switch {
		case !slices.Contains(body.Columns, column):
			return chsql.Errorf(chsql.ThereIsNoColumn, "unique_key %s is not a column of the view's query", chsql.ShortIdentifier(column))
		case !table.HasParts():
			return chsql.Errorf(chsql.BadArguments, "unique_key replaces partitions, which the engine %s does not have: use a MergeTree engine", table.Engine)
		}
	}
	if s.DeleteIf == "" {
		return nil
	}
	if old, _ := d.r.Catalog.Named(d.def.Name); old.Definition == nil || old.Definition.Refresh.Settings.DeleteIf != s.DeleteIf {
		if err := d.r.User.NeedToActAs(ctx, body.Definer, d.def.Name); err != nil {
			return err
		}
	}
	if err := d.r.Trust.Condition(ctx, d.r.Conn, body.Definer, s.DeleteIf); err != nil {
		return chsql.Within("delete_if", err)
	}
	_, err := d.describe(ctx, "SELECT 1 FROM ("+body.NoRows(d.typed(body.Columns))+") WHERE ("+s.DeleteIf+"\n) != 0")
	return chsql.Within("delete_if", err)
}
