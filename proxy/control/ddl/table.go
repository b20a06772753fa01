package ddl

import (
	"cmp"
	"context"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/parser"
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

// forwardedColumns are the columns that the name of a view with TO shows. They have
// the target's types, or an INSERT could not pass.
func (d *draft) forwardedColumns(names []string) []chsql.Column {
	columns := make([]chsql.Column, len(names))
	for i, name := range names {
		columns[i] = chsql.Column{Name: name, Type: d.types[name]}
	}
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

// reshape gives a table's elements after its query has changed from the columns
// before. Columns that the table took from the query follow it. Of those that
// were declared, none goes.
func (d *draft) reshape(elements []parser.Element, before []string, types map[string]string) []parser.Element {
	var result []parser.Element
	find := func(in []parser.Element, name string) int {
		return slices.IndexFunc(in, func(e parser.Element) bool { return e.Column == name })
	}
	if !d.def.Body.Inferred {
		added := slices.DeleteFunc(elementsOf(d.columns), func(e parser.Element) bool { return find(elements, e.Column) >= 0 })
		last := slices.IndexFunc(append(slices.Clone(elements), parser.Element{}), func(e parser.Element) bool { return e.Column == "" })
		return slices.Insert(slices.Clone(elements), last, added...)
	}
	for n, e := range elementsOf(d.columns) {
		if i := find(elements, e.Column); i >= 0 && types[e.Column] == d.columns[n].Type {
			e = elements[i] // with its codec and comment
		}
		result = append(result, e)
	}
	for _, e := range elements {
		if e.Column == "" || find(result, e.Column) < 0 && !slices.Contains(before, e.Column) {
			result = append(result, e)
		}
	}
	return result
}
