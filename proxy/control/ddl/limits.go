package ddl

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/parser"
)

// liftedSettings are those that the server ignores inside a view, since they
// belong to the statement as a whole.
func liftedSettings() []string {
	return []string{
		"max_memory_usage", "max_temporary_data_on_disk_size_for_query", "max_threads", "max_insert_threads",
		"max_partitions_per_insert_block", "min_insert_block_size_rows", "min_insert_block_size_bytes",
		"insert_null_as_default", "optimize_on_insert", "priority", "workload",
	}
}

// checkConstraints refuses SETTINGS that the user's profile forbids. Inside a
// view the server would not.
func (d *draft) checkConstraints(ctx context.Context) error {
	for name, value := range parser.QuerySettings(d.def.Body.Text) {
		_, err := d.r.User.Run(ctx, "SELECT 1 SETTINGS "+chsql.Identifier(name)+" = "+value)
		if chsql.HasCode(err, chsql.SettingConstraintViolation, chsql.Readonly) || err != nil && !chsql.IsException(err) {
			return err
		}
	}
	return nil
}

// setLimits asks what those settings are for the definer, under the query's own SETTINGS.
func (d *draft) setLimits(ctx context.Context) error {
	if err := d.checkConstraints(ctx); err != nil {
		return err
	}
	if d.def.Body.Inline { // the definer's profile does not apply
		d.def.Body.Limits = parser.QuerySettings(d.def.Body.Text)
		maps.DeleteFunc(d.def.Body.Limits, func(name, _ string) bool { return !slices.Contains(liftedSettings(), name) })
		return nil
	}
	query := "SELECT name, value FROM system.settings WHERE changed AND name IN (" + chsql.List(liftedSettings(), chsql.Literal) + ")"
	var asked []string
	for name, value := range parser.QuerySettings(d.def.Body.Text) {
		if slices.Contains(liftedSettings(), name) {
			asked = append(asked, name+" = "+value)
		}
	}
	if len(asked) > 0 {
		query += " SETTINGS " + strings.Join(asked, ", ")
	}
	probe, err := d.hideQuery(ctx, "limits", []chsql.Column{{Name: "name", Type: "String"}, {Name: "value", Type: "String"}}, query)
	if err != nil {
		return err
	}
	rows, err := upstream.Rows[struct{ Name, Value string }](ctx, d.r.Conn, upstream.SQL("SELECT name, value FROM "+probe.Name.SQL()))
	if err != nil {
		return err
	}
	d.def.Body.Limits = map[string]string{}
	for _, row := range rows {
		if !strings.Contains(row.Value, "auto") { // shown for a number of threads that is 0
			d.def.Body.Limits[row.Name] = row.Value
		}
	}
	return d.drop(ctx, probe.Name)
}
