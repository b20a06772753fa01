package clients

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/testbed"
)

// endpoint is the server, or the proxy before it.
type endpoint struct{ addr, httpAddr string }

// client runs statements on one connection. It gives each one's rows as lines
// with a space between values, or "error" and the exception's code.
type client func(t *testing.T, e endpoint, statements []string) []string

type setup struct {
	server          *testbed.Server
	proxy           *testbed.Proxy
	admin           *testbed.Client
	direct, proxied endpoint
}

func start(t *testing.T) setup {
	t.Helper()
	return startWith(t, testbed.Config{})
}

func startWith(t *testing.T, c testbed.Config, flags ...string) setup {
	t.Helper()
	server := testbed.StartServer(t, c)
	admin := testbed.Connect(t, server.Addr)
	admin.Exec("CREATE DATABASE d",
		"CREATE TABLE d.t (n UInt64, s String COMMENT 'a text') ENGINE = MergeTree ORDER BY n",
		"INSERT INTO d.t SELECT number, toString(number) FROM numbers(3)",
		"CREATE TABLE d.sink (n UInt64, s String) ENGINE = MergeTree ORDER BY n") // the oldest client cannot read a comment from 24.8
	p := testbed.StartProxy(t, server, flags...)
	return setup{server, p, admin, endpoint{server.Addr, server.HTTPAddr}, endpoint{p.Addr, p.HTTPAddr}}
}

// ordinary is what every client can send: rows, errors, text that only looks like
// ours, and the queries with which BI tools browse a schema.
func ordinary() []string {
	return []string{
		"SELECT 1, 'a', -2.5, toDate('2026-01-02'), [1, 2], toNullable('b')",
		"SELECT number, toString(number) FROM numbers(70000) ORDER BY number",
		"SELECT n FROM d.t WHERE n > 100",
		"SELECT nothing FROM d.t",
		"SELECT 'CREATE MATERIALIZED VIEW v REFRESH EVERY 1 DAY AS SELECT 1', 'system.view_refreshes'",
		"SELECT 1 /* SYSTEM STOP VIEWS */",
		"CREATE MATERIALIZED VIEW d.plain ENGINE = Memory AS SELECT n FROM d.t",
		"SHOW CREATE TABLE d.plain",
		"DROP TABLE d.plain",
		"DROP TABLE d.missing",
		"SHOW DATABASES",
		"SHOW TABLES FROM d",
		"DESCRIBE TABLE d.t",
		"EXISTS TABLE d.t",
		"SHOW CREATE TABLE d.t",
		"SELECT version(), timezone(), currentUser(), currentDatabase()",
		"SELECT name, value, readonly FROM system.settings ORDER BY name LIMIT 200",
		"SELECT name, engine, engine_full, create_table_query, as_select, comment FROM system.tables WHERE database = 'd' ORDER BY name",
		"SELECT table, name, type, default_kind, comment, is_in_primary_key FROM system.columns WHERE database = 'd' ORDER BY table, position",
		"SELECT table_name, column_name, data_type FROM information_schema.columns WHERE table_schema = 'd' ORDER BY table_name, column_name",
		"SELECT name FROM system.functions ORDER BY name",
	}
}

// compare runs do directly and through the proxy, and wants the same from both.
func compare[T any](t *testing.T, s setup, do func(endpoint) T) T {
	t.Helper()
	s.admin.Exec("TRUNCATE d.sink")
	want := do(s.direct)
	s.admin.Exec("TRUNCATE d.sink")
	require.Equal(t, want, do(s.proxied))
	return want
}

// check is what every client must pass. ours spells a statement for the client.
func check(t *testing.T, s setup, run client, ours func(string) string) {
	t.Helper()
	steps := [][2]string{
		{ours("CREATE MATERIALIZED VIEW d.v REFRESH EVERY 1 YEAR ENGINE = MergeTree ORDER BY total AS SELECT sum(n) AS total FROM d.sink"), ""},
		{ours("SYSTEM WAIT VIEW d.v"), ""},
		{"SELECT total FROM d.v", "0"},
		{"INSERT INTO d.sink SELECT * FROM d.t", ""},
		{ours("SYSTEM REFRESH VIEW d.v"), ""},
		{ours("SYSTEM WAIT VIEW d.v"), ""},
		{"SELECT total FROM d.v", "3"},
		{ours("SYSTEM STOP VIEW d.v"), ""},
		{"SELECT view, status, scheduler FROM system.view_refreshes", "v Disabled chrefresh"},
		{ours("SYSTEM START VIEW d.v"), ""},
		{"SELECT r.status, t.name FROM system.view_refreshes AS r INNER JOIN system.tables AS t ON t.name = r.view WHERE t.database = 'd'", "Scheduled v"},
		{ours("CREATE MATERIALIZED VIEW d.w REFRESH EVERY 1 FORTNIGHT ENGINE = Memory AS SELECT 1"), "error 62"},
		{ours("SYSTEM STOP VIEW d.misspelt"), "error 36"},
		{"DROP TABLE d.v", ""},
		{"SELECT count() FROM system.view_refreshes", "0"},
	}
	var statements []string
	for _, step := range steps {
		statements = append(statements, step[0])
	}
	s.admin.Exec("TRUNCATE d.sink")
	results := run(t, s.proxied, statements)
	require.Len(t, results, len(steps))
	for i, step := range steps {
		require.Equal(t, step[1], results[i], step[0])
	}

	results = compare(t, s, func(e endpoint) []string { return run(t, e, ordinary()) })
	var failed []string
	for _, result := range results {
		if strings.HasPrefix(result, "error") {
			failed = append(failed, result)
		}
	}
	require.Equal(t, []string{"error 47", "error 60"}, failed)
}

func asItIs(sql string) string { return sql }
