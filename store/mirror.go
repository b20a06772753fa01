package store

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
)

// A mirror is a plain view in the store's database with the name and the columns of one of our system
// tables. It is for queries that do not pass through chrefresh: stored ones, and those of other servers.

// BuiltInColumns are those of the server's system.view_refreshes.
func BuiltInColumns() []chsql.Column {
	const count = "Nullable(UInt64)"
	return []chsql.Column{
		{Name: "database", Type: "String"}, {Name: "view", Type: "String"}, {Name: "uuid", Type: "UUID"},
		{Name: "status", Type: "String"},
		{Name: "last_success_time", Type: "Nullable(DateTime)"}, {Name: "last_success_duration_ms", Type: count},
		{Name: "last_refresh_time", Type: "Nullable(DateTime)"}, {Name: "last_refresh_replica", Type: "String"},
		{Name: "next_refresh_time", Type: "Nullable(DateTime)"},
		{Name: "exception", Type: "String"}, {Name: "retry", Type: "UInt64"}, {Name: "progress", Type: "Nullable(Float64)"},
		{Name: "read_rows", Type: count}, {Name: "read_bytes", Type: count}, {Name: "total_rows", Type: count},
		{Name: "written_rows", Type: count}, {Name: "written_bytes", Type: count},
	}
}

// RefreshColumns are those of our system.view_refreshes.
func RefreshColumns() []chsql.Column {
	return append(BuiltInColumns(), []chsql.Column{
		{Name: "reason", Type: "String"}, {Name: "concurrency_group", Type: "String"}, {Name: "priority", Type: "Nullable(Int64)"},
		{Name: "watermark", Type: "Nullable(DateTime)"}, {Name: "sources", Type: "Array(String)"}, {Name: "scheduler", Type: "String"},
		{Name: "behind_since", Type: "Nullable(DateTime)"}, {Name: "refresh_key", Type: "String"}, {Name: "reads_views", Type: "Array(String)"},
	}...)
}

// BuiltInRows is the query for the server's own refreshable views, in RefreshColumns.
func BuiltInRows(conn *upstream.Conn) string {
	return "SELECT " + chsql.List(BuiltInColumns(), func(c chsql.Column) string {
		switch lacks := !conn.Has(upstream.BuiltInAttempts); {
		case lacks && c.Name == "last_success_duration_ms":
			return "if(last_refresh_result = 'Finished', duration_ms, NULL)"
		case lacks && slices.Contains([]string{"uuid", "retry", "last_refresh_replica"}, c.Name):
			return "defaultValueOfTypeName(" + chsql.Literal(c.Type) + ")"
		}
		return chsql.Identifier(c.Name)
	}) + ", '', '', NULL, NULL, [], 'clickhouse', NULL, '', [] FROM system.view_refreshes"
}

// Reason is a view's, as the leader last explained it.
type Reason struct {
	Text string `json:"text"`
}

// Mirror makes the mirrors on a server, unless it has since it opened the store there.
func (s *Store) Mirror(ctx context.Context, conn *upstream.Conn) error {
	s.mirroring.Lock()
	defer s.mirroring.Unlock()
	if _, err := s.join(ctx, conn); err != nil || !conn.Has(upstream.Definers) {
		return err
	}
	if _, made := s.mirrored.Load(conn); made {
		return nil
	}
	names := func(columns []chsql.Column) string {
		return chsql.List(columns, func(c chsql.Column) string { return chsql.Identifier(c.Name) })
	}
	for name, query := range map[string]string{
		"view_refreshes":   s.refreshesQuery(conn),
		"view_refresh_log": "SELECT " + names(LogColumns()) + " FROM " + s.LogTable().SQL() + " FINAL",
		"view_control_log": "SELECT " + names(AuditColumns()) + " FROM " + s.AuditTable().SQL() + " FINAL",
	} {
		// A reader's settings hold inside the view too, and SQL in them would run with our rights.
		err := conn.Exec(ctx, fmt.Sprintf("CREATE OR REPLACE VIEW %s %s AS SELECT * FROM (%s) "+
			"SETTINGS additional_table_filters = {}, additional_result_filter = '', parallel_replicas_custom_key = ''",
			s.Name(name).SQL(), (&view.Body{Definer: conn.User()}).Security(), query))
		if err != nil {
			return err
		}
	}
	s.mirrored.Store(conn, true)
	return nil
}

// NoteMirrorReader says that some stored or remote query reads a mirror.
func (s *Store) NoteMirrorReader() { s.mirrorRead.Store(true) }

// HasMirrorReader reports whether it is worth a write to keep the mirrors from lagging.
func (s *Store) HasMirrorReader() bool { return s.mirrorRead.Load() }

const (
	noLeader = "No instance of chrefresh is at work, so nothing is refreshed."
	stray    = "The table was restored without chrefresh, and is not refreshed: see system.view_refreshes through chrefresh."
)

// refreshesQuery reads from the state's JSON what systables takes from the catalog.
func (s *Store) refreshesQuery(conn *upstream.Conn) string {
	state := s.Name("state").SQL()
	latest := func(kind string) string { return fmt.Sprintf("argMaxIf(value, version, kind = '%s')", kind) }
	views := fmt.Sprintf("SELECT key, %s AS d, %s AS r, JSONExtractString(%s, 'text') AS why FROM %s GROUP BY key "+
		"HAVING JSONHas(d, 'name') AND JSONHas(r, 'state') AND NOT JSONExtractBool(r, 'state', 'detached')", latest(definitionKind), latest(recordKind), latest(reasonKind), state)
	strays := fmt.Sprintf("SELECT '' AS key, arrayJoin(JSONExtractArrayRaw(%s)) AS d, %s AS r, '%s' AS why FROM %s",
		latest(straysKind), chsql.Literal(`{"state": {"status": "Disabled", "exception": "`+stray+`"}}`), stray, state)
	idle := fmt.Sprintf("(SELECT if(now() - argMax(at, version) > 1 + JSONExtractInt(argMax(value, version), 'life') / 1e9, '%s', '') FROM %s WHERE kind = '%s')", noLeader, state, leaseKind)
	values := mirroredValues()
	return fmt.Sprintf("WITH ifNull(%s, '') AS idle SELECT %s FROM (%s UNION ALL %s) UNION ALL %s", idle, chsql.List(RefreshColumns(), func(c chsql.Column) string {
		return fmt.Sprintf("CAST(%s AS %s) AS %s", values[c.Name], c.Type, chsql.Identifier(c.Name))
	}), views, strays, BuiltInRows(conn))
}

// mirroredValues has an expression for each column, over the definition d and the record r.
func mirroredValues() map[string]string {
	extract := func(kind, from, path string) string {
		return "JSONExtract(" + from + ", '" + strings.ReplaceAll(path, ".", "', '") + "', '" + kind + "')"
	}
	text := func(from, path string) string { return extract("String", from, path) }
	moment := func(field string) string {
		seconds := "toInt64(parseDateTime64BestEffortOrZero(" + text("r", "state."+field) + ", 0, 'UTC'))"
		return "if(JSONHas(r, 'state', '" + field + "'), toDateTime(least(greatest(" + seconds + ", 0), 4294967295)), NULL)"
	}
	short := func(name string) string {
		return fmt.Sprintf("if(match(%[1]s, '^[A-Za-z_][A-Za-z0-9_]*$'), %[1]s, concat('`', %[1]s, '`'))", name)
	}
	names := func(path string) string {
		return "arrayMap(s -> concat(" + short(text("s", "database")) + ", '.', " + short(text("s", "table")) + "), JSONExtractArrayRaw(" + path + "))"
	}
	group, exception := text("d", "refresh.settings.concurrency_group"), text("r", "state.exception")
	values := map[string]string{
		"database": text("d", "name.database"), "view": text("d", "name.table"), "uuid": "toUUIDOrZero(key)", "status": text("r", "state.status"),
		"last_success_time": moment("last_success"), "last_refresh_time": moment("last_refresh"), "next_refresh_time": moment("next_refresh"), "watermark": moment("watermark"),
		"last_success_duration_ms": "if(JSONHas(r, 'state', 'last_success'), intDiv(" + extract("Int64", "r", "state.last_success_duration") + ", 1000000), NULL)",
		"refresh_key":              text("r", "storage.ledger.proof.key"),
		"last_refresh_replica":     "''", "scheduler": "'chrefresh'", "retry": extract("UInt64", "r", "state.retry"),
		"exception":         "if(" + exception + " = '', idle, " + exception + ")",
		"reason":            "if(idle = '', why, idle)",
		"progress":          "read_rows / greatest(1, total_rows, read_rows)",
		"priority":          extract("Nullable(Int64)", "d", "refresh.settings.priority"),
		"concurrency_group": "if(" + group + " = '' AND JSONHas(d, 'refresh', 'settings', 'max_concurrency'), 'default', " + group + ")",
		"sources":           names("d, 'body', 'sources'"), "reads_views": names("r, 'state', 'reads_views'"),
		"behind_since": "if(JSONHas(r, 'state', 'reads', 'blind'), NULL, " + moment("behind") + ")",
	}
	for _, count := range []string{"read_rows", "read_bytes", "total_rows", "written_rows", "written_bytes"} {
		values[count] = extract("UInt64", "r", "progress."+count)
	}
	return values
}
