package upstream

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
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
}

// Table looks one table up.
func (c *Conn) Table(ctx context.Context, name chsql.Name) (Table, error) {
	return c.Dialect().table(ctx, c, name)
}

func (current) table(ctx context.Context, c *Conn, name chsql.Name) (Table, error) {
	rows, err := c.Query(ctx, Request{
		SQL: "SELECT toString(uuid), engine, create_table_query, as_select, notEmpty(dependencies_table) " +
			"FROM system.tables WHERE " + Is("name", name),
		Settings: map[string]string{"max_threads": "1"},
	})
	if err != nil || len(rows) == 0 {
		return Table{Name: name}, err
	}
	r := rows[0]
	return Table{Name: name, UUID: r[0], Engine: r[1], Create: r[2], Select: r[3], Feeds: r[4] == "1"}, nil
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
	rows, err := c.Rows(ctx, strings.Join(queries, " UNION ALL "))
	for _, r := range rows {
		uuids[chsql.Name{Database: r[0], Table: r[1]}] = r[2]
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
	rows, err := c.Rows(ctx, "SELECT 1 FROM system.view_refreshes WHERE "+Is("view", name))
	return len(rows) > 0, err
}

// DatabaseEngine is "" if there is no such database.
func (c *Conn) DatabaseEngine(ctx context.Context, database string) (string, error) {
	return c.Value(ctx, Request{SQL: "SELECT max(engine) FROM system.databases WHERE name = " + chsql.Literal(database)})
}

// Column is a table's column.
type Column struct {
	chsql.Column
	Default    string // "", "DEFAULT", "MATERIALIZED", "ALIAS" or "EPHEMERAL"
	Expression string
}

// Columns lists a table's columns.
func (c *Conn) Columns(ctx context.Context, name chsql.Name) ([]Column, error) {
	rows, err := c.Query(ctx, Request{
		SQL: "DESCRIBE TABLE " + name.SQL(), Settings: map[string]string{"describe_include_subcolumns": "0", "describe_include_virtual_columns": "0"},
	})
	var columns []Column
	for _, r := range rows {
		if !c.Dialect().isMarker(r[0]) {
			columns = append(columns, Column{chsql.Column{Name: r[0], Type: chsql.OneLine(r[1])}, r[2], r[3]})
		}
	}
	return columns, err
}

// Plain gives the columns without their defaults, and their names.
func Plain(columns []Column) (plain []chsql.Column, names []string) {
	for _, c := range columns {
		plain, names = append(plain, c.Column), append(names, c.Name)
	}
	return plain, names
}

// Partitions lists the partitions in which a table has rows.
func (c *Conn) Partitions(ctx context.Context, table chsql.Name) (ids []string, err error) {
	rows, err := c.Rows(ctx, "SELECT DISTINCT partition_id FROM system.parts WHERE active AND rows > 0 AND "+Is("table", table))
	for _, row := range rows {
		ids = append(ids, row[0])
	}
	return ids, err
}

// Drop drops a table of ours whatever its size, and frees its space as soon as
// its last reader ends. It waits for that. A name without a table is a database's.
func (c *Conn) Drop(ctx context.Context, name chsql.Name) error {
	sql := "DROP TABLE IF EXISTS " + name.SQL()
	if name.Table == "" {
		sql = "DROP DATABASE IF EXISTS " + chsql.Identifier(name.Database)
	}
	return c.Do(ctx, Request{SQL: sql + c.Dialect().sync(), Settings: map[string]string{"max_table_size_to_drop": "0"}})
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
