package ddl

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy/control/access"
	"github.com/chrefresh/chrefresh/store/message"
)

// checkListed refuses a query with a column that the column list lacks.
func (c *creation) checkListed(table parser.Table) error {
	for _, column := range c.def.Body.Columns {
		listed := func(e parser.Element) bool {
			return e.Column == column || e.Column != "" && strings.HasPrefix(column, e.Column+".")
		}
		if !slices.ContainsFunc(table.Elements, listed) {
			return noColumn(column, "the view's column list")
		}
	}
	return nil
}

func noColumn(column, place string) error {
	return chsql.Errorf(chsql.ThereIsNoColumn, "SELECT query outputs column with name %s, which is not found in %s. "+
		"Use AS to assign an alias that matches a column name", chsql.Literal(column), place)
}

// ownTable prepares a view whose rows are in a table of its own name.
func (c *creation) ownTable(ctx context.Context) (table parser.Table, err error) {
	table = c.statement.Table.WithDefaults()
	if c.def.Body.Inferred = !slices.ContainsFunc(table.Elements, func(e parser.Element) bool { return e.Column != "" }); c.def.Body.Inferred {
		table.Elements = append(elementsOf(c.draft.columns), table.Elements...)
	} else {
		for _, e := range table.Elements {
			if e.Column != "" {
				c.draft.types[e.Column] = ""
			}
		}
	}
	if err = c.checkListed(table); err == nil {
		err = c.draft.checkTable(ctx, table)
	}
	if err != nil {
		return table, err
	}
	if f := c.options.Restored; f != nil && !f.Reshapes && c.rows.UUID != "" {
		c.def.Body.Inferred, c.def.Body.Typed, c.def.Body.Gist = f.Definition.Body.Inferred, f.Definition.Body.Typed, f.Definition.Body.Gist
		c.def.Body.Table = table.Shape()
		return table, nil
	}
	if c.copiesRows() { // the copy evaluates its expressions with our rights
		inner, _ := parser.ParseTable(c.rows.Create)
		if inner.IsReplicated() {
			return table, dropFirst(c.def.Name, "its table is Replicated, and cannot be swapped for a copy")
		}
		if err := c.r.Trust.Table(c.def.Body.Definer, inner); err != nil {
			return table, err
		}
	}
	if c.rows.UUID != "" {
		return c.keptTable(ctx, table)
	}
	return table, c.replaceWith(ctx, "TABLE", c.draft.marked(table, c.how.NewUUID).Shape()+c.commentClause())
}

// toTable prepares a view with TO, whose own name is a forwarding view to that table.
func (c *creation) toTable(ctx context.Context) (table parser.Table, err error) {
	target := c.rows
	if target.UUID == "" {
		return table, chsql.Errorf(chsql.UnknownTable, "Table %s does not exist", c.def.To)
	}
	if c.def.To == c.def.Name {
		return table, chsql.Errorf(chsql.BadArguments, "Materialized view %s cannot point to itself", c.def.Name)
	}
	if c.how.Bound = target.UUID; c.def.Overwrites() {
		if err := c.checkBuiltInTargets(ctx); err != nil {
			return table, err
		}
	}
	if target, err = c.draft.holder(ctx, target); err != nil {
		return table, err
	}
	if c.draft.layout != nil {
		c.def.Behind = c.draft.layout.Local
		if err := c.r.User.NeedToWrite(ctx, c.def); err != nil {
			return table, err
		}
	}
	if c.def.Overwrites() {
		if table, err = parser.ParseTable(target.Create); err == nil {
			err = c.r.Trust.Standing(ctx, c.r.Conn, c.def, table)
		}
		if err != nil {
			return table, err
		}
	}
	described, err := c.draft.learnTypes(ctx, c.def.To)
	if err != nil {
		return table, err
	}
	for _, column := range c.def.Body.Columns {
		if !slices.Contains(described, column) {
			return table, noColumn(column, "the target table")
		}
	}
	shown := c.def.Body.Columns
	if listed := c.statement.Table; len(listed.Elements) > 0 {
		if err := c.checkListed(listed); err != nil {
			return table, err
		}
		shown = slices.DeleteFunc(described, func(column string) bool {
			return !slices.Contains(shown, column) && !slices.ContainsFunc(listed.Elements, func(e parser.Element) bool { return e.Column == column })
		})
	}
	if c.continues && c.hasHistory() {
		if _, err := c.draft.widen(ctx, c.draft.types, c.old); err != nil {
			return table, err
		}
	}
	columns := c.draft.forwardedColumns(shown)
	if old, body := c.old, c.def.Body; old != nil && old.ID == c.def.ID && c.def.ID.Owns(c.existing.UUID) && old.To == c.def.To && old.Body.Table == body.Table &&
		(body.Inline || c.def.Cluster == "" && old.Body.Definer == body.Definer && old.Body.Comment == body.Comment) {
		c.how.NewUUID = "" // the forwarding view serves as it is, unless a new server lacks it
		return table, nil
	}
	elements := chsql.List(slices.Concat(columns, c.r.Conn.Dialect().Marker(c.how.NewUUID)), chsql.Column.SQL)
	forwarding := c.def.Body.ForwardingView(c.def.To, elements, columns)
	if comment := c.commentClause(); comment != "" { // after a query, most servers take the word for an alias
		forwarding = strings.TrimSuffix(forwarding, chsql.NoRows(columns)) + "(" + chsql.NoRows(columns) + ")" + comment
	}
	return table, c.replaceWith(ctx, "MATERIALIZED VIEW", forwarding)
}

// checkBuiltInTargets refuses a TO table whose rows a view of the built-in's replaces,
// other than the one being replaced.
func (c *creation) checkBuiltInTargets(ctx context.Context) error {
	if !c.r.Conn.Has(upstream.BuiltInViews) {
		return nil
	}
	rows, err := upstream.Rows[struct{ Create, Database, UUID string }](ctx, c.r.Conn, upstream.SQL("SELECT create_table_query, database, toString(uuid) FROM system.tables "+
		"WHERE (database, name) IN (SELECT database, view FROM system.view_refreshes) AND NOT ("+upstream.Is("name", c.def.Name)+")"))
	for _, row := range rows {
		theirs, err := parser.ParseMaterializedView(row.Create)
		if err != nil {
			return err
		}
		if !theirs.Appends && c.def.To == cmp.Or(theirs.To, upstream.InnerTable(chsql.Name{Database: row.Database}, row.UUID)) {
			return message.SharedTarget(c.def.To)
		}
	}
	return err
}

// replaceWith notes the statements that put a new table at the view's name.
func (c *creation) replaceWith(ctx context.Context, kind, definition string) error {
	create := func(kind string, name chsql.Name) []string {
		return []string{"CREATE " + kind + " " + name.SQL() + c.r.Conn.Dialect().UUIDClause(c.how.NewUUID) + chsql.OnCluster(c.def.Cluster) + " " + definition}
	}
	switch replaces := c.statement.OrReplace; {
	case replaces && !c.def.Body.Inline && (c.def.To.IsZero() || c.r.Conn.Has(upstream.ReplaceMaterializedView)):
		c.ddl = create("OR REPLACE "+kind, c.def.Name)
		return nil
	case !replaces || c.existing.UUID == "":
		c.ddl = create(kind, c.def.Name)
		return nil
	case c.def.Body.Inline || c.existing.Engine == "Dictionary":
		return dropFirst(c.def.Name, "this server cannot replace it in one statement")
	case c.existing.Engine != "View" && c.existing.Engine != "MaterializedView":
		if err := c.r.User.Need(ctx, access.OnTable(access.ReplaceTable, c.def.Name)); err != nil {
			return err
		}
	}
	spare := c.newSpare()
	c.ddl = append(create(kind, spare), c.swapIn(spare)...)
	return nil
}

func (c *creation) newSpare() chsql.Name {
	c.how.Spare = chsql.Name{Database: c.def.Name.Database, Table: "chrefresh_replace_" + strings.ReplaceAll(c.how.NewUUID, "-", "")}
	return c.how.Spare
}

func (c *creation) swapIn(spare chsql.Name) []string {
	cluster := chsql.OnCluster(c.def.Cluster)
	return []string{"EXCHANGE TABLES " + c.def.Name.SQL() + " AND " + spare.SQL() + cluster, "DROP TABLE " + spare.SQL() + cluster}
}

// checkSuccessor refuses a template that could not take the existing table's place.
func (c *creation) checkSuccessor(table parser.Table) error {
	if !(parser.Table{Engine: c.existing.Engine}).IsReplicated() && !table.IsReplicated() {
		if c.def.Body.Inline && c.continues && !c.old.To.IsZero() {
			return dropFirst(c.def.Name, "this server cannot swap a view with TO for a table")
		}
		return nil
	}
	template, err := parser.ParseShape(c.def.Body.Table)
	if err != nil {
		return err
	}
	existing, unreadable := parser.ParseTable(c.existing.Create) // it may be a view with TO
	existing = existing.Declared()
	local := existing.Local()
	if unreadable != nil || existing.Engine != table.Engine || !slices.Equal(local.EngineArgs, template.EngineArgs) ||
		!slices.Equal(local.Elements, template.Elements) || local.Clauses() != template.Clauses() {
		return dropFirst(c.def.Name, "a Replicated table cannot be swapped for one with other columns, keys or settings")
	}
	c.def.Body.Table = existing.Shape()
	return nil
}

func dropFirst(name chsql.Name, cause string) error {
	return chsql.Errorf(chsql.NotImplemented, "Drop %s and create it again: %s", name, cause)
}
