package ddl

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy/control/request"
	"github.com/chrefresh/chrefresh/store/message"
)

// Each refresh gives its table the indexes that index_templates asks for. A statement only has to clear those that are in its way.

// checkIndexes has the server try each template on the columns that it matches, or without any on some that most types take.
func (d *draft) checkIndexes(ctx context.Context, table parser.Table) error {
	templates := d.def.Refresh.Settings.IndexTemplates
	if len(templates) == 0 {
		return nil
	}
	if err := d.r.User.NeedToReplace(ctx, &d.def); err != nil {
		return err
	}
	if table.Engine == "" { // the TO table of a view that appends
		target, err := d.r.Conn.Table(ctx, d.def.Target())
		if err != nil {
			return err
		}
		if target, err = d.holder(ctx, target); err != nil {
			return err
		}
		table, _ = parser.ParseTable(target.Create)
	}
	if !table.HasParts() {
		return chsql.Errorf(chsql.BadArguments, "Only a MergeTree table has skipping indexes")
	}
	// The query may have columns that the table has yet to get.
	coming := parser.Table{Elements: d.extended(table.Elements)}
	wanted := coming.WantedIndexes(templates)
	var columns []chsql.Column
	for _, index := range wanted {
		columns = append(columns, chsql.Column{Name: index.Column, Type: d.types[index.Column]})
	}
	if err := d.tryIndexes(ctx, columns, wanted); err != nil {
		return err
	}
	for _, template := range templates {
		if !slices.ContainsFunc(wanted, func(index parser.Index) bool { return index.Type == template.Type }) {
			if err := d.trySamples(ctx, template); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *draft) trySamples(ctx context.Context, template view.IndexTemplate) (refusal error) {
	for _, kind := range []string{"String", "UInt64", "Array(Float32)"} {
		err := d.tryIndexes(ctx, []chsql.Column{{Name: "sample", Type: kind}}, []parser.Index{parser.NewIndex("sample", template.Type)})
		if !chsql.IsException(err) {
			return err
		}
		refusal = cmp.Or(refusal, err)
	}
	return refusal
}

func (d *draft) tryIndexes(ctx context.Context, columns []chsql.Column, indexes []parser.Index) error {
	if len(indexes) == 0 {
		return nil
	}
	trial := parser.Table{Elements: elementsOf(columns)}.WithDefaults().With(indexes...)
	if err := d.checkTable(ctx, trial); err != nil {
		return err
	}
	_, err := d.tryTable(ctx, trial)
	return err
}

// inTheWay gives the actions that drop a table's made indexes on the columns that an ALTER drops, changes or renames.
func inTheWay(table parser.Table, alter string) (actions []string) {
	changed := parser.ChangedColumns(alter)
	for _, index := range table.MadeIndexes() {
		if slices.Contains(changed, index.Column) {
			actions = append(actions, index.Drop())
		}
	}
	return actions
}

func (d *draft) dropIndexes(table parser.Table, actions []string) []string {
	return d.alterTable(inTheWay(table, strings.Join(actions, "\n, ")))
}

// makeWay comes before an ALTER that goes to the server as it is. Without the right to drop an index, that answers.
func makeWay(ctx context.Context, r *request.Request, s *parser.Reshape) error {
	name, err := r.User.Qualify(ctx, s.Name)
	hasTemplates := func(v view.Record) bool {
		return v.Definition.Target() == name && len(v.Definition.Refresh.Settings.IndexTemplates) > 0
	}
	if err != nil || !slices.ContainsFunc(r.Catalog.Concerned(&message.Change{Names: []chsql.Name{name}}), hasTemplates) {
		return err
	}
	target, err := r.Conn.Table(ctx, name)
	table, _ := parser.ParseTable(target.Create)
	if actions := inTheWay(table, r.Text); len(actions) > 0 {
		_, err = r.User.Run(ctx, "ALTER TABLE "+name.SQL()+" "+strings.Join(actions, ", "))
	}
	if chsql.HasCode(err, chsql.AccessDenied, chsql.Readonly) {
		return nil
	}
	return err
}
