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
func (c *creation) ownTable(ctx context.Context) (table parser.Table, ddl []string, err error) {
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
		return table, nil, err
	}
	// The old rows stay until the first refresh brings the new table along.
	if c.old != nil && c.old.ID.Owns(c.existing.UUID) && c.statement.UUID == "" {
		c.how.NewUUID = ""
		// The engine is one of the names that Trust allows.
		err = c.r.User.Need(ctx, access.OnTable(access.ReplaceTable, c.def.Name), access.OnEngine(table.Engine, c.def.Name))
		if err == nil {
			err = c.draft.setTemplate(ctx, table, nil)
		}
		if err == nil {
			err = c.checkSuccessor(table)
		}
		return table, nil, err
	}
	ddl, err = c.ddl(ctx, "TABLE", c.draft.marked(table, c.how.NewUUID).Shape()+c.commentClause())
	return table, ddl, err
}

// toTable prepares a view with TO, whose own name is a forwarding view to that table.
func (c *creation) toTable(ctx context.Context) (table parser.Table, ddl []string, err error) {
	target, err := c.r.Conn.Table(ctx, c.def.To)
	if err != nil {
		return table, nil, err
	}
	if target.UUID == "" {
		return table, nil, chsql.Errorf(chsql.UnknownTable, "Table %s does not exist", c.def.To)
	}
	if c.def.To == c.def.Name {
		return table, nil, chsql.Errorf(chsql.BadArguments, "Materialized view %s cannot point to itself", c.def.Name)
	}
	if c.how.Bound = target.UUID; c.def.Overwrites() {
		if err := c.checkBuiltInTargets(ctx); err != nil {
			return table, nil, err
		}
		if table, err = parser.ParseTable(target.Create); err == nil {
			err = c.r.Trust.Standing(ctx, c.r.Conn, c.def, table)
		}
		if err != nil {
			return table, nil, err
		}
	}
	described, err := c.draft.learnTypes(ctx, c.def.To)
	if err != nil {
		return table, nil, err
	}
	for _, column := range c.def.Body.Columns {
		if !slices.Contains(described, column) {
			return table, nil, noColumn(column, "the target table")
		}
	}
	shown := c.def.Body.Columns
	if listed := c.statement.Table; len(listed.Elements) > 0 {
		if err := c.checkListed(listed); err != nil {
			return table, nil, err
		}
		shown = slices.DeleteFunc(described, func(column string) bool {
			return !slices.Contains(shown, column) && !slices.ContainsFunc(listed.Elements, func(e parser.Element) bool { return e.Column == column })
		})
	}
	// Starting over would add every range to the same table a second time.
	if old := c.old; old != nil && old.ID == c.def.ID && old.To == c.def.To && c.existing.UUID != "" &&
		old.Refresh.Append && c.def.Refresh.Append && old.Body.Incremental && c.def.Body.Incremental {
		c.how.Reset, c.how.Outdate = false, true
	}
	columns := c.draft.forwardedColumns(shown)
	if old := c.old; c.def.Body.Inline && old != nil && old.ID == c.def.ID && c.def.ID.Owns(c.existing.UUID) && old.To == c.def.To && old.Body.Table == c.def.Body.Table {
		c.how.NewUUID = "" // the forwarding view serves as it is, and could not be replaced in one statement
		return table, nil, nil
	}
	elements := chsql.List(slices.Concat(columns, c.r.Conn.Dialect().Marker(c.how.NewUUID)), chsql.Column.SQL)
	forwarding := c.def.Body.ForwardingView(c.def.To, elements, columns)
	if comment := c.commentClause(); comment != "" { // after a query, most servers take the word for an alias
		forwarding = strings.TrimSuffix(forwarding, chsql.NoRows(columns)) + "(" + chsql.NoRows(columns) + ")" + comment
	}
	ddl, err = c.ddl(ctx, "MATERIALIZED VIEW", forwarding)
	return table, ddl, err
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

func (c *creation) commentClause() string {
	if c.def.Body.Comment == "" || c.def.Body.Inline {
		return ""
	}
	return "\nCOMMENT " + chsql.Literal(c.def.Body.Comment)
}

// ddl gives the statements that put a table at the view's name.
func (c *creation) ddl(ctx context.Context, kind, definition string) ([]string, error) {
	cluster := chsql.OnCluster(c.def.Cluster)
	create := func(kind string, name chsql.Name) string {
		return "CREATE " + kind + " " + name.SQL() + c.r.Conn.Dialect().UUIDClause(c.how.NewUUID) + cluster + " " + definition
	}
	exchange := func(with chsql.Name) string {
		return "EXCHANGE TABLES " + c.def.Name.SQL() + " AND " + with.SQL() + cluster
	}
	switch replaces := c.statement.OrReplace; {
	case !c.prepared.IsZero():
		return []string{exchange(c.prepared)}, nil
	case replaces && !c.def.Body.Inline && (c.def.To.IsZero() || c.r.Conn.Has(upstream.ReplaceMaterializedView)):
		return []string{create("OR REPLACE "+kind, c.def.Name)}, nil
	case !replaces || c.existing.UUID == "":
		return []string{create(kind, c.def.Name)}, nil
	case c.def.Body.Inline || c.existing.Engine == "Dictionary":
		return nil, dropFirst(c.def.Name, "this server cannot replace it in one statement")
	case c.existing.Engine != "View" && c.existing.Engine != "MaterializedView":
		if err := c.r.User.Need(ctx, access.OnTable(access.ReplaceTable, c.def.Name)); err != nil {
			return nil, err
		}
	}
	c.how.Spare = chsql.Name{Database: c.def.Name.Database, Table: "chrefresh_replace_" + strings.ReplaceAll(c.how.NewUUID, "-", "")}
	return []string{create(kind, c.how.Spare), exchange(c.how.Spare), "DROP TABLE " + c.how.Spare.SQL() + cluster}, nil
}

// checkSuccessor refuses a template that could not take the existing table's place.
func (c *creation) checkSuccessor(table parser.Table) error {
	if !(parser.Table{Engine: c.existing.Engine}).IsReplicated() && !table.IsReplicated() {
		if c.def.Body.Inline && !c.old.To.IsZero() {
			return dropFirst(c.def.Name, "this server cannot swap a view with TO for a table")
		}
		return nil
	}
	template, err := parser.ParseTable("CREATE TABLE t " + c.def.Body.Table)
	if err != nil {
		return err
	}
	existing, unreadable := parser.ParseTable(c.existing.Create) // it may be a view with TO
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
