package ddl

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/scheduler/widening"
	"github.com/chrefresh/chrefresh/store"
)

func elementsOf(columns []chsql.Column) []parser.Element {
	elements := make([]parser.Element, len(columns))
	for i, c := range columns {
		elements[i] = parser.Element{Column: c.Name, Text: c.SQL()}
	}
	return elements
}

// unknownStorage is the server's code for a misspelt engine.
const unknownStorage chsql.Code = 56

// checkTable refuses a table that we must not fill. It tells a misspelt engine from one that we do not support.
func (d *draft) checkTable(ctx context.Context, table parser.Table) error {
	if parser.CheckEngine(table) != nil {
		exists, err := upstream.One[bool](ctx, d.r.Conn, upstream.SQL("SELECT count() FROM system.table_engines WHERE name = "+chsql.Literal(table.Engine)))
		if !exists {
			return cmp.Or(err, chsql.Errorf(unknownStorage, "Unknown table engine %s", chsql.ShortIdentifier(table.Engine)))
		}
	}
	if err := d.r.Trust.Table(d.def.Body.Definer, table); err != nil {
		return err
	}
	return d.r.Trust.Functions(ctx, d.r.Conn, d.def.Body.Definer, table.Shape())
}

// learnTypes notes the types of a table's columns, and gives their names.
func (d *draft) learnTypes(ctx context.Context, table chsql.Name) ([]string, error) {
	described, err := d.r.Conn.Columns(ctx, table)
	columns, names := upstream.Plain(described)
	for _, c := range columns {
		d.types[c.Name] = c.Type
	}
	return names, err
}

// typed gives columns the types that the view's table has for them.
func (d *draft) typed(names []string) []chsql.Column {
	columns := make([]chsql.Column, len(names))
	for i, name := range names {
		columns[i] = chsql.Column{Name: name, Type: d.types[name]}
	}
	return columns
}

// forwardedColumns are the columns that the name of a view with TO shows. They have
// the target's types, or an INSERT could not pass.
func (d *draft) forwardedColumns(names []string) []chsql.Column {
	columns := d.typed(names)
	d.def.Body.Table = parser.Table{Elements: elementsOf(columns)}.Shape()
	return columns
}

// marked gives a table its uuid on a server that has none.
func (d *draft) marked(table parser.Table, uuid string) parser.Table {
	table.Elements = slices.Concat(table.Elements, elementsOf(d.r.Conn.Dialect().Marker(uuid)))
	return table
}

// setTemplate gives the view a new table at its next refresh. The table must
// have passed Trust, since the service account creates it.
func (d *draft) setTemplate(ctx context.Context, table parser.Table, settings map[string]string) error {
	template, err := d.hide(ctx, "TABLE", "template", d.marked(table.Local(), string(d.def.ID)).Shape(), settings)
	if err != nil {
		return err
	}
	table, err = parser.ParseTable(template.Create)
	d.def.Body.Template, d.def.Body.Table = template.Name.Table, table.Shape()
	return err
}

// tryTable gives a table as the server would show it, without its replication. It must have passed Trust.
func (d *draft) tryTable(ctx context.Context, table parser.Table) (parser.Table, error) {
	conn, name := d.r.Conn, d.r.Store.Name(store.NewHidden("trial"))
	if err := conn.Do(ctx, upstream.Request{SQL: "CREATE TABLE " + name.SQL() + " " + table.Local().Shape(), Database: d.r.User.Database, Settings: conn.Server().CopySettings()}); err != nil {
		return table, chsql.Reworded(err, name.String(), d.def.Name.String())
	}
	made, err := conn.ShowCreate(ctx, name)
	if err = errors.Join(err, conn.Drop(context.WithoutCancel(ctx), name)); err != nil {
		return table, err
	}
	return parser.ParseTable(made.Create)
}

// widen gives the types that columns need to hold the values of a new query. present has their types now. A column
// that was too narrow for the earlier query is so by its owner's choice, and so is a declared one that is new to the query.
func (d *draft) widen(ctx context.Context, present map[string]string, earlier *view.Definition) (map[string]string, error) {
	types := map[string]string{}
	for _, c := range d.columns {
		has, was := present[c.Name], ""
		if earlier != nil && len(earlier.Body.Types) == len(earlier.Body.Columns) && slices.Contains(earlier.Body.Columns, c.Name) {
			was = earlier.Body.Types[slices.Index(earlier.Body.Columns, c.Name)]
		}
		if has == "" || parser.Same(has, c.Type) || parser.Same(was, c.Type) || was == "" && !d.def.Body.Inferred {
			continue
		}
		held, err := widening.Holding(ctx, d.r.Conn, has, cmp.Or(was, has))
		if err != nil {
			return nil, err
		}
		switch both, err := widening.Holding(ctx, d.r.Conn, has, c.Type); {
		case err != nil:
			return nil, err
		case held != has || both == has:
		case both == "" || !d.def.To.IsZero():
			return nil, chsql.Errorf(chsql.NoCommonType, "The query's column %s would have the type %s, and the %s of %s could lose its values: "+
				"first change that by ALTER TABLE … MODIFY COLUMN, or cast the column in the query", chsql.ShortIdentifier(c.Name), c.Type, has, d.def.Target())
		default:
			types[c.Name] = both
		}
	}
	return types, nil
}

// fitColumns gives the actions by which a table that keeps its rows takes those of a new query.
func (d *draft) fitColumns(ctx context.Context, table parser.Table, earlier *view.Definition) (actions []string, err error) {
	present := parser.Types(table.Elements)
	wider, err := d.widen(ctx, present, earlier)
	for _, c := range d.columns {
		if present[c.Name] == "" {
			actions = append(actions, "ADD COLUMN "+c.SQL())
		} else if wider[c.Name] != "" {
			actions = append(actions, "MODIFY COLUMN "+chsql.Column{Name: c.Name, Type: wider[c.Name]}.SQL())
		}
	}
	if len(actions) > 0 {
		d.def.Body.Table = ""
	}
	return actions, err
}

// alterTable is the statement for actions on the table at the view's name.
func (d *draft) alterTable(actions []string) []string {
	switch {
	case len(actions) == 0:
		return nil
	case !d.r.Conn.Has(upstream.AlterInBrackets): // all that is left for such a server replicates by itself
		return []string{"ALTER TABLE " + d.def.Name.SQL() + " " + strings.Join(actions, "\n, ")}
	}
	groups := [][]string{actions}
	if d.def.Logged {
		groups = apart(actions)
	}
	var statements []string
	for _, group := range groups {
		statements = append(statements, "ALTER TABLE "+d.def.Name.SQL()+chsql.OnCluster(d.def.Cluster)+" "+chsql.List(group, func(action string) string { return "(" + action + "\n)" }))
	}
	return statements
}

func findColumn(in []parser.Element, name string) int {
	return slices.IndexFunc(in, func(e parser.Element) bool { return e.Column == name })
}

// extended gives a table's elements with those of the query's columns that it lacks.
func (d *draft) extended(elements []parser.Element) []parser.Element {
	added := slices.DeleteFunc(elementsOf(d.columns), func(e parser.Element) bool { return findColumn(elements, e.Column) >= 0 })
	return slices.Insert(slices.Clone(elements), findColumn(append(slices.Clone(elements), parser.Element{}), ""), added...)
}

// reshape gives a table's elements after its query has changed from the columns
// before. Columns that the table took from the query follow it.
func (d *draft) reshape(elements []parser.Element, before []string, types map[string]string) (result []parser.Element) {
	for n, e := range elementsOf(d.columns) {
		if i := findColumn(elements, e.Column); i >= 0 && types[e.Column] == d.columns[n].Type {
			e = elements[i] // with its codec and comment
		}
		result = append(result, e)
	}
	for _, e := range elements {
		if e.Column == "" || findColumn(result, e.Column) < 0 && !slices.Contains(before, e.Column) {
			result = append(result, e)
		}
	}
	return result
}
