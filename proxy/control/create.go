package control

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/store/message"
)

// creation is a CREATE MATERIALIZED VIEW … REFRESH on its way.
type creation struct {
	*draft
	statement parser.CreateView
	old       *view.Definition // the view that has the name, if any
	existing  upstream.Table   // the table that has it
	how       message.Redefinition
	prepared  chsql.Name // a table to put at the name, in place of a new one
}

func (r *request) create(ctx context.Context, s parser.CreateView) error {
	d, err := r.newDraft(ctx)
	if err != nil {
		return err
	}
	defer d.discard(ctx)
	c := &creation{draft: d, statement: s, how: message.Redefinition{Empty: s.Empty, Reset: true}}
	if err := c.admit(ctx); err != nil {
		return err
	}
	// Of several servers, another may be the one that has the name.
	if (c.existing.UUID != "" || c.old != nil && c.Store.Servers().Several()) && !s.OrReplace {
		// Whoever has just lost a race may count on the winner's view being there.
		if err := r.underway.awaitName(ctx, c.Name); err != nil || s.IfNotExists {
			return err
		}
		return chsql.Errorf(chsql.TableAlreadyExists, "Table %s already exists", c.Name)
	}
	err = c.define(ctx)
	if s.IfNotExists && chsql.HasCode(err, chsql.TableAlreadyExists) && s.UUID == "" {
		return nil
	}
	return err
}

// admit resolves the names, and checks the rights that need no look at the query.
func (c *creation) admit(ctx context.Context) (err error) {
	s, database := c.statement, c.user.database
	c.Name, c.To, c.Cluster, c.Refresh = s.Name.In(database), s.To.In(database), s.Cluster, s.Refresh
	c.Body = c.newBody()
	c.Body.Comment = s.Table.Comment
	if c.Refresh.DependsOn, err = c.user.qualifyAll(ctx, s.Refresh.DependsOn); err != nil {
		return err
	}
	wanted := createView
	if s.OrReplace {
		wanted = replaceView
	}
	if err := c.user.need(ctx, onTable(wanted, c.Name)); err != nil {
		return err
	}
	if err := cmp.Or(c.setDefiner(ctx, s.Security), c.user.needToWrite(ctx, &c.Definition)); err != nil {
		return err
	}
	if err := c.checkNames(ctx); err != nil {
		return err
	}
	if record, ok := c.Catalog.Named(c.Name); ok {
		c.old, c.basis = record.Definition, record.Definition.Basis()
	}
	if c.old.IsJob() {
		return nameOfJob(c.Name)
	}
	c.existing, err = c.conn.Table(ctx, c.Name)
	return err
}

func (c *creation) checkNames(ctx context.Context) error {
	for _, name := range append([]chsql.Name{c.Name, c.To}, c.Refresh.DependsOn...) {
		if !utf8.ValidString(name.Database) || !utf8.ValidString(name.Table) {
			return chsql.Errorf(chsql.BadArguments, "chrefresh needs names in valid UTF-8")
		}
	}
	for _, name := range slices.Compact([]chsql.Name{c.Name, c.Target()}) {
		engine, err := c.conn.DatabaseEngine(ctx, name.Database)
		// The view's name is followed by its table's uuid, and a result is swapped in.
		swaps := name == c.Target() && (c.Overwrites() || c.To.IsZero())
		switch {
		case err != nil:
			return err
		case engine == "":
			return chsql.NoDatabase(name.Database)
		case c.Store.Owns(name.Database):
			return chsql.Errorf(chsql.BadArguments, "Database %s holds chrefresh's own state: put the view in another", chsql.ShortIdentifier(name.Database))
		case engine == c.conn.Dialect().DatabaseEngine():
		case swaps || name == c.Name && engine != "Overlay":
			return chsql.Errorf(chsql.IncorrectQuery, "chrefresh's views need a database with the Atomic engine, and %s has %s: "+
				"use one made by a plain CREATE DATABASE", chsql.ShortIdentifier(name.Database), engine)
		}
	}
	return nil
}

func (c *creation) define(ctx context.Context) error {
	s := c.statement
	c.ID, c.Revision = view.ID(cmp.Or(s.UUID, uuid.NewString())), 1
	c.how.NewUUID = string(c.ID)
	if c.old != nil && s.UUID == "" {
		c.ID, c.how.NewUUID = c.old.ID, c.old.ID.NewTable()
	}
	if c.old != nil {
		c.Revision = c.old.Revision + 1
	}
	if err := c.checkPlace(ctx); err != nil {
		return err
	}
	if err := c.setQuery(ctx, s.Query); err != nil {
		return err
	}
	shape := c.ownTable
	if !c.To.IsZero() {
		shape = c.toTable
	}
	table, ddl, err := shape(ctx)
	if err != nil {
		return err
	}
	if err := c.checkSettings(ctx, table); err != nil {
		return err
	}
	if err := cmp.Or(c.setLimits(ctx), c.setChecks(ctx)); err != nil {
		return err
	}
	return c.commit(ctx, c.how, ddl...)
}

// checkListed refuses a query with a column that the column list lacks.
func (c *creation) checkListed(table parser.Table) error {
	for _, column := range c.Body.Columns {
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
	if c.Body.Inferred = !slices.ContainsFunc(table.Elements, func(e parser.Element) bool { return e.Column != "" }); c.Body.Inferred {
		table.Elements = append(elementsOf(c.columns), table.Elements...)
	} else {
		for _, e := range table.Elements {
			if e.Column != "" {
				c.types[e.Column] = ""
			}
		}
	}
	if err := cmp.Or(c.checkListed(table), c.checkEngineExists(ctx, table), c.Trust.Table(c.Body.Definer, table), c.Trust.Functions(ctx, c.conn, c.Body.Definer, table.Shape())); err != nil {
		return table, nil, err
	}
	// The old rows stay until the first refresh brings the new table along.
	if c.old != nil && c.old.ID.Owns(c.existing.UUID) && c.statement.UUID == "" {
		c.how.NewUUID = ""
		err = cmp.Or(
			c.user.need(ctx, onTable(replaceTable, c.Name)),
			c.user.need(ctx, right{tableEngine, table.Engine, c.Name}), // one of the names that Trust allows
		)
		if err == nil {
			err = c.setTemplate(ctx, table, nil)
		}
		return table, nil, cmp.Or(err, c.checkSuccessor(table))
	}
	ddl, err = c.ddl(ctx, "TABLE", c.marked(table, c.how.NewUUID).Shape()+c.commentClause())
	return table, ddl, err
}

// toTable prepares a view with TO, whose own name is a passage to that table.
func (c *creation) toTable(ctx context.Context) (table parser.Table, ddl []string, err error) {
	target, err := c.conn.Table(ctx, c.To)
	if err != nil {
		return table, nil, err
	}
	if target.UUID == "" {
		return table, nil, chsql.Errorf(chsql.UnknownTable, "Table %s does not exist", c.To)
	}
	if c.To == c.Name {
		return table, nil, chsql.Errorf(chsql.BadArguments, "Materialized view %s cannot point to itself", c.Name)
	}
	if c.how.Bound = target.UUID; c.Overwrites() {
		if err := c.checkBuiltInTargets(ctx); err != nil {
			return table, nil, err
		}
		if table, err = parser.ParseTable(target.Create); err == nil {
			err = c.Trust.Table(c.Body.Definer, table)
		}
		if err != nil {
			return table, nil, err
		}
	}
	described, err := c.learnTypes(ctx, c.To)
	if err != nil {
		return table, nil, err
	}
	for _, column := range c.Body.Columns {
		if !slices.Contains(described, column) {
			return table, nil, noColumn(column, "the target table")
		}
	}
	shown := c.Body.Columns
	if listed := c.statement.Table; len(listed.Elements) > 0 {
		if err := c.checkListed(listed); err != nil {
			return table, nil, err
		}
		shown = slices.DeleteFunc(described, func(column string) bool {
			return !slices.Contains(shown, column) && !slices.ContainsFunc(listed.Elements, func(e parser.Element) bool { return e.Column == column })
		})
	}
	// Starting over would add every range to the same table a second time.
	if old := c.old; old != nil && old.ID == c.ID && old.To == c.To && c.existing.UUID != "" &&
		old.Refresh.Append && c.Refresh.Append && old.Body.Incremental && c.Body.Incremental {
		c.how.Reset, c.how.Outdate = false, true
	}
	columns := c.forwardedColumns(shown)
	if old := c.old; c.Body.Inline && old != nil && old.ID == c.ID && c.ID.Owns(c.existing.UUID) && old.To == c.To && old.Body.Table == c.Body.Table {
		c.how.NewUUID = "" // the passage serves as it is, and could not be replaced in one statement
		return table, nil, nil
	}
	elements := chsql.List(slices.Concat(columns, c.conn.Dialect().Marker(c.how.NewUUID)), chsql.Column.SQL)
	passage := c.Body.ForwardingView(c.To, elements, columns)
	if comment := c.commentClause(); comment != "" { // after a query, most servers take the word for an alias
		passage = strings.TrimSuffix(passage, chsql.NoRows(columns)) + "(" + chsql.NoRows(columns) + ")" + comment
	}
	ddl, err = c.ddl(ctx, "MATERIALIZED VIEW", passage)
	return table, ddl, err
}

// checkBuiltInTargets refuses a TO table whose rows a view of the built-in's replaces,
// other than the one being replaced.
func (c *creation) checkBuiltInTargets(ctx context.Context) error {
	if !c.conn.Has(upstream.BuiltInViews) {
		return nil
	}
	rows, err := c.conn.Rows(ctx, "SELECT create_table_query, database, toString(uuid) FROM system.tables "+
		"WHERE (database, name) IN (SELECT database, view FROM system.view_refreshes) AND NOT ("+upstream.Is("name", c.Name)+")")
	for _, row := range rows {
		theirs, err := parser.ParseMaterializedView(row[0])
		if err != nil {
			return err
		}
		if !theirs.Appends && c.To == cmp.Or(theirs.To, upstream.InnerTable(chsql.Name{Database: row[1]}, row[2])) {
			return message.SharedTarget(c.To)
		}
	}
	return err
}

func (c *creation) commentClause() string {
	if c.Body.Comment == "" || c.Body.Inline {
		return ""
	}
	return "\nCOMMENT " + chsql.Literal(c.Body.Comment)
}

// ddl gives the statements that put a table at the view's name.
func (c *creation) ddl(ctx context.Context, kind, definition string) ([]string, error) {
	cluster := chsql.OnCluster(c.Cluster)
	create := func(kind string, name chsql.Name) string {
		return "CREATE " + kind + " " + name.SQL() + c.conn.Dialect().UUIDClause(c.how.NewUUID) + cluster + " " + definition
	}
	exchange := func(with chsql.Name) string {
		return "EXCHANGE TABLES " + c.Name.SQL() + " AND " + with.SQL() + cluster
	}
	switch replaces := c.statement.OrReplace; {
	case !c.prepared.IsZero():
		return []string{exchange(c.prepared)}, nil
	case replaces && !c.Body.Inline && (c.To.IsZero() || c.conn.Has(upstream.ReplaceMaterializedView)):
		return []string{create("OR REPLACE "+kind, c.Name)}, nil
	case !replaces || c.existing.UUID == "":
		return []string{create(kind, c.Name)}, nil
	case c.Body.Inline || c.existing.Engine == "Dictionary":
		return nil, dropFirst(c.Name, "this server cannot replace it in one statement")
	case c.existing.Engine != "View" && c.existing.Engine != "MaterializedView":
		if err := c.user.need(ctx, onTable(replaceTable, c.Name)); err != nil {
			return nil, err
		}
	}
	c.how.Spare = chsql.Name{Database: c.Name.Database, Table: "chrefresh_replace_" + strings.ReplaceAll(c.how.NewUUID, "-", "")}
	return []string{create(kind, c.how.Spare), exchange(c.how.Spare), "DROP TABLE " + c.how.Spare.SQL() + cluster}, nil
}

// checkSuccessor refuses a template that could not take the existing table's place.
func (c *creation) checkSuccessor(table parser.Table) error {
	existing, _ := parser.ParseTable(c.existing.Create)
	if !existing.IsReplicated() && !table.IsReplicated() {
		if c.Body.Inline && !c.old.To.IsZero() {
			return dropFirst(c.Name, "this server cannot swap a view with TO for a table")
		}
		return nil
	}
	template, _ := parser.ParseTable("CREATE TABLE t " + c.Body.Table)
	local := existing.Local()
	clauses := func(t parser.Table) string { _, rest, _ := strings.Cut(t.Storage, " BY "); return rest }
	if existing.Engine != table.Engine || !slices.Equal(local.EngineArgs, template.EngineArgs) ||
		!slices.Equal(local.Elements, template.Elements) || clauses(local) != clauses(template) {
		return dropFirst(c.Name, "a Replicated table cannot be swapped for one with other columns, keys or settings")
	}
	c.Body.Table = existing.Shape()
	return nil
}

func dropFirst(name chsql.Name, cause string) error {
	return chsql.Errorf(chsql.NotImplemented, "Drop %s and create it again: %s", name, cause)
}
