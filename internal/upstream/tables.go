package upstream

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
)

// Table is a row of system.tables. Its UUID is "" if there is no such table.
// Where the server has no uuids, see Dialect.Marker.
type Table struct {
	Name   chsql.Name
	UUID   string
	Engine string
	Create string // with passwords masked
	Select string // likewise
	Feeds  bool   // materialized views read what is inserted
	// Unmarked says that it needs a Dialect.Marker to keep its UUID through a rename.
	Unmarked bool
}

// Table looks one table up.
func (c *Conn) Table(ctx context.Context, name chsql.Name) (Table, error) {
	return c.Dialect().table(ctx, c, name)
}

func (current) table(ctx context.Context, c *Conn, name chsql.Name) (Table, error) {
	type row struct {
		UUID, Engine, Create, Select string
		Feeds                        bool
	}
	rows, err := Rows[row](ctx, c, Request{
		SQL: "SELECT toString(uuid), engine, create_table_query, as_select, notEmpty(dependencies_table) " +
			"FROM system.tables WHERE " + Is("name", name),
		Settings: map[string]string{"max_threads": "1"},
	})
	if len(rows) == 0 {
		return Table{Name: name}, err
	}
	r := rows[0]
	return Table{Name: name, UUID: r.UUID, Engine: r.Engine, Create: r.Create, Select: r.Select, Feeds: r.Feeds}, nil
}

// Exists reports whether a table has the name.
func (c *Conn) Exists(ctx context.Context, name chsql.Name) (bool, error) {
	return One[bool](ctx, c, SQL("EXISTS TABLE "+name.SQL()))
}

// namedText is a row with a table's name and one fact about it.
type namedText struct {
	Name chsql.Name
	Text string
}

// UUIDs gives the uuid of each of the names that exists, and of every table in
// the databases.
func (c *Conn) UUIDs(ctx context.Context, names []chsql.Name, databases []string) (map[chsql.Name]string, error) {
	return c.Dialect().uuids(ctx, c, names, databases)
}

func (current) uuids(ctx context.Context, c *Conn, names []chsql.Name, databases []string) (map[chsql.Name]string, error) {
	byDatabase := map[string][]string{}
	for _, n := range names {
		if !slices.Contains(databases, n.Database) {
			byDatabase[n.Database] = append(byDatabase[n.Database], n.Table)
		}
	}
	const columns = "SELECT database, name, toString(uuid) FROM system.tables WHERE database = "
	var queries []string
	for _, database := range databases {
		queries = append(queries, columns+chsql.Literal(database))
	}
	for database, tables := range byDatabase {
		queries = append(queries, fmt.Sprintf("%s%s AND name IN (%s)", columns, chsql.Literal(database), chsql.List(tables, chsql.Literal)))
	}
	uuids := map[chsql.Name]string{}
	if len(queries) == 0 {
		return uuids, nil
	}
	rows, err := Rows[namedText](ctx, c, SQL(strings.Join(queries, " UNION ALL ")))
	for _, r := range rows {
		uuids[r.Name] = r.Text
	}
	return uuids, err
}

// InnerTable names the table of a materialized view without TO, in an Atomic database.
func InnerTable(name chsql.Name, viewUUID string) chsql.Name {
	return chsql.Name{Database: name.Database, Table: ".inner_id." + viewUUID}
}

// IsBuiltIn reports whether the name is that of one of the server's own refreshable views.
func (c *Conn) IsBuiltIn(ctx context.Context, name chsql.Name) (bool, error) {
	if !c.Has(BuiltInViews) {
		return false, nil
	}
	return One[bool](ctx, c, SQL("SELECT count() FROM system.view_refreshes WHERE "+Is("view", name)))
}

// DatabaseEngine is "" if there is no such database.
func (c *Conn) DatabaseEngine(ctx context.Context, database string) (string, error) {
	return One[string](ctx, c, Quiet("SELECT max(engine) FROM system.databases WHERE name = "+chsql.Literal(database)))
}

// Column is a table's column.
type Column struct {
	chsql.Column
	Default    string // "", "DEFAULT", "MATERIALIZED", "ALIAS" or "EPHEMERAL"
	Expression string
}

// Columns lists a table's columns.
func (c *Conn) Columns(ctx context.Context, name chsql.Name) ([]Column, error) {
	columns, err := Rows[Column](ctx, c, Request{
		SQL: "DESCRIBE TABLE " + name.SQL(), Settings: map[string]string{"describe_include_subcolumns": "0", "describe_include_virtual_columns": "0"},
	})
	for i, column := range columns {
		columns[i].Type = chsql.OneLine(column.Type)
	}
	return slices.DeleteFunc(columns, func(column Column) bool { return c.Dialect().IsMarker(column.Name) }), err
}

// Plain gives the columns without their defaults, and their names.
func Plain(columns []Column) (plain []chsql.Column, names []string) {
	for _, c := range columns {
		plain, names = append(plain, c.Column), append(names, c.Name)
	}
	return plain, names
}

// HoldsRows picks from system.parts those that make up a table's rows. A lightweight
// UPDATE writes to a partition of its own, named patch-<hash>-<id>.
const HoldsRows = "active AND rows > 0 AND NOT startsWith(partition_id, 'patch-')"

// Partitions lists the partitions in which a table has rows.
func (c *Conn) Partitions(ctx context.Context, table chsql.Name) ([]string, error) {
	return Rows[string](ctx, c, SQL("SELECT DISTINCT partition_id FROM system.parts WHERE "+HoldsRows+" AND "+Is("table", table)))
}

// Tally counts a table's rows; of a MergeTree, past any row policy. A table that cannot say has -1.
func (c *Conn) Tally(ctx context.Context, t Table) (view.Tally, error) {
	switch {
	case t.UUID == "":
		return view.Tally{}, nil
	case strings.HasSuffix(t.Engine, "MergeTree"):
		return One[view.Tally](ctx, c, SQL("SELECT sum(rows), max(max_block_number) FROM system.parts WHERE "+HoldsRows+" AND "+Is("table", t.Name)))
	case slices.Contains([]string{"Memory", "Log", "TinyLog", "StripeLog", "Join", "EmbeddedRocksDB", "Buffer"}, t.Engine):
		rows, err := One[int64](ctx, c, SQL("SELECT count() FROM "+t.Name.SQL()))
		return view.Tally{Rows: rows}, err
	}
	return view.Tally{Rows: -1}, nil
}

// HasDetachedParts leaves out those that the server has detached as broken.
func (c *Conn) HasDetachedParts(ctx context.Context, table chsql.Name) (bool, error) {
	names, err := Rows[string](ctx, c, SQL("SELECT name FROM system.detached_parts WHERE reason = '' AND "+Is("table", table)))
	return len(names) > 0, err
}

// Drop drops a table of ours whatever its size, and frees its space as soon as
// its last reader ends. It waits for that. A name without a table is a database's.
func (c *Conn) Drop(ctx context.Context, name chsql.Name) error {
	sql := "DROP TABLE IF EXISTS " + name.SQL()
	if name.Table == "" {
		sql = "DROP DATABASE IF EXISTS " + chsql.Identifier(name.Database)
	}
	return c.Do(ctx, Request{SQL: sql + c.Dialect().sync(), Deadline: WhileRunning, Settings: map[string]string{"max_table_size_to_drop": "0", noWait: "0"}})
}

// Is picks a table's rows from a system table, which has the table's name in column.
func Is(column string, name chsql.Name) string {
	return "database = " + chsql.Literal(name.Database) + " AND " + column + " = " + chsql.Literal(name.Table)
}

// Among narrows a condition to some values of a column. Without any it does not.
func Among(column string, values []string) string {
	if len(values) == 0 {
		return ""
	}
	return " AND " + column + " IN (" + chsql.List(values, chsql.Literal) + ")"
}
