package systables

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy/control/access"
	"github.com/chrefresh/chrefresh/proxy/control/request"
	"github.com/chrefresh/chrefresh/proxy/session"
	"github.com/chrefresh/chrefresh/store"
)

// The server's catalogs, with our views as the built-in shows its own, and with our system tables.

// shown is the parts from which SQL puts a row of system.tables together. A view's own table
// may have been altered, so its shape is cut from that row, and goes between head and tail.
type shown struct{ key, id, prefix, name, head, tail, query string }

func (s shown) row() []string {
	return []string{s.key, s.id, s.prefix, s.name, s.head, s.tail, s.query}
}

func shownColumns() []string {
	return shown{"keys", "ids", "prefixes", "names", "heads", "tails", "queries"}.row()
}

// shownViews has a row for each view whose definition the user may see.
func shownViews(ctx context.Context, r *request.Request) (rows [][]string, err error) {
	r.Leader.TrySync(ctx)
	records := slices.DeleteFunc(r.Catalog.All(), func(v view.Record) bool { return v.Definition.IsJob() })
	if len(records) == 0 {
		return nil, nil
	}
	allowed, err := r.User.Reach(ctx, access.ShowColumns, view.Names(records))
	if err != nil {
		return nil, err
	}
	gap := uuid.NewString()
	for _, record := range allowed.Filter(records) {
		d, shape := record.Definition, gap
		if !d.To.IsZero() || record.PendingTemplate() != "" {
			shape = d.Body.Table
		}
		s := shown{key: d.Name.Database + "\x00" + d.Name.Table, id: string(d.ID), prefix: d.ID.Prefix(), name: createHead(d), query: d.Body.Text}
		s.head, s.tail, _ = strings.Cut(strings.TrimPrefix(shownStatement(r, d, shape), s.name), gap)
		rows = append(rows, s.row())
	}
	return rows, nil
}

// shapeInCreate finds what follows a table's name and uuid, but for its comment.
const shapeInCreate = "(?s)^CREATE TABLE (?:`(?:[^`\\\\]|\\\\.)*`|[^ `])+ (?:UUID '[^']*' )?(.*?)(?: COMMENT '(?:[^'\\\\]|\\\\.)*')?$"

// uuidClause is an expression for what the session's settings want of a view's id in its definition.
func uuidClause(id string) string {
	return "if(toUInt8(getSetting('show_table_uuid_in_table_create_query_if_not_nil')), concat(' UUID \\'', " + id + ", '\\''), '')"
}

// withViews is the query for system.tables with our views. arrays is an expression for a tuple of shownColumns.
// It has no JOIN, whose outcome would depend on the session's settings.
func withViews(arrays string, keepsTable bool) string {
	part := func(name string) string {
		return fmt.Sprintf("transform(concat(database, '\\0', name), tupleElement(_views, 1), tupleElement(_views, %d), '')", slices.Index(shownColumns(), name)+1)
	}
	create := "concat(" + strings.Join([]string{
		part("names"), uuidClause("_id"), part("heads"), "if(" + part("tails") + " = '', '', extract(create_table_query, " + chsql.Literal(shapeInCreate) + "))", part("tails"),
	}, ", ") + ")"
	values := [][2]string{{"create_table_query", create}, {"as_select", part("queries")}}
	if !keepsTable {
		values = append(values, [][2]string{{"engine", "'MaterializedView'"}, {"engine_full", "''"}, {"uuid", "toUUIDOrZero(_id)"}}...)
	}
	// The values get their names in a second query, or a setting would decide what those names mean in the first.
	return fmt.Sprintf("SELECT * EXCEPT (%s) REPLACE (%s) FROM (WITH %s AS _views, %s AS _id, _id != '' AND (toString(uuid) = _id OR startsWith(toString(uuid), %s)) AS _ours SELECT *, %s FROM system.tables)",
		chsql.List(values, func(v [2]string) string { return "_new_" + v[0] }), chsql.List(values, func(v [2]string) string { return "_new_" + v[0] + " AS " + v[0] }),
		arrays, part("ids"), part("prefixes"), chsql.List(values, func(v [2]string) string { return "if(_ours, " + v[1] + ", " + v[0] + ") AS _new_" + v[0] }))
}

// viewsAsked is system.tables with our views, which go along in a table.
func (g *reading) viewsAsked(ctx context.Context) (substitute, error) {
	const name = "_chrefresh_tables"
	arrays := "(SELECT (" + chsql.List(shownColumns(), func(c string) string { return "groupArray(" + c + ")" }) + ") FROM " + name + ")"
	// A backup tool freezes only what it takes for a table, and finds its files by its own uuid.
	sub := substitute{query: withViews("assumeNotNull("+arrays+")", g.read.Asks.Files || g.read.Asks.Tables)}
	if slices.ContainsFunc(g.tables, func(t session.Table) bool { return t.Name == name }) {
		return sub, nil
	}
	rows, err := shownViews(ctx, g.r)
	if len(rows) == 0 {
		return substitute{}, err
	}
	sub.tables = []session.Table{{Name: name, Columns: shownColumns(), Rows: rows}}
	return sub, nil
}

func (g *reading) tablesTable(ctx context.Context) (sub substitute, err error) {
	if g.read.Asks.Definitions {
		if sub, err = g.viewsAsked(ctx); err != nil {
			return sub, err
		}
	}
	if sub.query != "" && g.read.Asks.Files { // a restore would define the views, and then replace the store under them
		sub.query += " WHERE NOT " + g.r.Store.Owned("database")
	}
	if g.read.Asks.Listing {
		sub.query = cmp.Or(sub.query, "SELECT * FROM system.tables") + " UNION ALL " + likeOne("tables", "name", []string{"('view_refresh_log', 'SystemViewRefreshLog')", "('view_control_log', 'SystemViewControlLog')"},
			"_row.1 AS name, _row.2 AS engine, _row.2 AS engine_full, '' AS create_table_query, 'A table of chrefresh.' AS comment, toUUIDOrZero('') AS uuid")
	}
	sub.query = g.withAlias(sub.query, "table")
	return sub, nil
}

// remoteTables has the views in its text, since tables do not go along to other servers.
func (g *reading) remoteTables(ctx context.Context) (string, error) {
	if !g.read.Asks.Definitions || !g.r.Conn.Has(upstream.Definers) {
		return "", nil
	}
	rows, err := shownViews(ctx, g.r)
	if len(rows) == 0 {
		return "", err
	}
	var arrays []string
	for i := range shownColumns() {
		arrays = append(arrays, "["+chsql.List(rows, func(row []string) string { return chsql.Literal(row[i]) })+"]")
	}
	return "view(" + g.withAlias(withViews("("+strings.Join(arrays, ", ")+")", g.read.Asks.Files || g.read.Asks.Tables), "table") + ")", nil
}

// withAlias adds a catalog's second name for its column name, which * leaves out, if the statement may need it.
func (g *reading) withAlias(query, alias string) string {
	if query == "" || !g.read.Names(alias) {
		return query
	}
	return "SELECT *, name AS " + chsql.Identifier(alias) + " FROM (" + query + ")"
}

// likeOne makes rows for a catalog from its row for system.one, whatever columns the server's version has.
func likeOne(catalog, tableColumn string, rows []string, replacements string) string {
	return "SELECT * EXCEPT (_row) REPLACE (" + replacements + ") FROM (SELECT *, arrayJoin([" + strings.Join(rows, ", ") + "]) AS _row FROM system." + catalog +
		" WHERE database = 'system' AND " + chsql.Identifier(tableColumn) + " = 'one')"
}

func (g *reading) columnsTable() substitute {
	var rows []string
	for _, table := range []struct {
		name    string
		columns []chsql.Column
	}{{"view_refreshes", store.RefreshColumns()}, {"view_refresh_log", store.LogColumns()}, {"view_control_log", store.AuditColumns()}} {
		for i, c := range table.columns {
			rows = append(rows, fmt.Sprintf("('%s', '%s', '%s', toUInt64(%d))", table.name, c.Name, c.Type, i+1))
		}
	}
	return substitute{query: g.withAlias("SELECT * FROM system.columns WHERE database != 'system' OR `table` != 'view_refreshes' UNION ALL "+likeOne("columns", "table", rows,
		"_row.1 AS `table`, _row.2 AS name, _row.3 AS type, _row.4 AS position, '' AS comment, NULL AS numeric_precision, NULL AS numeric_precision_radix, NULL AS numeric_scale"), "column")}
}

// informationSchema is the server's own view over system.tables, with ours in the place of that.
func (g *reading) informationSchema(ctx context.Context, name chsql.Name) (substitute, error) {
	sub, err := g.viewsAsked(ctx)
	if sub.query == "" {
		return sub, err
	}
	own, err := g.r.Conn.Table(ctx, name)
	if err != nil || own.Select == "" {
		return substitute{}, err
	}
	if _, err := g.r.User.Run(ctx, "SELECT 1 FROM "+name.SQL()+" WHERE 0"); err != nil { // the server decides who may
		return substitute{}, err
	}
	columns, err := upstream.Rows[chsql.Column](ctx, g.r.Conn, upstream.SQL("SELECT name, type FROM system.columns WHERE "+upstream.Is("table", name)+" ORDER BY position"))
	sub.query = "SELECT " + chsql.List(columns, func(c chsql.Column) string {
		return "CAST(" + columnName(c) + ", " + chsql.Literal(c.Type) + ") AS " + columnName(c)
	}) + " FROM (" + parser.ReplaceTable(own.Select, name.Database, system("tables"), sub.query) + ")"
	return sub, err
}

// ExistsTable says yes for our system tables.
func ExistsTable(ctx context.Context, r *request.Request, s *parser.ExistsTable) (session.Reply, error) {
	if name, err := r.User.Qualify(ctx, s.Name); err != nil || name.Database != "system" {
		return session.Reply{Forward: true}, err
	}
	return session.Reply{Query: "EXISTS TABLE system.one " + s.Tail}, nil
}
