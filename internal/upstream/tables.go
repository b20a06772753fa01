package upstream

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/view"
)

// Table is a row of system.tables. Its UUID is "" if there is no such table.
// Where the server has no uuids, see Marker.
type Table struct {
	Name   view.Name
	UUID   string
	Engine string
	Create string // with passwords masked
	Select string // likewise
	Feeds  bool   // materialized views read what is inserted
}

// Table looks one table up.
func (c *Conn) Table(ctx context.Context, name view.Name) (Table, error) {
	if c.Lacks().Atomic {
		return c.markedTable(ctx, name)
	}
	rows, err := c.Query(ctx, Request{
		SQL: "SELECT toString(uuid), engine, create_table_query, as_select, notEmpty(dependencies_table) " +
			"FROM system.tables WHERE " + Is("name", name),
		Settings: map[string]string{"format_display_secrets_in_show_and_select": "0", "max_threads": "1"},
	})
	if err != nil || len(rows) == 0 {
		return Table{Name: name}, err
	}
	r := rows[0]
	return Table{Name: name, UUID: r[0], Engine: r[1], Create: r[2], Select: r[3], Feeds: r[4] == "1"}, nil
}

// UUIDs gives the uuid of each of the names that exists, and of every table in
// the databases.
func (c *Conn) UUIDs(ctx context.Context, names []view.Name, databases []string) (map[view.Name]string, error) {
	if c.Lacks().Atomic {
		return c.markedUUIDs(ctx, names, databases)
	}
	byDatabase := map[string][]string{}
	for _, n := range names {
		if !slices.Contains(databases, n.Database) {
			byDatabase[n.Database] = append(byDatabase[n.Database], n.Table)
		}
	}
	const columns = "SELECT database, name, toString(uuid) FROM system.tables WHERE database = "
	var queries []string
	for _, database := range databases {
		queries = append(queries, columns+view.Literal(database))
	}
	for database, tables := range byDatabase {
		queries = append(queries, fmt.Sprintf("%s%s AND name IN (%s)", columns, view.Literal(database), view.List(tables, view.Literal)))
	}
	uuids := map[view.Name]string{}
	if len(queries) == 0 {
		return uuids, nil
	}
	rows, err := c.Query(ctx, Request{SQL: strings.Join(queries, " UNION ALL "), Settings: map[string]string{"max_query_size": "0"}})
	for _, r := range rows {
		uuids[view.Name{Database: r[0], Table: r[1]}] = r[2]
	}
	return uuids, err
}

// DatabaseEngine is "" if there is no such database.
func (c *Conn) DatabaseEngine(ctx context.Context, database string) (string, error) {
	return c.Value(ctx, Request{SQL: "SELECT max(engine) FROM system.databases WHERE name = " + view.Literal(database)})
}

// Column is a table's column.
type Column struct {
	view.Column
	Default string // "", "DEFAULT", "MATERIALIZED", "ALIAS" or "EPHEMERAL"
}

// Columns lists a table's columns.
func (c *Conn) Columns(ctx context.Context, name view.Name) ([]Column, error) {
	rows, err := c.Query(ctx, Request{SQL: "DESCRIBE TABLE " + name.SQL(), Settings: map[string]string{"print_pretty_type_names": "0"}})
	var columns []Column
	for _, r := range rows {
		if !c.Lacks().Atomic || !markerName.MatchString(r[0]) {
			columns = append(columns, Column{view.Column{Name: r[0], Type: r[1]}, r[2]})
		}
	}
	return columns, err
}

// Plain gives the columns without their defaults, and their names.
func Plain(columns []Column) (plain []view.Column, names []string) {
	for _, c := range columns {
		plain, names = append(plain, c.Column), append(names, c.Name)
	}
	return plain, names
}

// HasFunction reports whether one of the names is a function whose row in
// system.functions meets the condition.
func (c *Conn) HasFunction(ctx context.Context, names []string, condition string) (bool, error) {
	if len(names) == 0 {
		return false, nil
	}
	count, err := c.Value(ctx, Request{SQL: fmt.Sprintf("SELECT count() FROM system.functions WHERE has(arrayMap(n -> lower(n), [%s]), lower(name)) AND (%s)",
		view.List(names, view.Literal), condition)})
	return count != "0", err
}

// Drop drops a table of ours whatever its size, and frees its space as soon as
// its last reader ends. It waits for that. A name without a table is a database's.
func (c *Conn) Drop(ctx context.Context, name view.Name) error {
	sql := "DROP TABLE IF EXISTS " + name.SQL()
	if name.Table == "" {
		sql = "DROP DATABASE IF EXISTS " + view.Identifier(name.Database)
	}
	if !c.Lacks().Atomic {
		sql += " SYNC"
	}
	return c.Do(ctx, Request{SQL: sql, Settings: map[string]string{"max_table_size_to_drop": "0"}})
}

// Is picks a table's rows from a system table, which has the table's name in column.
func Is(column string, name view.Name) string {
	return "database = " + view.Literal(name.Database) + " AND " + column + " = " + view.Literal(name.Table)
}
